//! What changed between two records, beyond the noise.

mod conditions;
mod noise;

use std::collections::HashMap;

use anyhow::{Result, bail};
use noise::{Rule, is_busy_machine, is_short_stall};

use super::{AXES, comparisons, distinct, group_by, metric, varied_axes};
use crate::record::{InsertRow, Record, Row, StepRow};

const RUN_RULES: [Rule<Row>; 7] = [
    Rule::steady(metric::ANSWERED, 1.05),
    Rule::speed(metric::THROUGHPUT, 0.0),
    Rule::speed(metric::P50, 0.5),
    Rule::speed(metric::P99, 0.25),
    Rule::speed(metric::SYNC_LAG, 0.5),
    Rule::steady(metric::WRITE_COMPLETION_WITHOUT_LAG, 1.25),
    Rule::speed(metric::CATCH_UP, 0.0),
];
const INSERT_RULES: [Rule<InsertRow>; 2] =
    [Rule::speed(metric::INSERT_RATE, 0.0), Rule::speed(metric::INSERT_P99, 0.25)];
const STEP_RULES: [Rule<StepRow>; 2] =
    [Rule::speed(metric::STEP_TIME, 5.0), Rule::steady(metric::VM_STEPS, 1.05)];

pub struct Change {
    pub case: String,
    pub metric: String,
    pub old: String,
    pub new: String,
    pub is_better: bool,
    /// Beyond what two runs of one build show.
    pub is_clear: bool,
}

#[derive(Default)]
pub struct Differences {
    pub matched: usize,
    pub changes: Vec<Change>,
    /// The cases that the new record lacks, or in which a run of it failed.
    pub lost: Vec<String>,
    pub warnings: Vec<String>,
}

impl Differences {
    pub fn has_regression(&self) -> bool {
        !self.lost.is_empty() || self.changes.iter().any(|c| c.is_clear && !c.is_better)
    }
}

/// The repeats of one strategy under one combination of settings.
struct Case<'a, R> {
    name: String,
    rows: Vec<&'a R>,
    has_failed: bool,
    /// Its p99 was missed. The figures of such a server swing widely from run to run.
    is_overloaded: bool,
    /// The p99 of each second, if it is a single run.
    seconds_ms: Vec<f64>,
    generator_late_ms: Option<f64>,
}

pub fn compare(old: &Record, new: &Record) -> Result<Differences> {
    let both = |has: fn(&Record) -> bool| has(old) && has(new);
    let mut differences = if both(|record| !record.runs.is_empty()) {
        let [old, new] = run_cases([old, new]);
        compare_cases(&old, &new, &RUN_RULES)
    } else if both(|record| !record.inserts.is_empty()) {
        let name = |row: &InsertRow| format!("{} at concurrency {}", row.approach, row.concurrency);
        let [old, new] =
            [old, new].map(|record| sql_cases(&record.inserts, name, |row| !row.error.is_empty()));
        compare_cases(&old, &new, &INSERT_RULES)
    } else if both(|record| !record.steps.is_empty()) {
        let name = |row: &StepRow| format!("{} under {}", row.step, row.pragmas);
        let [old, new] = [old, new].map(|record| sql_cases(&record.steps, name, |_| false));
        compare_cases(&old, &new, &STEP_RULES)
    } else {
        bail!("the records come from different commands, so they have no figure in common");
    };
    let warnings =
        conditions::mismatches(old, new).into_iter().chain(conditions::disturbances(old, new));
    differences.warnings = distinct(warnings.chain(differences.warnings));
    Ok(differences)
}

fn rows(record: &Record) -> impl Iterator<Item = &Row> + Clone {
    record.runs.iter().map(|run| &run.figures)
}

/// Cases are matched by what either record swept. Any other difference is a warning.
fn run_cases(records: [&Record; 2]) -> [Vec<Case<'_, Row>>; 2] {
    let swept = records.map(|record| varied_axes(rows(record))).concat();
    let axes: Vec<_> =
        AXES.iter().filter(|axis| swept.iter().any(|other| other.title == axis.title)).collect();
    records.map(|record| {
        let mut cases = Vec::new();
        for comparison in comparisons(&record.runs, &axes) {
            for strategy in comparison.strategies {
                let series = if let [only] = strategy.runs[..] { &only.series[..] } else { &[] };
                let p99 = metric::P99.spread(&strategy.rows);
                let lateness = metric::GENERATOR_LATENESS.spread(&strategy.rows);
                cases.push(Case {
                    name: format!("{} {}", strategy.name, comparison.label).trim().to_owned(),
                    has_failed: strategy.rows.iter().any(|row| row.has_failed()),
                    is_overloaded: p99.is_some_and(|p99| p99.median.is_infinite()),
                    seconds_ms: series.iter().filter_map(|s| Some(s.p99_ms?.0)).collect(),
                    generator_late_ms: lateness.map(|late| late.median),
                    rows: strategy.rows,
                });
            }
        }
        cases
    })
}

fn sql_cases<R>(
    rows: &[R],
    name: fn(&R) -> String,
    has_failed: fn(&R) -> bool,
) -> Vec<Case<'_, R>> {
    let cases = group_by(rows, |row| name(row)).into_iter().map(|(name, rows)| Case {
        name,
        has_failed: rows.iter().any(|row| has_failed(row)),
        rows,
        is_overloaded: false,
        seconds_ms: Vec::new(),
        generator_late_ms: None,
    });
    cases.collect()
}

fn compare_cases<R>(old: &[Case<'_, R>], new: &[Case<'_, R>], rules: &[Rule<R>]) -> Differences {
    let mut unmatched: HashMap<_, _> = new.iter().map(|case| (&case.name, case)).collect();
    let mut all = Differences::default();
    for old in old {
        let name = &old.name;
        let Some(new) = unmatched.remove(name) else {
            all.lost.push(name.clone());
            continue;
        };
        all.matched += 1;
        all.changes.extend(rules.iter().filter_map(|rule| change(rule, old, new)));
        if old.has_failed {
            all.warnings.push(format!("A run of {name} failed in the old record."));
        }
        if old.rows.len().min(new.rows.len()) == 1 {
            let text =
                "Single runs have no range, so only a 2x change in speed shows: use --repeats 3.";
            all.warnings.push(text.to_owned());
        }
    }
    for case in new {
        all.lost.extend(case.has_failed.then(|| case.name.clone()));
        if unmatched.contains_key(&case.name) {
            all.warnings.push(format!("Only the new record has {}.", case.name));
        }
    }
    all
}

fn change<R>(rule: &Rule<R>, old: &Case<'_, R>, new: &Case<'_, R>) -> Option<Change> {
    let metric = &rule.metric;
    let (before, after) = (metric.spread(&old.rows)?, metric.spread(&new.rows)?);
    let is_better = (after.median > before.median) == metric.higher_is_better;
    let [(worse_case, worse), (better_case, better)] =
        if is_better { [(old, before), (new, after)] } else { [(new, after), (old, before)] };
    let lateness = worse_case.generator_late_ms.zip(better_case.generator_late_ms);
    let is_stall = metric.name == metric::P99.name
        && is_short_stall(worse.median, &worse_case.seconds_ms, &better_case.seconds_ms);
    let is_busy = metric.unit == "ms"
        && lateness.is_some_and(|(a, b)| is_busy_machine(worse.median - better.median, a - b));
    let is_in_doubt = is_stall || is_busy || (old.is_overloaded && new.is_overloaded);
    let is_clear = rule.is_clearly_worse(&worse, &better) && !is_in_doubt;
    (is_clear || rule.is_notable(&before, &after)).then(|| Change {
        case: old.name.clone(),
        metric: metric.heading(),
        old: metric.cell(&old.rows),
        new: metric.cell(&new.rows),
        is_better,
        is_clear,
    })
}

#[cfg(test)]
mod tests;
