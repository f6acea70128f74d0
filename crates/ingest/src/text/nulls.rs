//! The nulls of a column that is being parsed.

use arrow_buffer::{BooleanBufferBuilder, NullBuffer};

/// Builds a null buffer lazily, so that rows that are not null cost nothing.
pub(crate) struct NullRows {
    valid: Option<BooleanBufferBuilder>,
    rows: usize,
}

impl NullRows {
    pub(crate) fn new(rows: usize) -> NullRows {
        NullRows { valid: None, rows }
    }

    pub(crate) fn set(&mut self, row: usize) {
        let all_valid = || {
            let mut valid = BooleanBufferBuilder::new(self.rows);
            valid.append_n(self.rows, true);
            valid
        };
        self.valid.get_or_insert_with(all_valid).set_bit(row, false);
    }

    pub(crate) fn finish(self) -> Option<NullBuffer> {
        self.valid.map(|mut valid| valid.finish().into())
    }
}
