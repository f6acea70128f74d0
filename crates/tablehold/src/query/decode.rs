//! Turning a row group, or some inline rows, into a query's rows. This runs on any thread.
//!
//! The filter is tested a term at a time, and the query's own columns are decoded last. A term on a
//! column that has a dictionary tests only that column's distinct values.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::SchemaRef;
use foldhash::HashMap;
use tablehold_datafile::{BATCH_ROWS, FileReader};
use tablehold_expr::Term;
use tablehold_manifest::{
    Column, ColumnId, Content, Definition, FIRST_PROVISIONAL_ID, PackedRows, Piece, Place, RowId,
    RowIds, schema_of,
};
use tablehold_vfs::Folder;

use super::address;
use super::masks::members;
use super::request::{OnFilterError, Query};
use super::rows::{RowGroup, Rows, fill};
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
    /// How many leading columns of `stored` the query shows.
    lasting: usize,
    positions: HashMap<ColumnId, usize>,
    reads_row_id: bool,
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
        let lasting = query.columns.iter().fold(0, |_, column| add(column));
        for column in tested {
            add(column);
        }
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
            lasting,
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
        let (piece, mut group) = (&unit.pieces[0], RowGroup::new(reader, group));
        let mut untested = Vec::new();
        for term in self.terms() {
            match self.test_dictionary(&term, &group)? {
                Some(passes) => group.narrow(passes),
                None => untested.push(term),
            }
            if group.count == 0 {
                return Ok(Vec::new());
            }
        }
        let hides = self.hides_any(piece.ids());
        let ids = if !(hides || self.locates || self.reads_row_id) {
            None
        } else if piece.content.file().is_some_and(|file| file.stores_ids) {
            Some(group.stored_ids()?)
        } else {
            Some(group.ids_from(RowId(piece.first.0 + rows_before)))
        };
        self.select(Rows::of_group(&self.stored, group, ids), &untested, hides, &unit.place)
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
        let rows = Rows::of_arrays(&self.stored, stored.collect::<Result<_>>()?, ids);
        self.select(rows, &self.terms(), false, &unit.place)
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
        let rows = Rows::of_arrays(&self.stored, fill(&self.stored, stored, ids.len(), has), ids);
        let hides = self.among.is_some() || !self.hidden.is_empty();
        self.select(rows, &self.terms(), hides, &unit.place)
    }

    fn hides_any(&self, ids: RangeInclusive<u64>) -> bool {
        self.among.is_some() || self.hidden.range_cardinality(ids) > 0
    }

    fn terms(&self) -> Vec<Term<'_>> {
        self.selection.filter.iter().flat_map(|filter| filter.terms()).collect()
    }

    /// The columns that the slots of a term refer to.
    fn tested(&self) -> &[Column] {
        self.selection.filter.as_ref().map_or(&[], |filter| &filter.columns)
    }

    /// Which of all a row group's rows pass a term, if a dictionary can say. A value on which the
    /// term fails may be only a deleted row's, so the rows themselves are then tested.
    fn test_dictionary(&self, term: &Term, group: &RowGroup) -> Result<Option<BooleanBuffer>> {
        let column = match term.slots() {
            [slot] if self.positions.contains_key(&self.tested()[*slot].id) => {
                &self.tested()[*slot]
            }
            _ => return Ok(None),
        };
        let Some(coded) = group.coded(column)? else { return Ok(None) };
        let passes =
            term.passes(&vec![coded.values.clone(); self.tested().len()], coded.values.len());
        Ok(passes.ok().map(|passes| coded.of_rows(&passes)))
    }

    /// The rows that pass `terms` and have one of the selection's keys. Deleted rows are removed
    /// first, so that the filter cannot fail on one.
    fn select(
        &self,
        mut rows: Rows,
        terms: &[Term],
        hides: bool,
        place: &Place,
    ) -> Result<Vec<Found>> {
        if hides && let Some(ids) = rows.ids.clone() {
            let mut is_shown = !&members(ids.values(), &self.hidden);
            if let Some(among) = &self.among {
                is_shown = &is_shown & &members(ids.values(), among);
            }
            if !self.locates && !self.reads_row_id {
                rows.ids = None;
            }
            rows.keep(is_shown, self.lasting)?;
        }
        for term in terms {
            let columns = Vec::from_iter(term.slots().iter().map(|slot| self.tested()[*slot].id));
            self.keep(&mut rows, &columns, place, |arrays, count| self.test(term, arrays, count))?;
        }
        if let Some(keys) = &self.selection.keys {
            let columns = Vec::from_iter(keys.columns.iter().map(|column| column.id));
            self.keep(&mut rows, &columns, place, |arrays, _| {
                Ok(keys.contains(&arrays)?.into_parts().0)
            })?;
        }
        self.found(rows, place)
    }

    /// Tests `count` rows, given the array of each of the term's slots.
    fn test(&self, term: &Term, arrays: Vec<ArrayRef>, count: usize) -> Result<BooleanBuffer> {
        let mut columns = vec![Arc::new(NullArray::new(count)) as ArrayRef; self.tested().len()];
        for (slot, array) in term.slots().iter().zip(arrays) {
            columns[*slot] = array;
        }
        match term.passes(&columns, count) {
            Err(_) if self.on_filter_error == OnFilterError::Match => {
                Ok(BooleanBuffer::new_set(count))
            }
            passes => Ok(passes?),
        }
    }

    /// Keeps the rows that pass `test`, which is given a batch of `columns` at a time.
    fn keep(
        &self,
        rows: &mut Rows,
        columns: &[ColumnId],
        place: &Place,
        test: impl Fn(Vec<ArrayRef>, usize) -> Result<BooleanBuffer>,
    ) -> Result<()> {
        let mut passes = BooleanBufferBuilder::new(rows.count);
        for (batch, arrays) in self.batches(rows, columns, place)? {
            passes.append_buffer(&test(arrays, batch.len())?);
        }
        rows.keep(passes.finish(), self.lasting)
    }

    fn found(&self, mut rows: Rows, place: &Place) -> Result<Vec<Found>> {
        let batches = self.batches(&mut rows, &self.shown, place)?;
        let found = |(batch, arrays): (Range<usize>, Vec<ArrayRef>)| {
            let options = RecordBatchOptions::new().with_row_count(Some(batch.len()));
            let shown = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options);
            let ids = rows.ids.iter().filter(|_| self.locates);
            let ids = ids.flat_map(|ids| &ids.values()[batch.clone()]).map(|id| *id as u64);
            let ids = RowIds::from_sorted_iter(ids.clone()).unwrap_or_else(|_| ids.collect());
            Ok(Found { rows: shown.map_err(Error::invalid)?, place: place.clone(), ids })
        };
        batches.into_iter().map(found).collect()
    }

    /// The arrays of these columns, cut in batches, each with its range of the rows.
    fn batches(
        &self,
        rows: &mut Rows,
        columns: &[ColumnId],
        place: &Place,
    ) -> Result<Vec<(Range<usize>, Vec<ArrayRef>)>> {
        if rows.count == 0 {
            return Ok(Vec::new());
        }
        let stored =
            Vec::from_iter(columns.iter().filter_map(|id| self.positions.get(id).copied()));
        let mut stored = rows.arrays(&stored)?.into_iter();
        let array = |column: &ColumnId| -> ArrayRef {
            match (*column, &rows.ids) {
                (address::SHARD, _) => Arc::new(UInt32Array::from_value(place.shard.0, rows.count)),
                (address::ROW, Some(ids)) => Arc::new(ids.clone()),
                (ColumnId::ROW_ID, Some(ids)) => {
                    let committed =
                        |id: i64| (RowId(id as u64) < FIRST_PROVISIONAL_ID).then_some(id);
                    Arc::new(ids.unary_opt::<_, Int64Type>(committed))
                }
                _ => stored.next().expect("every other column is stored"),
            }
        };
        let arrays = Vec::from_iter(columns.iter().map(array));
        let batch = |start: usize| {
            let count = BATCH_ROWS.min(rows.count - start);
            (start..start + count, arrays.iter().map(|it| it.slice(start, count)).collect())
        };
        Ok((0..rows.count).step_by(BATCH_ROWS).map(batch).collect())
    }
}
