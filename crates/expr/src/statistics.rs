//! What is known of a column's values without reading them.

use arrow_schema::DataType;
use arrow_schema::TimeUnit::Nanosecond;

use crate::{Scalar, exactly};

/// The statistics of one column over some rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColumnStatistics {
    /// How many of the values are null.
    pub nulls: u64,
    /// A lower and an upper bound on the values, or `None` if all are null. The bounds of long
    /// strings are truncated, so a bound need not be one of the values.
    pub bounds: Option<(Scalar, Scalar)>,
}

impl ColumnStatistics {
    /// The statistics of `rows` rows that all hold `value`.
    pub fn constant(value: &Scalar, rows: u64) -> ColumnStatistics {
        match value {
            Scalar::Null => ColumnStatistics { nulls: rows, bounds: None },
            _ => ColumnStatistics { nulls: 0, bounds: Some((value.clone(), value.clone())) },
        }
    }

    /// The statistics of the same rows, in a column that may have been widened to `data_type`. A
    /// bound that keeps another type rules nothing out.
    pub fn widened(self, data_type: &DataType) -> ColumnStatistics {
        let widen = |bound| match (bound, data_type) {
            (Scalar::Int(it), DataType::Float64) => Scalar::Float64(it as f64),
            (Scalar::Float32(it), DataType::Float64) => Scalar::Float64(it.into()),
            (Scalar::Timestamp(it), DataType::Timestamp(Nanosecond, _)) => {
                Scalar::TimestampNs(it.saturating_mul(1000))
            }
            (Scalar::TimestampTz(it), DataType::Timestamp(Nanosecond, _)) => {
                Scalar::TimestampTzNs(it.saturating_mul(1000))
            }
            (bound, _) => bound,
        };
        ColumnStatistics { bounds: self.bounds.map(|(min, max)| (widen(min), widen(max))), ..self }
    }

    /// The same statistics with bounds of exactly `data_type`, if the bounds are values of it.
    pub fn exactly_as(self, data_type: &DataType) -> Option<ColumnStatistics> {
        let widened = self.widened(data_type);
        let Some((min, max)) = &widened.bounds else { return Some(widened) };
        let bounds = exactly(min, data_type).zip(exactly(max, data_type))?;
        Some(ColumnStatistics { bounds: Some(bounds), ..widened })
    }

    /// The statistics of these rows and `other`'s together.
    pub fn merge(self, other: ColumnStatistics) -> ColumnStatistics {
        let bounds = match (self.bounds, other.bounds) {
            (Some(ours), Some(theirs)) => Some((ours.0.min(theirs.0), ours.1.max(theirs.1))),
            (ours, theirs) => ours.or(theirs),
        };
        ColumnStatistics { nulls: self.nulls + other.nulls, bounds }
    }
}
