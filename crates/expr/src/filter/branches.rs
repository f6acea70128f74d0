//! `CASE` and `COALESCE`. A branch is computed only for the rows that reach it, so a condition can
//! guard a value that would fail.

use arrow_array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::DataType;
use arrow_select::filter::FilterBuilder;
use arrow_select::interleave::interleave;

use super::bind::{Binder, Typed, constant};
use super::build::Node;
use super::coerce::common_type;
use super::evaluate::Rows;
use super::{Bound, Branch, FilterError, Result};
use crate::{exactly, type_name};

impl Binder<'_> {
    /// Binds a `CASE` or a `COALESCE`. If all its values are constants, they take the type `wanted`
    /// where they can.
    pub(super) fn choice(
        &mut self,
        node: &Node,
        depth: usize,
        wanted: Option<&DataType>,
    ) -> Result<Typed> {
        let nodes: Vec<(Option<&Node>, &Node)> = match node {
            Node::Case(branches, otherwise) => {
                let branches = branches.iter().map(|[condition, value]| (Some(condition), value));
                branches.chain([(None, &**otherwise)]).collect()
            }
            Node::Coalesce(values) => values.iter().map(|value| (None, value)).collect(),
            other => vec![(None, other)],
        };
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        for (condition, value) in nodes {
            conditions.push(condition.map(|it| self.condition(it, depth)).transpose()?);
            values.push(self.bind(value, depth)?);
        }
        let data_type = self.unify(&mut values, wanted)?;
        let branches = conditions.into_iter().zip(values);
        let branches =
            branches.map(|(condition, value)| Branch { condition, value: value.cast(&data_type) });
        Ok(Typed(Bound::Choose(branches.collect(), data_type.clone()), data_type))
    }

    /// Finds a type for all of `values`. As in a comparison, constants adapt to the other values.
    fn unify(&self, values: &mut [Typed], wanted: Option<&DataType>) -> Result<DataType> {
        let own = values.iter().find(|value| !value.is_constant()).map(|value| &value.1);
        if let Some(leading) = own.or(wanted).cloned() {
            for value in values.iter_mut() {
                if let Bound::Constant(scalar, _) = &value.0
                    && let Some(adapted) = exactly(scalar, &leading)
                {
                    *value = constant(adapted, leading.clone())?;
                }
            }
        }
        let mut common = DataType::Null;
        for value in values.iter().filter(|value| !value.1.is_null()) {
            if common.is_null() || common == value.1 {
                common = value.1.clone();
                continue;
            }
            common = common_type(&common, &value.1).ok_or_else(|| {
                let (value, others) = (self.describe(value), type_name(&common));
                FilterError(format!("cannot choose between {value} and a {others}"))
            })?;
        }
        Ok(common)
    }
}

impl Rows<'_> {
    pub(super) fn choose(&self, branches: &[Branch], data_type: &DataType) -> Result<ArrayRef> {
        let mut parts = vec![new_null_array(data_type, 1)];
        // For each row, the part that has its value, and its position in that part.
        let mut sources = vec![(0, 0); self.rows];
        let mut undecided = BooleanBuffer::new_set(self.rows);
        for Branch { condition, value } in branches {
            let mut reached = undecided.clone();
            if let Some(condition) = condition {
                let truths = self.among(&undecided, |rows| rows.truths(condition))?;
                reached = spread(&undecided, |at| truths.is_valid(at) && truths.value(at));
            }
            if reached.count_set_bits() == 0 {
                continue;
            }
            let values = self.among(&reached, |rows| rows.array(value))?;
            for (at, row) in reached.set_indices().enumerate() {
                sources[row] = (parts.len(), at);
            }
            if let (None, Some(nulls)) = (condition, values.logical_nulls()) {
                reached = spread(&reached, |at| nulls.is_valid(at));
            }
            undecided = &undecided & &!&reached;
            parts.push(values);
        }
        Ok(interleave(&Vec::from_iter(parts.iter().map(AsRef::as_ref)), &sources)?)
    }

    /// Computes something from only the `chosen` rows.
    fn among<T>(
        &self,
        chosen: &BooleanBuffer,
        compute: impl FnOnce(&Rows) -> Result<T>,
    ) -> Result<T> {
        let predicate = FilterBuilder::new(&BooleanArray::from(chosen.clone())).build();
        let columns = self.columns.iter().map(|column| Ok(predicate.filter(column)?));
        compute(&Rows { columns: &columns.collect::<Result<Vec<_>>>()?, rows: predicate.count() })
    }
}

/// The `chosen` rows that `keeps` is true for. It takes a row's position among the chosen ones.
fn spread(chosen: &BooleanBuffer, keeps: impl Fn(usize) -> bool) -> BooleanBuffer {
    let mut kept = BooleanBufferBuilder::new(chosen.len());
    kept.append_n(chosen.len(), false);
    for (at, row) in chosen.set_indices().enumerate() {
        kept.set_bit(row, keeps(at));
    }
    kept.finish()
}
