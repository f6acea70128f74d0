//! Keeping a sum of wide decimals from wrapping around, which DataFusion would let it do.
//!
//! The argument passes through a function that adds up the magnitudes of all its values. While that
//! total fits, so does the sum of every group.

use std::hash::{Hash, Hasher};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Decimal128Type};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// It takes ten billion values of this many digits to pass 38.
pub(super) const SAFE_DIGITS: u8 = 28;
const LIMIT: u128 = 10_u128.pow(38);

pub(super) fn bounded(values: Expr) -> Expr {
    let signature = Signature::any(1, Volatility::Volatile);
    ScalarUDF::new_from_impl(Total { signature, so_far: Mutex::new(0) }).call(vec![values])
}

#[derive(Debug)]
struct Total {
    signature: Signature,
    so_far: Mutex<u128>,
}

impl ScalarUDFImpl for Total {
    fn name(&self) -> &str {
        "bounded_total"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let magnitudes =
            values.as_primitive::<Decimal128Type>().iter().flatten().map(i128::unsigned_abs);
        let of_batch = magnitudes.fold(0, u128::saturating_add);
        let mut so_far = self.so_far.lock().unwrap_or_else(PoisonError::into_inner);
        *so_far = so_far.saturating_add(of_batch);
        if *so_far >= LIMIT {
            return exec_err!("a sum may pass 38 digits; cast its values to float64");
        }
        Ok(ColumnarValue::Array(values))
    }
}

/// Each has a total of its own, and so equals only itself.
impl PartialEq for Total {
    fn eq(&self, other: &Total) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Total {}

impl Hash for Total {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
