//! One occurrence of something that held a request up.

use std::collections::BTreeMap;
use std::sync::Arc;

use rosetta_results::diagnosis::Kind;
use sqlite_record::Request;

use crate::history::{Executions, Turn};
use crate::spans::Span;
use crate::survey::{Measure, Operation};

#[derive(Clone, Default)]
pub struct Culprit {
    pub kind: Kind,
    pub operation: Operation,
    pub span: Span,
    /// The duration of the operation, in the measure that the survey counts.
    pub measured_ns: u64,
    /// This field and the later ones mean what they do in a `Finding`.
    pub duration_ns: u64,
    pub sql_ns: u64,
    pub executions: u64,
    pub scanned_rows: f64,
    pub exhausted_connections: Option<usize>,
}

impl Culprit {
    /// Makes a culprit outside the service.
    pub fn nobody(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn of_handler(kind: Kind, route: &Arc<str>, span: Span) -> Self {
        let operation = Operation::of_request(route);
        let duration_ns = span.duration_ns();
        Self { kind, operation, span, measured_ns: duration_ns, duration_ns, ..Self::default() }
    }

    pub fn of_turn(kind: Kind, turn: &Turn) -> Self {
        let (measure, measured_ns) = match kind {
            Kind::CommitSync => (Measure::Sync, turn.sync_ns),
            Kind::Checkpoint => (Measure::Checkpoint, turn.checkpoint_ns),
            _ => (Measure::Work, turn.work_ns()),
        };
        Self {
            kind,
            operation: Operation::of_turn(measure, turn),
            span: turn.span,
            measured_ns,
            duration_ns: if measure == Measure::Work { turn.held_ns() } else { measured_ns },
            sql_ns: turn.statement_ns.saturating_sub(turn.lock_wait_ns),
            executions: turn.main().map_or(0, |main| main.count),
            scanned_rows: turn.main().map_or(0.0, Executions::scanned_rows_each),
            exhausted_connections: None,
        }
    }

    /// Describes a request of many queries by the query that it ran most often.
    pub fn of_queries(request: &Request, turns: &[&Turn]) -> Self {
        let mut by_sql = BTreeMap::<&Arc<str>, Executions>::new();
        for executions in turns.iter().flat_map(|turn| &turn.executions) {
            by_sql.entry(&executions.sql).or_default().add(executions);
        }
        let mut culprit = Self::of_handler(Kind::ManyQueries, &request.route, request.span);
        if let Some((sql, most)) = by_sql.into_iter().max_by_key(|(_, it)| it.count) {
            culprit.operation.sql = Some(sql.clone());
            culprit.sql_ns = most.work_ns;
            culprit.executions = most.count;
            culprit.scanned_rows = most.scanned_rows_each();
        }
        culprit
    }
}
