//! NumPy's scalars and arrays, without importing NumPy.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tablehold::Scalar;
use tablehold::arrow::array::{ArrayRef, make_array, new_empty_array};
use tablehold::arrow::buffer::{Buffer, MutableBuffer, OffsetBuffer};
use tablehold::arrow::schema::DataType;

const SECOND_NANOS: i128 = 1_000_000_000;

/// Whether a value is a NumPy array that has at least one dimension.
pub(crate) fn is_array(value: &Bound<'_, PyAny>) -> bool {
    let py = value.py();
    value.hasattr(intern!(py, "__array_interface__")).unwrap_or(false)
        && value.getattr(intern!(py, "ndim")).and_then(|it| it.is_truthy()).unwrap_or(false)
}

/// The offsets and the items of some lists, if each is None or a plain array of one dimension, and
/// all have the same type of number. The items keep that type.
pub(crate) fn flat_numbers(
    lists: &[Bound<'_, PyAny>],
) -> PyResult<Option<(OffsetBuffer<i32>, ArrayRef)>> {
    let (mut code, mut bytes, mut offsets) = (None, MutableBuffer::new(0), vec![0]);
    for list in lists {
        let py = list.py();
        let mut length = 0;
        if !list.is_none() {
            // A masked array has nulls.
            if list.get_type().name()? != "ndarray" || list.getattr(intern!(py, "ndim"))?.ne(1)? {
                return Ok(None);
            }
            let own: String =
                list.getattr(intern!(py, "dtype"))?.getattr(intern!(py, "str"))?.extract()?;
            if number_type(&own).is_none() || *code.get_or_insert_with(|| own.clone()) != own {
                return Ok(None);
            }
            bytes.extend_from_slice(
                &list.call_method0(intern!(py, "tobytes"))?.extract::<PyBackedBytes>()?,
            );
            length = list.len()?;
        }
        offsets.push(i32::try_from(offsets[offsets.len() - 1] as usize + length)?);
    }
    let Some(data_type) = code.as_deref().and_then(number_type) else { return Ok(None) };
    let items = new_empty_array(&data_type).to_data().into_builder();
    let items = items.len(offsets[lists.len()] as usize).buffers(vec![Buffer::from(bytes)]).build();
    Ok(items.ok().map(|items| (OffsetBuffer::new(offsets.into()), make_array(items))))
}

/// Arrow's type for a NumPy code, such as `<f4`, if both have the same bytes.
fn number_type(code: &str) -> Option<DataType> {
    use DataType::*;
    Some(match code {
        "|i1" => Int8,
        "<i2" => Int16,
        "<i4" => Int32,
        "<i8" => Int64,
        "|u1" => UInt8,
        "<u2" => UInt16,
        "<u4" => UInt32,
        "<u8" => UInt64,
        "<f2" => Float16,
        "<f4" => Float32,
        "<f8" => Float64,
        _ => return None,
    })
}

/// A `datetime64` or a `timedelta64`. `None` if its unit has no one length, or is too fine.
pub(crate) fn time(value: &Bound<'_, PyAny>, is_duration: bool) -> PyResult<Option<Scalar>> {
    let count: i64 = value.call_method1("astype", ("int64",))?.extract()?;
    if count == i64::MIN {
        return Ok(Some(Scalar::Null));
    }
    let code: String = value.getattr("dtype")?.getattr("str")?.extract()?;
    let unit_nanos = match code.get(3..).unwrap_or_default() {
        "[Y]" | "[M]" | "[W]" | "[D]" if !is_duration => {
            let days = value
                .call_method1("astype", ("datetime64[D]",))?
                .call_method1("astype", ("int64",))?;
            return Ok(Some(Scalar::Date(days.extract()?)));
        }
        "[W]" => 7 * 86_400 * SECOND_NANOS,
        "[D]" => 86_400 * SECOND_NANOS,
        "[h]" => 3600 * SECOND_NANOS,
        "[m]" => 60 * SECOND_NANOS,
        "[s]" => SECOND_NANOS,
        "[ms]" => 1_000_000,
        "[us]" => 1000,
        "[ns]" => 1,
        _ => return Ok(None),
    };
    let nanos = i128::from(count) * unit_nanos;
    Ok(if is_duration { Some(Scalar::Duration(nanos)) } else { timestamp_of_nanos(nanos, false) })
}

/// A timestamp in microseconds, unless it needs nanoseconds. `None` if it is out of range.
pub(crate) fn timestamp_of_nanos(nanos: i128, has_zone: bool) -> Option<Scalar> {
    Some(match (nanos % 1000 == 0, has_zone) {
        (true, false) => Scalar::Timestamp((nanos / 1000).try_into().ok()?),
        (true, true) => Scalar::TimestampTz((nanos / 1000).try_into().ok()?),
        (false, false) => Scalar::TimestampNs(nanos.try_into().ok()?),
        (false, true) => Scalar::TimestampTzNs(nanos.try_into().ok()?),
    })
}
