//! Messages as Flight's `FlightData`.
//!
//! | Message | `FlightData` |
//! |---|---|
//! | A note | Only `app_metadata` |
//! | A block | Only `data_body` |
//! | Columns, rows | Arrow IPC, as in any Flight stream |
//! | Narrowed rows | The same, with their [widths](crate::narrow) as `app_metadata` |
//!
//! `arrow-flight`'s own encoder and decoder take neither of the first two. Its encoder also drops
//! empty batches, and refuses a change of columns.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array};
use arrow_buffer::Buffer;
use arrow_flight::{FlightData, SchemaAsIpc};
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use arrow_select::take::take_record_batch;
use bytes::Bytes;

use crate::interface::{Failure, Message, Result};
use crate::narrow::{as_sent, growth, narrow, widen};

/// What the other end of a call speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Flight SQL.
    Standard,
    /// tablehold's own calls, whose rows can be narrowed.
    Own,
}

/// A note, as it is sent.
pub fn note_data(note: Bytes) -> FlightData {
    FlightData::new().with_app_metadata(note)
}

pub(crate) struct Encoder {
    dialect: Dialect,
    /// The columns that were sent last.
    columns: Option<SchemaRef>,
    context: IpcWriteContext,
}

impl Encoder {
    pub(crate) fn new(dialect: Dialect) -> Encoder {
        let mut context = IpcWriteContext::default();
        // Each batch's buffer then starts at the last one's size, and is not copied as it grows.
        context.set_reserve_scratch(true);
        Encoder { dialect, columns: None, context }
    }

    pub(crate) fn encode(&mut self, message: Message) -> Result<Vec<FlightData>> {
        Ok(match message {
            Message::Note(note) => vec![note_data(note)],
            Message::Block(block) => vec![FlightData::new().with_data_body(block)],
            Message::Columns(columns) => Vec::from_iter(self.announce(columns)),
            Message::Rows(rows) => self.encode_rows(rows).map_err(bad_rows)?,
        })
    }

    fn announce(&mut self, columns: SchemaRef) -> Option<FlightData> {
        if self.columns.as_ref() == Some(&columns) {
            return None;
        }
        Some(SchemaAsIpc::new(self.columns.insert(columns), &IpcWriteOptions::default()).into())
    }

    fn encode_rows(&mut self, rows: RecordBatch) -> Result<Vec<FlightData>, ArrowError> {
        let rows = with_plain_types(rows)?;
        let columns = rows.schema();
        let (rows, widths) = match self.dialect {
            Dialect::Standard => (rows, Vec::new()),
            Dialect::Own => narrow(rows)?,
        };
        let (mut dictionaries, options) = (DictionaryTracker::new(false), Default::default());
        let (_, encoded) = IpcDataGenerator::default().encode(
            &rows,
            &mut dictionaries,
            &options,
            &mut self.context,
        )?;
        let data = FlightData::from(encoded).with_app_metadata(widths);
        Ok(self.announce(columns).into_iter().chain([data]).collect())
    }
}

/// A copy of the rows that shares no memory with their message.
pub fn compact(rows: RecordBatch) -> Result<RecordBatch> {
    let all = UInt64Array::from_iter_values(0..rows.num_rows() as u64);
    with_plain_types(rows).and_then(|rows| take_record_batch(&rows, &all)).map_err(bad_rows)
}

/// Unpacks dictionaries and views. A slice of one would be sent with all the values of its parent.
fn with_plain_types(rows: RecordBatch) -> Result<RecordBatch, ArrowError> {
    let fields = Fields::from_iter(rows.schema_ref().fields().iter().map(plain_field));
    if fields == *rows.schema_ref().fields() {
        return Ok(rows);
    }
    let columns = rows.columns().iter().zip(&fields);
    let columns = columns.map(|(column, field)| arrow_cast::cast(column, field.data_type()));
    let columns = columns.collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    let schema = Schema::new_with_metadata(fields, rows.schema_ref().metadata().clone());
    RecordBatch::try_new_with_options(schema.into(), columns, &options)
}

fn plain_field(field: &FieldRef) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(plain_type(field.data_type())))
}

fn plain_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Utf8View => Utf8,
        BinaryView => Binary,
        Dictionary(_, values) => plain_type(values),
        RunEndEncoded(_, values) => plain_type(values.data_type()),
        List(item) | ListView(item) => List(plain_field(item)),
        LargeList(item) | LargeListView(item) => LargeList(plain_field(item)),
        FixedSizeList(item, length) => FixedSizeList(plain_field(item), *length),
        Map(entries, is_sorted) => Map(plain_field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(plain_field).collect()),
        other => other.clone(),
    }
}

pub(crate) struct Decoder {
    dialect: Dialect,
    /// The most bytes of one message once it is decompressed, and of all the dictionaries.
    limit: usize,
    columns: Option<SchemaRef>,
    dictionaries: HashMap<i64, ArrayRef>,
    /// The bytes of the messages that each dictionary came in.
    dictionary_sizes: HashMap<i64, usize>,
    /// The memory that the last batch keeps, however little of it its rows use.
    pub(crate) kept_bytes: usize,
}

impl Decoder {
    pub(crate) fn new(dialect: Dialect, limit: usize) -> Decoder {
        Decoder {
            dialect,
            limit,
            columns: None,
            dictionaries: HashMap::new(),
            dictionary_sizes: HashMap::new(),
            kept_bytes: 0,
        }
    }

    /// `None` for a dictionary, and for data that holds only a descriptor.
    pub(crate) fn decode(&mut self, data: FlightData) -> Result<Option<Message>> {
        if !data.data_header.is_empty() {
            // Arrow's reader trusts some offsets in its input, and panics if those are wrong.
            catch_unwind(AssertUnwindSafe(|| self.decode_arrow(&data)))
                .unwrap_or_else(|_| Err(bad_rows("a message is damaged")))
        } else if !data.data_body.is_empty() {
            Ok(Some(Message::Block(data.data_body)))
        } else if !data.app_metadata.is_empty() {
            Ok(Some(Message::Note(data.app_metadata)))
        } else {
            Ok(None)
        }
    }

    fn decode_arrow(&mut self, data: &FlightData) -> Result<Option<Message>> {
        let header = arrow_ipc::root_as_message(&data.data_header).map_err(bad_rows)?;
        if header.header_as_schema().is_some() {
            let columns = Arc::new(Schema::try_from(data).map_err(bad_rows)?);
            self.dictionaries.clear();
            self.dictionary_sizes.clear();
            return Ok(Some(Message::Columns(self.columns.insert(columns).clone())));
        }
        let columns = self.columns.clone().ok_or_else(|| bad_rows("no schema came before them"))?;
        let dictionary = header.header_as_dictionary_batch();
        let rows = header.header_as_record_batch().or_else(|| dictionary?.data());
        let rows = rows.ok_or_else(|| bad_rows("a message is neither a schema nor a batch"))?;
        let widths = if self.dialect == Dialect::Own { &data.app_metadata[..] } else { &[] };
        let gained = growth(&columns, widths).saturating_mul(rows.length() as usize);
        let bytes = data.data_body.len().max(unpacked_bytes(rows, &data.data_body));
        let bytes = bytes.saturating_add(gained);
        self.check_size(bytes)?;

        // The copy aligns the buffers.
        let (body, version) = (Buffer::from(&data.data_body[..]), header.version());
        if let Some(dictionary) = dictionary {
            read_dictionary(&body, dictionary, &columns, &mut self.dictionaries, &version)
                .map_err(bad_rows)?;
            let earlier = self.dictionary_sizes.entry(dictionary.id()).or_default();
            *earlier = if dictionary.isDelta() { *earlier + bytes } else { bytes };
            return self.check_size(self.dictionary_sizes.values().sum()).map(|()| None);
        }
        self.kept_bytes = bytes + self.dictionary_sizes.values().sum::<usize>();
        let sent = as_sent(&columns, widths).map_err(bad_rows)?;
        let read = |only: Option<&[usize]>| {
            read_record_batch(&body, rows, sent.clone(), &self.dictionaries, only, &version)
        };
        let rows = read(None).map_err(|error| {
            let column = (0..columns.fields().len()).find(|at| read(Some(&[*at])).is_err());
            Failure::BadRows {
                column: column.map(|at| columns.field(at).name().clone()),
                reason: error.to_string(),
            }
        })?;
        Ok(Some(Message::Rows(widen(rows, &columns).map_err(bad_rows)?)))
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes > self.limit { Err(too_large(self.limit)) } else { Ok(()) }
    }
}

/// What the buffers of a batch hold together. They can overlap in the body, and each may be copied. A
/// compressed one starts with its length when unpacked.
fn unpacked_bytes(rows: arrow_ipc::RecordBatch, body: &[u8]) -> usize {
    let length = |buffer: &arrow_ipc::Buffer| {
        let stated =
            body.get(usize::try_from(buffer.offset()).ok()?..).and_then(<[u8]>::first_chunk);
        let stated = stated.filter(|_| rows.compression().is_some() && buffer.length() > 0);
        usize::try_from(stated.map_or(0, |it| i64::from_le_bytes(*it)).max(buffer.length())).ok()
    };
    rows.buffers().into_iter().flatten().filter_map(length).fold(0, usize::saturating_add)
}

pub(crate) fn too_large(limit: usize) -> Failure {
    Failure::Invalid(format!(
        "a message is past the server's limit of {limit} bytes; send smaller batches or rows"
    ))
}

fn bad_rows(reason: impl ToString) -> Failure {
    Failure::BadRows { column: None, reason: reason.to_string() }
}
