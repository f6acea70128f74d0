//! One user's statements, and the transaction that they are in.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::{self, TransactionAccessMode, TransactionMode};
use tablehold::{Database, Isolation, Scalar, Snapshot, Transaction};

use crate::error::{Error, Result};
use crate::query::{Context, Engine, Rows, Thrift};
use crate::script::{Script, Statement};
use crate::statement::{Action, Done, Work, rename_table};

/// Runs statements one after another.
///
/// Between `BEGIN` and `COMMIT` they share a serializable transaction, in which a statement that
/// fails is undone. Otherwise each is a transaction of its own, and runs again after a conflict.
/// Dropping the session rolls back.
#[derive(Debug)]
pub struct Session {
    db: Database,
    engine: Engine,
    params: HashMap<String, Scalar>,
    /// The version that every statement reads, if it is not the latest.
    past: Option<Snapshot>,
    open: Option<Open>,
}

/// A transaction that `BEGIN` has started.
#[derive(Debug)]
struct Open {
    transaction: Transaction,
    is_read_only: bool,
}

/// What a statement gives.
#[derive(Debug)]
pub enum Outcome<'a> {
    /// A query's rows.
    Rows(Rows<'a>),
    /// What any other statement did.
    Done(Done),
}

impl Session {
    /// A session whose statements each use about `memory_bytes` at most.
    pub fn new(db: Database, memory_bytes: usize) -> Result<Session> {
        let engine = Engine::new(memory_bytes)?;
        Ok(Session { db, engine, params: HashMap::new(), past: None, open: None })
    }

    /// Makes every statement read this snapshot. None can write.
    pub fn read_from(&mut self, snapshot: Snapshot) {
        self.past = Some(snapshot);
    }

    /// Sets the value of `:name`. Text is read as the type that its place in a statement needs.
    pub fn set_param(&mut self, name: impl Into<String>, value: impl Into<Scalar>) {
        self.params.insert(name.into(), value.into());
    }

    /// Whether `BEGIN` has started a transaction that has not ended.
    pub fn is_in_transaction(&self) -> bool {
        self.open.is_some()
    }

    /// Rolls back the open transaction, if there is one.
    pub fn rollback(&mut self) {
        self.open = None;
    }

    /// Runs a text that holds one statement.
    pub fn execute(&mut self, sql: &str) -> Result<Outcome<'_>> {
        match &Script::of(sql).collect::<Result<Vec<_>>>()?[..] {
            [statement] => self.run(statement),
            all => Err(Error::invalid(format!("expected one statement, and found {}", all.len()))),
        }
    }

    /// Runs a statement.
    pub fn run(&mut self, statement: &Statement) -> Result<Outcome<'_>> {
        self.db.check_interrupt()?;
        statement.with_tree(move |tree| match tree {
            ast::Statement::StartTransaction { modes, statements, .. } if statements.is_empty() => {
                self.begin(&modes).map(Outcome::Done)
            }
            ast::Statement::Commit { chain: false, .. } => {
                let version = Some(self.end("COMMIT")?.commit()?);
                Ok(Outcome::Done(Done { version, ..Done::of(Action::Commit) }))
            }
            ast::Statement::Rollback { chain: false, savepoint: None } => {
                self.end("ROLLBACK")?.rollback();
                Ok(Outcome::Done(Done::of(Action::Rollback)))
            }
            other => self.perform(&Work::of(other)?),
        })
    }

    fn begin(&mut self, modes: &[TransactionMode]) -> Result<Done> {
        if self.is_in_transaction() {
            return Err(Error::invalid("a transaction is already open; COMMIT or ROLLBACK it"));
        }
        let read_only = TransactionMode::AccessMode(TransactionAccessMode::ReadOnly);
        let is_read_only = modes.contains(&read_only);
        self.open = Some(Open { transaction: self.new_transaction()?, is_read_only });
        Ok(Done::of(Action::Begin))
    }

    fn end(&mut self, statement: &str) -> Result<Transaction> {
        let not_open = || Error::invalid(format!("{statement} needs a BEGIN before it"));
        Ok(self.open.take().ok_or_else(not_open)?.transaction)
    }

    fn new_transaction(&self) -> Result<Transaction> {
        Ok(match &self.past {
            Some(snapshot) => snapshot.begin(Isolation::Serializable),
            None => self.db.begin(Isolation::Serializable)?,
        })
    }

    fn perform(&self, work: &Work) -> Result<Outcome<'_>> {
        let write = match work {
            Work::Read(read) => {
                let own = self.open.is_none().then(|| self.new_transaction()).transpose()?;
                let transaction = own.as_ref().or(self.open.as_ref().map(|it| &it.transaction));
                let transaction = transaction.expect("there is an open transaction, or a new one");
                let rows = self.within_memory(transaction, |context| read.run(context))?;
                return Ok(Outcome::Rows(rows.keeping(own)));
            }
            Work::Write(write) => write,
        };
        if self.past.is_some() {
            return Err(Error::invalid("an earlier version can only be read"));
        }
        if let Some(Open { transaction, is_read_only }) = &self.open {
            if *is_read_only {
                return Err(Error::invalid("the transaction is READ ONLY"));
            }
            return self
                .within_memory(transaction, |context| write.run(context))
                .map(Outcome::Done);
        }
        if let Some(done) = rename_table(&self.db, write)? {
            return Ok(Outcome::Done(done));
        }
        let done = self.until_no_conflict(|transaction| {
            self.within_memory(transaction, |context| write.run(context))
        });
        done.map(Outcome::Done)
    }

    /// Commits what `write` does, in a transaction of its own.
    fn until_no_conflict(&self, write: impl Fn(&Transaction) -> Result<Done>) -> Result<Done> {
        let mut conflicts = 0;
        loop {
            let transaction = self.new_transaction()?;
            let done = write(&transaction)?;
            self.db.check_interrupt()?;
            match transaction.commit() {
                Ok(version) => return Ok(Done { version: Some(version), ..done }),
                Err(error) => self.db.pause_or_fail(error, conflicts)?,
            }
            conflicts += 1;
        }
    }

    /// Calls `run` again, with more thrift, each time that it runs out of memory.
    fn within_memory<'a, T>(
        &'a self,
        transaction: &Transaction,
        run: impl Fn(&Context<'a, '_>) -> Result<T>,
    ) -> Result<T> {
        let (db, engine, params) = (&self.db, &self.engine, &self.params);
        let with = |thrift| run(&Context { db, engine, params, transaction, thrift });
        for thrift in [Thrift::None, Thrift::Spilling] {
            match with(thrift) {
                Err(Error::OutOfMemory { .. }) => {}
                outcome => return outcome,
            }
        }
        with(Thrift::Utmost)
    }
}
