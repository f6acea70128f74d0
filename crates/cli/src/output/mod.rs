//! The output of the commands that print rows.

mod json;
mod rows;
mod table;
mod target;

pub(crate) use self::rows::OneBatch;
#[cfg(feature = "full")]
pub(crate) use self::rows::Rows;
pub(crate) use json::scalar_json;
pub(crate) use target::{PREVIEW_ROWS, Target};
