//! A row's address: two columns that no table stores, by which an [edit](crate::front_end::Edit)
//! names the row.

use arrow_schema::DataType;
use tablehold_manifest::{Column, ColumnId};

/// The name of the column of row IDs. Unlike `_row_id`, it has an ID for an uncommitted row too.
pub const ADDRESS_ROW: &str = "~row";
/// The name of the column of shards.
pub const ADDRESS_SHARD: &str = "~shard";

pub(super) const ROW: ColumnId = ColumnId(u32::MAX);
pub(super) const SHARD: ColumnId = ColumnId(u32::MAX - 1);

/// The columns of an address. A query that reads them must have `locates` set.
pub(crate) fn address_columns() -> [Column; 2] {
    let column = |id, name: &str, data_type| Column {
        id,
        name: name.to_owned(),
        data_type,
        nullable: false,
    };
    [column(ROW, ADDRESS_ROW, DataType::Int64), column(SHARD, ADDRESS_SHARD, DataType::UInt32)]
}
