//! Runs each call once before any load, and leaves the database as it was.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rand_pcg::Pcg64;
use rusqlite::{Connection, StatementStatus, params_from_iter};

use super::{
    Compiled, CompiledStatement, IsCancelled, cause, compile, limit_time, open_confined, sample,
};
use crate::value::bytes_of;
use crate::{Entry, MAX_RESULT_BYTES, MAX_RESULT_ROWS, Param, SqlFile, Values};

/// For one call, or one `from`.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Shared equally by the different `from` queries of a file.
const MAX_SAMPLED_BYTES: usize = 128 << 20;
const MAX_FROM_QUERIES: usize = 1000;
/// A scan that a LIMIT ends within this many rows is no scan of the whole table.
const MAX_LIMITED_SCAN_ROWS: i32 = 1000;
const REPEATED_VALUES: &str = "oha draws each request from a list, so values repeat and the call \
    would fail under load. Add ON CONFLICT DO UPDATE, or make the value in SQL, as in \
    :name || hex(randomblob(8))";

pub struct Checked {
    /// One for each call, with every `from` replaced by its values.
    pub entries: Vec<Entry>,
    pub warnings: Vec<String>,
    /// Whether some `from` has more rows than were kept.
    pub is_sampled: bool,
}

pub fn check(
    file: &SqlFile,
    path: &Path,
    checks_foreign_keys: bool,
    random: &mut Pcg64,
    cancelled: IsCancelled,
) -> Result<Checked> {
    let calls = compile(file, path)?;
    let mut connection = open_confined(path)?;
    connection.pragma_update(None, "foreign_keys", checks_foreign_keys)?;
    let mut checked = Checked { entries: Vec::new(), warnings: Vec::new(), is_sampled: false };
    let params = file.calls.iter().flat_map(|call| call.entry.params.values());
    let queries: HashSet<_> = params.filter_map(Param::query).collect();
    let mut by_query = HashMap::new();
    let mut check_call = |(call, compiled): (&crate::Call, &Compiled)| {
        let mut entry = call.entry.clone();
        for (name, param) in &mut entry.params {
            let Some(query) = param.query().map(str::to_owned) else { continue };
            ensure!(
                queries.len() <= MAX_FROM_QUERIES,
                "it has over {MAX_FROM_QUERIES} from queries"
            );
            if !by_query.contains_key(&query) {
                limit_time(&mut connection, TIME_LIMIT, cancelled)?;
                let max_bytes = MAX_SAMPLED_BYTES / queries.len();
                let sample = sample::take(&connection, &query, max_bytes, random)
                    .with_context(|| call.entry.param_label(name))?;
                checked.is_sampled |= sample.is_partial;
                by_query.insert(query.clone(), Param::one_of(sample.values));
            }
            *param = by_query[&query].clone();
        }
        entry.check_values_fit()?;
        limit_time(&mut connection, TIME_LIMIT, cancelled)?;
        let warnings =
            try_call(&connection, compiled, &entry.draw(random)).with_context(|| entry.label())?;
        checked.warnings.extend(warnings.iter().map(|text| format!("{} {text}", entry.name)));
        checked.entries.push(entry);
        anyhow::Ok(())
    };
    let all = file.calls.iter().zip(&calls).try_for_each(&mut check_call);
    all.with_context(|| format!("in {}", file.path.display()))?;
    Ok(checked)
}

/// Gives warnings. A write runs twice, as it will when its values are drawn again.
fn try_call(connection: &Connection, call: &Compiled, values: &Values) -> Result<Vec<String>> {
    // Dropping it rolls back.
    let _transaction = connection.unchecked_transaction()?;
    let shown = || format!("with {:.200}", serde_json::json!(values).to_string());
    let is_repeat = |error: &anyhow::Error| error.to_string().starts_with("UNIQUE constraint");
    let explain = |error: anyhow::Error| match error {
        _ if is_repeat(&error) => anyhow!("{error}. {REPEATED_VALUES}"),
        _ if values.is_empty() => error,
        _ => error.context(shown()),
    };
    let mut warnings = run(connection, call, values).map_err(explain)?;
    match call.is_write.then(|| run(connection, call, values)) {
        Some(Err(error)) if is_repeat(&error) => return Err(explain(error)),
        Some(Err(error)) => {
            warnings.push(format!("fails when its values repeat, as they will: {error}"));
        }
        _ => {}
    }
    Ok(warnings)
}

fn run(connection: &Connection, call: &Compiled, values: &Values) -> Result<Vec<String>> {
    let (mut count, mut bytes, mut warnings) = (0, 0, Vec::new());
    for (statement, params) in call.statements.iter().zip(call.bind(values)?) {
        let mut prepared = connection.prepare(&statement.sql)?;
        let mut rows = prepared.query(params_from_iter(params))?;
        while let Some(row) = rows.next().map_err(cause)? {
            count += 1;
            for column in 0..statement.columns.len() {
                bytes += bytes_of(row.get_ref(column)?);
                ensure!(
                    count <= MAX_RESULT_ROWS && bytes <= MAX_RESULT_BYTES,
                    "it returns more than {MAX_RESULT_ROWS} rows or {MAX_RESULT_BYTES} bytes: add a \
                 LIMIT"
                );
            }
        }
        drop(rows);
        let is_limited =
            statement.sql.to_uppercase().split_whitespace().any(|word| word == "LIMIT")
                && prepared.get_status(StatementStatus::FullscanStep) < MAX_LIMITED_SCAN_ROWS;
        for scan in scans(statement).into_iter().filter(|_| !is_limited) {
            warnings.push(format!("scans a whole table ({scan}): an index may help"));
        }
    }
    Ok(warnings)
}

/// The steps of the query plan that read a whole stored table or index.
fn scans(statement: &CompiledStatement) -> Vec<String> {
    let steps: Vec<_> = statement.query_plan.lines().map(|step| step.trim().to_owned()).collect();
    let is_computed = |name: &str| {
        ["MATERIALIZE", "CO-ROUTINE"].iter().any(|kind| steps.contains(&format!("{kind} {name}")))
    };
    let is_stored = |name: &str| {
        !is_computed(name) && !name.contains("CONSTANT ROW") && !name.contains("VIRTUAL TABLE")
    };
    let is_scan = |step: &&String| step.strip_prefix("SCAN ").is_some_and(is_stored);
    steps.iter().filter(is_scan).cloned().collect()
}
