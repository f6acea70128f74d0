//! What expressions mean, where DataFusion would give a wrong value or none.

mod kernels;
mod operands;
mod operators;
mod overflow;
mod rewrite;
mod sum;
mod total;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::execution::context::SessionState;
use datafusion::execution::session_state::SessionStateBuilder;
use datafusion::optimizer::Analyzer;

use self::operators::Operators;
use self::rewrite::Rewrite;

/// Builds the state, with these meanings in place of DataFusion's.
pub(super) fn build(mut builder: SessionStateBuilder) -> Result<SessionState> {
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(Operators));
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(Rewrite::BeforeCoercion));
    rules.push(Arc::new(Rewrite::AfterCoercion));
    let mut state = builder.with_analyzer_rules(rules).build();
    state.register_udaf(sum::wide_sum())?;
    Ok(state)
}
