//! The temporary file for rows that have to wait.
//!
//! ```text
//! | link to the previous block, and its crc | message length | Arrow IPC message | its body |
//! ```
//!
//! Each block links to its destination's previous one, so memory holds only each destination's last
//! block. The file has no name once it is open: the system frees it when the write ends or is
//! killed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::MetadataVersion;
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::{ArrowError, SchemaRef};
use arrow_select::concat::concat_batches;
use tablehold_vfs::{File, Folder};

use crate::common::{CONTROL_FOLDER, Error, Result};

/// A block's four numbers, and their checksum.
const LINK_BYTES: usize = 5 * 8;
const HEADER_BYTES: usize = LINK_BYTES + 8;

pub(super) struct Spill {
    file: File,
    schema: SchemaRef,
    end: AtomicU64,
}

/// Where some rows are in the file.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    offset: u64,
    length: u64,
    checksum: u64,
    /// The memory that its rows take, plus that of all the earlier blocks in its chain.
    pub(super) total_row_bytes: u64,
}

impl Spill {
    pub(super) fn create(root: &Folder, schema: &SchemaRef) -> Result<Arc<Spill>> {
        let file = root.join(CONTROL_FOLDER).spill_file()?;
        Ok(Arc::new(Spill { file, schema: schema.clone(), end: AtomicU64::new(0) }))
    }

    pub(super) fn write(
        &self,
        batches: &[RecordBatch],
        previous: Option<Block>,
        row_bytes: usize,
    ) -> Result<Block> {
        let encode = || {
            let (batch, options) =
                (concat_batches(&self.schema, batches)?, IpcWriteOptions::default());
            let mut dictionaries = DictionaryTracker::new(false);
            IpcDataGenerator::default().encode(
                &batch,
                &mut dictionaries,
                &options,
                &mut Default::default(),
            )
        };
        let (_, encoded) = encode().map_err(Error::invalid)?;
        let previous = previous.unwrap_or_default();
        let link = [previous.offset, previous.length, previous.checksum, previous.total_row_bytes];
        let mut bytes = link.map(u64::to_le_bytes).concat();
        bytes.extend(checksum(&bytes).to_le_bytes());
        bytes.extend((encoded.ipc_message.len() as u64).to_le_bytes());
        bytes.extend(&encoded.ipc_message);
        bytes.resize(body_start(encoded.ipc_message.len()), 0);

        let (head, body) = (bytes, encoded.arrow_data);
        let length = (head.len() + body.len()) as u64;
        let offset = self.end.fetch_add(length, Ordering::Relaxed);
        self.file.write_at(&head, offset)?;
        self.file.write_at(&body, offset + head.len() as u64)?;
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&head);
        hasher.update(&body);
        let total_row_bytes = previous.total_row_bytes + row_bytes as u64;
        Ok(Block { offset, length, checksum: hasher.finalize().into(), total_row_bytes })
    }

    pub(super) fn previous(&self, block: Block) -> Result<Option<Block>> {
        let link = self.file.read_vec(block.offset, LINK_BYTES)?;
        let [offset, length, block_checksum, total_row_bytes, link_checksum] =
            std::array::from_fn(|index| word(&link, index));
        self.check(block, checksum(&link[..LINK_BYTES - 8]) == link_checksum)?;
        Ok((length > 0).then_some(Block {
            offset,
            length,
            checksum: block_checksum,
            total_row_bytes,
        }))
    }

    pub(super) fn read(&self, block: Block) -> Result<RecordBatch> {
        let bytes = Buffer::from_vec(self.file.read_vec(block.offset, block.length as usize)?);
        self.check(block, checksum(&bytes) == block.checksum)?;
        let message_bytes = word(&bytes, LINK_BYTES / 8) as usize;
        let message = arrow_ipc::root_as_message(&bytes[HEADER_BYTES..][..message_bytes]).ok();
        let batch = message.and_then(|message| message.header_as_record_batch());
        let batch = batch.ok_or(ArrowError::IpcError("not a batch".to_owned())).and_then(|batch| {
            let (body, schema) = (bytes.slice(body_start(message_bytes)), self.schema.clone());
            let version = MetadataVersion::V5;
            arrow_ipc::reader::read_record_batch(
                &body,
                batch,
                schema,
                &HashMap::new(),
                None,
                &version,
            )
        });
        Ok(batch.map_err(|error| self.file.damaged(block.offset, error))?)
    }

    fn check(&self, block: Block, passes: bool) -> Result<()> {
        let damaged = || self.file.damaged(block.offset, "spilled rows fail their checksum").into();
        passes.then_some(()).ok_or_else(damaged)
    }
}

/// The offset of a block's body. It is aligned, so that the arrays can use the block's memory
/// without a copy.
fn body_start(message_bytes: usize) -> usize {
    (HEADER_BYTES + message_bytes).next_multiple_of(16)
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[index])
}

fn checksum(bytes: &[u8]) -> u64 {
    crc32fast::hash(bytes).into()
}
