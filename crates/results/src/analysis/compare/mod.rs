//! What changed between two records, beyond the noise.

mod conditions;
mod endpoints;
mod noise;

use std::collections::HashMap;

use anyhow::{Result, bail};
pub use noise::Evidence;
use noise::{MIN_REPEATS, evidence, is_disturbed, weigh};

use super::metric::{self, Gate, Metric};
use super::{AXES, Outcome, label, varied_axes};
use crate::lists::{distinct, group_by};
use crate::record::{Body, InsertRow, Record, Run, StepRow};

pub struct Change {
    pub case: String,
    pub metric: String,
    pub old: String,
    pub new: String,
    pub is_better: bool,
    pub evidence: Evidence,
}

impl Change {
    fn at_most(self, evidence: Evidence) -> Self {
        Self { evidence: self.evidence.min(evidence), ..self }
    }
}

#[derive(Default)]
pub struct Differences {
    pub matched: usize,
    pub changes: Vec<Change>,
    /// The cases and endpoints that the new record lacks, and the cases in which a run of it failed.
    pub lost: Vec<String>,
    /// The cases whose old runs were disturbed or failed, and so could hide any regression.
    pub without_baseline: Vec<String>,
    /// Each figure that could not be compared, with the reason.
    pub unjudged: Vec<String>,
    pub warnings: Vec<String>,
}

impl Differences {
    pub fn count(&self, evidence: Evidence, is_better: bool) -> usize {
        self.changes
            .iter()
            .filter(|it| (it.evidence, it.is_better) == (evidence, is_better))
            .count()
    }

    /// Judges the new record, for `--fail-on-regression`.
    pub fn outcome(&self) -> Outcome {
        if !self.lost.is_empty() || self.count(Evidence::Clear, false) > 0 {
            Outcome::Fail
        } else if self.count(Evidence::Undecided, false) > 0 || !self.without_baseline.is_empty() {
            Outcome::Inconclusive
        } else {
            Outcome::Pass
        }
    }
}

/// The repeats of one strategy under one combination of settings, before and after.
struct Pair<'a, R> {
    name: &'a str,
    old: &'a [&'a R],
    new: &'a [&'a R],
}

impl<R> Pair<'_, R> {
    /// `None` if the figure is the same within the noise, or one side lacks it.
    fn change(&self, metric: &Metric<R>, gate: Gate) -> Option<Change> {
        let before = metric.spread(self.old)?;
        let after = metric.spread(self.new)?;
        let worse = evidence(metric, gate, &after, &before);
        let better = evidence(metric, gate, &before, &after);
        // Repeats that disagree can give evidence for both.
        self.described(metric, better > worse, worse.max(better)?)
    }

    fn described(&self, metric: &Metric<R>, is_better: bool, evidence: Evidence) -> Option<Change> {
        let old = metric.cell(self.old)?;
        let new = metric.cell(self.new)?;
        Some(Change {
            case: self.name.to_owned(),
            metric: metric.heading(),
            old,
            new,
            is_better,
            evidence,
        })
    }

    /// Also notes in `all` the gated figures that only one side has.
    fn changes<'m>(
        &self,
        metrics: &'m [Metric<R>],
        all: &mut Differences,
    ) -> Vec<(&'m Metric<R>, Change)> {
        for metric in metrics.iter().filter(|metric| metric.gate.is_some()) {
            if metric.spread(self.old).is_some() != metric.spread(self.new).is_some() {
                all.unjudged.push(format!("{} of {} (in one record only)", metric.name, self.name));
            }
        }
        metrics.iter().filter_map(|it| Some((it, self.change(it, it.gate?)?))).collect()
    }
}

/// A kind of result that can be compared.
trait Compared: Sized {
    fn has_failed(&self) -> bool;
    fn compare(pair: &Pair<'_, Self>, all: &mut Differences);
}

impl Compared for Run {
    fn has_failed(&self) -> bool {
        self.row.has_failed()
    }

    fn compare(pair: &Pair<'_, Self>, all: &mut Differences) {
        let is_overloaded =
            |runs| metric::P99.spread(runs).is_some_and(|it| it.median.is_infinite());
        let mut changes: Vec<_> = pair
            .changes(metric::RUNS, all)
            .into_iter()
            .map(|(it, change)| weigh(change, it, pair))
            .collect();
        changes.extend(endpoints::changes(pair, all));
        // The figures of such a server swing widely from run to run.
        if is_overloaded(pair.old) && is_overloaded(pair.new) {
            changes = changes.into_iter().map(|it| it.at_most(Evidence::Undecided)).collect();
            all.unjudged.push(format!("p99 of {} (missed in both records)", pair.name));
        }
        if is_disturbed(pair.old) {
            all.without_baseline.push(pair.name.to_owned());
        }
        all.changes.extend(changes);
    }
}

impl Compared for InsertRow {
    fn has_failed(&self) -> bool {
        !self.error.is_empty()
    }

    fn compare(pair: &Pair<'_, Self>, all: &mut Differences) {
        let changes = pair.changes(metric::INSERTS, all);
        all.changes.extend(changes.into_iter().map(|(_, change)| change));
    }
}

impl Compared for StepRow {
    fn has_failed(&self) -> bool {
        false
    }

    fn compare(pair: &Pair<'_, Self>, all: &mut Differences) {
        let changes = pair.changes(metric::STEPS, all);
        all.changes.extend(changes.into_iter().map(|(_, change)| change));
    }
}

pub fn compare(old: &Record, new: &Record) -> Result<Differences> {
    let mut differences = match (&old.body, &new.body) {
        (Body::Inserts(old), Body::Inserts(new)) => {
            by_case(old, new, |row| format!("{} at concurrency {}", row.approach, row.concurrency))
        }
        (Body::Steps(old), Body::Steps(new)) => {
            by_case(old, new, |row| format!("{} under {}", row.step, row.pragmas))
        }
        (old, new) if !old.runs().is_empty() && !new.runs().is_empty() => {
            // Cases are matched by what either record swept. Any other difference is a warning.
            let swept = [old, new].map(|body| varied_axes(body.runs())).concat();
            let axes: Vec<_> =
                AXES.iter().filter(|axis| swept.iter().any(|it| it.title == axis.title)).collect();
            by_case(old.runs(), new.runs(), |Run { row, .. }| {
                let settings = label(&row.conditions, &axes);
                format!("{} {settings}", row.conditions.approach).trim().to_owned()
            })
        }
        _ => bail!("the records come from different commands, so they have no figure in common"),
    };
    let warnings =
        conditions::mismatches(old, new).into_iter().chain(conditions::disturbances(old, new));
    differences.unjudged = distinct(differences.unjudged);
    differences.warnings = distinct(warnings.chain(differences.warnings));
    Ok(differences)
}

fn by_case<R: Compared>(old: &[R], new: &[R], name: impl Fn(&R) -> String) -> Differences {
    let [old, new] = [old, new].map(|rows| group_by(rows, |row| name(row)));
    let has_failed = |rows: &[&R]| rows.iter().any(|row| row.has_failed());
    let mut unmatched: HashMap<_, _> = new.iter().map(|(name, rows)| (name, rows)).collect();
    let mut all = Differences::default();
    for (name, old) in &old {
        let Some(new) = unmatched.remove(name) else {
            all.lost.push(name.clone());
            continue;
        };
        all.matched += 1;
        R::compare(&Pair { name, old, new }, &mut all);
        if has_failed(old) {
            all.warnings.push(format!("A run of {name} failed in the old record."));
        }
        if old.iter().all(|row| row.has_failed()) {
            all.without_baseline.push(name.clone());
        }
        if old.len().min(new.len()) < MIN_REPEATS {
            all.warnings.push(format!(
                "Fewer than {MIN_REPEATS} repeats a side cannot support a gate on the tail or on \
                 throughput."
            ));
        }
    }
    for (name, rows) in &new {
        all.lost.extend(has_failed(rows).then(|| name.clone()));
        if unmatched.contains_key(name) {
            all.unjudged.push(format!("{name} (in the new record only)"));
        }
    }
    all
}

#[cfg(test)]
mod tests;
