//! Single values in a command's `--json` output.

use serde_json::Value;
use tablehold::Scalar;

/// A number keeps all its digits, and what JSON lacks becomes its CSV text.
pub(crate) fn scalar_json(scalar: Scalar) -> Value {
    match scalar {
        Scalar::Null => Value::Null,
        Scalar::Bool(value) => value.into(),
        Scalar::String(text) => text.into(),
        Scalar::Int(_) | Scalar::Decimal(..) | Scalar::Float32(_) | Scalar::Float64(_) => {
            // NaN and the infinities are not JSON numbers.
            let text = scalar.to_string();
            text.parse().map_or(Value::String(text), Value::Number)
        }
        other => other.to_string().into(),
    }
}
