//! A recorded transaction, as a call that any strategy can run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rosetta_protocol::Chunk;
use rosetta_protocol::script::{Begin, Effect, Pause, Script, Step};
use rusqlite::types::Value;

use super::own_time::{OwnTime, sqlx_pace};
use super::trace::Execution;
use super::transaction::Transaction;
use super::verb::Verb;

/// A call may hold the user's data, so this type has no `Debug`.
pub struct RecordedCall {
    pub database: usize,
    pub is_write: bool,
    /// There is at least one statement, and the script has a step for each.
    pub statements: Vec<RecordedStatement>,
    pub script: Arc<Script>,
    /// The position of each run of the statement that the call repeats most.
    pub(super) repeats: Vec<usize>,
    is_divisible: bool,
}

pub struct RecordedStatement {
    /// The position in [`super::Recording::texts`].
    pub text: usize,
    pub params: Vec<Value>,
    /// What the statement did in the recording. Its changes include those of triggers.
    effect: Effect,
}

impl RecordedCall {
    /// The transaction must have passed `drop_unusable`.
    pub(super) fn new(transaction: Transaction, own_time: &OwnTime<'_>) -> Self {
        let first = transaction.first();
        let database = first.database.unwrap_or_default();
        let is_write = transaction.is_write();
        let repeats = repeats(&transaction.statements);
        let may_undo =
            |it: &Execution| matches!(it.verb, Verb::Savepoint | Verb::RollbackTo | Verb::Rollback);
        let is_divisible = is_write && !transaction.statements.iter().any(may_undo);
        let pauses = own_time.within(&transaction);
        let sqlx_pace = sqlx_pace(&transaction, &pauses);
        let mut script = Script { begin: begin(first), sqlx_pace, ..Script::default() };
        let mut statements = Vec::new();
        for (execution, pause) in transaction.statements.into_iter().zip(pauses) {
            script.before_end += pause;
            script.rolls_back |= execution.verb == Verb::Rollback;
            let Some(text) = execution.text.filter(|_| execution.verb.is_replayed()) else {
                continue;
            };
            script.steps.push(step(&execution, std::mem::take(&mut script.before_end)));
            let Execution { params, effect, .. } = execution;
            statements.push(RecordedStatement { text, params, effect });
        }
        Self { database, is_write, statements, script: script.into(), repeats, is_divisible }
    }

    /// Returns how often the call repeats a statement, or 1 if it cannot be divided into chunks.
    pub fn repeat(&self) -> usize {
        if self.is_divisible { self.repeats.len() } else { 1 }
    }

    /// Returns the statements and the script of each transaction that the call is divided into.
    pub fn chunks(&self, chunk: Chunk) -> Vec<(Range<usize>, Arc<Script>)> {
        let count = self.statements.len();
        let Some(size) = chunk.repeats().map(|size| size as usize).filter(|&it| it < self.repeat())
        else {
            return vec![(0..count, self.script.clone())];
        };
        let cuts = self.repeats.iter().copied().step_by(size).skip(1);
        let cuts: Vec<_> = [0].into_iter().chain(cuts).chain([count]).collect();
        let chunk = |ends: &[usize]| {
            let steps = self.script.steps[ends[0]..ends[1]].to_vec();
            let before_end =
                Some(self.script.before_end).filter(|_| ends[1] == count).unwrap_or_default();
            // A deferred chunk that reads first would fail whenever a write got in before it.
            let script = Script { begin: Begin::Immediate, steps, before_end, ..*self.script };
            (ends[0]..ends[1], Arc::new(script))
        };
        cuts.windows(2).map(chunk).collect()
    }

    /// Whether a replay's statements returned or changed other numbers of rows than the recorded
    /// ones. A replay does not count what triggers change, so it may change fewer, but not none.
    pub fn diverges<'a>(&self, replayed: impl IntoIterator<Item = &'a Effect>) -> bool {
        self.statements.iter().zip(replayed).any(|(statement, replayed)| {
            let recorded = statement.effect;
            replayed.rows_returned != recorded.rows_returned
                || replayed.rows_changed > recorded.rows_changed
                || (replayed.rows_changed == 0 && recorded.rows_changed > 0)
        })
    }

    /// Removes the idle time from the script, and returns it.
    pub(super) fn take_awaits(&mut self) -> Duration {
        let script = Arc::make_mut(&mut self.script);
        let pauses = script.steps.iter_mut().map(|step| &mut step.pause);
        pauses.chain([&mut script.before_end]).map(|pause| std::mem::take(&mut pause.idle)).sum()
    }
}

fn begin(first: &Execution) -> Begin {
    match first.verb {
        Verb::Begin { is_deferred: true } | Verb::Savepoint => Begin::Deferred,
        _ if first.is_in_transaction => Begin::Immediate,
        _ => Begin::Never,
    }
}

fn step(execution: &Execution, pause: Pause) -> Step {
    let is_data = execution.verb == Verb::Data;
    let is_write = is_data && !execution.is_read_only;
    let stops = is_data && !is_write && execution.is_reset_early;
    Step {
        is_write,
        pause,
        stops_after: stops.then_some(execution.effect.rows_returned),
        // The recorder cannot see a failure. A write that changed nothing may have been one, which
        // the program handled.
        may_violate: is_write && execution.effect.rows_changed == 0,
    }
}

/// Statements that differ only in their literals count as one. Of equally frequent statements the
/// earliest is chosen, since it opens each pass of the program's loop.
fn repeats(statements: &[Execution]) -> Vec<usize> {
    let replayed = statements.iter().filter(|statement| statement.verb.is_replayed());
    let mut positions = BTreeMap::<_, Vec<_>>::new();
    for (position, statement) in replayed.enumerate().filter(|(_, it)| it.verb == Verb::Data) {
        positions.entry(&statement.masked).or_default().push(position);
    }
    let rank = |positions: &Vec<usize>| (positions.len(), std::cmp::Reverse(positions[0]));
    positions.into_values().max_by_key(rank).unwrap_or_default()
}
