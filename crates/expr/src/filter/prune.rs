//! Pruning: ruling rows out without reading them. It may keep rows that fail the filter, but never
//! drops one that passes.

use std::cmp::Ordering;

use arrow_buffer::i256;
use arrow_schema::DataType;

use super::text::like_prefix;
use super::{Bound, Comparison, Filter, Junction};
use crate::{ColumnStatistics, Scalar};

/// Gives the statistics, if any, of the column at an index into [`Filter::columns`].
type Known<'a> = &'a dyn Fn(usize) -> Option<ColumnStatistics>;

/// Whether a condition may be true, and whether it may be false, for some row. A null result counts
/// as neither.
#[derive(Clone, Copy)]
struct Results {
    may_be_true: bool,
    may_be_false: bool,
}

const ANY: Results = Results { may_be_true: true, may_be_false: true };
const ONLY_NULL: Results = Results { may_be_true: false, may_be_false: false };

impl Filter {
    /// Whether any row may pass. `known` takes an index into [`columns`](Self::columns), and gives
    /// that column's statistics.
    pub fn may_match(&self, known: impl Fn(usize) -> Option<ColumnStatistics>) -> bool {
        results(&self.root, &known).may_be_true
    }

    /// The only values that a passing row can have in the schema's column `position`, if the
    /// filter names them.
    pub fn pinned_values(&self, position: usize) -> Option<Vec<Scalar>> {
        pinned(&self.root, self.columns.iter().position(|it| *it == position)?)
    }

    /// A lower and an upper bound on the values that a passing row can have in the schema's column
    /// `position`, where the filter sets them. They have the column's type.
    pub fn bounds(&self, position: usize) -> [Option<Scalar>; 2] {
        let mut bounds = [None, None];
        if let Some(slot) = self.columns.iter().position(|it| *it == position) {
            narrow(&self.root, slot, &mut bounds);
        }
        bounds
    }
}

fn results(condition: &Bound, known: Known) -> Results {
    match condition {
        Bound::Constant(Scalar::Bool(truth), _) => {
            Results { may_be_true: *truth, may_be_false: !truth }
        }
        Bound::Column(slot) => compared(known(*slot), Comparison::Equal, &Scalar::Bool(true)),
        Bound::Not(inner) => results(inner, known).negated(),
        Bound::IsNull(inner) if let Bound::Column(slot) = **inner => {
            known(slot).map_or(ANY, |it| Results {
                may_be_true: it.nulls > 0,
                may_be_false: it.bounds.is_some(),
            })
        }
        Bound::Join(junction, parts) => {
            // `a OR b` is `NOT (NOT a AND NOT b)`.
            let flip = |it: Results| if *junction == Junction::Or { it.negated() } else { it };
            let always = Results { may_be_true: true, may_be_false: false };
            flip(parts.iter().map(|part| flip(results(part, known))).fold(always, |all, part| {
                Results {
                    may_be_true: all.may_be_true && part.may_be_true,
                    may_be_false: all.may_be_false || part.may_be_false,
                }
            }))
        }
        Bound::In(inner, set) if let Bound::Column(slot) = before_exact_cast(inner) => {
            listed(known(*slot), &set.sorted)
        }
        Bound::Compare(comparison, sides) => match sides.each_ref().map(before_exact_cast) {
            [Bound::Column(slot), Bound::Constant(value, _)] => {
                compared(known(*slot), *comparison, value)
            }
            _ => ANY,
        },
        Bound::Like { text, pattern, ignores_case: false } if let Bound::Column(slot) = **text => {
            matched(known(slot), pattern)
        }
        _ => ANY,
    }
}

/// Strips a cast between integer or decimal types, which [`order`] can compare without it.
fn before_exact_cast(bound: &Bound) -> &Bound {
    match bound {
        Bound::Cast(inner, DataType::Int64 | DataType::Decimal256(..)) => inner,
        other => other,
    }
}

fn compared(
    statistics: Option<ColumnStatistics>,
    comparison: Comparison,
    value: &Scalar,
) -> Results {
    let Some(statistics) = statistics else { return ANY };
    let Some((min, max)) = statistics.bounds.filter(|_| *value != Scalar::Null) else {
        return ONLY_NULL;
    };
    let (Some(lowest), Some(highest)) = (order(&min, value), order(&max, value)) else {
        return ANY;
    };
    let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
    let possible = || orders.into_iter().filter(|order| (lowest..=highest).contains(order));
    Results {
        may_be_true: possible().any(|order| comparison.holds(order)),
        may_be_false: possible().any(|order| !comparison.holds(order)),
    }
}

/// The results of testing a column against a sorted list that has no null.
fn listed(statistics: Option<ColumnStatistics>, values: &[Scalar]) -> Results {
    let Some(statistics) = statistics else { return ANY };
    let Some((min, _)) = &statistics.bounds else { return ONLY_NULL };
    // If any value is within the bounds, the first that is not below them is.
    let next = values.partition_point(|value| order(value, min) == Some(Ordering::Less));
    match values.get(next) {
        Some(value) => compared(Some(statistics), Comparison::Equal, value),
        None => Results { may_be_true: false, may_be_false: true },
    }
}

/// The results of testing a column against a `LIKE` pattern. The texts that share a prefix are next
/// to each other in order.
fn matched(statistics: Option<ColumnStatistics>, pattern: &str) -> Results {
    let (min, max) = match statistics.map(|it| it.bounds) {
        Some(Some((Scalar::String(min), Scalar::String(max)))) => (min, max),
        Some(None) => return ONLY_NULL,
        _ => return ANY,
    };
    let (prefix, rest) = like_prefix(pattern);
    Results {
        may_be_true: max >= prefix && (min < prefix || min.starts_with(&prefix)),
        may_be_false: !(rest == "%" && min.starts_with(&prefix) && max.starts_with(&prefix)),
    }
}

/// Compares two values, or returns `None` if their types differ. Integers and decimals of any scale
/// are comparable.
fn order(one: &Scalar, other: &Scalar) -> Option<Ordering> {
    let exact = |value: &Scalar| match *value {
        Scalar::Int(digits) => Some((digits, 0)),
        Scalar::Decimal(digits, scale) => Some((digits, scale)),
        _ => None,
    };
    let shifted = |digits: i128, places: u8| {
        i256::from_i128(digits).checked_mul(i256::from_i128(10_i128.checked_pow(places.into())?))
    };
    match (exact(one), exact(other)) {
        (Some(one), Some(other)) => Some(shifted(one.0, other.1)?.cmp(&shifted(other.0, one.1)?)),
        _ => (std::mem::discriminant(one) == std::mem::discriminant(other)).then(|| one.cmp(other)),
    }
}

fn pinned(condition: &Bound, slot: usize) -> Option<Vec<Scalar>> {
    let is_ours = |bound: &Bound| matches!(bound, Bound::Column(it) if *it == slot);
    match condition {
        Bound::IsNull(inner) if is_ours(inner) => Some(vec![Scalar::Null]),
        Bound::In(inner, set) if is_ours(inner) => Some(set.sorted.clone()),
        Bound::Compare(Comparison::Equal, sides) => match &**sides {
            [column, Bound::Constant(value, _)] if is_ours(column) => Some(vec![value.clone()]),
            _ => None,
        },
        Bound::Join(Junction::And, parts) => {
            parts.iter().filter_map(|part| pinned(part, slot)).min_by_key(Vec::len)
        }
        Bound::Join(Junction::Or, parts) => {
            Some(parts.iter().map(|part| pinned(part, slot)).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

fn narrow(condition: &Bound, slot: usize, bounds: &mut [Option<Scalar>; 2]) {
    match condition {
        Bound::Join(Junction::And, parts) => {
            for part in parts {
                narrow(part, slot, bounds);
            }
        }
        Bound::Compare(comparison, sides)
            if let [Bound::Column(column), Bound::Constant(value, _)] = &**sides
                && *column == slot =>
        {
            let [low, high] = bounds;
            if !comparison.holds(Ordering::Less) && low.as_ref().is_none_or(|it| it < value) {
                *low = Some(value.clone());
            }
            if !comparison.holds(Ordering::Greater) && high.as_ref().is_none_or(|it| it > value) {
                *high = Some(value.clone());
            }
        }
        _ => {}
    }
}

impl Results {
    fn negated(self) -> Results {
        Results { may_be_true: self.may_be_false, may_be_false: self.may_be_true }
    }
}

impl Comparison {
    fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }
}
