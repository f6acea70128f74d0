//! The functions that take the place of DataFusion's own operators.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Datum, Scalar, StringArray, new_null_array,
};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::compute::{cast, concat};
use datafusion::arrow::datatypes::{
    DataType, DurationMicrosecondType, Field, FieldRef, IntervalMonthDayNano,
    IntervalMonthDayNanoType,
};
use datafusion::arrow::temporal_conversions::MICROSECONDS_IN_DAY;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use tablehold::front_end::plain_texts;

use crate::query::convert::parse;

pub(super) const UUID: DataType = DataType::FixedSizeBinary(16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    /// These four fail if the result is past its type's range.
    Add,
    Subtract,
    Multiply,
    Negate,
    TextToUuid,
    /// It gives null for text that is no UUID.
    TryTextToUuid,
    UuidToText,
    /// As in PostgreSQL, a month counts as 30 days.
    IntervalToDuration,
}

impl Kernel {
    pub(super) fn call(self, arguments: Vec<Expr>) -> Expr {
        let signature = Signature::any(arguments.len(), Volatility::Immutable);
        ScalarUDF::new_from_impl(Function { kernel: self, signature }).call(arguments)
    }

    fn apply(self, arguments: &[Box<dyn Datum>]) -> Result<ArrayRef> {
        let (first, last) = (&*arguments[0], &*arguments[arguments.len() - 1]);
        let (values, _) = first.get();
        Ok(match self {
            Kernel::Add => numeric::add(first, last)?,
            Kernel::Subtract => numeric::sub(first, last)?,
            Kernel::Multiply => numeric::mul(first, last)?,
            Kernel::Negate => numeric::neg(values)?,
            Kernel::TextToUuid => parse(&values.slice(0, values.len()), &UUID)
                .map_err(|why| exec_datafusion_err!("{why}"))?,
            Kernel::TryTextToUuid => {
                let one = |row| {
                    parse(&values.slice(row, 1), &UUID).unwrap_or_else(|_| new_null_array(&UUID, 1))
                };
                let all =
                    Vec::from_iter((0..values.len()).map(one).chain([new_null_array(&UUID, 0)]));
                concat(&Vec::from_iter(all.iter().map(AsRef::as_ref)))?
            }
            Kernel::IntervalToDuration => durations(values)?,
            Kernel::UuidToText => {
                let texts = plain_texts(values).into_iter().enumerate();
                let texts = texts.map(|(row, text)| values.is_valid(row).then_some(text));
                Arc::new(StringArray::from_iter(texts))
            }
        })
    }
}

fn durations(intervals: &dyn Array) -> Result<ArrayRef> {
    let intervals = cast(intervals, &IntervalMonthDayNanoType::DATA_TYPE)?;
    let micros = |it: IntervalMonthDayNano| {
        let days = i64::from(it.months) * 30 + i64::from(it.days);
        let micros = days
            .checked_mul(MICROSECONDS_IN_DAY)
            .and_then(|days| days.checked_add(it.nanoseconds / 1000));
        micros.ok_or_else(|| exec_datafusion_err!("an interval is too long"))
    };
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    Ok(Arc::new(intervals.try_unary::<_, DurationMicrosecondType, _>(micros)?))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    kernel: Kernel,
    signature: Signature,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        match self.kernel {
            Kernel::Add => "checked_add",
            Kernel::Subtract => "checked_subtract",
            Kernel::Multiply => "checked_multiply",
            Kernel::Negate => "checked_negate",
            Kernel::TextToUuid => "text_to_uuid",
            Kernel::TryTextToUuid => "try_text_to_uuid",
            Kernel::IntervalToDuration => "interval_to_duration",
            Kernel::UuidToText => "uuid_to_text",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match self.kernel {
            Kernel::Add | Kernel::Subtract | Kernel::Multiply | Kernel::Negate => {
                arguments[0].clone()
            }
            Kernel::TextToUuid | Kernel::TryTextToUuid => UUID,
            Kernel::IntervalToDuration => DurationMicrosecondType::DATA_TYPE,
            Kernel::UuidToText => DataType::Utf8,
        })
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let data_type = self.return_type(&[call.arg_fields[0].data_type().clone()])?;
        let is_nullable = self.kernel == Kernel::TryTextToUuid
            || call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), data_type, is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let datum = |value: &ColumnarValue| -> Result<Box<dyn Datum>> {
            Ok(match value {
                ColumnarValue::Array(array) => Box::new(array.clone()),
                ColumnarValue::Scalar(value) => Box::new(Scalar::new(value.to_array()?)),
            })
        };
        let values =
            self.kernel.apply(&call.args.iter().map(datum).collect::<Result<Vec<_>>>()?)?;
        Ok(match call.args.iter().all(|it| matches!(it, ColumnarValue::Scalar(_))) {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
            false => ColumnarValue::Array(values),
        })
    }
}
