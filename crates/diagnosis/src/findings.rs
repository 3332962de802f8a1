//! The second pass: sums the charges of the slowest 1%, and names the culprits that cost enough.

use std::collections::BTreeMap;

use rosetta_protocol::Cause;
use rosetta_results::analysis::tail::{MAX_CALM_MS, MIN_NOTABLE_MS};
use rosetta_results::diagnosis::{Diagnosis, Finding, Kind, Lane};
use rosetta_results::lists::group_by;
use rosetta_results::text::excerpt;

use crate::explain::{Charge, Explainer};
use crate::spans::{MS, ms};
use crate::survey::{MAX_DISTINCT, MAX_SQL_CHARS, Measure, Operation, Survey};
use crate::{Clock, timeline};

/// A culprit costs the slowest requests this much each, on average.
const MIN_COST_MS: f64 = 3.0;
/// A culprit has this share of the time that the machine did not take, and this of the whole.
const MIN_SHARE: f64 = 0.2;
const MIN_WHOLE_SHARE: f64 = 0.1;
/// Waiting for a core is named only from this share, and after the service's own culprits.
const MIN_MACHINE_SHARE: f64 = 0.5;
/// A statement that needs this much of a core is a reason why none is free.
const MIN_BUSY_CORES: f64 = 0.4;
/// A pause of the whole machine looks like time outside SQLite. So such time is blamed only if
/// it comes back this often, is usual for its route, or is longer than a pause.
const MIN_RECURRENCES: u64 = 3;
const MAX_PAUSE_NS: u64 = 250 * MS;
/// The pool is mentioned if reads waited for it in this share of a culprit's cost.
const MIN_POOL_SHARE: f64 = 0.05;

/// The charges of one culprit. Each figure of an occurrence is weighted by what it cost.
#[derive(Default)]
struct Account {
    ns: f64,
    measured_ns: f64,
    duration_ns: f64,
    sql_ns: f64,
    executions: f64,
    scanned_rows: f64,
    pool_ns: f64,
    connections: usize,
    /// The occurrences that did not overlap in time, and the end of the last.
    recurrences: u64,
    last_end_unix_ns: u64,
}

/// The sums over the slowest 1% of the requests.
#[derive(Default)]
pub struct Tail {
    requests: u64,
    total_ns: f64,
    unread_ns: f64,
    by_cause: BTreeMap<&'static str, f64>,
    accounts: BTreeMap<(Kind, Operation), Account>,
    slowest_ns: u64,
    timeline: Vec<Lane>,
}

impl Tail {
    pub fn add_window(&mut self, mut explainer: Explainer<'_>, clock: &Clock) {
        let window = explainer.window;
        let slow_from_ns = explainer.survey.slow_from_ns();
        let measured = window.requests.iter().filter(|it| clock.is_measured(it.span.start_ns));
        let slow: Vec<_> =
            measured.filter(|it| it.span.duration_ns() >= slow_from_ns).copied().collect();
        for &answered in &slow {
            self.requests += 1;
            self.total_ns += answered.span.duration_ns() as f64;
            self.unread_ns += (answered.request.span.start_ns - answered.span.start_ns) as f64;
            explainer.request(answered);
            explainer.charges.drain(..).for_each(|charge| self.add_charge(charge, clock));
        }
        let slowest = slow.iter().map(|it| it.span).max_by_key(|span| span.duration_ns());
        if let Some(slowest) = slowest.filter(|span| span.duration_ns() > self.slowest_ns) {
            self.slowest_ns = slowest.duration_ns();
            self.timeline = timeline::around(slowest, window, &slow);
        }
    }

    fn add_charge(&mut self, Charge { cause, culprit, ns }: Charge, clock: &Clock) {
        *self.by_cause.entry(cause.into()).or_default() += ns;
        let key = (culprit.kind, culprit.operation);
        if self.accounts.len() >= MAX_DISTINCT && !self.accounts.contains_key(&key) {
            return;
        }
        let account = self.accounts.entry(key).or_default();
        account.ns += ns;
        account.measured_ns += ns * culprit.measured_ns as f64;
        account.duration_ns += ns * culprit.duration_ns as f64;
        account.sql_ns += ns * culprit.sql_ns as f64;
        account.executions += ns * culprit.executions as f64;
        account.scanned_rows += ns * culprit.scanned_rows;
        if let Some(connections) = culprit.exhausted_connections {
            account.pool_ns += ns;
            account.connections = account.connections.max(connections);
        }
        let is_notable = ms(culprit.duration_ns as f64) >= MIN_COST_MS;
        if is_notable && clock.unix_ns(culprit.span.start_ns) >= account.last_end_unix_ns {
            account.recurrences += 1;
            account.last_end_unix_ns = clock.unix_ns(culprit.span.end_ns);
        }
    }

    pub fn into_diagnosis(self, survey: &Survey) -> Diagnosis {
        let mut diagnosis = survey.diagnosis();
        let Some(p99_ms) = diagnosis.p99_ms else { return diagnosis };
        if p99_ms > MIN_NOTABLE_MS {
            diagnosis.findings = self.findings(survey);
        }
        diagnosis.is_calm = p99_ms <= MAX_CALM_MS && diagnosis.findings.is_empty();
        let parts = self.by_cause.iter().map(|(name, ns)| ((*name).to_owned(), self.mean_ms(*ns)));
        diagnosis.parts_ms = parts.collect();
        let explained_ns: f64 = self.by_cause.values().sum();
        diagnosis.unexplained_ms = self.mean_ms((self.total_ns - explained_ns).max(0.0));
        diagnosis.unread_ms = self.mean_ms(self.unread_ns);
        diagnosis.timeline = self.timeline;
        diagnosis
    }

    fn mean_ms(&self, ns: f64) -> f64 {
        ms(ns) / self.requests.max(1) as f64
    }

    fn findings(&self, survey: &Survey) -> Vec<Finding> {
        let machine_ns = self.by_cause.get(<&str>::from(Cause::Cpu)).copied().unwrap_or(0.0);
        let least_machine_ns = MIN_MACHINE_SHARE * self.total_ns;
        let least_own_ns =
            (MIN_SHARE * (self.total_ns - machine_ns)).max(MIN_WHOLE_SHARE * self.total_ns);
        let costs_enough = |kind: Kind, ns: f64| {
            let least_ns = if kind == Kind::BusyMachine { least_machine_ns } else { least_own_ns };
            ns >= least_ns && self.mean_ms(ns) >= MIN_COST_MS
        };
        let accounts = self.accounts.iter().filter(|((kind, operation), account)| {
            is_sure(*kind, account, survey.usual_ns(operation))
        });
        let mut findings = Vec::new();
        for (kind, mut accounts) in group_by(accounts, |((kind, _), _)| *kind) {
            accounts.sort_by(|a, b| b.1.ns.total_cmp(&a.1.ns));
            let finding = |&(key, account): &_| self.finding(survey, key, account);
            let alone = accounts.iter().take_while(|it| costs_enough(kind, it.1.ns)).count();
            findings.extend(accounts[..alone].iter().map(finding));
            // Many routes may share one fault, such as a sync for each commit.
            let together_ns = accounts.iter().map(|it| it.1.ns).sum();
            if alone == 0 && costs_enough(kind, together_ns) {
                let share = together_ns / self.total_ns;
                findings.push(Finding { share, includes_others: true, ..finding(&accounts[0]) });
            }
        }
        findings.sort_by(|a, b| b.share.total_cmp(&a.share));
        findings.sort_by_key(|finding| finding.kind == Kind::BusyMachine);
        findings
    }

    fn finding(&self, survey: &Survey, key: &(Kind, Operation), account: &Account) -> Finding {
        let &(kind, ref operation) = key;
        let share = account.ns / self.total_ns;
        if kind == Kind::BusyMachine
            && let Some((statement, cores)) = survey.busiest_statement()
            && cores >= MIN_BUSY_CORES
        {
            return Finding { kind: Kind::BusySql, share, ..statement };
        }
        let mean = |weighted: f64| weighted / account.ns;
        // The survey counts requests by their route alone.
        let counted = match operation.measure {
            Measure::Request => Operation { sql: None, ..operation.clone() },
            _ => operation.clone(),
        };
        // A new WAL is synced once, whatever the pragmas say about commits.
        let commits = Operation { measure: Measure::Work, ..operation.clone() };
        let is_rare_sync = kind == Kind::CommitSync
            && 2 * survey.occurrences(operation) < survey.occurrences(&commits);
        let is_pool_full = account.pool_ns >= MIN_POOL_SHARE * account.ns;
        Finding {
            kind: if is_rare_sync { Kind::SlowDisk } else { kind },
            share,
            route: operation.route.as_deref().map(str::to_owned),
            includes_others: false,
            sql: operation.sql.as_ref().map(|sql| excerpt(sql, MAX_SQL_CHARS)),
            executions: mean(account.executions),
            scanned_rows: mean(account.scanned_rows),
            duration_ms: ms(mean(account.duration_ns)),
            sql_ms: ms(mean(account.sql_ns)),
            period_secs: survey.period_secs(&counted, mean(account.measured_ns) as u64),
            exhausted_connections: is_pool_full.then_some(account.connections),
        }
    }
}

/// Whether a pause of the whole machine is ruled out as the reason for this culprit's cost.
fn is_sure(kind: Kind, account: &Account, usual_ns: u64) -> bool {
    let is_outside_sqlite = matches!(
        kind,
        Kind::SlowHandler | Kind::BlockingHandler | Kind::IdleTransaction | Kind::HeldConnection
    );
    !is_outside_sqlite
        || usual_ns as f64 >= (account.duration_ns / account.ns / 2.0).max(MIN_COST_MS * MS as f64)
        || account.recurrences >= MIN_RECURRENCES
        || account.duration_ns / account.ns > MAX_PAUSE_NS as f64
}
