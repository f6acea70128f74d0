//! Rows on their way through a query's selection.
//!
//! A row group's column is decoded when it is first needed, and only for the rows that are left.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_select::filter::FilterBuilder;
use tablehold_datafile::{Coded, FileReader};
use tablehold_manifest::{Column, ColumnId, RowId, schema_of};

use crate::common::{Error, Result};

/// A row group, and which of its rows are left.
pub(super) struct RowGroup<'a> {
    reader: &'a FileReader,
    index: usize,
    /// `None` while all are left.
    left: Option<BooleanBuffer>,
    pub(super) count: usize,
}

impl<'a> RowGroup<'a> {
    pub(super) fn new(reader: &'a FileReader, index: usize) -> Self {
        RowGroup { reader, index, left: None, count: reader.row_group_size(index).0 as usize }
    }

    /// A column of all the rows, if it is stored with a dictionary.
    pub(super) fn coded(&self, column: &Column) -> Result<Option<Coded>> {
        if !self.reader.has_column(column.id.0) {
            return Ok(None);
        }
        Ok(self.reader.read_coded(self.index, column.id.0, &column.data_type)?)
    }

    /// Leaves only the rows that pass. `passes` has a bit for each of all the rows.
    pub(super) fn narrow(&mut self, passes: BooleanBuffer) {
        let left = self.left.as_ref().map_or_else(|| passes.clone(), |left| left & &passes);
        self.count = left.count_set_bits();
        self.left = (self.count < left.len()).then_some(left);
    }

    /// As [`narrow`](Self::narrow), with a bit for each row that is left.
    fn keep(&mut self, passes: &BooleanBuffer) {
        let Some(left) = &self.left else { return self.narrow(passes.clone()) };
        let mut of_all = BooleanBufferBuilder::new(left.len());
        of_all.append_n(left.len(), false);
        let rows = Vec::from_iter(left.set_indices_u32());
        for at in passes.set_indices() {
            of_all.set_bit(rows[at] as usize, true);
        }
        self.narrow(of_all.finish());
    }

    /// The IDs of the rows that are left, if the file stores them.
    pub(super) fn stored_ids(&self) -> Result<Int64Array> {
        let (id, schema) = (ColumnId::ROW_ID.0, schema_of(&[Column::row_id()]));
        let read = self.reader.read_rows(self.index, &[id], &schema, self.left.as_ref())?;
        Ok(read.column(0).as_primitive().clone())
    }

    /// The IDs of the rows that are left, if the file does not store them. Row 0 has `first`.
    pub(super) fn ids_from(&self, first: RowId) -> Int64Array {
        let id = |row: usize| (first.0 + row as u64) as i64;
        match &self.left {
            Some(left) => Vec::from_iter(left.set_indices().map(id)).into(),
            None => Int64Array::from_iter_values((0..self.count).map(id)),
        }
    }

    /// Decodes these columns of the rows that are left.
    fn read(&self, columns: &[&Column]) -> Result<Vec<ArrayRef>> {
        let has = |column: &Column| self.reader.has_column(column.id.0);
        let present = columns.iter().copied().filter(|it| has(it));
        let ids = Vec::from_iter(present.clone().map(|column| column.id.0));
        let read =
            self.reader.read_rows(self.index, &ids, &schema_of(present), self.left.as_ref())?;
        Ok(fill(columns.iter().copied(), read.into_parts().1, self.count, has))
    }
}

pub(super) struct Rows<'a> {
    pub(super) count: usize,
    /// The row IDs. `None` if nothing needs them.
    pub(super) ids: Option<Int64Array>,
    columns: &'a [Column],
    /// The array of each of `columns`, where it has been decoded.
    arrays: Vec<Option<ArrayRef>>,
    /// Where the other arrays are.
    group: Option<RowGroup<'a>>,
}

impl<'a> Rows<'a> {
    pub(super) fn of_arrays(columns: &'a [Column], arrays: Vec<ArrayRef>, ids: Vec<i64>) -> Self {
        let arrays = arrays.into_iter().map(Some).collect();
        Rows { count: ids.len(), ids: Some(ids.into()), columns, arrays, group: None }
    }

    pub(super) fn of_group(
        columns: &'a [Column],
        group: RowGroup<'a>,
        ids: Option<Int64Array>,
    ) -> Self {
        let arrays = vec![None; columns.len()];
        Rows { count: group.count, ids, columns, arrays, group: Some(group) }
    }

    /// The arrays of the columns at these positions.
    pub(super) fn arrays(&mut self, positions: &[usize]) -> Result<Vec<ArrayRef>> {
        let missing = Vec::from_iter(positions.iter().filter(|at| self.arrays[**at].is_none()));
        if let Some(group) = &self.group {
            let columns = Vec::from_iter(missing.iter().map(|at| &self.columns[**at]));
            for (at, array) in missing.into_iter().zip(group.read(&columns)?) {
                self.arrays[*at] = Some(array);
            }
        }
        let array = |at: &usize| self.arrays[*at].clone().expect("every column is in the group");
        Ok(positions.iter().map(array).collect())
    }

    /// Keeps the rows that pass. Only the first `lasting` columns are sure to be needed again.
    pub(super) fn keep(&mut self, passes: BooleanBuffer, lasting: usize) -> Result<()> {
        if passes.count_set_bits() == self.count {
            return Ok(());
        }
        if let Some(group) = &mut self.group {
            group.keep(&passes);
            self.arrays[lasting..].fill(None);
        }
        let predicate = FilterBuilder::new(&BooleanArray::from(passes));
        let is_shared = self.arrays.iter().flatten().count() + self.ids.iter().len() > 1;
        let predicate = if is_shared { predicate.optimize() } else { predicate }.build();
        self.count = predicate.count();
        for array in self.arrays.iter_mut().flatten() {
            *array = predicate.filter(array).map_err(Error::invalid)?;
        }
        if let Some(ids) = &mut self.ids {
            *ids = predicate.filter(ids).map_err(Error::invalid)?.as_primitive().clone();
        }
        Ok(())
    }
}

/// Returns an array for each of `columns`: the next of `read`, or nulls if the rows were written
/// before the column was added.
pub(super) fn fill<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    read: Vec<ArrayRef>,
    rows: usize,
    has: impl Fn(&Column) -> bool,
) -> Vec<ArrayRef> {
    let mut read = read.into_iter();
    let array = |it: &Column| {
        has(it)
            .then(|| read.next())
            .flatten()
            .unwrap_or_else(|| new_null_array(&it.data_type, rows))
    };
    columns.into_iter().map(array).collect()
}
