//! A scan's statistics. DataFusion orders joins by them, and answers `count`, `min` and `max` from
//! those that are exact.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::statistics::StatisticsArgs;
use tablehold::Scalar;
use tablehold::front_end::{Outline, array_of};

/// A guess at the bytes in a value whose width varies.
const VARYING_BYTES: usize = 24;

/// The statistics of the rows that a scan will test against its filters.
pub(crate) fn statistics(outline: &Outline, schema: &Schema, is_filtered: bool) -> Statistics {
    let rows = outline.rows as usize;
    let columns = schema.fields().iter().enumerate();
    let all = Statistics {
        num_rows: Precision::Exact(rows),
        total_byte_size: Precision::Inexact(rows * row_bytes(schema)),
        column_statistics: columns.map(|(at, field)| of_column(outline, at, field)).collect(),
    };
    if is_filtered { all.to_inexact() } else { all }
}

fn of_column(outline: &Outline, position: usize, field: &Field) -> ColumnStatistics {
    let (mut column, data_type) = (ColumnStatistics::new_unknown(), field.data_type());
    if let Some(known) = &outline.columns[position] {
        let value = |bound: &Scalar| {
            let value = ScalarValue::try_from_array(&array_of(bound, data_type)?, 0).ok()?;
            // The bounds of long strings are cut short.
            let is_value = !matches!(data_type, DataType::Utf8 | DataType::Binary);
            Some(if is_value { Precision::Exact(value) } else { Precision::Inexact(value) })
        };
        column.null_count = Precision::Exact(known.nulls as usize);
        // DataFusion orders NaN and -0.0 in its own way.
        if let Some((min, max)) = known.bounds.as_ref().filter(|_| !data_type.is_floating()) {
            column.min_value = value(min).unwrap_or_default();
            column.max_value = value(max).unwrap_or_default();
        }
    }
    if !outline.has_only_files {
        column = column.to_inexact();
    }
    if !field.is_nullable() {
        column.null_count = Precision::Exact(0);
    }
    column
}

fn row_bytes(schema: &Schema) -> usize {
    let widths = schema.fields().iter().map(|field| field.data_type().primitive_width());
    widths.map(|width| width.unwrap_or(VARYING_BYTES)).sum()
}

/// DataFusion's own estimate of what a filter leaves.
pub(crate) fn after_filter(
    before: Statistics,
    schema: &SchemaRef,
    filter: Arc<dyn PhysicalExpr>,
) -> Result<Statistics> {
    let filter = FilterExec::try_new(filter, Arc::new(EmptyExec::new(schema.clone())))?;
    let after = filter.statistics_from_inputs(&[before.into()], &StatisticsArgs::new())?;
    Ok(Arc::unwrap_or_clone(after).to_inexact())
}

/// The statistics of only the columns that are read, which `schema` has.
pub(crate) fn of_projection(
    all: Statistics,
    columns: Option<&[usize]>,
    schema: &Schema,
) -> Statistics {
    let bytes = all.num_rows.map(|rows| rows * row_bytes(schema)).to_inexact();
    Statistics { total_byte_size: bytes, ..all.project(columns.as_ref()) }
}
