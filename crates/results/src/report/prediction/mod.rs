//! The report on the replays of a recording: first the control, then the changes by their gain.

mod tables;
#[cfg(test)]
mod tests;
mod wording;

use std::borrow::Cow;

use super::document::{Document, Explanation, Section};
use super::{diagnosis, tail};
use crate::analysis::prediction::{Check, Ranking, by_conditions};
use crate::analysis::{self, Slo, comparisons, label, varied_axes};
use crate::record::{Body, OtherSettings, Record, Run};

const NO_CONTROL: &str = "This prediction from a SQL file has no control, and can be far off: \
    nothing checks that the file is like your service. A recording has one (docs/prediction.md).";
const CHUNKS_COST: &str = "Chunks give up atomicity: readers see a part of the job, and a failure \
    leaves the earlier chunks.";

/// A report calls each replay by its change, and compares the changes as it does strategies. If the
/// gain is withheld, only the control is left.
pub fn named(record: &Record) -> Cow<'_, Record> {
    let Some(check) = Check::of(record) else { return Cow::Borrowed(record) };
    let is_withheld = check.why_withheld().is_some();
    let is_search = matches!(record.body, Body::Search { .. });
    let mut shown = record.clone();
    if let Body::Search { trials, capacities } = &mut shown.body {
        for found in capacities.iter_mut() {
            let trial = trials.iter().find(|run| run.row == found.row).cloned();
            found.row = trial.map_or(found.row.clone(), |run| renamed(run, is_search).row);
        }
    }
    let runs = shown.body.runs_mut().into_iter().flatten();
    runs.for_each(|run| *run = renamed(std::mem::take(run), is_search));
    if is_withheld {
        let controls = shown.body.runs().iter().filter(|run| run.is_control());
        shown.body = Body::Sweep(controls.cloned().collect());
        shown.planned_runs = None;
    }
    Cow::Owned(shown)
}

fn renamed(mut run: Run, is_search: bool) -> Run {
    let Some(replay) = &run.replay else { return run };
    let conditions = &mut run.row.conditions;
    conditions.approach = analysis::prediction::name(&replay.change);
    conditions.pool_size = None;
    conditions.split_without = Default::default();
    // A search names its speeds by their rates.
    conditions.other_settings = match replay.speed == 1.0 || is_search {
        true => OtherSettings::default(),
        false => OtherSettings::ReplaySpeed(replay.speed),
    };
    if is_search {
        conditions.test_duration_secs = None;
    }
    run
}

/// `record` must come from [`named`].
pub fn adapt(document: &mut Document, record: &Record) {
    let flags = || record.body.runs().iter().flat_map(|run| &run.server_flags);
    match Check::of(record) {
        Some(check) => lead_with(document, record, &check),
        None if flags().any(|flag| flag.starts_with("--sql=")) => {
            document.verdict.push(NO_CONTROL.to_owned());
        }
        None => return,
    }
    if flags().any(|flag| flag.starts_with("--chunks=") && flag != "--chunks=none") {
        document.verdict.push(CHUNKS_COST.to_owned());
    }
}

fn lead_with(document: &mut Document, record: &Record, check: &Check<'_>) {
    let mut verdict = vec![wording::control(check)];
    let is_sweep = matches!(record.body, Body::Sweep(_));
    for Section { title, tables, .. } in &mut document.sections {
        for table in tables {
            let is_jobs = table.title == super::jobs::TITLE;
            table.in_terminal &= !is_sweep || is_jobs;
            if is_jobs && !title.is_empty() {
                table.title += &format!(", at {title}");
            }
            let headings = table.header.iter_mut().filter(|heading| *heading == "strategy");
            headings.for_each(|heading| *heading = "change".into());
        }
    }
    document.example = None;
    if let Some(server) = &check.replayed.runs[0].server {
        let pragmas = server.pragmas.iter().map(|(name, value)| format!("{name}={value}"));
        document.facts.push(("Pragmas", pragmas.collect::<Vec<_>>().join(", ")));
    }
    if let Some(reason) = check.why_withheld() {
        verdict.extend(wording::withheld(check, &reason));
        let lines = [None, Some(&check.replayed)];
        document.lead.tables.push(tables::by_change("p99, ms", &lines, check, None));
    } else if is_sweep {
        verdict.extend(rankings(document, record, check));
    } else {
        verdict.append(&mut document.verdict);
    }
    for finding in &check.recorded.untried {
        let wording = diagnosis::wording::of(finding);
        verdict.push(format!("Not measured, for {}: {}", wording.headline, wording.remedy));
    }
    document.verdict = verdict;
    document.explanation = explanation(record, check).filter(|_| is_sweep);
}

/// Adds the tables of each speed and disk, and returns the sentences.
fn rankings(document: &mut Document, record: &Record, check: &Check<'_>) -> Vec<String> {
    let target = Slo::of(record);
    let axes = varied_axes(record.body.runs());
    let off_routes = check.off_routes();
    let mut sentences = Vec::new();
    for runs in by_conditions(record) {
        let conditions = label(&runs[0].row.conditions, &axes);
        let Some(ranking) = Ranking::of(runs, &off_routes, target) else { continue };
        if !conditions.is_empty() {
            sentences.push(format!("At {conditions}:"));
        }
        if let Some(doubt) = ranking.unchanged.doubt() {
            sentences.push(format!("No gain is predicted, since without a change {doubt}."));
            continue;
        }
        sentences.extend(wording::advice(&ranking, target));
        document.lead.tables.extend(tables::of_ranking(&ranking, check, &conditions, target));
        let strategy = ranking.advice.and(ranking.changes.first()).and_then(wording::strategy);
        let example = strategy.and_then(|strategy| Some((strategy, strategy.example()?)));
        document.example = document.example.or(example);
    }
    sentences.extend(wording::off_routes(check, &off_routes));
    sentences.push(wording::noise_rule(check));
    sentences
}

/// Gives the culprit that the recording names, and then the tail of the control if that holds.
fn explanation(record: &Record, check: &Check<'_>) -> Option<Explanation> {
    let trusted_runs = if check.why_withheld().is_some() { &[] } else { record.body.runs() };
    let cases = comparisons(trusted_runs);
    let runs = cases.iter().flat_map(analysis::tail::typical_runs);
    let mut controls = runs.filter(|run| run.is_control());
    let replayed = controls.next().and_then(|run| analysis::tail::sentence("no change", run));
    let cause = check.recorded.cause.as_ref().map(|finding| {
        format!("The recorded tail comes from {}.", diagnosis::wording::of(finding).headline)
    });
    let text = cause.into_iter().chain(replayed).reduce(|a, b| format!("{a} {b}"))?;
    Some(Explanation { text, listings: Vec::new(), chart: tail::chart(&cases) })
}
