//! Running a filter on rows.

use std::sync::Arc;

use arrow_arith::{boolean, numeric};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, Int64Array, StringArray, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_ord::cmp;
use arrow_schema::ArrowError;
use arrow_select::nullif::nullif;
use arrow_select::take::take;
use arrow_string::like;

use super::cast::{convert, round};
use super::{Bound, Comparison, Filter, Junction, Operator, Result, text};
use crate::floats::in_sql_order;

/// One value for each row, or one for all.
struct Values {
    array: ArrayRef,
    is_constant: bool,
}

impl Datum for Values {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant)
    }
}

impl Filter {
    /// Tests `rows` rows, given the arrays of [`columns`](Self::columns). A row passes only if its
    /// result is true, and not null.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        Rows { columns, rows }.truths(&self.root)
    }
}

pub(super) struct Rows<'a> {
    pub(super) columns: &'a [ArrayRef],
    pub(super) rows: usize,
}

impl Rows<'_> {
    /// A value for each row, even if all are the same.
    pub(super) fn array(&self, bound: &Bound) -> Result<ArrayRef> {
        let Values { array, is_constant } = self.values(bound)?;
        match is_constant {
            true => Ok(take(&array, &UInt32Array::from_value(0, self.rows), None)?),
            false => Ok(array),
        }
    }

    pub(super) fn truths(&self, condition: &Bound) -> Result<BooleanArray> {
        let Values { array, is_constant } = self.values(condition)?;
        Ok(match is_constant {
            false => array.as_boolean().clone(),
            true if array.is_null(0) => BooleanArray::new_null(self.rows),
            true => self.all(array.as_boolean().value(0)),
        })
    }

    fn all(&self, truth: bool) -> BooleanArray {
        let make = if truth { BooleanBuffer::new_set } else { BooleanBuffer::new_unset };
        make(self.rows).into()
    }

    fn values(&self, bound: &Bound) -> Result<Values> {
        let varying = |array| Values { array, is_constant: false };
        Ok(match bound {
            Bound::Column(slot) => varying(self.columns[*slot].clone()),
            Bound::Constant(_, array) => Values { array: array.clone(), is_constant: true },
            Bound::Not(inner) => varying(Arc::new(boolean::not(&self.truths(inner)?)?)),
            Bound::Join(junction, parts) => {
                let is_and = *junction == Junction::And;
                let join = if is_and { boolean::and_kleene } else { boolean::or_kleene };
                let next = |all: BooleanArray, part| Result::Ok(join(&all, &self.truths(part)?)?);
                varying(Arc::new(parts.iter().try_fold(self.all(is_and), next)?))
            }
            Bound::Cast(inner, to) => self.map(inner, |values| {
                let strictly = CastOptions { safe: false, ..CastOptions::default() };
                Ok(cast_with_options(&values.array, to, &strictly)?)
            })?,
            Bound::Convert(inner, to, on_bad) => {
                self.map(inner, |it| convert(&it.array, to, *on_bad))?
            }
            Bound::Field(inner, position) => self.map(inner, |it| {
                Ok(nullif(it.array.as_struct().column(*position), &boolean::is_null(&it.array)?)?)
            })?,
            Bound::Call(function, inner) => {
                self.map(inner, |it| text::call(*function, &it.array))?
            }
            Bound::Concat(parts) => {
                let parts = parts.iter().map(|part| self.array(part));
                varying(text::concat(&parts.collect::<Result<Vec<_>>>()?)?)
            }
            Bound::Choose(branches, data_type) => varying(self.choose(branches, data_type)?),
            Bound::In(inner, set) => self.map(inner, |it| Ok(Arc::new(set.contains(&it.array))))?,
            Bound::Round(inner, places) => self.map(inner, |it| round(&it.array, *places))?,
            Bound::IsNull(inner) => {
                self.map(inner, |it| Ok(Arc::new(boolean::is_null(&it.array)?)))?
            }
            Bound::Like { text, pattern, ignores_case } => self.map(text, |text| {
                let test = if *ignores_case { like::ilike } else { like::like };
                Ok(Arc::new(test(text, &StringArray::new_scalar(pattern))?))
            })?,
            Bound::Compare(comparison, sides) => self.zip(sides, |left, right| {
                let [left, right] =
                    [left, right].map(|it| Values { array: in_sql_order(&it.array), ..it });
                Ok(Arc::new(comparison.kernel()(&left, &right)?))
            })?,
            Bound::Compute(operator, sides) => {
                self.zip(sides, |a, b| compute(*operator, &a, &b))?
            }
        })
    }

    fn map(
        &self,
        inner: &Bound,
        kernel: impl FnOnce(&Values) -> Result<ArrayRef>,
    ) -> Result<Values> {
        let values = self.values(inner)?;
        Ok(Values { array: kernel(&values)?, is_constant: values.is_constant })
    }

    fn zip(
        &self,
        sides: &[Bound; 2],
        kernel: impl FnOnce(Values, Values) -> Result<ArrayRef>,
    ) -> Result<Values> {
        let (left, right) = (self.values(&sides[0])?, self.values(&sides[1])?);
        let is_constant = left.is_constant && right.is_constant;
        Ok(Values { array: kernel(left, right)?, is_constant })
    }
}

type Kernel<T> = fn(&dyn Datum, &dyn Datum) -> std::result::Result<T, ArrowError>;

pub(super) fn compute(operator: Operator, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef> {
    let kernel: Kernel<ArrayRef> = match operator {
        Operator::Add => numeric::add,
        Operator::Subtract => numeric::sub,
        Operator::Multiply => numeric::mul,
        Operator::Divide => numeric::div,
        Operator::Remainder => remainder,
    };
    Ok(kernel(left, right)?)
}

/// The remainder, which is null for a zero divisor. An error would not do: the sides of an `AND`
/// are evaluated in any order, so a filter could not guard against it. It would also depend on
/// which rows were pruned.
fn remainder(left: &dyn Datum, right: &dyn Datum) -> std::result::Result<ArrayRef, ArrowError> {
    let (divisor, is_constant) = right.get();
    let zero = cast(&Int64Array::from(vec![0]), divisor.data_type())?;
    let is_zero = cmp::eq(&divisor, &Values { array: zero, is_constant: true })?;
    numeric::rem(left, &Values { array: nullif(divisor, &is_zero)?, is_constant })
}

impl Comparison {
    fn kernel(self) -> Kernel<BooleanArray> {
        match self {
            Comparison::Equal => cmp::eq,
            Comparison::NotEqual => cmp::neq,
            Comparison::Less => cmp::lt,
            Comparison::LessOrEqual => cmp::lt_eq,
            Comparison::Greater => cmp::gt,
            Comparison::GreaterOrEqual => cmp::gt_eq,
        }
    }
}
