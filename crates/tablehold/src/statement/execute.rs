//! Running a statement that changes a table.

use crate::common::{Result, WriteResult};
use crate::maintenance::run_due;
use crate::transaction::{OnConflict, Session, Workspace};

/// Runs a statement in its session. In an implicit transaction the statement commits, and runs
/// again after a conflict.
pub(crate) fn execute(
    session: &Session,
    statement: impl FnMut(&mut Workspace) -> Result<WriteResult>,
) -> Result<WriteResult> {
    Ok(run_due(session.store(), session.change(None, OnConflict::Retry, statement)?))
}
