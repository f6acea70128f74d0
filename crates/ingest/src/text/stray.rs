//! Finding the few odd values, such as `n/a`, that make a column of numbers or dates text.

use std::ops::ControlFlow;

use tablehold_expr::{quoted_name, type_name};

use super::{Candidates, Guess, Syntax, excerpt};
use crate::{Chunk, spell};

/// With more different odd values than this, a column is simply text.
const MAX_KINDS: usize = 3;

/// An odd value that has digits needs this many others for each time that it comes.
const LEAST_RATIO: usize = 9;

/// Goes through the values that one column has in one chunk.
pub(crate) struct StrayFinder {
    /// What the values allow, less the odd ones.
    rest: Candidates,
    odd: Vec<String>,
    first_offset: usize,
    odd_count: usize,
    other_count: usize,
}

/// The first odd value of a column.
#[derive(Debug)]
pub(crate) struct Stray {
    place: String,
    value: String,
    rest: Candidates,
    is_rare: bool,
}

impl StrayFinder {
    pub(crate) fn new(rest: Candidates) -> StrayFinder {
        StrayFinder { rest, odd: Vec::new(), first_offset: 0, odd_count: 0, other_count: 0 }
    }

    /// Adds a value, as [`Candidates::narrow_to`] takes it. It breaks if the column is simply text.
    pub(crate) fn add(
        &mut self,
        offset: usize,
        text: &str,
        kinds: Option<&[Guess]>,
        syntax: &Syntax,
    ) -> ControlFlow<()> {
        if !self.odd.iter().any(|odd| odd == text) {
            let mut rest = self.rest;
            rest.narrow_to(kinds, syntax, text);
            if rest.best() != Guess::Text {
                (self.rest, self.other_count) = (rest, self.other_count + 1);
                return ControlFlow::Continue(());
            } else if self.odd.is_empty() {
                self.first_offset = offset;
            }
            self.odd.push(text.to_owned());
        }
        self.odd_count += 1;
        if self.odd.len() > MAX_KINDS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub(crate) fn finish(self, input: &str, chunk: &Chunk) -> Option<Stray> {
        Some(Stray {
            value: self.odd.into_iter().next()?,
            place: format!("{input}, line {}", chunk.line_of(self.first_offset)),
            rest: self.rest,
            is_rare: self.other_count >= LEAST_RATIO * self.odd_count,
        })
    }
}

impl Stray {
    /// What to tell the user, if this value is why the column is text. `before` is what the earlier
    /// chunks allowed.
    pub(crate) fn advice(
        mut self,
        column: &str,
        before: Candidates,
        takes_nulls: bool,
    ) -> Option<String> {
        self.rest.intersect(before);
        let is_word = !self.value.contains(|it: char| it.is_ascii_digit());
        let is_odd = is_word || self.is_rare || before.best() != Guess::Empty;
        let rest = Some(self.rest.best())
            .filter(|it| is_odd && !matches!(it, Guess::Empty | Guess::Text))?;
        let (rest, value) = (type_name(&rest.data_type()), &self.value);
        let types = spell::word("types", &format!("{} {rest}", quoted_name(column)), "..");
        let help = if is_word && takes_nulls {
            format!("if it means null, use {}", spell::word("null", value, &format!("{value:?}")))
        } else if value.is_empty() {
            format!("to load it as null, use {types}")
        } else {
            format!("to set such records aside, use {types} and {}", spell::option("max_rejects"))
        };
        Some(format!("{} has {}, among values that are {rest}; {help}", self.place, excerpt(value)))
    }
}
