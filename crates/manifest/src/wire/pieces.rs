//! Places, pieces and sets of row IDs on the wire.

use std::borrow::Cow;
use std::sync::Arc;

use bincode::{BorrowDecode, Encode};

use super::codec::List;
use super::values::WireScalar;
use crate::FIRST_PROVISIONAL_ID;
use crate::{
    Content, DataFile, Invalid, Metadata, PackedRows, PackedStatistics, PartitionKey, Piece, Place,
    RowId, RowIds, ShardId,
};

#[derive(Encode, BorrowDecode)]
pub(super) struct WirePlace<'a> {
    partition: List<WireScalar<'a>>,
    shard: u32,
}

/// A partition, and some of its metadata.
#[derive(Encode, BorrowDecode)]
pub(super) struct WireDescription<'a> {
    partition: List<WireScalar<'a>>,
    metadata: List<(&'a str, &'a str)>,
}

impl<'a> WireDescription<'a> {
    pub(super) fn new(partition: &'a PartitionKey, metadata: &'a Metadata) -> Self {
        let metadata = List::of(metadata.iter(), |(key, value)| (key.as_str(), value.as_str()));
        WireDescription { partition: List::of(&**partition, WireScalar::from), metadata }
    }

    pub(super) fn into_parts(self) -> (PartitionKey, Metadata) {
        let metadata = self.metadata.map(|(key, value)| (key.to_owned(), value.to_owned()));
        (self.partition.map(Into::into), Arc::new(metadata))
    }
}

#[derive(Encode, BorrowDecode)]
pub(super) struct WirePiece<'a> {
    first: u64,
    /// The last ID minus the first.
    reach: u64,
    content: WireContent<'a>,
}

#[derive(Encode, BorrowDecode)]
pub(super) enum WireContent<'a> {
    File {
        path: &'a str,
        rows: u64,
        stores_ids: bool,
        naming: u32,
        bytes: u64,
        footer_bytes: u32,
        footer_checksum: u32,
        statistics: &'a [u8],
    },
    Inline {
        rows: u64,
        bytes: &'a [u8],
    },
}

/// A set of row IDs, in the portable format of 64-bit Roaring bitmaps.
#[derive(Encode, BorrowDecode)]
pub(super) struct WireIds<'a>(Cow<'a, [u8]>);

impl<'a> From<&'a Place> for WirePlace<'a> {
    fn from(place: &'a Place) -> Self {
        WirePlace { partition: List::of(&*place.partition, WireScalar::from), shard: place.shard.0 }
    }
}

impl From<WirePlace<'_>> for Place {
    fn from(wire: WirePlace<'_>) -> Place {
        Place { partition: wire.partition.map(Into::into), shard: ShardId(wire.shard) }
    }
}

impl<'a> From<&'a Piece> for WirePiece<'a> {
    fn from(Piece { first, last, content }: &'a Piece) -> Self {
        WirePiece { first: first.0, reach: last.0.wrapping_sub(first.0), content: content.into() }
    }
}

impl From<WirePiece<'_>> for Piece {
    fn from(WirePiece { first, reach, content }: WirePiece<'_>) -> Piece {
        let last = RowId(first.wrapping_add(reach));
        Piece { first: RowId(first), last, content: content.into() }
    }
}

impl<'a> From<&'a Content> for WireContent<'a> {
    fn from(content: &'a Content) -> Self {
        match content {
            Content::File(file) => Self::File {
                path: &file.path,
                rows: file.rows,
                stores_ids: file.stores_ids,
                naming: file.naming,
                bytes: file.bytes,
                footer_bytes: file.footer_bytes,
                footer_checksum: file.footer_checksum,
                statistics: &file.statistics.0,
            },
            Content::Inline(packed) => Self::Inline { rows: packed.rows, bytes: &packed.bytes },
        }
    }
}

impl From<WireContent<'_>> for Content {
    fn from(wire: WireContent<'_>) -> Content {
        match wire {
            WireContent::File {
                path,
                rows,
                stores_ids,
                naming,
                bytes,
                footer_bytes,
                footer_checksum,
                statistics,
            } => Self::File(Arc::new(DataFile {
                path: path.to_owned(),
                rows,
                stores_ids,
                naming,
                bytes,
                footer_bytes,
                footer_checksum,
                statistics: PackedStatistics(statistics.into()),
            })),
            WireContent::Inline { rows, bytes } => {
                Self::Inline(PackedRows { rows, bytes: bytes.into() })
            }
        }
    }
}

impl From<&RowIds> for WireIds<'_> {
    fn from(ids: &RowIds) -> Self {
        let (mut ids, mut bytes) = (ids.clone(), Vec::new());
        ids.optimize();
        ids.serialize_into(&mut bytes).expect("a vector takes any bytes");
        WireIds(bytes.into())
    }
}

impl TryFrom<WireIds<'_>> for RowIds {
    type Error = Invalid;

    fn try_from(wire: WireIds<'_>) -> Result<RowIds, Invalid> {
        let ids = RowIds::deserialize_from(&*wire.0)
            .map_err(|error| Invalid(format!("a set of row IDs cannot be decoded: {error}")))?;
        let is_sound = ids.bitmaps().all(|(_, part)| !part.is_empty())
            && ids.max().is_none_or(|id| id < FIRST_PROVISIONAL_ID.0);
        Invalid::unless(is_sound, "a set of row IDs is out of range")?;
        Ok(ids)
    }
}
