//! Inputs whose records are not lines of text, and are written out as such.

use std::collections::VecDeque;

use super::chunk::{Origins, count_lines};
use crate::Result;

pub(crate) trait Transcriber {
    /// Appends the next record and a line break. Returns its line or row in the input, or `None` if
    /// there are no more.
    fn append_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>>;

    /// Whether the records are the items of an array, many of which can share a line.
    fn has_items(&self) -> bool;
}

/// A transcriber, and where its lines came from.
pub(super) struct Transcript<'a> {
    transcriber: Box<dyn Transcriber + 'a>,
    /// The input's line for each line that has not been passed.
    lines: VecDeque<u64>,
    passed: u64,
}

impl<'a> Transcript<'a> {
    pub(super) fn new(transcriber: Box<dyn Transcriber + 'a>) -> Self {
        Transcript { transcriber, lines: VecDeque::new(), passed: 0 }
    }

    /// Adds records until `text` has `bytes`. Returns whether there were enough.
    pub(super) fn fill(&mut self, text: &mut Vec<u8>, bytes: usize) -> Result<bool> {
        let has_items = self.transcriber.has_items();
        while let start = text.len()
            && start < bytes
        {
            let Some(line) = self.transcriber.append_record(text)? else { return Ok(false) };
            let count = if has_items { 1 } else { count_lines(&text[start..]) };
            self.lines.extend((0..count).map(|_| line));
        }
        Ok(true)
    }

    /// The input's line for the line that comes `count` after the next.
    pub(super) fn line_after(&self, count: u64) -> u64 {
        self.lines.get(count as usize).or(self.lines.back()).copied().unwrap_or(1)
    }

    /// The origins of the next `count` lines.
    pub(super) fn origins(&self, count: u64) -> Origins {
        let lines = self.lines.iter().take(count as usize).copied().collect();
        Origins { lines, items_before: self.transcriber.has_items().then_some(self.passed) }
    }

    pub(super) fn pass(&mut self, count: u64) {
        self.lines.drain(..self.lines.len().min(count as usize));
        self.passed += count;
    }
}
