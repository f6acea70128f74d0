//! Transactions: pending changes, their validation, and the one commit loop.
//!
//! Every statement runs in a `session`, on a `workspace`: a snapshot, and what has been read and
//! changed over it. `validate` decides whether the workspace still holds over a later snapshot, and
//! `commit` asks that once more under the writer lock. No lock is held before then.
//!
//! `keys` enforces primary keys, when rows join a workspace and again when it is validated. `upserts`
//! finds the rows that an upsert on other columns replaces. `consumers` advances a consumer.
//! `unfinished` makes a write that was refused count as a read.
//!
//! A statement outside any transaction runs in an *implicit transaction* of its own.

mod commit;
mod consumers;
mod keys;
mod own_pieces;
mod session;
mod unfinished;
mod upserts;
mod validate;
mod workspace;

pub(crate) use commit::{Committed, OnConflict};
pub(crate) use consumers::Advance;
pub(crate) use keys::{OnTakenKey, private_cache};
pub(crate) use session::Session;
pub(crate) use unfinished::WriteId;
pub(crate) use workspace::{FileLease, Workspace};
