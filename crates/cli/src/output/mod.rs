//! The output of `scan` and `changes`.

mod json;
mod rows;
mod table;
mod target;

pub(crate) use self::rows::OneBatch;
pub(crate) use json::scalar_json;
pub(crate) use target::Target;
