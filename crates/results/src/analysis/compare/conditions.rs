//! Finds what makes two records unfit to compare: other settings or machines, a busy host, or runs
//! that were cut short.

use super::noise::interference;
use crate::analysis::warnings::is_load_short;
use crate::analysis::{common_settings, modelled_disks, software};
use crate::lists::distinct;
use crate::record::{Body, Machine, Record, Run, Warning};

/// Describes the conditions that must be equal, each under the name that a warning gives it.
fn aspects(record: &Record) -> [(&'static str, String); 7] {
    let runs = record.body.runs();
    let sizes = match &record.body {
        Body::Inserts(rows) => format!("{:?}", distinct(rows.iter().map(|row| row.inserts))),
        Body::Steps(rows) => distinct(rows.iter().map(|row| row.scale.to_string())).join(", "),
        Body::Sweep(_) | Body::Search { .. } => String::new(),
    };
    let cores = distinct(runs.iter().map(|run| (&run.server_cpus, &run.load_cpus)));
    [
        ("scenarios", record.scenario.clone()),
        ("machines", record.machine.as_ref().map_or("unknown".to_owned(), Machine::hardware)),
        ("versions", software(record).unwrap_or("unknown".to_owned())),
        ("settings", common_settings(runs)),
        ("modelled disks", format!("{:?}", modelled_disks(record))),
        ("sizes of the work", sizes),
        ("pinned cores", format!("{cores:?}")),
    ]
}

pub fn mismatches(old: &Record, new: &Record) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut check = |aspect: &str, old: String, new: String| {
        if old != new {
            warnings.push(format!("The {aspect} differ: {old} before, {new} now."));
        }
    };
    for ((aspect, old), (_, new)) in aspects(old).into_iter().zip(aspects(new)) {
        check(aspect, old, new);
    }
    // What the server reported beyond the columns, such as its pool size and its pragmas.
    let in_columns =
        ["strategy", "dbs", "workers", "write_delay_ms", "sync_period_ms", "cores", "version"];
    let [old, new] = [old, new].map(|record| {
        let run = record.body.runs().iter().find(|run| run.server.is_some());
        let mut fields = serde_json::json!(run.and_then(|run| run.server.as_ref()));
        fields["warmup_secs"] = run.and_then(|run| run.warmup_secs).into();
        fields["timeout_secs"] = run.and_then(|run| run.timeout_secs).into();
        fields
    });
    for (name, value) in old.as_object().into_iter().flatten() {
        if !in_columns.contains(&name.as_str()) && !value.is_null() && !new[name].is_null() {
            check(&format!("values of {name}"), value.to_string(), new[name].to_string());
        }
    }
    warnings
}

/// A sentence on each record that was measured on a machine with too little CPU to spare.
pub fn disturbances<'a>(old: &'a Record, new: &'a Record) -> impl Iterator<Item = String> {
    [("old", old), ("new", new)].into_iter().filter_map(|(side, record)| {
        let cause = record.body.runs().iter().find_map(interference)?;
        Some(format!(
            "In the {side} record {cause}, which can hide a change or feign one. Measure again on \
             a quiet machine."
        ))
    })
}

/// A sentence on rounds that were measured on a machine with too little CPU to spare.
pub fn busy_rounds(record: &Record) -> Option<String> {
    let runs = record.body.runs();
    let causes: Vec<_> = runs.iter().filter_map(interference).collect();
    Some(format!(
        "The machine was busy in {} of {} runs: in the first of them {}. That slows both sides, and \
         can hide a change in a tail.",
        causes.len(),
        runs.len(),
        causes.first()?
    ))
}

/// A sentence on a record that was cut short or did not get its load, which `subject` opens.
pub fn incompleteness(record: &Record, subject: &str) -> Option<String> {
    let fault = |run: &Run| {
        if run.row.is_partial() {
            Some("has a partial run, which passes no gate")
        } else if run.row.warnings.has(Warning::NoRows) {
            Some("lacked rows for over a tenth of a route's requests, and passes no gate")
        } else {
            let is_short = is_load_short(run) || run.row.warnings.has(Warning::ShardLate);
            is_short.then_some("has a run that got less than its load, which passes no gate")
        }
    };
    if let Some(fault) = record.body.runs().iter().find_map(fault) {
        return Some(format!("{subject} {fault}."));
    }
    let finished = record.body.len();
    let planned = record.planned_runs.filter(|&planned| finished < planned)?;
    Some(format!("{subject} has only {finished} of its {planned} runs, and passes no gate."))
}
