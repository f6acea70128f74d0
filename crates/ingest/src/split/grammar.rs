//! The bytes that give delimited text its structure, and the content of a field.

use std::borrow::Cow;

use memchr::memchr;

use super::is_line_break;
use crate::spell;
use crate::{Error, Format, ReadOptions, Result};

/// The delimiter for text of one column: a byte that never occurs in UTF-8.
pub(crate) const NO_DELIMITER: u8 = 0xff;

/// Why a field cannot be unquoted or unescaped.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum BadField {
    #[error(
        "text follows the closing quote; a quote inside quotes is written twice, unless {} or {} \
        says otherwise",
        spell::option("escape"),
        spell::word("quote", "none", "None")
    )]
    StrayQuote,
    #[error("the text ends in an escape")]
    EndsInEscape,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Grammar {
    pub(crate) delimiter: u8,
    pub(crate) quote: Option<u8>,
    /// Makes the next byte literal text, or both bytes if a CRLF follows.
    pub(crate) escape: Option<u8>,
    /// Whether the spaces at the start of a field are left out, so that a quote can follow them.
    pub(crate) skips_spaces: bool,
}

impl Grammar {
    /// Every line is a record.
    pub(crate) const LINES: Grammar =
        Grammar { delimiter: NO_DELIMITER, quote: None, escape: None, skips_spaces: false };

    /// The grammar that the options describe. It has no delimiter unless they give one.
    pub(crate) fn new(options: &ReadOptions) -> Result<Grammar> {
        let delimiter = options.delimiter.or((options.format == Some(Format::Tsv)).then_some('\t'));
        let mut bytes = [None; 3];
        for (at, character) in [delimiter, options.quote, options.escape].into_iter().enumerate() {
            let Some(character) = character else { continue };
            let byte =
                u8::try_from(character).ok().filter(|it| it.is_ascii() && !is_line_break(*it));
            if byte.is_none() || bytes.contains(&byte) {
                return Err(Error::Options(format!(
                    "cannot use {character:?}: the separator, the quote and the escape are three \
                    different ASCII characters"
                )));
            }
            bytes[at] = byte;
        }
        let [delimiter, quote, escape] = bytes;
        let skips_spaces = options.skip_initial_space;
        if skips_spaces && bytes.contains(&Some(b' ')) {
            let option = spell::name("skip_initial_space");
            return Err(Error::Options(format!(
                "{option} cannot go with a space as the separator, the quote or the escape"
            )));
        }
        Ok(Grammar { delimiter: delimiter.unwrap_or(NO_DELIMITER), quote, escape, skips_spaces })
    }

    /// This grammar with `delimiter`. `None` if that is not ASCII, or is the quote, the escape or a
    /// line break.
    pub(crate) fn with_delimiter(self, delimiter: u8) -> Option<Grammar> {
        let is_taken =
            is_line_break(delimiter) || [self.quote, self.escape].contains(&Some(delimiter));
        (delimiter.is_ascii() && !is_taken).then_some(Grammar { delimiter, ..self })
    }

    /// A field without the spaces that this grammar skips.
    #[inline]
    pub(crate) fn unpadded(self, raw: &[u8]) -> &[u8] {
        &raw[raw.iter().take_while(|byte| self.skips_spaces && **byte == b' ').count()..]
    }

    /// A field without its quotes and escapes.
    pub(crate) fn content(self, raw: &[u8]) -> Result<Cow<'_, [u8]>, BadField> {
        let raw = self.unpadded(raw);
        let verbatim = match raw {
            _ if !self.is_quoted(raw) => Some(raw),
            [quote, inner @ .., last] if last == quote && !inner.contains(quote) => Some(inner),
            _ => None,
        };
        if let Some(content) = verbatim.filter(|_| !self.has_escapes(raw)) {
            return Ok(content.into());
        }
        let mut content = Vec::with_capacity(raw.len());
        self.append_content(raw, &mut content).map(|()| content.into())
    }

    /// Appends a field to `content`, without its quotes and escapes. After an error, part of the
    /// field may have been appended.
    #[inline]
    pub(crate) fn append_content(self, raw: &[u8], content: &mut Vec<u8>) -> Result<(), BadField> {
        let raw = self.unpadded(raw);
        if self.has_escapes(raw) {
            self.unescape(raw, content)
        } else if self.is_quoted(raw) {
            unquote(raw[0], &raw[1..], content)
        } else {
            content.extend_from_slice(raw);
            Ok(())
        }
    }

    pub(crate) fn is_quoted(self, raw: &[u8]) -> bool {
        raw.first().is_some_and(|first| Some(*first) == self.quote)
    }

    fn has_escapes(self, raw: &[u8]) -> bool {
        self.escape.is_some_and(|escape| raw.contains(&escape))
    }

    fn unescape(self, raw: &[u8], content: &mut Vec<u8>) -> Result<(), BadField> {
        let quote = self.quote.filter(|quote| raw[0] == *quote);
        let mut rest = &raw[usize::from(quote.is_some())..];
        loop {
            rest = match rest {
                [] if quote.is_none() => return Ok(()),
                [] => return Err(BadField::StrayQuote),
                [last] if Some(*last) == self.escape => return Err(BadField::EndsInEscape),
                [first, byte, after @ ..]
                    if Some(*first) == self.escape || [Some(*first), Some(*byte)] == [quote; 2] =>
                {
                    content.push(*byte);
                    after
                }
                [last, after @ ..] if Some(*last) == quote => {
                    return after.trim_ascii().is_empty().then_some(()).ok_or(BadField::StrayQuote);
                }
                [byte, after @ ..] => {
                    content.push(*byte);
                    after
                }
            };
        }
    }
}

/// Appends a quoted field's text to `content`. `rest` is what follows the opening quote.
#[inline]
fn unquote(quote: u8, rest: &[u8], content: &mut Vec<u8>) -> Result<(), BadField> {
    let mut rest = rest.trim_ascii_end().strip_suffix(&[quote]).ok_or(BadField::StrayQuote)?;
    while let Some(at) = memchr(quote, rest) {
        content.extend_from_slice(&rest[..=at]);
        rest = rest[at + 1..].strip_prefix(&[quote]).ok_or(BadField::StrayQuote)?;
    }
    content.extend_from_slice(rest);
    Ok(())
}
