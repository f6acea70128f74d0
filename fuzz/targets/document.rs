//! JSON documents. An array that `serde_json` reads must give one record for each item. If none is
//! rejected, `serde_json` must be able to read the text.
//!
//! The first two bytes choose whether there is a path, and the chunks' size.

#![no_main]

mod text;

use serde_json::Deserializer;
use serde_json::value::RawValue;
use tablehold_ingest::{Format, ReadOptions};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[kind, chunk, ref text @ ..] = input else { return };
    let json_path = (kind % 2 == 0).then(|| "a.b".to_owned());
    let is_plain_array = json_path.is_none() && text.starts_with(b"[");
    let options = ReadOptions { format: Some(Format::Json), json_path, ..ReadOptions::default() };
    let Some((rows, rejects)) = text::check(text, &options, None, chunk) else { return };
    if !is_plain_array {
        return;
    }
    if let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(text) {
        assert_eq!(rows.len() + rejects.len(), items.len());
    } else if rejects.is_empty() {
        assert!(Deserializer::from_slice(text).into_iter::<&RawValue>().all(|it| it.is_ok()));
    }
});
