//! Resolving an expression's names and checking its types.

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::{DataType, Schema};

use super::build::Node;
use super::coerce::{common_number, common_type, exact_type, nanoseconds, number, passed_edge};
use super::evaluate::compute;
use super::set::ValueSet;
use super::{Bound, Comparison, Expr, Filter, FilterError, Junction, MAX_DEPTH, Operator, Result};
use crate::{Scalar, exactly, folded, list_names, natural_type, type_name};

impl Filter {
    /// Binds a condition to columns of stored types.
    pub fn new(condition: &Expr, schema: &Schema) -> Result<Filter> {
        let mut binder = Binder { schema, columns: Vec::new() };
        let root = binder.condition(&condition.0, MAX_DEPTH)?;
        Ok(Filter { root, columns: binder.columns })
    }
}

pub(super) struct Binder<'a> {
    pub(super) schema: &'a Schema,
    pub(super) columns: Vec<usize>,
}

/// With fewer values than this, comparing a whole array with each is quicker than a set.
const LEAST_SET_VALUES: usize = 8;

/// How many of the latest lists a constant may join. The bound keeps binding linear.
const MAX_OPEN_LISTS: usize = 4;

/// The constants that an `OR` compares one operand with, in one type.
struct ValueList<'a> {
    node: &'a Node,
    operand: Bound,
    data_type: DataType,
    constants: Vec<(Scalar, ArrayRef)>,
}

/// A bound expression, and its type.
pub(super) struct Typed(pub(super) Bound, pub(super) DataType);

pub(super) fn too_deep() -> FilterError {
    FilterError(format!("it nests deeper than the limit of {MAX_DEPTH}"))
}

impl Binder<'_> {
    /// Binds a value for a column of the type `target`.
    pub(super) fn value_for(&mut self, node: &Node, target: &DataType) -> Result<Bound> {
        let typed = match node {
            Node::Case(..) | Node::Coalesce(_) => self.choice(node, MAX_DEPTH - 1, Some(target))?,
            _ => self.bind(node, MAX_DEPTH)?,
        };
        let bound = match (&typed.0, &typed.1, target) {
            (Bound::Constant(value, _), ..) => exactly(value, target)
                .map(|it| constant(it, target.clone()))
                .transpose()?
                .map(|it| it.0),
            // Arithmetic on floats is never exact, and is done in 64 bits.
            (_, DataType::Float64, DataType::Float32)
            | (_, DataType::Date32, DataType::Timestamp(..)) => return Ok(typed.cast(target)),
            (_, own, _) if own == target || own.is_numeric() && target.is_numeric() => {
                return Ok(typed.0);
            }
            _ => None,
        };
        bound.ok_or_else(|| {
            FilterError(format!("{} does not fit {}", self.describe(&typed), type_name(target)))
        })
    }

    pub(super) fn condition(&mut self, node: &Node, depth: usize) -> Result<Bound> {
        match self.bind(node, depth)? {
            typed @ Typed(_, DataType::Boolean | DataType::Null) => {
                Ok(typed.cast(&DataType::Boolean))
            }
            typed => Err(FilterError(format!("{} is not true or false", self.describe(&typed)))),
        }
    }

    pub(super) fn bind(&mut self, node: &Node, depth: usize) -> Result<Typed> {
        let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
        let condition = match node {
            Node::Column(name) => return self.column(name),
            Node::Constant(value) => return constant(value.clone(), natural_type(value)),
            Node::Parameter(name) => {
                return Err(FilterError(format!("the parameter :{name} has no value")));
            }
            Node::Compute(operator, sides) => {
                let sides = [self.operand(&sides[0], depth)?, self.operand(&sides[1], depth)?];
                return self.compute(*operator, sides);
            }
            Node::Round(inner, places) => return self.round(inner, *places, depth),
            Node::Field(inner, name) => return self.field(inner, name, depth),
            Node::Call(function, inner) => return self.call(*function, inner, depth),
            Node::Cast(inner, to, on_bad_value) => {
                let value = self.bind(inner, depth)?;
                return self.convert(value, to, *on_bad_value);
            }
            Node::Concat(parts) => return self.concat(parts, depth),
            Node::Case(..) | Node::Coalesce(_) => return self.choice(node, depth, None),
            Node::Compare(comparison, sides) => {
                let sides = [self.bind(&sides[0], depth)?, self.bind(&sides[1], depth)?];
                self.compare(*comparison, sides)?
            }
            Node::Not(inner) => Bound::Not(self.condition(inner, depth)?.into()),
            Node::IsNull(inner) => Bound::IsNull(self.bind(inner, depth)?.0.into()),
            Node::Join(Junction::Or, parts) if parts.len() >= LEAST_SET_VALUES => {
                self.any_of(parts, depth)?
            }
            Node::Join(junction, parts) => {
                let parts = parts.iter().map(|part| self.condition(part, depth));
                Bound::Join(*junction, parts.collect::<Result<_>>()?)
            }
            Node::Like { text, pattern, ignores_case } => {
                match (self.bind(text, depth)?, self.bind(pattern, depth)?) {
                    (
                        text @ Typed(_, DataType::Utf8 | DataType::Null),
                        Typed(Bound::Constant(Scalar::String(pattern), _), _),
                    ) => {
                        let text = text.cast(&DataType::Utf8).into();
                        Bound::Like { text, pattern, ignores_case: *ignores_case }
                    }
                    (Typed(_, DataType::Utf8), Typed(_, DataType::Utf8)) => {
                        return Err(FilterError("the pattern of LIKE must be a constant".into()));
                    }
                    (Typed(_, DataType::Utf8 | DataType::Null), other) | (other, _) => {
                        return Err(FilterError(format!(
                            "LIKE needs text, not {}",
                            self.describe(&other)
                        )));
                    }
                }
            }
        };
        Ok(Typed(condition, DataType::Boolean))
    }

    /// Binds a long `OR`. Its tests of one operand for equality with a constant become a set.
    fn any_of(&mut self, parts: &[Node], depth: usize) -> Result<Bound> {
        let (mut bound, mut lists) = (Vec::new(), Vec::<ValueList>::new());
        for part in parts {
            match (part, self.condition(part, depth)?) {
                (Node::Compare(_, nodes), Bound::Compare(Comparison::Equal, ref sides))
                    if let [node, Node::Constant(_)] = &**nodes
                        && !matches!(node, Node::Constant(_))
                        && let [operand, Bound::Constant(value, array)] = &**sides
                        && array.null_count() == 0
                        && ValueSet::takes(array.data_type()) =>
                {
                    let (constant, data_type) = ((value.clone(), array.clone()), array.data_type());
                    let mut recent = lists.iter_mut().rev().take(MAX_OPEN_LISTS);
                    match recent.find(|it| it.node == node && it.data_type == *data_type) {
                        Some(list) => list.constants.push(constant),
                        None => lists.push(ValueList {
                            node,
                            operand: operand.clone(),
                            data_type: data_type.clone(),
                            constants: vec![constant],
                        }),
                    }
                }
                (_, other) => bound.push(other),
            }
        }
        for ValueList { operand, data_type, constants, .. } in lists {
            bound.push(Bound::In(operand.into(), ValueSet::new(&data_type, constants).into()));
        }
        Ok(Bound::Join(Junction::Or, bound))
    }

    /// Binds one side of some arithmetic. Text that spells a number is read as one, as in a
    /// comparison: a parameter from the command line is always text.
    fn operand(&mut self, node: &Node, depth: usize) -> Result<Typed> {
        match node {
            Node::Constant(Scalar::String(text)) if let Some(value) = number(text.trim()) => {
                constant(value.clone(), natural_type(&value))
            }
            _ => self.bind(node, depth),
        }
    }

    fn column(&mut self, name: &str) -> Result<Typed> {
        let (fields, wanted) = (self.schema.fields(), folded(name));
        let Some(position) = fields.iter().position(|field| folded(field.name()) == wanted) else {
            // NaN and infinity print as bare words, so they are parsed as column names.
            match name {
                "NaN" => return constant(f64::NAN.into(), DataType::Float64),
                "inf" => return constant(f64::INFINITY.into(), DataType::Float64),
                _ => {}
            }
            let names = list_names(fields.iter().map(|field| field.name().as_str()));
            return Err(FilterError(format!(
                "there is no column {name:?}; the columns are {names}, and text goes in single quotes"
            )));
        };
        let slot = self.columns.iter().position(|it| *it == position).unwrap_or_else(|| {
            self.columns.push(position);
            self.columns.len() - 1
        });
        Ok(Typed(Bound::Column(slot), fields[position].data_type().clone()))
    }

    /// Binds a comparison. A constant is converted to the other side's type if possible, because a
    /// column's statistics have the column's type.
    fn compare(
        &self,
        mut comparison: Comparison,
        [mut left, mut right]: [Typed; 2],
    ) -> Result<Bound> {
        let adapts = |side: &Typed| match &side.0 {
            Bound::Constant(Scalar::String(_), _) => 2,
            Bound::Constant(..) => 1,
            _ => 0,
        };
        if adapts(&left) > adapts(&right) {
            (left, right, comparison) = (right, left, comparison.mirrored());
        }
        if let Bound::Constant(value, _) = &right.0 {
            match (exactly(value, &left.1), value) {
                (Some(value), _) => right = constant(value, left.1.clone())?,
                (None, Scalar::String(text))
                    if left.1.is_numeric()
                        && let Some(value) = number(text) =>
                {
                    right = constant(value.clone(), natural_type(&value))?;
                }
                (None, _) if let Some(edge) = passed_edge(value, &left.1) => {
                    comparison = comparison.at_edge(edge > 0);
                    right = constant(nanoseconds(edge, &left.1), left.1.clone())?;
                }
                (None, _) => {}
            }
        }
        let Some(common) = common_type(&left.1, &right.1) else {
            let (left, right) = (self.describe(&left), self.describe(&right));
            return Err(FilterError(format!("cannot compare {left} with {right}")));
        };
        let common = if common == DataType::Null { DataType::Boolean } else { common };
        Ok(Bound::Compare(comparison, [left.cast(&common), right.cast(&common)].into()))
    }

    /// Division gives a `float64`. Other results are exact, or an error, unless a side is a float.
    fn compute(&self, operator: Operator, sides: [Typed; 2]) -> Result<Typed> {
        let known =
            |side: &Typed| if side.1 == DataType::Null { DataType::Int64 } else { side.1.clone() };
        let Some(common) = common_number(&known(&sides[0]), &known(&sides[1])) else {
            let [left, right] = sides.each_ref().map(|side| self.describe(side));
            return Err(FilterError(format!("cannot do arithmetic on {left} and {right}")));
        };
        let common = if operator == Operator::Divide { DataType::Float64 } else { common };
        let types = sides.each_ref().map(|side| match (&common, operator) {
            // A product's scale is the sum of its factors' scales, so each factor keeps its own.
            (DataType::Decimal256(..), Operator::Multiply) => exact_type(&side.1),
            _ => common.clone(),
        });
        let [left, right] = types.each_ref().map(new_empty_array);
        let result = compute(operator, &left, &right)?.data_type().clone();
        let [left, right] = sides;
        Ok(Typed(
            Bound::Compute(operator, [left.cast(&types[0]), right.cast(&types[1])].into()),
            result,
        ))
    }

    pub(super) fn describe(&self, Typed(bound, data_type): &Typed) -> String {
        let data_type = type_name(data_type);
        match bound {
            Bound::Column(slot) => {
                format!("{:?} ({data_type})", self.schema.field(self.columns[*slot]).name())
            }
            Bound::Constant(Scalar::String(text), _) => format!("the text {text:?}"),
            Bound::Constant(value, _) => format!("{value} ({data_type})"),
            _ => format!("a {data_type}"),
        }
    }
}

pub(super) fn constant(value: Scalar, data_type: DataType) -> Result<Typed> {
    // A whole number too large for an `int64` is a decimal.
    let typed =
        exactly(&value, &data_type).and_then(|it| Some((crate::array_of(&it, &data_type)?, it)));
    let (array, value) =
        typed.ok_or_else(|| FilterError(format!("{value} has too many digits")))?;
    Ok(Typed(Bound::Constant(value, array), data_type))
}

impl Typed {
    pub(super) fn cast(self, to: &DataType) -> Bound {
        if self.1 == *to { self.0 } else { Bound::Cast(self.0.into(), to.clone()) }
    }
}

impl Comparison {
    /// The comparison with a type's last or first value that gives the same results as this one does
    /// with a value beyond it.
    fn at_edge(self, is_last: bool) -> Comparison {
        use Comparison::*;
        match (self, is_last) {
            (Less | LessOrEqual | NotEqual, true) => LessOrEqual,
            (_, true) => Greater,
            (Greater | GreaterOrEqual | NotEqual, false) => GreaterOrEqual,
            (_, false) => Less,
        }
    }

    /// The equivalent comparison when the operands are swapped.
    fn mirrored(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            symmetric => symmetric,
        }
    }
}
