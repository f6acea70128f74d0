//! The session that the statements run in. It opens the database when the first one needs it.

use bytesize::ByteSize;
use tablehold_sql::{Outcome, Session, Statement};

use super::interrupt;
use super::report::{Report, explained};
use crate::args::{Params, When};
use crate::failure::Result;
use crate::opening::{Opening, open_and_report};
use crate::terminal;

pub(super) struct Shell<'a> {
    opening: &'a Opening,
    params: Params,
    when: When,
    memory: ByteSize,
    report: Report,
    session: Option<Session>,
}

impl<'a> Shell<'a> {
    pub(super) fn new(
        opening: &'a Opening,
        params: Params,
        when: When,
        memory: ByteSize,
        report: Report,
    ) -> Self {
        Shell { opening, params, when, memory, report, session: None }
    }

    pub(super) fn run(&mut self, statement: &Statement) -> Result {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.open(statement)?,
        };
        match self.session.insert(session).run(statement).map_err(explained)? {
            Outcome::Rows(rows) => self.report.rows(rows),
            Outcome::Done(done) => self.report.done(&done),
        }
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_in_transaction)
    }

    /// Rolls back the open transaction, if there is one, and says so.
    pub(super) fn roll_back(&mut self) {
        if let Some(session) = self.session.as_mut().filter(|it| it.is_in_transaction()) {
            session.rollback();
            terminal::tell("note", "the transaction was rolled back");
        }
    }

    fn open(&self, first: &Statement) -> Result<Session> {
        let options = self.opening.options().interrupt(interrupt::is_wanted);
        let creates = !self.when.is_past() && first.can_start_database();
        let db = open_and_report(&options.create(creates), &self.opening.db)?;
        let mut session = Session::new(db.clone(), usize::try_from(self.memory.0)?)?;
        if self.when.is_past() {
            session.read_from(self.when.snapshot(&db)?);
        }
        for (name, value) in &self.params.values {
            session.set_param(name, value.as_str());
        }
        Ok(session)
    }
}
