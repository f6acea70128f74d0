//! The calendar periods that a table can be partitioned by. A `timestamptz` is taken in UTC.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Int64Type, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use arrow_schema::TimeUnit::Nanosecond;

use crate::Scalar;
use crate::civil::CivilDate;

const HOUR_MICROS: i64 = 3_600_000_000;

/// A unit of calendar time. The periods of each unit are numbered, and period 0 begins at the start
/// of 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Period {
    Year,
    Month,
    Day,
    Hour,
}

impl Period {
    /// Every unit, the longest first.
    pub const ALL: [Period; 4] = [Period::Year, Period::Month, Period::Day, Period::Hour];

    /// The unit's name, such as `month`.
    pub fn name(self) -> &'static str {
        ["year", "month", "day", "hour"][self as usize]
    }

    /// Whether a column of this stored type can be partitioned by this unit.
    pub fn divides(self, data_type: &DataType) -> bool {
        matches!(data_type, DataType::Timestamp(..))
            || *data_type == DataType::Date32 && self != Period::Hour
    }

    /// The number of the period that each value falls in, as `int64`.
    pub fn numbers(self, array: &dyn Array) -> ArrayRef {
        let number = |hour: i64| {
            let day = hour.div_euclid(24);
            let date = || CivilDate::from_days(day as i32);
            match self {
                Period::Year => i64::from(date().year - 1970),
                Period::Month => {
                    let CivilDate { year, month, .. } = date();
                    i64::from(year - 1970) * 12 + i64::from(month - 1)
                }
                Period::Day => day,
                Period::Hour => hour,
            }
        };
        Arc::new(match array.as_primitive_opt::<Date32Type>() {
            Some(days) => days.unary::<_, Int64Type>(|day| number(i64::from(day) * 24)),
            None if let Some(nanos) = array.as_primitive_opt::<TimestampNanosecondType>() => {
                nanos.unary(|nanos| number(nanos.div_euclid(HOUR_MICROS * 1000)))
            }
            None => (array.as_primitive::<TimestampMicrosecondType>())
                .unary(|micros| number(micros.div_euclid(HOUR_MICROS))),
        })
    }

    /// The first and the last value of period `number`, in a column of this type. `None` if either
    /// is outside the type's range.
    pub fn bounds(self, number: i64, data_type: &DataType) -> Option<(Scalar, Scalar)> {
        let (start, end) = (self.first_hour(number)?, self.first_hour(number.checked_add(1)?)?);
        let (timestamp, hour): (fn(_) -> _, _) = match data_type {
            DataType::Timestamp(Nanosecond, None) => (Scalar::TimestampNs, HOUR_MICROS * 1000),
            DataType::Timestamp(Nanosecond, _) => (Scalar::TimestampTzNs, HOUR_MICROS * 1000),
            DataType::Timestamp(_, None) => (Scalar::Timestamp, HOUR_MICROS),
            DataType::Timestamp(..) => (Scalar::TimestampTz, HOUR_MICROS),
            _ => return Some((Scalar::Date(day_of(start)?), Scalar::Date(day_of(end - 1)?))),
        };
        let (start, end) = (start.checked_mul(hour)?, end.checked_mul(hour)?);
        Some((timestamp(start), timestamp(end - 1)))
    }

    /// A readable label for period `number`: the integer 2026, `2026-03`, a date, or
    /// `2026-03-04-10`.
    pub fn label(self, number: i64) -> Option<Scalar> {
        Some(match self {
            Period::Year => number.checked_add(1970)?.into(),
            Period::Month => {
                let CivilDate { year, month, .. } = first_of_month(number)?;
                format!("{year:04}-{month:02}").into()
            }
            Period::Day => Scalar::Date(number.try_into().ok()?),
            Period::Hour => {
                let date = CivilDate::from_days(day_of(number)?);
                format!("{date}-{:02}", number.rem_euclid(24)).into()
            }
        })
    }

    fn first_hour(self, number: i64) -> Option<i64> {
        let day = match self {
            Period::Year => first_of_month(number.checked_mul(12)?)?.days()?,
            Period::Month => first_of_month(number)?.days()?,
            Period::Day => number,
            Period::Hour => return Some(number),
        };
        day.checked_mul(24)
    }
}

/// The first day of the month with this number.
fn first_of_month(number: i64) -> Option<CivilDate> {
    let year = (1970 + number.div_euclid(12)).try_into().ok()?;
    Some(CivilDate { year, month: number.rem_euclid(12) as u32 + 1, day: 1 })
}

fn day_of(hour: i64) -> Option<i32> {
    hour.div_euclid(24).try_into().ok()
}
