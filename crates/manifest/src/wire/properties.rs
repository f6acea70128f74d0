//! A table's properties on the wire: a list of names, each with bytes of its own.
//!
//! A release skips a name that it does not know. So a new property needs no new record. If ignoring
//! it would do harm, it needs a format feature.

use std::borrow::Cow;

use bincode::{BorrowDecode, Encode};

use super::codec::{List, decode, encode};
use crate::{ColumnId, Invalid, Properties};

/// The value of each of these is a list of column IDs.
const PRIMARY_KEY: &str = "primary_key";
const SORT_BY: &str = "sort_by";
const WIDENED: &str = "widened";

#[derive(Encode, BorrowDecode)]
pub(super) struct WireProperties<'a>(List<(&'a str, Cow<'a, [u8]>)>);

impl WireProperties<'_> {
    /// `None` if there are no properties, so that such a table keeps to format 1.
    pub(super) fn of(Properties { primary_key, sort_by, widened }: &Properties) -> Option<Self> {
        let named = [(PRIMARY_KEY, primary_key), (SORT_BY, sort_by), (WIDENED, widened)];
        let named = named.into_iter().filter(|(_, columns)| !columns.is_empty());
        let list = List::of(named, |(name, ids)| (name, encode(&List::of(ids, |id| id.0)).into()));
        (!list.0.is_empty()).then_some(WireProperties(list))
    }
}

impl TryFrom<WireProperties<'_>> for Properties {
    type Error = Invalid;

    fn try_from(WireProperties(List(named)): WireProperties<'_>) -> Result<Properties, Invalid> {
        let mut properties = Properties::default();
        for (name, bytes) in named {
            let columns = || decode::<List<u32>>(&bytes).map(|ids| ids.map(ColumnId));
            match name {
                PRIMARY_KEY => properties.primary_key = columns()?,
                SORT_BY => properties.sort_by = columns()?,
                WIDENED => properties.widened = columns()?,
                _ => {}
            }
        }
        Ok(properties)
    }
}
