//! What the targets for text share.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use tablehold_ingest::{
    Columns, Flaw, Input, KnownColumns, KnownTypes, ReadOptions, Result, Source,
};

/// Each row, and each reject in words.
pub type Read = (Vec<RecordBatch>, Vec<String>);

/// Reads `text` whole and in chunks, which must give the same. Returns that, unless it is an error.
pub fn check(
    text: &[u8],
    options: &ReadOptions,
    schema: Option<Schema>,
    chunk: u8,
) -> Option<Read> {
    let read = |chunk| read(text, options, schema.clone(), chunk).map_err(|it| it.to_string());
    let whole = read(1 << 20);
    assert_eq!(read(usize::from(chunk) + 1), whole);
    whole.ok()
}

fn read(text: &[u8], options: &ReadOptions, schema: Option<Schema>, chunk: usize) -> Result<Read> {
    let (mut rows, mut rejects) = (Vec::new(), Vec::new());
    let width = schema.as_ref().map(|schema| schema.fields().len());
    let mut reader = match Input::reader("input", text).open(options, width)? {
        Source::Text(reader) if !reader.is_empty() => reader,
        _ => return Ok((rows, rejects)),
    };
    let known = schema
        .map_or(KnownColumns::Types(KnownTypes::fixed(Schema::empty().into())), |it| {
            KnownColumns::Exactly(it.into())
        });
    let parser = Columns::new(&known, &mut reader)?.parser(&mut reader, true)?;
    while let Some(chunk) = reader.next_chunk(chunk)? {
        let ((batch, report), before) = (parser.parse(&chunk), (rows.len() + rejects.len()) as u64);
        assert_eq!(report.records as usize, batch.num_rows() + report.rejects.len());
        rows.extend((0..batch.num_rows()).map(|row| batch.slice(row, 1)));
        for it in report.rejects {
            // The sample is the whole input here, so inference has seen every value.
            assert_ne!(it.flaw, Flaw::WrongGuess, "{}", it.bad);
            rejects.push(format!("{} {} {} {:?}", before + it.index, it.line, it.bad, it.bytes));
        }
    }
    Ok((rows, rejects))
}
