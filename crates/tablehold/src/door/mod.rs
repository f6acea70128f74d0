//! The doors: `Database`, `Transaction` and `Remote`. Each method hands its call to a lower layer.

mod database;
mod maintenance;
mod open;
mod past;
mod remote;
mod transaction;

pub use database::Database;
pub use remote::Remote;
pub use transaction::Transaction;
