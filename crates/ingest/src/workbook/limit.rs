//! The limit on a workbook's size. A small file can unpack to any size, and a sheet is held in
//! memory.

use std::error::Error;

/// The most that a workbook may unpack to, and the most text that its sheet may have.
pub(crate) const MAX_WORKBOOK_BYTES: u64 = 1 << 30;

/// The error is the reason to give the user.
pub(super) type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) fn check_size(bytes: u128) -> Result<()> {
    if bytes > MAX_WORKBOOK_BYTES.into() {
        return Err("it unpacks past the limit of 1 GiB; save the sheet as CSV".into());
    }
    Ok(())
}
