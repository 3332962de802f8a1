//! What a report on a user's own service adds and leaves out.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::compare::lead_with;
use super::document::{Chart, Document, Point, Shape};
use crate::analysis::compare::{between_services, service_names};
use crate::analysis::outside::{self, Finding, Pattern};
use crate::analysis::{Outcome, Slo, comparisons, format, is_of_service};
use crate::record::{Body, Record, Run, Slices};

/// In a longer run, each point is the worst of several slices.
const MAX_POINTS: usize = 300;
const MAX_CHARTED_ROUTES: usize = 5;
const MAX_EXPLAINED_RUNS: usize = 4;

const HOW_TO_RECORD: &str = "If the service is in Rust and uses SQLite, the two lines of the crate \
    sqlite-record let the report name the statement (docs/recording.md). Otherwise, see what its log \
    or a profiler shows at those times.";

/// A service at `--url` is stored as "external". A report calls it by its host and port.
pub fn named(record: &Record) -> Cow<'_, Record> {
    let is_nameless = |run: &Run| is_of_service(run) && !run.is_service;
    if !record.body.runs().iter().any(is_nameless) {
        return Cow::Borrowed(record);
    }
    let name = record.command.as_deref().and_then(host).unwrap_or("the service".to_owned());
    let mut record = record.clone();
    if let Body::Search { capacities, .. } = &mut record.body {
        capacities.iter_mut().for_each(|found| found.row.conditions.approach.clone_from(&name));
    }
    for run in record.body.runs_mut().into_iter().flatten().filter(|run| is_nameless(run)) {
        run.row.conditions.approach.clone_from(&name);
        run.is_service = true;
    }
    Cow::Owned(record)
}

fn host(command: &str) -> Option<String> {
    let words = shlex::split(command)?;
    let url = words.iter().enumerate().rev().find_map(|(position, word)| match word.as_str() {
        "--url" => words.get(position + 1).map(String::as_str),
        word => word.strip_prefix("--url="),
    })?;
    let authority = url.split_once("://")?.1.split('/').next()?;
    authority.rsplit('@').next().map(str::to_owned)
}

/// Rewords the report for a user's services, and adds their stalls and their changes.
pub fn adapt(document: &mut Document, record: &Record) {
    let names = service_names(record);
    let [baseline, rivals @ ..] = &names[..] else { return };
    document.title = format!("{}: {}", format::list(&names, "and"), record.scenario);
    document.example = None;
    for section in &mut document.sections {
        section.charts.retain(|chart| !chart.is_single_dot());
        for heading in section.tables.iter_mut().flat_map(|table| table.header.first_mut()) {
            if heading == "strategy" {
                "service".clone_into(heading);
            }
        }
    }
    if matches!(record.body, Body::Sweep(_)) {
        add_findings(document, record.body.runs());
    }
    if let Some(differences) = between_services(record) {
        // The ratios take the place of a stall's picture.
        if let Some(first) = document.sections.first_mut() {
            first.charts.append(&mut document.lead.charts);
        }
        let new = if let [only] = rivals { only } else { "new" };
        lead_with(document, &differences, [baseline, new]);
        document.verdict.splice(..0, overruling(record, differences.outcome()));
    }
}

/// The headline, if something other than the changes decides the exit status.
fn overruling(record: &Record, of_changes: Outcome) -> Option<String> {
    let text = match (of_changes, Outcome::of(record), Slo::of(record)) {
        _ if record.body.failed_count() > 0 => return None,
        (Outcome::Fail, ..) | (_, Outcome::Pass, _) => return None,
        (_, Outcome::Fail, Some(_)) => "FAIL: the target is missed.",
        (_, Outcome::Fail, None) => "FAIL: no service keeps up, not even the baseline.",
        (Outcome::Inconclusive, ..) => return None,
        (.., Some(_)) => "INCONCLUSIVE: the runs cannot tell whether the target is met.",
        (.., None) => "INCONCLUSIVE: the runs cannot tell whether any service keeps up.",
    };
    Some(text.to_owned())
}

/// Explains the run with the median p99 of each service and case, and draws the last that has a finding.
fn add_findings(document: &mut Document, runs: &[Run]) {
    let cases = comparisons(runs);
    let mut explained = Vec::new();
    for case in &cases {
        for service in &case.strategies {
            let Some(run) = service.median_run(|run| !run.row.has_failed()) else { continue };
            let findings = outside::findings(run);
            if !findings.is_empty() {
                explained.push((case.name_of(service.name), run, findings));
            }
        }
    }
    explained.truncate(MAX_EXPLAINED_RUNS);
    let is_alone = matches!(&cases[..], [only] if only.strategies.len() == 1);
    for (name, run, findings) in &explained {
        let prefix = if is_alone { String::new() } else { format!("In {name}: ") };
        // The client can only guess at the cause of a stall, and may contradict the recording.
        let has_culprit = run.diagnosis.as_ref().is_some_and(|it| !it.findings.is_empty());
        let is_unseen_inside = |pattern| matches!(pattern, Pattern::MachineStall | Pattern::Drift);
        let said = findings.iter().filter(|it| !has_culprit || is_unseen_inside(it.pattern));
        document.verdict.extend(said.map(|it| format!("{prefix}{}", it.text)));
    }
    let has_inner_cause = |finding: &Finding| finding.pattern != Pattern::MachineStall;
    let is_recorded = runs.iter().any(|run| run.diagnosis.is_some());
    let mut findings = explained.iter().flat_map(|(_, _, findings)| findings);
    if is_alone && !is_recorded && findings.any(has_inner_cause) {
        document.verdict.push(HOW_TO_RECORD.to_owned());
    }
    document.lead.charts.extend(explained.last().and_then(|(name, run, _)| chart(name, run)));
}

/// The slowest request of each slice, for the slowest routes and the generator.
fn chart(name: &str, run: &Run) -> Option<Chart> {
    let routes = outside::slices_by_route(run).filter(|(_, slices)| !slices.is_empty());
    let mut routes: Vec<_> = routes.collect();
    routes.sort_by_cached_key(|(_, slices)| Reverse(slices.slowest_us.iter().max().copied()));
    let first = routes.first()?.1;
    let stride = first.slowest_us.len().div_ceil(MAX_POINTS);
    let step_secs = stride as f64 * f64::from(first.width_ms) / 1e3;
    let point = |(position, slowest_us): (usize, &[u32])| {
        let end = format::setting((position + 1) as f64 * step_secs);
        let ms = slowest_us.iter().max().filter(|&&us| us > 0).map(|&us| match us {
            Slices::UNANSWERED => f64::INFINITY,
            us => f64::from(us) / 1e3,
        });
        Point::single(end, ms, format::number)
    };
    let lines = routes.into_iter().take(MAX_CHARTED_ROUTES);
    let lateness = Some(("generator's lateness", &run.generator_late));
    let lines = lines.chain(lateness.filter(|(_, slices)| !slices.is_empty()));
    let points =
        |slices: &Slices| slices.slowest_us.chunks(stride).enumerate().map(point).collect();
    let title =
        format!("{name}: the slowest request of every {} ms", format::count(1e3 * step_secs));
    let axes = ["second of the run at which it was due", "latency, ms"];
    Chart::of_series(Shape::Curve, title, axes, lines.map(|(name, slices)| (name, points(slices))))
}
