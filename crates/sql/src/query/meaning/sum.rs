//! A `sum` that does not wrap around. As in PostgreSQL, the sum of 64-bit integers is a decimal.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature,
    Volatility,
};
use tablehold::type_name;

use super::total::SAFE_DIGITS;

pub(super) fn wide_sum() -> Arc<AggregateUDF> {
    let signature = Signature::user_defined(Volatility::Immutable);
    Arc::new(WideSum { signature, sum: Sum::new() }.into())
}

/// DataFusion's `sum`, with another type for its argument.
#[derive(Debug, PartialEq, Eq, Hash)]
struct WideSum {
    signature: Signature,
    sum: Sum,
}

impl AggregateUDFImpl for WideSum {
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(vec![match given {
            [DataType::Dictionary(_, plain)] => {
                return self.coerce_types(&[DataType::clone(plain)]);
            }
            [DataType::Int64 | DataType::UInt64] => DataType::Decimal128(SAFE_DIGITS, 0),
            [small] if small.is_integer() || small.is_null() => DataType::Int64,
            [float] if float.is_floating() => DataType::Float64,
            [same] if same.is_decimal() || matches!(same, DataType::Duration(_)) => same.clone(),
            [other] => return plan_err!("sum cannot add values of {}", type_name(other)),
            _ => return plan_err!("sum takes one argument"),
        }])
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn name(&self) -> &str {
        self.sum.name()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.sum.return_type(arguments)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.sum.accumulator(arguments)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.sum.state_fields(arguments)
    }

    fn groups_accumulator_supported(&self, arguments: AccumulatorArgs) -> bool {
        self.sum.groups_accumulator_supported(arguments)
    }

    fn create_groups_accumulator(
        &self,
        arguments: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        self.sum.create_groups_accumulator(arguments)
    }

    fn create_sliding_accumulator(
        &self,
        arguments: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        self.sum.create_sliding_accumulator(arguments)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        self.sum.reverse_expr()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.sum.order_sensitivity()
    }
}
