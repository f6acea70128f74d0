//! A running query: rows are decoded ahead on several threads, and handed out in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::vec;

use arrow_schema::SchemaRef;
use tablehold_datafile::FileReader;
use tablehold_expr::Scalar;
use tablehold_manifest::{ColumnId, DataFile};

use super::decode::{Decoder, Found};
use super::prune::Pruning;
use super::request::Query;
use super::units::{Chosen, Unit};
use crate::common::{Error, Result, Task, Workers};
use crate::store::{Site, open_data_file};

/// The rows of a query. It holds a few row groups in memory at a time.
pub(crate) struct Reading {
    site: Site,
    /// Whether the user's interrupt function may stop the query. Internal queries leave this off,
    /// as a group's leader reads for other threads too.
    pub(crate) is_interruptible: bool,
    decoder: Arc<Decoder>,
    units: vec::IntoIter<Unit>,
    current: Option<OpenFile>,
    decoding: VecDeque<Task<Result<Vec<Found>>>>,
    decoded: vec::IntoIter<Found>,
    workers: Workers,
    pub(crate) pruning: Pruning,
    rows_to_start: u64,
}

struct OpenFile {
    shared: Arc<(Unit, FileReader)>,
    /// The row groups that have not been started, each with the number of rows before it.
    groups: vec::IntoIter<(usize, u64)>,
}

impl Reading {
    /// The caller keeps the chosen files pinned until the reading is dropped.
    pub(crate) fn new(query: Query, Chosen { units, hidden, pruning }: Chosen) -> Reading {
        let (site, threads, enough) = (query.site.clone(), query.threads, query.enough);
        let decoder = Arc::new(Decoder::new(query, hidden));
        Reading {
            site,
            is_interruptible: false,
            // If rows may be filtered out, it is unknown how many must be decoded to give enough.
            rows_to_start: if decoder.keeps_all() { enough } else { u64::MAX },
            decoder,
            units: units.into_iter(),
            current: None,
            decoding: VecDeque::new(),
            decoded: vec::IntoIter::default(),
            workers: Workers::new(threads),
            pruning,
        }
    }

    /// A reading that gives only an error.
    pub(super) fn failed(query: Query, error: Error) -> Reading {
        let mut reading = Reading::new(query, Chosen::default());
        reading.decoding.push_back(Task::Done(Err(error)));
        reading
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.decoder.schema
    }

    fn next_found(&mut self) -> Result<Option<Found>> {
        self.site.check_process()?;
        loop {
            if let Some(found) = self.decoded.next() {
                return Ok(Some(found));
            }
            if self.is_interruptible {
                self.site.check_interrupt()?;
            }
            while self.decoding.len() < self.workers.window()
                && let Some(task) = self.start_next()
            {
                self.decoding.push_back(task);
            }
            match self.decoding.pop_front() {
                Some(task) => self.decoded = task.wait()?.into_iter(),
                None => return Ok(None),
            }
        }
    }

    /// Starts decoding the next row group or inline unit. If a file does not open, its error is
    /// queued after the rows before it.
    fn start_next(&mut self) -> Option<Task<Result<Vec<Found>>>> {
        let decoder = self.decoder.clone();
        while self.rows_to_start > 0 {
            if let Some(OpenFile { shared, groups }) = &mut self.current
                && let Some((group, rows_before)) = groups.next()
            {
                let (shared, (rows, bytes)) = (shared.clone(), shared.1.row_group_size(group));
                self.rows_to_start = self.rows_to_start.saturating_sub(rows);
                let job = move || decoder.row_group(&shared.0, &shared.1, group, rows_before);
                return Some(self.workers.spawn(bytes, job));
            }
            let unit = self.units.next()?;
            let Some(file) = unit.pieces[0].content.file().cloned() else {
                self.rows_to_start = self.rows_to_start.saturating_sub(unit.rows());
                // Most of `inline_bytes` is the pieces' overhead, which costs little to decode.
                let bytes = unit.inline_bytes as usize / 8;
                return Some(self.workers.spawn(bytes, move || decoder.inline(&unit)));
            };
            if !unit.positions.is_empty() {
                self.rows_to_start = self.rows_to_start.saturating_sub(unit.rows());
                return Some(Task::Done(decoder.positions(&self.site, &unit)));
            }
            match self.open(unit, &file) {
                Ok(file) => self.current = Some(file),
                Err(error) => return Some(Task::Done(Err(error))),
            }
        }
        None
    }

    fn open(&mut self, unit: Unit, file: &DataFile) -> Result<OpenFile> {
        let reader = open_data_file(self.site.root(), file)?;
        let (mut groups, mut rows_before) = (Vec::new(), 0);
        let among = self.decoder.among.as_ref();
        let of_ids = among.and_then(|_| reader.statistics(ColumnId::ROW_ID.0));
        for group in 0..reader.row_groups() {
            let (piece, rows) = (&unit.pieces[0], reader.row_group_size(group).0);
            let ids = match of_ids.as_ref().and_then(|it| it[group].as_ref()?.bounds.as_ref()) {
                Some((Scalar::Int(first), Scalar::Int(last))) => *first as u64..*last as u64 + 1,
                _ if file.stores_ids => piece.first.0..piece.last.0 + 1,
                _ => piece.first.0 + rows_before..piece.first.0 + rows_before + rows,
            };
            if unit.starts.contains(&rows_before)
                && among.is_none_or(|it| it.range_cardinality(ids) > 0)
            {
                groups.push((group, rows_before));
            }
            rows_before += rows;
        }
        let candidates = groups.len();
        if let Some(filter) = &self.decoder.selection.filter {
            let may_match = filter.of_row_groups(&reader);
            groups.retain(|(group, _)| may_match(*group));
        }
        self.pruning.row_groups += candidates as u64;
        self.pruning.row_groups_by_statistics += (candidates - groups.len()) as u64;
        Ok(OpenFile { shared: Arc::new((unit, reader)), groups: groups.into_iter() })
    }
}

impl Iterator for Reading {
    type Item = Result<Found>;

    fn next(&mut self) -> Option<Result<Found>> {
        self.next_found().transpose()
    }
}
