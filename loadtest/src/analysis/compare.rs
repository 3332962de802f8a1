//! What changed between two records, beyond the noise.

use super::metric::{self, Metric};
use super::ranking::SINGLE_RUN_NOISE;
use super::{AXES, Spread, StrategyRuns, common_settings, comparisons, varied_axes};
use crate::record::{Machine, Record, Row};
use crate::scenario::values::distinct;

/// Ranges of a few repeats can be narrow by chance.
const MIN_CHANGE: f64 = 1.05;

/// Each with the factor that counts as a change between single runs.
const METRICS: [(Metric, f64); 6] = [
    (metric::ANSWERED, MIN_CHANGE),
    (metric::THROUGHPUT, SINGLE_RUN_NOISE),
    (metric::P50, SINGLE_RUN_NOISE),
    (metric::P99, SINGLE_RUN_NOISE),
    (metric::WRITE_COMPLETION, 1.25),
    (metric::CATCH_UP, SINGLE_RUN_NOISE),
];

pub struct Change {
    pub case: String,
    pub metric: String,
    pub old: String,
    pub new: String,
    pub is_better: bool,
}

#[derive(Default)]
pub struct Differences {
    pub matched: usize,
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}

fn rows(record: &Record) -> impl Iterator<Item = &Row> + Clone {
    record.runs.iter().map(|run| &run.figures)
}

pub fn compare(old: &Record, new: &Record) -> Differences {
    // Cases are matched by what was swept; any other difference is a warning.
    let swept: Vec<_> = varied_axes(rows(old))
        .into_iter()
        .chain(varied_axes(rows(new)))
        .map(|axis| axis.title)
        .collect();
    let axes: Vec<_> = AXES.iter().filter(|axis| swept.contains(&axis.title)).collect();
    let [old_cases, new_cases] = [old, new].map(|record| {
        let mut cases = Vec::new();
        for comparison in comparisons(&record.runs, &axes) {
            let name = |strategy: &StrategyRuns<'_>| {
                format!("{} {}", strategy.name, comparison.label).trim().to_owned()
            };
            cases.extend(
                comparison.strategies.into_iter().map(|strategy| (name(&strategy), strategy.rows)),
            );
        }
        cases
    });
    let mut differences = Differences { warnings: mismatches(old, new), ..Differences::default() };
    for (side, cases, others) in [("old", &old_cases, &new_cases), ("new", &new_cases, &old_cases)]
    {
        for (case, rows) in cases {
            if !others.iter().any(|(other, _)| other == case) {
                differences.warnings.push(format!("Only the {side} record has {case}."));
            } else if rows.iter().any(|row| row.has_failed()) {
                differences.warnings.push(format!("A run of {case} failed in the {side} record."));
            }
        }
    }
    for (case, old_rows) in &old_cases {
        let Some((_, new_rows)) = new_cases.iter().find(|(other, _)| other == case) else {
            continue;
        };
        differences.matched += 1;
        if old_rows.len().min(new_rows.len()) == 1 {
            let text =
                "Single runs have no range, so only a 2x change in speed shows: use --repeats 3.";
            differences.warnings.push(text.to_owned());
        }
        for (metric, single_run_noise) in METRICS {
            let Some((before, after)) = metric.spread(old_rows).zip(metric.spread(new_rows)) else {
                continue;
            };
            if is_beyond_noise(&before, &after, single_run_noise) {
                differences.changes.push(Change {
                    case: case.clone(),
                    metric: metric.heading(),
                    old: metric.cell(old_rows),
                    new: metric.cell(new_rows),
                    is_better: (after.median > before.median) == metric.higher_is_better,
                });
            }
        }
    }
    differences.warnings = distinct(differences.warnings);
    differences
}

fn is_beyond_noise(a: &Spread, b: &Spread, single_run_noise: f64) -> bool {
    let least = if a.repeats.min(b.repeats) > 1 { MIN_CHANGE } else { single_run_noise };
    !a.overlaps(b) && a.median.max(b.median) >= least * a.median.min(b.median)
}

fn mismatches(old: &Record, new: &Record) -> Vec<String> {
    type Describe = fn(&Record) -> String;
    let aspects: [(&str, Describe); 4] = [
        ("machines", |record| {
            record.machine.as_ref().map_or("unknown".to_owned(), Machine::hardware)
        }),
        ("versions", |record| {
            record.machine.as_ref().map_or("unknown".to_owned(), Machine::software)
        }),
        ("settings", |record| common_settings(rows(record))),
        ("pinned cores", |record| {
            format!(
                "{:?}",
                distinct(record.runs.iter().map(|run| (&run.server_cpus, &run.load_cpus)))
            )
        }),
    ];
    let mut warnings = Vec::new();
    let mut check = |aspect: &str, old: String, new: String| {
        if old != new {
            warnings.push(format!("The {aspect} differ: {old} before, {new} now."));
        }
    };
    for (aspect, describe) in aspects {
        check(aspect, describe(old), describe(new));
    }
    // What the server reported beyond the columns, such as its pool size and its pragmas.
    let in_columns =
        ["strategy", "dbs", "workers", "write_delay_ms", "sync_period_ms", "cores", "version"];
    let [old, new] = [old, new].map(|record| {
        let run = record.runs.iter().find(|run| run.server.is_some());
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
