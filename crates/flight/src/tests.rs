//! What a decoder makes of messages that our own encoder would never send.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, UnionArray};
use arrow_flight::FlightData;
use arrow_schema::{DataType, Field};

use crate::codec::{Decoder, Dialect, Encoder};
use crate::interface::{Failure, Message, Result};

const ROWS: usize = 10_000;

fn rows() -> RecordBatch {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
    let texts: ArrayRef = Arc::new(StringArray::from(vec![""; ROWS]));
    RecordBatch::try_from_iter([("n", numbers), ("s", texts)]).unwrap()
}

fn encoded(dialect: Dialect) -> [FlightData; 2] {
    Encoder::new(dialect).encode(Message::Rows(rows())).unwrap().try_into().unwrap()
}

fn decode([columns, batch]: [FlightData; 2], limit: usize) -> Result<Option<Message>> {
    let mut decoder = Decoder::new(Dialect::Own, limit);
    decoder.decode(columns)?;
    decoder.decode(batch)
}

#[test]
fn a_narrowed_batch_counts_at_its_full_size() {
    let [full, narrowed] =
        [Dialect::Standard, Dialect::Own].map(|it| encoded(it)[1].data_body.len());
    assert_eq!(full - narrowed, 4 * ROWS);
    let fitting = decode(encoded(Dialect::Own), full);
    assert!(matches!(fitting, Ok(Some(Message::Rows(it))) if it == rows()));
    assert!(matches!(decode(encoded(Dialect::Own), full - 1), Err(Failure::Invalid(_))));
}

#[test]
fn widths_that_do_not_fit_the_columns_are_refused() {
    for widths in [&[4][..], &[4, 0, 0], &[4, 4], &[8, 0], &[3, 0], &[255, 0], &[0, 0], &[]] {
        let [columns, batch] = encoded(Dialect::Own);
        let outcome = decode([columns, batch.with_app_metadata(widths)], usize::MAX);
        assert!(matches!(outcome, Err(Failure::BadRows { .. })), "{widths:?}");
    }
}

#[test]
fn buffers_that_overlap_count_at_their_sum() {
    let [columns, mut batch] = encoded(Dialect::Standard);
    let (mut header, body) = (batch.data_header.to_vec(), batch.data_body.len());
    let message = arrow_ipc::root_as_message(&batch.data_header).unwrap();
    let buffers = message.header_as_record_batch().unwrap().buffers().unwrap();
    let start = buffers.bytes().as_ptr() as usize - batch.data_header.as_ptr() as usize;
    for buffer in header[start..start + buffers.bytes().len()].as_chunks_mut::<16>().0 {
        *buffer = arrow_ipc::Buffer::new(0, body as i64).0;
    }
    batch.data_header = header.into();
    let refusal = decode([columns, batch], 2 * body).err();
    assert!(matches!(refusal, Some(Failure::Invalid(_))), "{refusal:?}");
}

#[test]
fn a_header_with_any_bit_changed_gives_rows_or_a_refusal() {
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), None]));
    let variants = [(0, Arc::new(Field::new("n", DataType::Int64, true)))].into_iter().collect();
    let (ids, offsets) = (vec![0, 0].into(), Some(vec![0, 1].into()));
    let union = UnionArray::try_new(variants, ids, offsets, vec![numbers.clone()]).unwrap();
    let texts: ArrayRef = Arc::new(StringArray::from(vec![Some("owl"), None]));
    let rows = RecordBatch::try_from_iter([("n", numbers), ("s", texts), ("u", Arc::new(union))]);
    let sound = Encoder::new(Dialect::Own).encode(Message::Rows(rows.unwrap())).unwrap();

    for (at, message) in sound.iter().enumerate() {
        let mut refusals = 0;
        for bit in 0..message.data_header.len() * 8 {
            let (mut messages, mut header) = (sound.clone(), message.data_header.to_vec());
            header[bit / 8] ^= 1 << (bit % 8);
            messages[at].data_header = header.into();
            match decode(messages.try_into().unwrap(), 1 << 20) {
                Ok(_) => {}
                Err(Failure::BadRows { .. } | Failure::Invalid(_)) => refusals += 1,
                Err(other) => panic!("bit {bit} of message {at}: {other:?}"),
            }
        }
        assert!(refusals > 100, "{refusals} in message {at}");
    }
}
