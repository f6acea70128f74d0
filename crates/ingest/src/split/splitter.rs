//! Cutting an input into chunks of whole records. This is the one serial step, so it looks at
//! as few bytes as it can.

use std::io::{self, Read};
use std::mem;

use memchr::{memchr_iter, memchr2, memmem, memrchr_iter, memrchr2};

use super::grammar::Grammar;
use super::index::Index;
use super::transcript::{Transcriber, Transcript};
use super::{Chunk, count_lines, is_line_break};
use crate::input::Text;
use crate::spell;
use crate::{BadInput, Error, MAX_RECORD_BYTES, Result};

/// An input, and the bytes that have been read from it and not yet handed on.
pub(crate) struct Splitter<'a> {
    pub(crate) text: Text<'a>,
    pub(crate) grammar: Grammar,
    pending: Vec<u8>,
    /// The line that `pending` starts on.
    line: u64,
    at_end: bool,
    /// What fills `pending`, if `text` does not.
    transcript: Option<Transcript<'a>>,
}

impl<'a> Splitter<'a> {
    pub(crate) fn new(text: Text<'a>) -> Splitter<'a> {
        Splitter {
            text,
            grammar: Grammar::LINES,
            pending: Vec::new(),
            line: 1,
            at_end: false,
            transcript: None,
        }
    }

    /// Takes all the text that has not been handed on.
    pub(crate) fn take_rest(&mut self) -> Box<dyn Read + 'a> {
        let unread = mem::replace(&mut self.text.reader, Box::new(io::empty()));
        Box::new(io::Cursor::new(mem::take(&mut self.pending)).chain(unread))
    }

    /// From here on, the text is what `transcriber` writes.
    pub(crate) fn transcribe(&mut self, transcriber: Box<dyn Transcriber + 'a>) {
        (self.transcript, self.at_end) = (Some(Transcript::new(transcriber)), false);
    }

    pub(crate) fn is_transcribed(&self) -> bool {
        self.transcript.is_some()
    }

    /// A copy of the whole records in the next `bytes` or so.
    pub(crate) fn peek(&mut self, bytes: usize) -> Result<Chunk> {
        let (end, is_overlong) = self.find_cut(bytes)?;
        Ok(self.chunk(self.pending[..end].to_vec(), is_overlong))
    }

    /// The next `bytes` or so, raw, and whether that is all of the input.
    pub(crate) fn peek_raw(&mut self, bytes: usize) -> Result<(&[u8], bool)> {
        self.fill(bytes)?;
        Ok((&self.pending, self.at_end))
    }

    /// Takes the whole records in the next `bytes`, or one record if that is longer.
    pub(crate) fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        let (end, is_overlong) = self.find_cut(bytes)?;
        self.check_decoded(end)?;
        let rest = self.pending.split_off(end);
        let bytes = mem::replace(&mut self.pending, rest);
        let chunk = self.chunk(bytes, is_overlong);
        self.pass_lines(count_lines(&chunk.bytes));
        if is_overlong {
            (self.pending, self.at_end) = (Vec::new(), true);
        }
        Ok((!chunk.bytes.is_empty()).then_some(chunk))
    }

    /// Drops bytes that have been peeked at. If they end within a CRLF, its LF is dropped too.
    pub(crate) fn skip(&mut self, bytes: usize) -> Result<()> {
        self.fill(bytes + 1)?;
        let splits_crlf = bytes > 0 && self.pending[bytes - 1..].starts_with(b"\r\n");
        let bytes = bytes + usize::from(splits_crlf);
        self.check_decoded(bytes)?;
        self.pass_lines(count_lines(&self.pending[..bytes]));
        self.pending.drain(..bytes);
        Ok(())
    }

    /// Drops lines through line number `lines`, ignoring quotes. Returns whether there were enough.
    pub(crate) fn skip_lines(&mut self, lines: u64) -> Result<bool> {
        let mut has_partial_line = false;
        while self.line <= lines {
            self.fill(4096)?;
            let line_break = memchr2(b'\n', b'\r', &self.pending);
            match line_break {
                Some(at) => self.skip(at + 1)?,
                None if self.pending.is_empty() => {
                    return Ok(has_partial_line && self.line == lines);
                }
                None => self.pending.clear(),
            }
            has_partial_line = line_break.is_none();
        }
        Ok(true)
    }

    pub(crate) fn line(&self) -> u64 {
        self.line_after(0)
    }

    /// The input's line after this many of the line breaks that are pending.
    pub(crate) fn line_after(&self, breaks: u64) -> u64 {
        self.transcript.as_ref().map_or(self.line + breaks, |it| it.line_after(breaks))
    }

    /// A chunk of the bytes that come next.
    fn chunk(&self, bytes: Vec<u8>, is_overlong: bool) -> Chunk {
        let origins = self.transcript.as_ref().map(|it| it.origins(count_lines(&bytes)));
        Chunk { bytes, first_line: self.line(), is_overlong, origins }
    }

    fn pass_lines(&mut self, count: u64) {
        self.line += count;
        if let Some(transcript) = &mut self.transcript {
            transcript.pass(count);
        }
    }

    fn check_decoded(&self, bytes: usize) -> Result<()> {
        let Some(encoding) = self.text.legacy else { return Ok(()) };
        let Some(at) = memmem::find(&self.pending[..bytes], "\u{fffd}".as_bytes()) else {
            return Ok(());
        };
        let reason = format!(
            "the text is not {encoding}; name the file's encoding with {}",
            spell::option("encoding")
        );
        let line = self.line_after(count_lines(&self.pending[..at]));
        Err(BadInput::at(&self.text.name, line, None, reason).into())
    }

    /// Where to cut `pending`, and whether that is in the middle of an overlong record.
    fn find_cut(&mut self, bytes: usize) -> Result<(usize, bool)> {
        let mut window = bytes.max(1);
        loop {
            // One byte more shows whether an LF follows a CR.
            self.fill(window + 1)?;
            if self.pending.len() <= window {
                return Ok((self.pending.len(), false));
            }
            if let Some(end) = last_record_end(&self.pending[..window], self.grammar) {
                return Ok((
                    end + usize::from(self.pending[end - 1..].starts_with(b"\r\n")),
                    false,
                ));
            }
            if window >= MAX_RECORD_BYTES {
                return Ok((window, true));
            }
            window = (window * 2).min(MAX_RECORD_BYTES);
        }
    }

    /// Reads until `bytes` are pending or the input ends.
    fn fill(&mut self, bytes: usize) -> Result<()> {
        let missing = bytes.saturating_sub(self.pending.len());
        if missing > 0 && !self.at_end {
            self.pending.reserve_exact(missing);
            if let Some(transcript) = &mut self.transcript {
                self.at_end = !transcript.fill(&mut self.pending, bytes)?;
                return Ok(());
            }
            let read = (&mut self.text.reader).take(missing as u64).read_to_end(&mut self.pending);
            let failed = |source| Error::Read { input: self.text.name.to_string(), source };
            self.at_end = read.map_err(failed)? < missing;
            // DOS's mark for the end of a file, which Windows' `copy` still adds.
            if self.at_end && matches!(self.pending[..], [0x1a] | [.., b'\n' | b'\r', 0x1a]) {
                self.pending.pop();
            }
        }
        Ok(())
    }
}

/// The offset after the last line break that is outside quotes. `bytes` start at a record.
///
/// In general, whether a byte is inside quotes depends on every byte before it. But a lone quote
/// after an ordinary byte either closes a quoted field or is text in an unquoted one. Either way,
/// what follows it is outside quotes. So it is enough to scan from the last such quote.
pub(crate) fn last_record_end(bytes: &[u8], grammar: Grammar) -> Option<usize> {
    let (delimiter, quote) = match grammar {
        Grammar { escape: Some(_), .. } | Grammar { skips_spaces: true, .. } => {
            return Index::new(bytes, grammar).last_record_end(bytes.len());
        }
        Grammar { quote: None, .. } => return memrchr2(b'\n', b'\r', bytes).map(|at| at + 1),
        Grammar { delimiter, quote: Some(quote), .. } => (delimiter, quote),
    };
    let starts_field =
        |at: usize| at == 0 || bytes[at - 1] == delimiter || is_line_break(bytes[at - 1]);
    let ends_outside = |at: &usize| {
        !starts_field(*at) && bytes[at - 1] != quote && bytes.get(at + 1) != Some(&quote)
    };
    let mut end = bytes.len();
    loop {
        let anchor = memrchr_iter(quote, &bytes[..end]).find(ends_outside);
        let start = anchor.map_or(0, |at| at + 1);
        let last_break =
            |from, to| memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1);

        let (mut found, mut outside_from, mut just_closed) = (None, Some(start), None);
        for at in memchr_iter(quote, &bytes[start..end]).map(|at| start + at) {
            match outside_from {
                None => (outside_from, just_closed) = (Some(at + 1), Some(at + 1)),
                Some(from) if starts_field(at) || just_closed == Some(at) => {
                    (found, outside_from) = (last_break(from, at).or(found), None);
                }
                Some(_) => {}
            }
        }
        let found = outside_from.and_then(|from| last_break(from, end)).or(found);
        match anchor {
            Some(at) if found.is_none() => end = at,
            _ => return found,
        }
    }
}
