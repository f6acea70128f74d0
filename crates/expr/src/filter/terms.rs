//! A filter in parts, so that a scan can test one column before it decodes the next.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;

use super::evaluate::Rows;
use super::{Bound, Filter, Junction, Result};

/// Some of the conditions that a filter joins with `AND`.
pub struct Term<'a> {
    conditions: Vec<&'a Bound>,
    slots: Vec<usize>,
}

impl Filter {
    /// A row passes the filter if it passes all of these. The conditions on one column alone make
    /// a term, and those on several columns, or on none, make the last.
    pub fn terms(&self) -> Vec<Term<'_>> {
        let (mut by_column, mut others) = (BTreeMap::<usize, Vec<_>>::new(), Vec::new());
        let (mut pending, mut other_slots) = (vec![&self.root], BTreeSet::new());
        while let Some(condition) = pending.pop() {
            if let Bound::Join(Junction::And, parts) = condition {
                pending.extend(parts.iter().rev());
                continue;
            }
            let mut slots = BTreeSet::new();
            condition.add_slots(&mut slots);
            match slots.first() {
                Some(slot) if slots.len() == 1 => {
                    by_column.entry(*slot).or_default().push(condition)
                }
                _ => {
                    others.push(condition);
                    other_slots.append(&mut slots);
                }
            }
        }
        let single = |(slot, conditions)| Term { conditions, slots: vec![slot] };
        let last = Term { conditions: others, slots: Vec::from_iter(other_slots) };
        let terms = by_column.into_iter().map(single).chain([last]);
        terms.filter(|term| !term.conditions.is_empty()).collect()
    }
}

impl Term<'_> {
    /// Which of the filter's [`columns`](Filter::columns) it reads.
    pub fn slots(&self) -> &[usize] {
        &self.slots
    }

    /// Which of `rows` rows pass. There is an array of that length for each of the filter's
    /// columns, but only those at the [`slots`](Self::slots) matter.
    pub fn passes(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let mut passes = BooleanBuffer::new_set(rows);
        for condition in &self.conditions {
            let truths = Rows { columns, rows }.truths(condition)?;
            passes = &passes & truths.values();
            if let Some(known) = truths.nulls() {
                passes = &passes & known.inner();
            }
        }
        Ok(passes)
    }
}

impl Bound {
    fn add_slots(&self, slots: &mut BTreeSet<usize>) {
        let operands = match self {
            Bound::Column(slot) => {
                slots.insert(*slot);
                return;
            }
            Bound::Constant(..) => return,
            Bound::Cast(inner, _)
            | Bound::Convert(inner, ..)
            | Bound::Field(inner, _)
            | Bound::Call(_, inner)
            | Bound::Not(inner)
            | Bound::IsNull(inner)
            | Bound::In(inner, _)
            | Bound::Round(inner, _)
            | Bound::Like { text: inner, .. } => vec![&**inner],
            Bound::Concat(parts) | Bound::Join(_, parts) => Vec::from_iter(parts),
            Bound::Compare(_, sides) | Bound::Compute(_, sides) => Vec::from_iter(&**sides),
            Bound::Choose(branches, _) => {
                branches.iter().flat_map(|it| it.condition.iter().chain([&it.value])).collect()
            }
        };
        for operand in operands {
            operand.add_slots(slots);
        }
    }
}
