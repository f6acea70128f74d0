//! Turning a row group, or some inline rows, into a query's rows. This runs on any thread.
//!
//! The columns that the selection tests are decoded first, and the others only for rows that pass.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array,
    new_null_array,
};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::SchemaRef;
use arrow_select::filter::FilterBuilder;
use foldhash::HashMap;
use tablehold_datafile::FileReader;
use tablehold_manifest::{
    Column, ColumnId, Content, Definition, FIRST_PROVISIONAL_ID, PackedRows, Piece, Place, RowId,
    RowIds, schema_of,
};
use tablehold_vfs::Folder;

use super::address;
use super::masks::members;
use super::request::{OnFilterError, Query};
use super::selection::Selection;
use super::units::Unit;
use crate::common::{Damage, Error, Result};
use crate::index::{Pages, StoredFile};
use crate::store::Site;

/// A batch of a query's rows, never empty.
pub(crate) struct Found {
    pub(crate) rows: RecordBatch,
    /// The rows' place and IDs. Both are meaningless unless the query has `locates` set.
    pub(crate) place: Place,
    pub(crate) ids: RowIds,
}

pub(super) struct Decoder {
    root: Folder,
    definition: Arc<Definition>,
    pub(super) selection: Arc<Selection>,
    pub(super) among: Option<RowIds>,
    hidden: RowIds,
    locates: bool,
    on_filter_error: OnFilterError,
    /// The query's columns.
    pub(super) schema: SchemaRef,
    shown: Vec<ColumnId>,
    /// Each stored column that the query or its selection reads, once.
    stored: Vec<Column>,
    /// How many leading columns of `stored` are decoded for every row. The others are decoded only
    /// for rows that pass.
    early: usize,
    positions: HashMap<ColumnId, usize>,
    reads_row_id: bool,
}

/// Rows on their way through the selection.
struct Rows {
    count: usize,
    stored: Vec<ArrayRef>,
    /// The row IDs. `None` if nothing needs them.
    ids: Option<Int64Array>,
    /// The rows' positions in the row group, if more columns are still to be read.
    numbers: Option<Int64Array>,
}

impl Decoder {
    pub(super) fn new(query: Query, hidden: RowIds) -> Decoder {
        let Selection { filter, keys, .. } = &*query.selection;
        let tested = (filter.iter().flat_map(|filter| &filter.columns))
            .chain(keys.iter().flat_map(|keys| &keys.columns));
        let (mut stored, mut positions, mut reads_row_id) = (Vec::new(), HashMap::default(), false);
        let mut add = |column: &Column| {
            if matches!(column.id, ColumnId::ROW_ID | address::ROW | address::SHARD) {
                reads_row_id = true;
            } else if *positions.entry(column.id).or_insert(stored.len()) == stored.len() {
                stored.push(column.clone());
            }
            stored.len()
        };
        let tested = tested.fold(0, |_, column| add(column));
        let all = query.columns.iter().fold(tested, |_, column| add(column));
        let early = if filter.is_some() || keys.is_some() { tested } else { all };
        Decoder {
            root: query.site.root().clone(),
            definition: query.table.definition().clone(),
            schema: schema_of(&query.columns),
            shown: query.columns.iter().map(|column| column.id).collect(),
            selection: query.selection,
            among: query.among,
            locates: query.locates,
            on_filter_error: query.on_filter_error,
            hidden,
            stored,
            early,
            positions,
            reads_row_id,
        }
    }

    /// Whether every row that is decoded is also returned.
    pub(super) fn keeps_all(&self) -> bool {
        self.selection.filter.is_none() && self.among.is_none() && self.hidden.is_empty()
    }

    /// Decodes a row group of `unit`'s file. The earlier row groups hold `rows_before` rows.
    pub(super) fn row_group(
        &self,
        unit: &Unit,
        reader: &FileReader,
        group: usize,
        rows_before: u64,
    ) -> Result<Vec<Found>> {
        let piece = &unit.pieces[0];
        let hides = self.hides_any(piece.ids());
        let needs_ids = hides || self.locates || self.reads_row_id;
        let reads_ids = needs_ids && piece.content.file().is_some_and(|file| file.stores_ids);
        let row_id = reads_ids.then(Column::row_id);
        let has = |column: &Column| reader.has_column(column.id.0);
        let (early, late) = self.stored.split_at(self.early);
        let (wanted, schema) = request(early.iter().filter(|it| has(it)).chain(&row_id));

        let (mut passed, mut count) = (Vec::new(), 0);
        for batch in reader.read(group, &wanted, &schema)? {
            let (_, mut stored, rows) = batch.into_parts();
            let from = |first: u64| Int64Array::from_iter_values((first as i64..).take(rows));
            let ids = match reads_ids {
                true => stored.pop().map(|ids| ids.as_primitive().clone()),
                false => needs_ids.then(|| from(piece.first.0 + rows_before + count as u64)),
            };
            let numbers = (!late.is_empty()).then(|| from(count as u64));
            let stored = fill(early, stored, rows, has);
            passed.extend(self.select(Rows { count: rows, stored, ids, numbers }, hides)?);
            count += rows;
        }
        if !late.is_empty() && !passed.is_empty() {
            add_columns(&mut passed, late, reader, group)?;
        }
        passed.into_iter().map(|rows| self.found(rows, &unit.place)).collect()
    }

    /// Reads the rows at the positions of `unit`, a page at a time.
    pub(super) fn positions(&self, site: &Site, unit: &Unit) -> Result<Vec<Found>> {
        let file =
            StoredFile::new(&unit.place, &unit.pieces[0]).expect("only a file has positions");
        let (mut pages, mut ids) = (Pages::new(site.root(), site.cache()), Vec::new());
        for position in &unit.positions {
            ids.push(pages.row_id(&file, *position)?.0 as i64);
        }
        let stored = self.stored.iter().map(|column| pages.array(&file, &unit.positions, column));
        let rows = Rows {
            count: ids.len(),
            stored: stored.collect::<Result<_>>()?,
            ids: Some(ids.into()),
            numbers: None,
        };
        self.select(rows, false)?.into_iter().map(|rows| self.found(rows, &unit.place)).collect()
    }

    pub(super) fn inline(&self, unit: &Unit) -> Result<Vec<Found>> {
        let packs = unit.pieces.iter().filter_map(|piece| match &piece.content {
            Content::Inline(packed) => Some(packed),
            Content::File(_) => None,
        });
        let has = |column: &Column| self.definition.columns.iter().any(|it| it.id == column.id);
        let wanted: Vec<_> = self.stored.iter().filter(|it| has(it)).map(|it| it.id).collect();
        let stored =
            PackedRows::unpack(packs, &self.definition.columns, &wanted).map_err(|cause| {
                Error::Damaged(Damage::of_inline_rows(&self.root, &self.definition, cause))
            })?;
        let ids: Vec<_> = unit.pieces.iter().flat_map(Piece::ids).map(|id| id as i64).collect();
        let rows = Rows {
            count: ids.len(),
            stored: fill(&self.stored, stored, ids.len(), has),
            ids: Some(ids.into()),
            numbers: None,
        };
        let hides = self.among.is_some() || !self.hidden.is_empty();
        self.select(rows, hides)?.into_iter().map(|rows| self.found(rows, &unit.place)).collect()
    }

    fn hides_any(&self, ids: RangeInclusive<u64>) -> bool {
        self.among.is_some() || self.hidden.range_cardinality(ids) > 0
    }

    /// Keeps the rows that pass the selection. Deleted rows are removed first, so that the filter
    /// cannot fail on one.
    fn select(&self, mut rows: Rows, hides: bool) -> Result<Option<Rows>> {
        if let Some(ids) = rows.ids.as_ref().filter(|_| hides) {
            let mut is_shown = !&members(ids.values(), &self.hidden);
            if let Some(among) = &self.among {
                is_shown = &is_shown & &members(ids.values(), among);
            }
            rows.keep(&is_shown.into())?;
        }
        let arrays = |rows: &Rows, columns: &[Column]| {
            columns.iter().map(|column| self.array(rows, column.id)).collect::<Vec<_>>()
        };
        if let Some(filter) = &self.selection.filter {
            match filter.evaluate(&arrays(&rows, &filter.columns), rows.count) {
                Ok(passes) => rows.keep(&passes)?,
                Err(_) if self.on_filter_error == OnFilterError::Match => {}
                Err(error) => return Err(error.into()),
            }
        }
        if let Some(keys) = &self.selection.keys {
            rows.keep(&keys.contains(&arrays(&rows, &keys.columns))?)?;
        }
        Ok((rows.count > 0).then_some(rows))
    }

    fn found(&self, rows: Rows, place: &Place) -> Result<Found> {
        let shown = self.shown.iter().map(|id| match *id {
            address::SHARD => Arc::new(UInt32Array::from_value(place.shard.0, rows.count)),
            id => self.array(&rows, id),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows.count));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), shown.collect(), &options);
        let ids = rows.ids.iter().filter(|_| self.locates).flat_map(|ids| ids.values());
        let ids = ids.map(|id| *id as u64);
        let ids = RowIds::from_sorted_iter(ids.clone()).unwrap_or_else(|_| ids.collect());
        Ok(Found { rows: batch.map_err(Error::invalid)?, place: place.clone(), ids })
    }

    fn array(&self, rows: &Rows, column: ColumnId) -> ArrayRef {
        match &rows.ids {
            Some(ids) if column == ColumnId::ROW_ID => {
                let committed = |id: i64| (RowId(id as u64) < FIRST_PROVISIONAL_ID).then_some(id);
                Arc::new(ids.unary_opt::<_, Int64Type>(committed))
            }
            Some(ids) if column == address::ROW => Arc::new(ids.clone()),
            _ => rows.stored[self.positions[&column]].clone(),
        }
    }
}

/// The IDs and the schema by which to ask a file for these columns.
fn request<'a>(columns: impl Iterator<Item = &'a Column> + Clone) -> (Vec<u32>, SchemaRef) {
    (columns.clone().map(|column| column.id.0).collect(), schema_of(columns))
}

/// Returns an array for each of `columns`: the next of `read`, or nulls if the rows were written
/// before the column was added.
fn fill(
    columns: &[Column],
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
    columns.iter().map(array).collect()
}

/// Reads more columns for the rows of a row group that have passed.
fn add_columns(
    passed: &mut [Rows],
    columns: &[Column],
    reader: &FileReader,
    group: usize,
) -> Result<()> {
    let mut chosen = BooleanBufferBuilder::new(0);
    for numbers in passed.iter().filter_map(|rows| rows.numbers.as_ref()) {
        chosen.resize(numbers.value(numbers.len() - 1) as usize + 1);
        numbers.values().iter().for_each(|number| chosen.set_bit(*number as usize, true));
    }
    let has = |column: &Column| reader.has_column(column.id.0);
    let (wanted, schema) = request(columns.iter().filter(|it| has(it)));
    let (_, read, count) =
        reader.read_chosen(group, &wanted, &schema, chosen.finish())?.into_parts();
    let (arrays, mut start) = (fill(columns, read, count, has), 0);
    for rows in passed {
        rows.stored.extend(arrays.iter().map(|array| array.slice(start, rows.count)));
        start += rows.count;
    }
    Ok(())
}

impl Rows {
    fn keep(&mut self, passes: &BooleanArray) -> Result<()> {
        let predicate = FilterBuilder::new(passes).optimize().build();
        if predicate.count() < self.count {
            self.count = predicate.count();
            for array in &mut self.stored {
                *array = predicate.filter(array).map_err(Error::invalid)?;
            }
            for array in self.ids.iter_mut().chain(&mut self.numbers) {
                *array = predicate.filter(array).map_err(Error::invalid)?.as_primitive().clone();
            }
        }
        Ok(())
    }
}
