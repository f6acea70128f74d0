//! Whether a file's rows are sorted. A query engine skips its own sort on the footer's word, so the
//! rows are checked, whatever the writer meant to do.

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_ord::sort::{LexicographicalComparator, SortColumn};
use arrow_schema::SortOptions;
use arrow_select::concat::concat;
use arrow_select::take::take;
use parquet::file::metadata::SortingColumn;
use parquet::schema::types::SchemaDescriptor;

/// The first and the last of some sorted rows: an array of two values for each sort column.
pub(crate) struct Ends(Vec<ArrayRef>);

impl Ends {
    /// `None` unless the rows ascend in the columns at the positions `by`, with nulls last.
    pub(crate) fn of_batches(batches: &[RecordBatch], by: &[usize]) -> Option<Ends> {
        let filled = batches.iter().filter(|batch| batch.num_rows() > 0);
        let each = filled.map(|it| Ends::of(by.iter().map(|at| it.column(*at).clone()).collect()));
        each.reduce(Ends::join)?
    }

    /// The ends of some rows and the rows that follow them, if together they are sorted.
    pub(crate) fn join(earlier: Option<Ends>, later: Option<Ends>) -> Option<Ends> {
        let pairs = earlier?.0.into_iter().zip(later?.0);
        Ends::of(pairs.map(|(one, other)| concat(&[&one, &other]).ok()).collect::<Option<_>>()?)
    }

    fn of(columns: Vec<ArrayRef>) -> Option<Ends> {
        let (last, options) = (columns.first()?.len() - 1, Some(SortOptions::new(false, false)));
        let keys = columns.iter().map(|it| SortColumn { values: it.clone(), options });
        let order = LexicographicalComparator::try_new(&Vec::from_iter(keys)).ok()?;
        if (0..last).any(|row| order.compare(row, row + 1).is_gt()) {
            return None;
        }
        let rows = UInt32Array::from(vec![0, last as u32]);
        columns.iter().map(|it| take(it, &rows, None).ok()).collect::<Option<_>>().map(Ends)
    }
}

/// Parquet's description of an order by the flat columns at the positions `by`.
pub(crate) fn sorting_columns(schema: &SchemaDescriptor, by: &[usize]) -> Vec<SortingColumn> {
    let leaf_of = |column: &usize| {
        (0..schema.num_columns()).find(|leaf| schema.get_column_root_idx(*leaf) == *column)
    };
    let leaves = by.iter().map_while(leaf_of);
    leaves
        .map(|leaf| SortingColumn {
            column_idx: leaf as i32,
            descending: false,
            nulls_first: false,
        })
        .collect()
}
