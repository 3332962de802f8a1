//! A script tells a strategy how to run a job or a recorded call: how its transaction begins and
//! ends, and how long the program pauses between its statements.

use std::ops::AddAssign;
use std::time::Duration;

/// A call with a script reads its rows, but keeps only their number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    pub begin: Begin,
    /// The step of each statement. If there are more statements, the steps repeat.
    pub steps: Vec<Step>,
    /// The program's own time between the last statement and the end of the transaction.
    pub before_end: Pause,
    pub rolls_back: bool,
    /// Under sqlx, the statements take at least this long on average, apart from their pauses.
    pub sqlx_pace: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Begin {
    #[default]
    Immediate,
    Deferred,
    /// Each statement commits by itself.
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// Whether the statement is an `INSERT`, an `UPDATE` or a `DELETE`.
    pub is_write: bool,
    /// The program's own time before the statement, during which it holds the connection.
    pub pause: Pause,
    /// The program read this many rows of a query and dropped the rest, as `query_row` does.
    pub stops_after: Option<u64>,
    /// Whether the call goes on if the statement violates a constraint.
    pub may_violate: bool,
}

/// Time that a program spends outside SQLite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pause {
    /// The time in which the program computes, and so keeps its thread.
    pub busy: Duration,
    /// The time in which the program awaits something else, such as another service.
    pub idle: Duration,
}

/// What a statement did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub rows_returned: u64,
    /// The count leaves out what triggers and foreign keys change.
    pub rows_changed: u64,
}

impl Script {
    pub fn step(&self, position: usize) -> Step {
        position.checked_rem(self.steps.len()).map(|at| self.steps[at]).unwrap_or_default()
    }

    /// Whether the program awaits anything while it holds the connection.
    pub fn idles(&self) -> bool {
        let pauses = self.steps.iter().map(|step| step.pause);
        pauses.chain([self.before_end]).any(|pause| !pause.idle.is_zero())
    }
}

impl AddAssign for Pause {
    fn add_assign(&mut self, other: Self) {
        self.busy += other.busy;
        self.idle += other.idle;
    }
}
