//! Running totals of data files, so that no commit or query has to count them.

use std::ops::{AddAssign, SubAssign};

use crate::Piece;

/// The sums over some data files. Only a forged record could make one overflow, and it then wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileTotals {
    /// How many files there are.
    pub count: u64,
    /// Their rows, deleted ones included.
    pub rows: u64,
    /// Their lengths.
    pub bytes: u64,
    /// The XOR of their digests.
    pub(crate) digest: u128,
}

impl FileTotals {
    /// What one piece adds. Inline rows add nothing.
    pub fn of(piece: &Piece) -> FileTotals {
        match piece.content.file() {
            Some(file) => {
                FileTotals { count: 1, rows: file.rows, bytes: file.bytes, digest: piece.digest() }
            }
            None => FileTotals::default(),
        }
    }

    fn combine(&mut self, other: FileTotals, operation: fn(u64, u64) -> u64) {
        self.count = operation(self.count, other.count);
        self.rows = operation(self.rows, other.rows);
        self.bytes = operation(self.bytes, other.bytes);
        self.digest ^= other.digest;
    }
}

impl AddAssign for FileTotals {
    fn add_assign(&mut self, other: FileTotals) {
        self.combine(other, u64::wrapping_add);
    }
}

impl SubAssign for FileTotals {
    fn sub_assign(&mut self, other: FileTotals) {
        self.combine(other, u64::wrapping_sub);
    }
}
