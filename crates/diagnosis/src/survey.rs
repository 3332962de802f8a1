//! The first pass: the latencies, the statements' sums, and how long and how often things occur.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hdrhistogram::Histogram;
use rosetta_protocol::telemetry::new_histogram;
use rosetta_results::analysis::format::count;
use rosetta_results::diagnosis::{Diagnosis, Finding, StatementFigures};
use rosetta_results::text::excerpt;
use sqlite_record::{Event, Statement};

use crate::history::{Turn, Window};
use crate::spans::ms;
use crate::{Clock, standstill};

/// Statements and operations beyond this many distinct ones are not counted.
pub const MAX_DISTINCT: usize = 50_000;
const MAX_LISTED_STATEMENTS: usize = 10;
/// A diagnosis keeps this much of a statement.
pub const MAX_SQL_CHARS: usize = 2000;
/// The slowest 1% of fewer requests is less than one.
const MIN_REQUESTS: u64 = 100;
/// What is usual cannot be told from fewer occurrences.
const MIN_USUAL_COUNT: u64 = 8;

/// A recurring piece of work whose durations are counted, such as one route's commits.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Operation {
    pub measure: Measure,
    pub route: Option<Arc<str>>,
    pub sql: Option<Arc<str>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Measure {
    #[default]
    Request,
    /// A turn, without its waits for locks and the disk.
    Work,
    Sync,
    Checkpoint,
}

impl Operation {
    pub fn of_turn(measure: Measure, turn: &Turn) -> Self {
        Self { measure, route: turn.route(), sql: turn.main_sql() }
    }

    pub fn of_request(route: &Arc<str>) -> Self {
        Self { measure: Measure::Request, route: Some(route.clone()), sql: None }
    }
}

/// The occurrences whose durations have the same power of two.
struct Bucket {
    count: u64,
    shortest_ns: u64,
    first_unix_ns: u64,
    last_unix_ns: u64,
}

pub struct Survey {
    latencies_ns: Histogram<u64>,
    /// The arrivals of the first and the last request.
    arrivals_unix_ns: Option<(u64, u64)>,
    failed: u64,
    pub unanswered: usize,
    longest_standstill_ns: u64,
    statements: HashMap<Arc<str>, StatementFigures>,
    /// The sums of the earlier processes, until the current process gets its first request.
    earlier_statements: Option<HashMap<Arc<str>, StatementFigures>>,
    occurrences: HashMap<Operation, BTreeMap<u32, Bucket>>,
}

impl Default for Survey {
    fn default() -> Self {
        Self {
            latencies_ns: new_histogram(3),
            arrivals_unix_ns: None,
            failed: 0,
            unanswered: 0,
            longest_standstill_ns: 0,
            statements: HashMap::new(),
            earlier_statements: None,
            occurrences: HashMap::new(),
        }
    }
}

impl Survey {
    pub fn begin_process(&mut self) {
        self.earlier_statements = Some(self.statements.clone());
    }

    pub fn add_event(&mut self, event: &Event, clock: &Clock) {
        match event {
            // Migrations and seeding held up no request.
            Event::Arrival(_) if let Some(earlier) = self.earlier_statements.take() => {
                self.statements = earlier;
            }
            Event::Statement(statement) if clock.is_measured(statement.span.end_ns) => {
                self.add_statement(statement);
            }
            _ => {}
        }
    }

    fn add_statement(&mut self, statement: &Statement) {
        if self.statements.len() >= MAX_DISTINCT && !self.statements.contains_key(&statement.sql) {
            return;
        }
        let sums = self.statements.entry(statement.sql.clone()).or_default();
        let duration_ms = ms(statement.span.duration_ns() as f64);
        sums.executions += 1;
        sums.total_ms += duration_ms;
        sums.max_ms = sums.max_ms.max(duration_ms);
        sums.lock_wait_ms += ms(statement.lock_wait_ns as f64);
        sums.scanned_rows = sums.scanned_rows.saturating_add(statement.full_scan_steps);
        sums.syncs = sums.syncs.saturating_add(statement.syncs);
    }

    pub fn add_window(&mut self, window: &Window<'_>, clock: &Clock) {
        for answered in window.requests.iter().filter(|it| clock.is_measured(it.span.start_ns)) {
            let request = answered.request;
            let at = clock.unix_ns(answered.span.start_ns);
            if self.latencies_ns.record(answered.span.duration_ns()).is_err() {
                self.latencies_ns.saturating_record(answered.span.duration_ns());
            }
            let (first, last) = self.arrivals_unix_ns.unwrap_or((at, at));
            self.arrivals_unix_ns = Some((first.min(at), last.max(at)));
            self.failed += u64::from(answered.has_failed());
            self.count(Operation::of_request(&request.route), request.span.duration_ns(), at);
        }
        let arrivals_ns = window.requests.iter().map(|it| it.span.start_ns);
        for silence in standstill::find(arrivals_ns.filter(|ns| clock.is_measured(*ns)).collect()) {
            self.longest_standstill_ns = self.longest_standstill_ns.max(silence.duration_ns());
        }
        // The warm-up counts too, since a job's period shows better in a longer time.
        for turn in window.turns {
            let measures = [
                (Measure::Work, turn.work_ns()),
                (Measure::Sync, turn.sync_ns),
                (Measure::Checkpoint, turn.checkpoint_ns),
            ];
            for (measure, ns) in measures.into_iter().filter(|(_, ns)| *ns > 0) {
                let at = clock.unix_ns(turn.span.start_ns);
                self.count(Operation::of_turn(measure, turn), ns, at);
            }
        }
    }

    fn count(&mut self, operation: Operation, duration_ns: u64, at: u64) {
        if self.occurrences.len() >= MAX_DISTINCT && !self.occurrences.contains_key(&operation) {
            return;
        }
        let buckets = self.occurrences.entry(operation).or_default();
        let empty = Bucket { count: 0, shortest_ns: u64::MAX, first_unix_ns: at, last_unix_ns: at };
        let bucket = buckets.entry(duration_ns.max(1).ilog2()).or_insert(empty);
        bucket.count += 1;
        bucket.shortest_ns = bucket.shortest_ns.min(duration_ns);
        bucket.first_unix_ns = bucket.first_unix_ns.min(at);
        bucket.last_unix_ns = bucket.last_unix_ns.max(at);
    }

    /// Lists the buckets from that of `least_ns` upwards.
    fn buckets(&self, operation: &Operation, least_ns: u64) -> impl Iterator<Item = &Bucket> {
        let buckets = self.occurrences.get(operation).into_iter();
        buckets.flat_map(move |it| it.range(least_ns.max(1).ilog2()..)).map(|(_, bucket)| bucket)
    }

    pub fn occurrences(&self, operation: &Operation) -> u64 {
        self.buckets(operation, 0).map(|bucket| bucket.count).sum()
    }

    /// A duration that 19 of 20 occurrences reach. A busy machine does not explain so much.
    pub fn usual_ns(&self, operation: &Operation) -> u64 {
        let total = self.occurrences(operation);
        let mut shorter = 0;
        let quick = self.buckets(operation, 0).find(|bucket| {
            shorter += bucket.count;
            20 * shorter > total
        });
        quick.filter(|_| total >= MIN_USUAL_COUNT).map_or(0, |bucket| bucket.shortest_ns)
    }

    /// The mean time between the occurrences that are not far shorter than `duration_ns`.
    pub fn period_secs(&self, operation: &Operation, duration_ns: u64) -> Option<f64> {
        let similar = || self.buckets(operation, duration_ns / 4);
        let first = similar().map(|bucket| bucket.first_unix_ns).min()?;
        let last = similar().map(|bucket| bucket.last_unix_ns).max()?;
        let count: u64 = similar().map(|bucket| bucket.count).sum();
        (last > first).then(|| (last - first) as f64 / 1e9 / (count - 1) as f64)
    }

    /// The statement of a route that keeps the most of a core busy, with the share of that core.
    pub fn busiest_statement(&self) -> Option<(Finding, f64)> {
        let statements = self.occurrences.keys().filter(|it| it.measure == Measure::Work);
        let loads = statements.filter_map(|operation| {
            let sql = operation.sql.as_ref()?;
            let sums = self.statements.get(sql)?;
            let executions = sums.executions as f64;
            // The statement's own mean rules out a transaction that is long for its awaits.
            let mean_ms = (sums.total_ms - sums.lock_wait_ms) / executions;
            let duration_ms = ms(self.usual_ns(operation) as f64).min(mean_ms);
            let period_secs = self.period_secs(operation, 0)?;
            let finding = Finding {
                route: operation.route.as_deref().map(str::to_owned),
                sql: Some(excerpt(sql, MAX_SQL_CHARS)),
                executions: 1.0,
                scanned_rows: sums.scanned_rows as f64 / executions,
                duration_ms,
                sql_ms: duration_ms,
                period_secs: Some(period_secs),
                ..Finding::default()
            };
            Some((finding, duration_ms / 1e3 / period_secs))
        });
        loads.max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The latency from which a request is among the slowest 1%.
    pub fn slow_from_ns(&self) -> u64 {
        let requests = self.latencies_ns.len();
        let rank = requests - requests.div_ceil(100);
        let mut quicker = 0;
        let bucket = self.latencies_ns.iter_recorded().find(|bucket| {
            quicker += bucket.count_at_value();
            quicker > rank
        });
        bucket.map_or(u64::MAX, |it| self.latencies_ns.lowest_equivalent(it.value_iterated_to()))
    }

    /// The parts of a diagnosis that need no second pass.
    pub fn diagnosis(&self) -> Diagnosis {
        let requests = self.latencies_ns.len();
        let quantile_ms = |quantile| {
            (requests > 0).then(|| ms(self.latencies_ns.value_at_quantile(quantile) as f64))
        };
        let mut statements: Vec<_> = self.statements.iter().collect();
        statements.sort_by(|a, b| b.1.total_ms.total_cmp(&a.1.total_ms).then(a.0.cmp(b.0)));
        let statements = statements.into_iter().take(MAX_LISTED_STATEMENTS).map(|(sql, sums)| {
            StatementFigures { sql: excerpt(sql, MAX_SQL_CHARS), ..sums.clone() }
        });
        Diagnosis {
            duration_secs: self.arrivals_unix_ns.map_or(0, |it| it.1 - it.0) as f64 / 1e9,
            requests,
            p50_ms: quantile_ms(0.5),
            p99_ms: quantile_ms(0.99),
            statements: statements.collect(),
            blind_spots: self.blind_spots(),
            ..Diagnosis::default()
        }
    }

    fn blind_spots(&self) -> Vec<String> {
        let too_few = Some(self.latencies_ns.len()).filter(|&requests| requests < MIN_REQUESTS);
        let counts = [
            (too_few.unwrap_or(0), "Requests in all, which are too few for a p99"),
            (
                self.failed,
                "Requests that failed or were cancelled, counted with the time they took",
            ),
            (self.unanswered as u64, "Requests still unanswered after a second, and left out"),
        ];
        let counts = counts.into_iter().filter(|(number, _)| *number > 0);
        let sentences = counts.map(|(number, text)| format!("{text}: {}.", count(number as f64)));
        let standstill = (self.longest_standstill_ns > 0).then(|| {
            format!(
                "No request was read for {} ms, and then many at once. Unless they were sent so, \
                 the process stood still, and the latencies inside it lack that wait.",
                count(ms(self.longest_standstill_ns as f64))
            )
        });
        sentences.chain(standstill).collect()
    }
}

#[cfg(test)]
mod tests {
    use sqlite_record::Arrival;

    use super::*;

    #[test]
    fn each_process_loses_only_the_statements_before_its_own_first_request() {
        let clock = Clock { started_unix_ns: 0, measured_unix_ns: 0..u64::MAX };
        let sql =
            |sql: &str| Event::Statement(Statement { sql: sql.into(), ..Statement::default() });
        let service = [sql("migrate"), Event::Arrival(Arrival::default()), sql("read")];
        let mut survey = Survey::default();
        for process in [&[sql("job")][..], &service, &service] {
            survey.begin_process();
            process.iter().for_each(|event| survey.add_event(event, &clock));
        }
        let statements = survey.diagnosis().statements;
        let counts: Vec<_> = statements.iter().map(|it| (&*it.sql, it.executions)).collect();
        assert_eq!(counts, [("job", 1), ("read", 2)]);
    }
}
