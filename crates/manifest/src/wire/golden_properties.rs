//! The bytes of the records that have properties. These tests are only ever added to.

use std::sync::Arc;

use super::{Saved, decode_saved, encode_saved};
use crate::table::Marks;
use crate::tests::{commit_of, owls};
use crate::*;

/// Two properties: "primary_key" with the one column 1, and "sort_by" with the columns 2 and 1.
const PROPERTIES: &str = "02 0b7072696d6172795f6b6579 02 0101 07736f72745f6279 03 020201";

fn with_properties() -> Arc<Definition> {
    let properties =
        Properties { primary_key: vec![ColumnId(1)], sort_by: vec![ColumnId(2), ColumnId(1)] };
    Arc::new(Definition { properties, ..Definition::clone(&owls()) })
}

#[test]
fn properties_follow_their_definition_as_a_change_of_their_own() {
    let plain = hex::encode(commit_of(vec![Change::Alter(owls())]).encode());
    let start = plain.replacen("044f776c7301", "044f776c7302", 1);
    let golden = hex::decode(format!("{start}0b{PROPERTIES}").replace(' ', "")).unwrap();
    let commit = commit_of(vec![Change::Alter(with_properties())]);
    assert_eq!((commit.encode(), Commit::decode(&golden).unwrap()), (golden, commit));

    let unknown = hex::decode(format!("{start}0b 01 0178 02ffff").replace(' ', "")).unwrap();
    assert_eq!(Commit::decode(&unknown).unwrap(), commit_of(vec![Change::Alter(owls())]));
}

#[test]
fn a_checkpoint_has_a_record_of_its_own_for_a_table_with_properties() {
    let encode = |definition| {
        hex::encode(encode_saved(&Saved::Table { definition, marks: Marks::default() }))
    };
    let golden = format!("06{}{PROPERTIES}", &encode(owls())[2..]).replace(' ', "");
    assert_eq!(encode(with_properties()), golden);
    let saved = decode_saved(&hex::decode(golden).unwrap()).unwrap();
    assert!(matches!(saved, Saved::Table { definition, .. } if definition == with_properties()));
}
