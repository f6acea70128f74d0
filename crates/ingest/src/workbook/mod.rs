//! Excel and OpenDocument workbooks, which `calamine` reads.
//!
//! One sheet is transcribed as CSV, and so gets the same header, inference and rejects. A cell that
//! holds text is put in quotes, which keeps it from being inferred as a number.

mod book;
mod limit;
mod sheet;

pub(crate) use book::read_sheet;
pub(crate) use limit::MAX_WORKBOOK_BYTES;
