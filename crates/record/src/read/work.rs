//! Divides the statements that a thread has run into pieces that each have one owner.

use super::window::{Index, Run, Window};
use crate::event::{Statement, TransactionId};
use crate::format::record::TextId;
use crate::sql::{Control, control_of};

/// The statements of one transaction, or of one part of a shared one.
pub(super) struct Work {
    pub runs: Vec<Index>,
    pub start_ns: u64,
    pub end_ns: u64,
    pub is_on_worker: bool,
    transaction: TransactionId,
    pub tally: Tally,
}

/// Counts statements other than `BEGIN` and the like.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    first_sql: TextId,
    statements: u64,
}

/// What makes two pieces of work alike: the first statement, and the rough number of statements.
pub(super) type Shape = (TextId, u32);

impl Tally {
    pub fn add(&mut self, statement: &Statement) {
        if control_of(&statement.sql).is_none() {
            if self.statements == 0 {
                self.first_sql = statement.sql_id;
            }
            self.statements += 1;
        }
    }

    pub fn shape(self) -> Shape {
        (self.first_sql, self.statements.max(1).ilog(4))
    }
}

impl Work {
    fn new(run: &Run, start_ns: u64) -> Self {
        Self {
            runs: Vec::new(),
            start_ns,
            end_ns: start_ns,
            is_on_worker: run.statement.is_on_worker,
            transaction: run.statement.transaction,
            tally: Tally::default(),
        }
    }

    fn add(&mut self, index: Index, run: &Run) {
        self.runs.push(index);
        self.end_ns = run.statement.span.end_ns;
        self.tally.add(&run.statement);
    }

    /// The statements outside every savepoint, and then those under each outermost one.
    pub fn parts(&self, window: &mut Window) -> Vec<Self> {
        let mut parts = Vec::<Self>::new();
        let mut depth = 0_usize;
        for index in &self.runs {
            let Some(run) = window.run(*index) else { continue };
            let control = control_of(&run.statement.sql);
            if parts.is_empty() {
                parts.push(Self::new(run, self.start_ns));
            } else if control == Some(Control::Savepoint) {
                if depth == 0 {
                    parts.push(Self::new(run, run.statement.span.start_ns));
                }
                depth += 1;
            }
            let part = if depth == 0 { 0 } else { parts.len() - 1 };
            parts[part].add(*index, run);
            if control == Some(Control::Release) {
                depth = depth.saturating_sub(1);
            }
        }
        parts
    }
}

pub(super) fn by_transaction(window: &mut Window, runs: impl Iterator<Item = Index>) -> Vec<Work> {
    let mut works = Vec::<Work>::new();
    for index in runs {
        let Some(run) = window.run(index) else { continue };
        let same = works.pop_if(|work| work.transaction == run.statement.transaction);
        let mut work = same.unwrap_or_else(|| Work::new(run, run.transaction_start_ns));
        work.add(index, run);
        works.push(work);
    }
    works
}
