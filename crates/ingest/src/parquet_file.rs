//! Reading a Parquet file that another program wrote.
//!
//! The `parquet` crate checks each page's checksum. This module also checks the row counts and the
//! range of `INT96` values, and gives notices for metadata that is lost in reading as Arrow.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{LogicalType, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use serde_json::Value;

use crate::parquet_shares::Shares;

/// About how much of a file is decoded at a time.
const BATCH_BYTES: i64 = 1 << 20;
const MAX_BATCH_ROWS: usize = 8192;

/// The batches of a file. They end in an error if their row count differs from the footer's.
pub(crate) struct ParquetFile {
    batches: Shares,
    pub(crate) rows: u64,
    rows_read: u64,
    /// Notices for the user about how the file is read.
    pub(crate) notices: Vec<String>,
}

impl ParquetFile {
    pub(crate) fn open(file: File, threads: usize) -> Result<ParquetFile> {
        let (footer, mut notices) =
            (ParquetMetaDataReader::new().parse_and_finish(&file)?, Vec::new());
        let footer = Arc::new(with_row_count(footer, &mut notices)?);
        let metadata = with_int96_units(&file, &footer)?;
        notices.extend(lost_annotations(&metadata));
        notices.extend(unstored_indexes(footer.file_metadata()));

        let widest =
            footer.row_groups().iter().map(|it| it.total_byte_size() / it.num_rows().max(1));
        let batch_rows = (BATCH_BYTES / widest.max().unwrap_or(1).max(1)) as usize;
        let batches = Shares::start(file, &metadata, batch_rows.clamp(1, MAX_BATCH_ROWS), threads)?;
        let rows = footer.file_metadata().num_rows() as u64;
        Ok(ParquetFile { batches, rows, rows_read: 0, notices })
    }
}

impl Iterator for ParquetFile {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.batches.next_batch().transpose() {
            Some(batch) => Some(batch.inspect(|batch| self.rows_read += batch.num_rows() as u64)),
            None if self.rows_read == self.rows => None,
            None => Some(Err(ArrowError::ParquetError(format!(
                "its row groups count {} rows, and its pages hold {}",
                self.rows, self.rows_read
            )))),
        }
    }
}

impl RecordBatchReader for ParquetFile {
    fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }
}

/// Checks the footer's row count against the row groups. Some writers leave the count at 0, which
/// would make the reader take the file for empty, so a 0 is corrected. Any other mismatch means
/// that row groups are lost, and is an error.
fn with_row_count(footer: ParquetMetaData, notices: &mut Vec<String>) -> Result<ParquetMetaData> {
    let (groups, file) = (footer.row_groups(), footer.file_metadata());
    let counts = groups.iter().map(|group| group.num_rows());
    let rows = counts.fold(0, |sum: i64, rows| sum.saturating_add(rows.max(0)));
    let has_values = groups.iter().flat_map(|it| it.columns()).any(|it| it.num_values() > 0);
    match file.num_rows() {
        0 if rows == 0 && has_values => {
            Err(refusal("it counts 0 rows, and its columns hold values"))
        }
        stated if stated == rows => Ok(footer),
        0 => {
            notices
                .push(format!("its footer counts 0 rows; the {rows} in its row groups are loaded"));
            let counted = FileMetaData::new(
                file.version(),
                rows,
                file.created_by().map(str::to_owned),
                file.key_value_metadata().cloned(),
                file.schema_descr_ptr(),
                file.column_orders().cloned(),
            );
            Ok(ParquetMetaData::new(counted, groups.to_vec()))
        }
        stated => {
            Err(refusal(format!("its footer counts {stated} rows, and its row groups {rows}")))
        }
    }
}

/// Metadata that reads `INT96` as microseconds, unless a column needs nanoseconds. Those are the
/// default, and overflow outside the years 1677 to 2262.
fn with_int96_units(file: &File, footer: &Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata> {
    let metadata = ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new())?;
    let leaves = metadata.parquet_schema().columns();
    if !leaves.iter().any(is_int96) {
        return Ok(metadata);
    }
    // Spark's files are not checked, as Spark has only microseconds. Its most extreme timestamps
    // overflow when written and would fail the check, but reading undoes the overflow.
    let is_from_spark = metadata.schema().metadata().contains_key("org.apache.spark.version");
    let mut units = Vec::new();
    for (at, leaf) in leaves.iter().enumerate() {
        units.push(match is_int96(leaf) {
            true if is_from_spark => Some(TimeUnit::Microsecond),
            true => Some(unit_of_int96(file, footer, at)?),
            false => None,
        });
    }
    let (leaves, fields) = (&mut units.into_iter(), metadata.schema().fields().iter());
    let schema = Schema::new(fields.map(|it| with_units(it, leaves)).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(
        footer.clone(),
        ArrowReaderOptions::new().with_schema(schema.into()),
    )
}

fn is_int96(leaf: &ColumnDescPtr) -> bool {
    leaf.physical_type() == Type::INT96
}

/// `field`, with each `INT96` leaf in its unit. `leaves` has that unit, or `None`, for each leaf.
/// This consumes the field's own from its front.
fn with_units(field: &FieldRef, leaves: &mut impl Iterator<Item = Option<TimeUnit>>) -> FieldRef {
    use DataType::*;
    let mut inner = |field| with_units(field, leaves);
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        ListView(item) => ListView(inner(item)),
        LargeListView(item) => LargeListView(inner(item)),
        FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        flat => match (flat, leaves.next().flatten()) {
            (Timestamp(_, zone), Some(unit)) => Timestamp(unit, zone.clone()),
            (Dictionary(_, values), Some(unit)) if let Timestamp(_, zone) = &**values => {
                Timestamp(unit, zone.clone())
            }
            _ => flat.clone(),
        },
    };
    Field::clone(field).with_data_type(data_type).into()
}

/// Reads every value of an `INT96` leaf, and returns the unit that holds them all.
fn unit_of_int96(file: &File, footer: &ParquetMetaData, leaf: usize) -> Result<TimeUnit> {
    let file = Arc::new(file.try_clone()?);
    let (mut fits_micros, mut fits_nanos) = (true, true);
    for group in footer.row_groups() {
        let chunk = group.column(leaf);
        let pages =
            SerializedPageReader::new(file.clone(), chunk, group.num_rows() as usize, None)?;
        let mut reader =
            ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
        loop {
            let (mut levels, mut repeats, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let (levels, repeats) = (Some(&mut levels), Some(&mut repeats));
            if reader.read_records(MAX_BATCH_ROWS, levels, repeats, &mut values)?.0 == 0 {
                break;
            }
            for nanos in values.iter().filter_map(nanos_since_1970) {
                fits_micros &= nanos % 1000 == 0 && i64::try_from(nanos / 1000).is_ok();
                fits_nanos &= i64::try_from(nanos).is_ok();
            }
            if !fits_micros && !fits_nanos {
                let column = chunk.column_path();
                return Err(refusal(format!(
                    "the column {column} holds a time that no timestamp reaches, or nanoseconds and a year outside 1677 to 2262"
                )));
            }
        }
    }
    Ok(if fits_micros { TimeUnit::Microsecond } else { TimeUnit::Nanosecond })
}

/// An `INT96` is the nanoseconds of the day in 64 bits, and then the Julian day.
fn nanos_since_1970(value: &Int96) -> Option<i128> {
    const JULIAN_DAY_OF_1970: i128 = 2_440_588;
    let &[low, high, day] = value.data() else { return None };
    let nanos = (u64::from(high) << 32 | u64::from(low)) as i64;
    Some((i128::from(day as i32) - JULIAN_DAY_OF_1970) * 86_400_000_000_000 + i128::from(nanos))
}

/// A notice for each column whose logical type, such as BSON, Arrow reads as plain binary.
fn lost_annotations(metadata: &ArrowReaderMetadata) -> Vec<String> {
    let leaves = metadata.parquet_schema();
    let notices = leaves.columns().iter().enumerate().filter_map(|(at, leaf)| {
        let meaning = match leaf.logical_type_ref()? {
            LogicalType::Enum => "ENUM",
            LogicalType::Bson => "BSON",
            LogicalType::Geometry { .. } => "GEOMETRY",
            LogicalType::Geography { .. } => "GEOGRAPHY",
            _ => return None,
        };
        // An extension type gets its notice when its rows are written.
        let root = metadata.schema().fields().get(leaves.get_column_root_idx(at))?;
        root.extension_type_name().is_none().then(|| {
            format!("the column {} has the type {meaning}, which no table has; it is stored as plain binary", leaf.path())
        })
    });
    notices.collect()
}

/// A notice for each named pandas `RangeIndex`. pandas stores one in the footer's metadata and not
/// as a column, so it is not loaded.
fn unstored_indexes(file: &FileMetaData) -> Vec<String> {
    let note = file.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
    let note = note.and_then(|note| serde_json::from_str::<Value>(note.value.as_ref()?).ok());
    let indexes = note.iter().filter_map(|note| note["index_columns"].as_array()).flatten();
    let notice = |name| {
        format!(
            "its pandas index {name:?} is not among its columns, so it is left out; save the file with index=True"
        )
    };
    indexes.filter_map(|index| index["name"].as_str()).map(notice).collect()
}

fn refusal(reason: impl ToString) -> ParquetError {
    ParquetError::General(reason.to_string())
}
