//! A sheet with any cells in any places, which is transcribed as CSV. Its rows must not depend on
//! where the chunks are cut, and no cell's text may add a field to its row.

#![no_main]

mod text;

use std::fmt::Write as _;
use std::io::{Cursor, Write as _};

use arbitrary::Arbitrary;
use tablehold_ingest::{Format, ReadOptions};
use zip::write::{SimpleFileOptions, ZipWriter};

/// The parts of a workbook other than its sheet. The styles are a number, a date and a duration.
const PARTS: [(&str, &str); 4] = [
    (
        "_rels/.rels",
        r#"<Relationships><Relationship Id="r" Target="xl/workbook.xml" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>"#,
    ),
    ("xl/workbook.xml", r#"<workbook><sheets><sheet name="s" r:id="r"/></sheets></workbook>"#),
    (
        "xl/_rels/workbook.xml.rels",
        r#"<Relationships><Relationship Id="r" Target="worksheets/s.xml" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"/></Relationships>"#,
    ),
    (
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#,
    ),
];

#[derive(Arbitrary, Debug)]
struct Case<'a> {
    flags: [bool; 3],
    chunk: u8,
    /// Each cell, after how many places it lies beyond the last.
    cells: Vec<(u8, Cell<'a>)>,
}

#[derive(Arbitrary, Debug)]
enum Cell<'a> {
    Text(&'a str),
    IsoDate(&'a str),
    Number(f64, u8),
    Small(i16, u8),
    Bool(bool),
}

fn sheet(cells: &[(u8, Cell)]) -> String {
    let (mut xml, mut place) = ("<worksheet><sheetData><row>".to_owned(), 0);
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    for (step, cell) in cells {
        let body = match cell {
            Cell::Text(it) => format!("t=\"inlineStr\"><is><t>{}</t></is>", escaped(it)),
            Cell::IsoDate(it) => format!("t=\"d\"><v>{}</v>", escaped(it)),
            Cell::Number(it, style) => format!("s=\"{}\"><v>{it:e}</v>", style % 3),
            Cell::Small(it, style) => {
                format!("s=\"{}\"><v>{}</v>", style % 3, f64::from(*it) / 4.0)
            }
            Cell::Bool(it) => format!("t=\"b\"><v>{}</v>", u8::from(*it)),
        };
        place += u32::from(step % 6);
        let (row, column) = (place / 4 + 1, char::from(b'A' + (place % 4) as u8));
        write!(xml, "<c r=\"{column}{row}\" {body}</c>").expect("it is a string");
    }
    xml + "</row></sheetData></worksheet>"
}

fn workbook(sheet: &str) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, xml) in PARTS.into_iter().chain([("xl/worksheets/s.xml", sheet)]) {
        archive.start_file(name, stored)?;
        archive.write_all(xml.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}

libfuzzer_sys::fuzz_target!(|case: Case| {
    let [no_header, decimal_comma, keep_blank_rows] = case.flags;
    let options = ReadOptions {
        format: Some(Format::Workbook),
        no_header,
        decimal_comma,
        keep_blank_rows,
        ..ReadOptions::default()
    };
    let file = workbook(&sheet(&case.cells)).expect("it is in memory");
    match text::check(&file, &options, None, case.chunk) {
        Some((_, rejects)) => {
            assert!(rejects.iter().all(|it| it.contains("header")), "{rejects:?}")
        }
        None => assert!(!case.cells.is_empty(), "an empty sheet is sound"),
    }
});
