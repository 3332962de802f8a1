//! Tries each call and job before any load, and leaves the database as it was.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::{Connection, StatementStatus, params_from_iter};

use super::compile::compile_file;
use super::resolve::Resolver;
use super::{
    CALL_TIME_LIMIT, CompiledCall, CompiledFile, Sandbox, Trial, explain_error, idle,
    open_confined, query_plan,
};
use crate::value::bytes_of;
use crate::{Entry, MAX_RESULT_BYTES, MAX_RESULT_ROWS, Sampler, SqlFile, Values};

/// A scan that a LIMIT ends within this many rows is no scan of the whole table.
const MAX_LIMITED_SCAN_ROWS: i32 = 1000;
const REPEATED_VALUES: &str = "Its values can repeat, so the call would fail under load. Give the \
    parameter { unique = \"uuid\" } or { unique = \"int\" }, or add ON CONFLICT DO UPDATE";

pub struct CheckedCalls {
    /// Each call has an entry, with its rows, and with every `from` replaced by its values.
    pub entries: Vec<Entry>,
    /// Each warning starts with the name of a call.
    pub warnings: Vec<String>,
    /// A sentence on each call that mostly does nothing and so would flatter a result, and on each
    /// weakness of a job.
    pub idle_writes: Vec<String>,
    /// The fewest rows that were kept of a `from` that has more.
    pub partial_sample: Option<u64>,
}

/// Tries the calls and jobs of `file` on the database at `path`. Fails for one that could not run.
pub fn check(
    file: &SqlFile,
    path: &Path,
    trial: Trial,
    sampler: &mut Sampler,
) -> Result<CheckedCalls> {
    let connection = open_confined(path)?;
    connection.pragma_update(None, "foreign_keys", trial.checks_foreign_keys)?;
    let sandbox = &mut Sandbox { connection, sampler, cancelled: trial.cancelled };
    check_file(sandbox, file, trial).with_context(|| format!("in {}", file.path.display()))
}

fn check_file(sandbox: &mut Sandbox, file: &SqlFile, trial: Trial) -> Result<CheckedCalls> {
    let mut resolver = Resolver::new(file);
    let CompiledFile { calls, jobs } = compile_file(sandbox, file, &mut resolver)?;
    let mut entries = Vec::new();
    let mut warnings = Vec::new();
    for (call, compiled) in file.calls.iter().zip(&calls) {
        let mut entry = resolver.resolve(sandbox, &call.entry, compiled)?;
        entry.set_skew(trial.skew);
        entry.check_values_fit()?;
        let found = try_call(sandbox, compiled, &entry).with_context(|| entry.label())?;
        warnings.extend(found.iter().map(|text| format!("{} {text}", entry.name)));
        entries.push(entry);
    }
    let mut notes = idle::writes(sandbox, &entries, &calls, trial.call_count)?;
    notes.extend(idle::searches(sandbox, &entries, &calls)?);
    for job in &jobs {
        let found = try_call(sandbox, &job.call, &job.entry).with_context(|| job.entry.label())?;
        notes.extend(found.iter().map(|text| format!("The job {} {text}.", job.entry.name)));
        notes.extend(idle::job(sandbox, job)?);
    }
    let partial_sample = resolver.partial_sample;
    Ok(CheckedCalls { entries, warnings, idle_writes: notes, partial_sample })
}

/// Returns warnings. A write runs twice, as it will when its values are drawn again.
fn try_call(sandbox: &mut Sandbox, call: &CompiledCall, entry: &Entry) -> Result<Vec<String>> {
    sandbox.limit_time(CALL_TIME_LIMIT)?;
    let Sandbox { connection, sampler, .. } = sandbox;
    // Dropping the transaction rolls it back.
    let _transaction = connection.unchecked_transaction()?;
    let values = entry.draw(sampler);
    let shown = format!("with {:.200}", serde_json::json!(values).to_string());
    let is_repeat = |error: &anyhow::Error| error.to_string().starts_with("UNIQUE constraint");
    let explain = |error: anyhow::Error| match error {
        _ if is_repeat(&error) => anyhow!("{error}. {REPEATED_VALUES}"),
        _ if values.is_empty() || entry.rows.is_some() => error,
        _ => error.context(shown.clone()),
    };
    let mut warnings = run(connection, call, &values).map_err(explain)?;
    match call.is_write.then(|| run(connection, call, &entry.draw_again(values.clone(), sampler))) {
        Some(Err(error)) if is_repeat(&error) => return Err(explain(error)),
        Some(Err(error)) => {
            warnings.push(format!("fails when its values repeat, as they can: {error}"));
        }
        _ => {}
    }
    Ok(warnings)
}

/// Runs the call once, and returns a warning on each scan of a whole table.
fn run(connection: &Connection, call: &CompiledCall, values: &Values) -> Result<Vec<String>> {
    let mut count = 0;
    let mut bytes = 0;
    let mut warnings = Vec::new();
    for (statement, params) in call.statements.iter().zip(call.bind(values)?) {
        let mut prepared = connection.prepare(&statement.sql)?;
        let mut rows = prepared.query(params_from_iter(params))?;
        while let Some(row) = rows.next().map_err(explain_error)? {
            count += 1;
            for column in 0..statement.columns.len() {
                bytes += bytes_of(row.get_ref(column)?);
                ensure!(
                    count <= MAX_RESULT_ROWS && bytes <= MAX_RESULT_BYTES,
                    "it returns more than {MAX_RESULT_ROWS} rows or {MAX_RESULT_BYTES} bytes: \
                     add a LIMIT"
                );
            }
        }
        drop(rows);
        let is_limited =
            statement.sql.to_uppercase().split_whitespace().any(|word| word == "LIMIT")
                && prepared.get_status(StatementStatus::FullscanStep) < MAX_LIMITED_SCAN_ROWS;
        // SQLite plans a LIKE, or a query on a partial index, by the bound values.
        let with_values = prepared.expanded_sql().and_then(|sql| query_plan(connection, &sql).ok());
        for scan in scans(&with_values.unwrap_or_default()).into_iter().filter(|_| !is_limited) {
            warnings.push(format!("scans a whole table ({scan}): an index may help"));
        }
    }
    Ok(warnings)
}

/// Returns the steps of the query plan that read a whole stored table or index.
fn scans(plan: &str) -> Vec<String> {
    let steps: Vec<_> = plan.lines().map(|step| step.trim().to_owned()).collect();
    let is_computed = |name: &str| {
        ["MATERIALIZE", "CO-ROUTINE"].iter().any(|kind| steps.contains(&format!("{kind} {name}")))
    };
    let is_stored = |name: &str| {
        !is_computed(name) && !name.contains("CONSTANT ROW") && !name.contains("VIRTUAL TABLE")
    };
    let is_scan = |step: &&String| step.strip_prefix("SCAN ").is_some_and(is_stored);
    steps.iter().filter(is_scan).cloned().collect()
}
