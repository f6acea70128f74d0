//! What a query engine needs to plan a scan: its size, its columns' bounds, and its order.

use foldhash::HashMap;
use tablehold_expr::ColumnStatistics;
use tablehold_manifest::{Column, ColumnId};

use super::scan::Scan;
use super::split::Split;
use crate::common::Result;
use crate::query::Unit;
use crate::store::open_data_file;

/// Finding the order reads each file's footer, so a scan of more files than this has none.
const MAX_ORDERED_FILES: usize = 256;

/// The rows that a scan has not ruled out unread. Its filter and its limit may leave fewer.
#[derive(Debug)]
pub struct Outline {
    /// How many rows there are, less the deleted ones. With a filter it is an estimate.
    pub rows: u64,
    /// For each of the scan's columns, its statistics over the files. `None` if a file has none.
    pub columns: Vec<Option<ColumnStatistics>>,
    /// Whether the files hold exactly these rows: none is deleted or inline.
    pub has_only_files: bool,
    /// The scan's parts, as from [`Scan::split`].
    pub parts: Vec<(Scan, PartOrder)>,
}

/// How the rows of one part relate to the order that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartOrder {
    /// They come in that order.
    Sorted,
    /// They are inline rows, and so few enough to sort in memory.
    Inline,
    /// Nothing is known of their order.
    Unknown,
}

impl Scan {
    /// Takes a snapshot now, and describes it and splits it in about `parts` parts.
    ///
    /// If the files are sorted by the columns `order`, it makes up to `most_sorted` parts to keep
    /// each one sorted. Either all the parts have an `Unknown` order, or none has.
    #[doc(hidden)]
    pub fn outline(self, parts: usize, order: &[String], most_sorted: usize) -> Result<Outline> {
        let (whole, _) = self.choose()?;
        let (units, hidden) = (&whole.chosen.units, whole.chosen.hidden.len());
        let (order, parts) = (whole.definition.column_ids(order)?, whole.split(parts));
        let sorted = match whole.is_sorted_by(&order)? {
            true => Vec::from_iter(parts.iter().flat_map(|part| part.sorted_runs(order[0]))),
            false => Vec::new(),
        };
        let parts = match (1..=most_sorted).contains(&sorted.len()) {
            true => sorted,
            false => parts.into_iter().map(|part| (part, PartOrder::Unknown)).collect(),
        };
        Ok(Outline {
            rows: whole.live_rows(),
            columns: statistics(units, &self.shown(&whole.definition)?),
            has_only_files: hidden == 0 && units.iter().all(is_whole_file),
            parts: parts.into_iter().map(|(part, order)| (self.of_part(part), order)).collect(),
        })
    }
}

impl Split {
    /// The rows of the units, less the deleted ones. With a filter it may be too low, as the bitmap
    /// can have deleted rows of files that were ruled out.
    fn live_rows(&self) -> u64 {
        let (all, hidden) = (self.chosen.units.iter().map(Unit::rows), &self.chosen.hidden);
        all.sum::<u64>().saturating_sub(hidden.len())
    }

    fn is_sorted_by(&self, order: &[ColumnId]) -> Result<bool> {
        let units = &self.chosen.units;
        if order.is_empty()
            || units.len() > MAX_ORDERED_FILES
            || units.iter().any(|unit| !unit.positions.is_empty())
        {
            return Ok(false);
        }
        let order = Vec::from_iter(order.iter().map(|id| id.0));
        for file in units.iter().filter_map(|unit| unit.pieces[0].content.file()) {
            if !open_data_file(self.site.root(), file)?.sorted_by().starts_with(&order) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Divides sorted files into series that stay sorted, and puts the inline rows in one part. A
    /// file joins a series if its values of `first`, the first sort column, are above all of those.
    fn sorted_runs(&self, first: ColumnId) -> Vec<(Split, PartOrder)> {
        let column = &self.definition.columns[self.definition.position(first)];
        let range = |unit: &Unit| {
            let statistics = statistics(std::slice::from_ref(unit), std::slice::from_ref(column));
            statistics.into_iter().flatten().find(|it| it.nulls == 0)?.bounds
        };
        let (files, inline): (Vec<_>, Vec<_>) =
            self.chosen.units.iter().cloned().partition(is_whole_file);
        let follows = |one: &Unit, next: &Unit| {
            range(one).zip(range(next)).is_some_and(|((_, max), (min, _))| max < min)
        };
        let mut runs = Vec::new();
        for series in files.chunk_by(follows) {
            runs.push((self.with_units(series.to_vec()), PartOrder::Sorted));
        }
        if !inline.is_empty() {
            runs.push((self.with_units(inline), PartOrder::Inline));
        }
        runs
    }
}

fn is_whole_file(unit: &Unit) -> bool {
    unit.pieces[0].content.file().is_some() && unit.positions.is_empty()
}

/// The statistics of each column, over the files of `units`.
fn statistics(units: &[Unit], columns: &[Column]) -> Vec<Option<ColumnStatistics>> {
    let mut all = vec![Some(ColumnStatistics::default()); columns.len()];
    for file in units.iter().filter_map(|unit| unit.pieces[0].content.file()) {
        let known = HashMap::from_iter(file.statistics.unpack().unwrap_or_default());
        for (so_far, Column { id, data_type, .. }) in all.iter_mut().zip(columns) {
            let of_file = known.get(id).and_then(|it| it.clone().exactly_as(data_type));
            *so_far = so_far.take().zip(of_file).map(|(so_far, of_file)| so_far.merge(of_file));
        }
    }
    all
}
