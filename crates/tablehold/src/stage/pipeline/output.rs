//! The data files of one write: opening, filling, and making them durable.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tablehold_datafile::{Compression, Encoder, FileWriter, RowGroup, Written};
use tablehold_manifest::{ColumnId, Content, DataFile, Definition, PackedStatistics, Place};

use super::budget::Budget;
use super::destinations::DestinationId;
use crate::common::{Result, Task, Workers};
use crate::stage::staged::Staging;
use crate::store::{Claim, place_folder};

/// A file that has reached this length takes no more row groups.
const FULL_FILE_BYTES: u64 = 256 << 20;

/// A sync waits for the disk and needs no core, and the file system's journal commits concurrent
/// syncs together.
const SYNC_THREADS: usize = 8;

/// The bytes of work that a sync counts as, so that [`Workers`] starts its threads after some tens
/// of syncs.
const SYNC_WEIGHT_BYTES: usize = 32 << 10;

type Placed = (Place, DataFile);

struct OpenFile {
    writer: FileWriter,
    path: String,
    place: Place,
}

pub(super) struct Output {
    definition: Arc<Definition>,
    pub(super) encoder: Arc<Encoder>,
    open: BTreeMap<DestinationId, OpenFile>,
    /// How many more column chunks the open files may hold.
    spare_chunks: isize,
    syncers: Workers,
    syncing: VecDeque<(DestinationId, Task<Result<Placed>>)>,
    done: Vec<(DestinationId, Placed)>,
    // Declared last, so that it removes the files only after the syncers have stopped.
    claim: Claim,
}

pub(crate) fn encoder(table: &Definition, compression: Compression) -> Result<Encoder> {
    let columns = table.columns.iter().map(|column| (column.id.0, column.field()));
    let order = table.properties.sort_by.iter().map(|id| table.position(*id));
    Ok(Encoder::new(columns, compression)?.small_pages(table.has_key()).expect_order(order))
}

impl Output {
    pub(super) fn new(
        staging: &Staging,
        definition: Arc<Definition>,
        budget: &Budget,
    ) -> Result<Output> {
        Ok(Output {
            encoder: Arc::new(encoder(&definition, staging.resources.compression)?),
            definition,
            open: BTreeMap::new(),
            spare_chunks: budget.open_chunks as isize,
            syncers: Workers::new(if budget.threads > 1 { SYNC_THREADS } else { 1 }),
            syncing: VecDeque::new(),
            done: Vec::new(),
            claim: Claim::new(&staging.site, staging.job)?,
        })
    }

    /// Adds a row group to a destination's file.
    pub(super) fn append(
        &mut self,
        id: DestinationId,
        place: &Place,
        group: RowGroup,
        is_last: bool,
    ) -> Result<()> {
        let mut file = match self.open.remove(&id) {
            Some(file) => file,
            None => {
                let (path, file) = self.claim.create(&place_folder(&self.definition, place))?;
                OpenFile {
                    writer: FileWriter::new(file, &self.encoder),
                    path,
                    place: place.clone(),
                }
            }
        };
        self.spare_chunks += file.writer.chunks() as isize;
        file.writer.append(group)?;
        let chunks = file.writer.chunks() as isize;
        if is_last || file.writer.bytes() >= FULL_FILE_BYTES || chunks > self.spare_chunks {
            return self.close(id, file);
        }
        self.spare_chunks -= chunks;
        self.open.insert(id, file);
        Ok(())
    }

    /// Syncs every file, and then every folder above one, whoever created it: the commit must
    /// never name a file that a crash could unlink.
    pub(super) fn finish(mut self) -> Result<(Vec<(Place, Content)>, Claim)> {
        while let Some((id, file)) = self.open.pop_first() {
            self.close(id, file)?;
        }
        self.await_syncs(0)?;
        let mut tasks = Vec::new();
        for folder in self.claim.folders() {
            tasks.push(self.syncers.spawn(SYNC_WEIGHT_BYTES, move || folder.sync()));
        }
        tasks.into_iter().try_for_each(Task::wait)?;

        // A stable sort: each destination's files stay in the order of their rows.
        self.done.sort_by_key(|(id, _)| *id);
        let files =
            self.done.into_iter().map(|(_, (place, file))| (place, Content::File(file.into())));
        Ok((files.collect(), self.claim))
    }

    fn close(&mut self, id: DestinationId, file: OpenFile) -> Result<()> {
        self.await_syncs(self.syncers.window() - 1)?;
        let definition = self.definition.clone();
        let weight = SYNC_WEIGHT_BYTES + file.writer.bytes() as usize;
        let task = self.syncers.spawn(weight, move || {
            let Written { rows, seal, statistics } = file.writer.finish()?;
            let statistics = statistics.into_iter().map(|(at, it)| (definition.columns[at].id, it));
            let written = DataFile {
                path: file.path,
                rows,
                stores_ids: definition.columns[0].id == ColumnId::ROW_ID,
                naming: definition.naming,
                bytes: seal.bytes,
                footer_bytes: seal.footer_bytes,
                footer_checksum: seal.footer_checksum,
                statistics: PackedStatistics::pack(&statistics.collect::<Vec<_>>()),
            };
            Ok((file.place, written))
        });
        self.syncing.push_back((id, task));
        Ok(())
    }

    fn await_syncs(&mut self, leave: usize) -> Result<()> {
        for (id, task) in self.syncing.drain(..self.syncing.len().saturating_sub(leave)) {
            self.done.push((id, task.wait()?));
        }
        Ok(())
    }
}
