//! Python's own values, for those who have no Arrow library.

mod flat;
mod nested;

pub(crate) use self::flat::{from_scalar, to_scalar};
pub(crate) use self::nested::{Hint, from_batch, to_batch};
