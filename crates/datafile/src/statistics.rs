//! A file's statistics, from those of its row groups.

use arrow_schema::{DataType, Schema};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::ParquetMetaData;
use tablehold_expr::{ColumnStatistics, Scalar};

/// Bounds the size of a file's entry in the manifest, however wide the table.
const MAX_COLUMNS: usize = 32;

pub(crate) fn of_file(
    metadata: &ParquetMetaData,
    schema: &Schema,
) -> Vec<(usize, ColumnStatistics)> {
    let flat = schema.fields().iter().enumerate().filter(|(_, f)| !f.data_type().is_nested());
    let of_column = |name| {
        of_row_groups(metadata, schema, name)?
            .into_iter()
            .try_fold(ColumnStatistics::default(), |all, group| Some(all.merge(group?)))
    };
    flat.take(MAX_COLUMNS).filter_map(|(at, field)| Some((at, of_column(field.name())?))).collect()
}

/// One column's statistics in each row group, where the footer has them in full.
pub(crate) fn of_row_groups(
    metadata: &ParquetMetaData,
    schema: &Schema,
    column: &str,
) -> Option<Vec<Option<ColumnStatistics>>> {
    let parquet_schema = metadata.file_metadata().schema_descr();
    let converter = StatisticsConverter::try_new(column, schema, parquet_schema).ok()?;
    let (groups, leaf) = (metadata.row_groups(), converter.parquet_column_index()?);
    let mins = converter.row_group_mins(groups).ok()?;
    let maxes = converter.row_group_maxes(groups).ok()?;
    let statistics = groups.iter().enumerate().map(|(index, group)| {
        let stored = group.column(leaf).statistics()?;
        let nulls = stored.null_count_opt()?;
        if nulls == group.num_rows() as u64 {
            return Some(ColumnStatistics { nulls, bounds: None });
        }
        let bound = |bounds| Scalar::from_array(bounds, index).filter(|it| *it != Scalar::Null);
        // Parquet's bounds leave NaN out. In SQL's order it is the greatest value.
        let max = match (maxes.data_type(), stored.nan_count_opt()) {
            (_, Some(0)) => bound(&maxes)?,
            (DataType::Float32, _) => Scalar::Float32(f32::NAN),
            (DataType::Float64, _) => Scalar::Float64(f64::NAN),
            _ => bound(&maxes)?,
        };
        Some(ColumnStatistics { nulls, bounds: Some((bound(&mins)?, max)) })
    });
    Some(statistics.collect())
}
