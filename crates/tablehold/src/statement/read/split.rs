//! The rows that one part of a split scan is to read.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tablehold_manifest::{Change, Definition, FIRST_PROVISIONAL_ID, RowIds};

use crate::common::{Error, Message, Result, Ticket};
use crate::query::{Chosen, Unit};
use crate::store::Site;
use crate::transaction::FileLease;

/// A file is split among parts only in stretches of about this many rows, which is about a row
/// group.
const ROWS_PER_PART: u64 = 128 << 10;

#[derive(Clone)]
pub(super) struct Split {
    pub(super) site: Site,
    pub(super) definition: Arc<Definition>,
    pub(super) chosen: Chosen,
    /// Keeps the part's files from vacuum. Empty on a remote site, where the ticket's maker holds
    /// the pin.
    pub(super) lease: FileLease,
}

/// What a ticket keeps of its scan.
#[derive(Serialize, Deserialize)]
pub(super) struct ScanSettings {
    pub(super) columns: Option<Vec<String>>,
    pub(super) limit: u64,
    pub(super) is_filtered: bool,
}

#[derive(Serialize, Deserialize)]
struct Part {
    settings: ScanSettings,
    /// For each unit, how many of the ticket's pieces it has, its `starts` and its `positions`.
    units: Vec<(usize, Range<u64>, Vec<u64>)>,
}

impl Message for Part {
    const NAME: &str = "a scan's ticket";
}

impl Split {
    /// One to `most` parts with about as many rows each, in order.
    pub(super) fn split(&self, most: usize) -> Vec<Split> {
        let span = |unit: &Unit| unit.starts.start..unit.starts.end.min(unit.rows());
        let rows: u64 = self.chosen.units.iter().map(span).map(|it| it.end - it.start).sum();
        let worth = (rows / ROWS_PER_PART).max(self.chosen.units.len() as u64);
        let quota = rows.div_ceil(worth.min(most as u64).max(1));

        let (mut parts, mut units, mut filled) = (Vec::new(), Vec::new(), 0);
        for unit in &self.chosen.units {
            let is_divisible = unit.inline_bytes == 0 && unit.rows() > ROWS_PER_PART;
            let Range { mut start, end } = span(unit);
            while start < end {
                if filled >= quota {
                    parts.push(self.with_units(std::mem::take(&mut units)));
                    filled = 0;
                }
                let stop = if is_divisible { end.min(start + quota - filled) } else { end };
                units.push(Unit { starts: start..stop, ..unit.clone() });
                (filled, start) = (filled + stop - start, stop);
            }
        }
        parts.push(self.with_units(units));
        parts[0].chosen.pruning = self.chosen.pruning;
        parts
    }

    pub(super) fn with_units(&self, units: Vec<Unit>) -> Split {
        let mut hidden = RowIds::new();
        if !self.chosen.hidden.is_empty() {
            for piece in units.iter().flat_map(|unit| &unit.pieces) {
                hidden.insert_range(piece.ids());
            }
            hidden &= &self.chosen.hidden;
        }
        Split {
            site: self.site.clone(),
            definition: self.definition.clone(),
            chosen: Chosen { units, hidden, ..Chosen::default() },
            lease: self.lease.clone(),
        }
    }

    pub(super) fn ticket(&self, settings: ScanSettings) -> Result<Vec<u8>> {
        let Chosen { units, hidden, .. } = &self.chosen;
        let mut changes = Vec::new();
        for Unit { place, pieces, .. } in units {
            if pieces.iter().any(|piece| piece.first >= FIRST_PROVISIONAL_ID) {
                return Err(Error::invalid("a scan of uncommitted rows can have no ticket"));
            }
            changes.extend(pieces.iter().map(|it| Change::Insert(place.clone(), it.clone())));
        }
        changes.extend(units.first().map(|it| Change::Delete(it.place.clone(), hidden.clone())));
        let units = units
            .iter()
            .map(|it| (it.pieces.len(), it.starts.clone(), it.positions.clone()))
            .collect();
        let message = Part { settings, units };
        Ok(Ticket { message, definition: self.definition.clone(), changes }.seal(self.site.id()))
    }

    pub(super) fn from_ticket(site: &Site, bytes: &[u8]) -> Result<(Split, ScanSettings)> {
        let Ticket { message: Part { settings, units }, definition, changes } =
            Ticket::open(site.id(), bytes)?;
        let (mut chosen, mut placed) = (Chosen::default(), Vec::new());
        for change in changes {
            match change {
                Change::Insert(place, piece) => placed.push((place, piece)),
                Change::Delete(_, hidden) => chosen.hidden = hidden,
                _ => {}
            }
        }
        let mut placed = placed.into_iter();
        for (count, starts, positions) in units {
            let (places, pieces): (Vec<_>, _) = placed.by_ref().take(count).unzip();
            let unit = places.into_iter().next().map(|place| Unit::new(place, pieces));
            chosen.units.extend(unit.map(|unit| Unit { starts, positions, ..unit }));
        }
        Ok((
            Split { site: site.clone(), definition, chosen, lease: FileLease::default() },
            settings,
        ))
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").field("table", &self.definition.name).finish_non_exhaustive()
    }
}
