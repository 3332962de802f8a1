//! Tries each call and job before any load, and leaves the database as it was.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::{Connection, StatementStatus, params_from_iter};

use super::jobs::compile_job;
use super::resolve::Resolver;
use super::{
    CALL_TIME_LIMIT, CompiledCall, CompiledJob, Trial, compile, explain_error, idle, limit_time,
    open_confined, query_plan,
};
use crate::value::bytes_of;
use crate::{Entry, Job, MAX_RESULT_BYTES, MAX_RESULT_ROWS, Sampler, SqlFile, Values};

/// A scan that a LIMIT ends within this many rows is no scan of the whole table.
const MAX_LIMITED_SCAN_ROWS: i32 = 1000;
const REPEATED_VALUES: &str = "Its values can repeat, so the call would fail under load. Give the \
    parameter { unique = \"uuid\" } or { unique = \"int\" }, or add ON CONFLICT DO UPDATE";

pub struct CheckedCalls {
    /// Each call has an entry, with its rows, and with every `from` replaced by its values.
    pub entries: Vec<Entry>,
    pub warnings: Vec<String>,
    /// A sentence on each call that mostly does nothing and so would flatter a result, and on each
    /// weakness of a job.
    pub idle_writes: Vec<String>,
    /// The fewest rows that were kept of a `from` that has more.
    pub partial_sample: Option<u64>,
}

pub fn check(
    file: &SqlFile,
    path: &Path,
    trial: Trial,
    sampler: &mut Sampler,
) -> Result<CheckedCalls> {
    let calls = compile(file, path)?;
    let mut connection = open_confined(path)?;
    connection.pragma_update(None, "foreign_keys", trial.checks_foreign_keys)?;
    let mut entries = Vec::new();
    let mut warnings = Vec::new();
    let mut resolver = Resolver::new(file, trial.cancelled);
    let mut check_call = |(call, compiled): (&crate::Call, &CompiledCall)| {
        let mut entry = resolver.resolve(&mut connection, &call.entry, compiled, sampler)?;
        entry.set_skew(trial.skew);
        entry.check_values_fit()?;
        limit_time(&mut connection, CALL_TIME_LIMIT, trial.cancelled)?;
        let found =
            try_call(&connection, compiled, &entry, sampler).with_context(|| entry.label())?;
        warnings.extend(found.iter().map(|text| format!("{} {text}", entry.name)));
        entries.push(entry);
        anyhow::Ok(())
    };
    let all = file.calls.iter().zip(&calls).try_for_each(&mut check_call);
    all.with_context(|| format!("in {}", file.path.display()))?;
    let mut idle_writes = idle::writes(&mut connection, &entries, &calls, trial, sampler)?;
    idle_writes.extend(idle::searches(&mut connection, &entries, &calls, trial, sampler)?);
    for job in &file.jobs {
        let notes = check_job(&mut connection, job, &mut resolver, trial, sampler);
        idle_writes.extend(notes.with_context(|| format!("in {}", file.path.display()))?);
    }
    Ok(CheckedCalls { entries, warnings, idle_writes, partial_sample: resolver.partial_sample })
}

/// Returns a sentence on each weakness of the job.
fn check_job(
    connection: &mut Connection,
    job: &Job,
    resolver: &mut Resolver,
    trial: Trial,
    sampler: &mut Sampler,
) -> Result<Vec<String>> {
    let CompiledJob { call, entry, .. } = compile_job(connection, job, resolver, sampler)?;
    limit_time(connection, CALL_TIME_LIMIT, trial.cancelled)?;
    let warnings = try_call(connection, &call, &entry, sampler).with_context(|| entry.label())?;
    let sentence = |text: &String| format!("The job {} {text}.", entry.name);
    let mut notes: Vec<_> = warnings.iter().map(sentence).collect();
    notes.extend(idle::job(connection, &entry, &call, job.repeat, trial, sampler)?);
    Ok(notes)
}

/// Returns warnings. A write runs twice, as it will when its values are drawn again.
fn try_call(
    connection: &Connection,
    call: &CompiledCall,
    entry: &Entry,
    sampler: &mut Sampler,
) -> Result<Vec<String>> {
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
