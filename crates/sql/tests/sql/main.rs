//! SQL, as a user writes it.

#![allow(clippy::unwrap_used)]

mod cases;
mod crashes;
mod limits;
mod races;
mod scripts;
mod support;
