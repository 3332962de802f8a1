//! Asks SQLite for each call's parameters and columns, and whether the call writes.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use rusqlite::types::Value;

use super::resolve::Resolver;
use super::{Sandbox, explain_error, open_confined, without_leading_comments};
use crate::value::{bytes_of, to_sql};
use crate::{Call, Entry, Job, Sampler, SqlFile, Values};

/// No statement that starts with one of these can reach another file, end a transaction, or change
/// the schema or the connection.
const VERBS: [&str; 7] = ["SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "VALUES"];
const MARK: char = '\u{1}';
/// Each statement that names a parameter gets its own copy of the value.
const MAX_BOUND_BYTES: usize = 64 << 20;

pub struct CompiledFile {
    pub calls: Vec<CompiledCall>,
    pub jobs: Vec<CompiledJob>,
}

pub struct CompiledJob {
    pub call: CompiledCall,
    /// The entry has its rows, and every `from` is replaced by its values.
    pub entry: Entry,
    pub every: Duration,
    pub repeat: u32,
    /// The most memory that the values of one run take.
    pub run_bytes: usize,
}

pub struct CompiledCall {
    pub name: String,
    pub is_write: bool,
    pub statements: Vec<CompiledStatement>,
}

pub struct CompiledStatement {
    /// The SQL has `?1`, `?2` and so on for the parameters, since sqlx takes no names.
    pub sql: String,
    /// The names are in the order of the parameters' numbers.
    pub params: Vec<String>,
    pub columns: Vec<String>,
    pub is_write: bool,
}

impl CompiledCall {
    pub(super) fn params(&self) -> BTreeSet<&str> {
        self.statements.iter().flat_map(|statement| &statement.params).map(String::as_str).collect()
    }

    /// Returns the parameters of each statement. An error names the parameter.
    pub fn bind(&self, values: &Values) -> Result<Vec<Vec<Value>>> {
        let mut bytes = 0;
        let mut bind = |name: &String| {
            let value = to_sql(values.get(name).with_context(|| format!("{name}: missing"))?);
            let value = value.with_context(|| {
                format!("{name}: expected a 64-bit number, a string, null or {{\"hex\": \"..\"}}")
            })?;
            bytes += bytes_of((&value).into());
            ensure!(bytes <= MAX_BOUND_BYTES, "{name}: the statements get over 64 MiB in all");
            Ok(value)
        };
        self.statements
            .iter()
            .map(|statement| statement.params.iter().map(&mut bind).collect())
            .collect()
    }
}

/// Prepares each call and job on the database at `path`, and runs none.
pub fn compile(file: &SqlFile, path: &Path) -> Result<CompiledFile> {
    let sampler = &mut Sampler::new(1, 0, None);
    let sandbox = &mut Sandbox { connection: open_confined(path)?, sampler, cancelled: || false };
    compile_file(sandbox, file, &mut Resolver::new(file))
        .with_context(|| format!("in {}", file.path.display()))
}

pub(super) fn compile_file(
    sandbox: &mut Sandbox,
    file: &SqlFile,
    resolver: &mut Resolver,
) -> Result<CompiledFile> {
    let calls = file.calls.iter().map(|call| compile_call(&sandbox.connection, call));
    let calls = calls.collect::<Result<_>>()?;
    let jobs = file.jobs.iter().map(|job| compile_job(sandbox, job, resolver));
    Ok(CompiledFile { calls, jobs: jobs.collect::<Result<_>>()? })
}

fn compile_job(sandbox: &mut Sandbox, job: &Job, resolver: &mut Resolver) -> Result<CompiledJob> {
    let call = compile_call(&sandbox.connection, &job.call)?;
    let entry = resolver.resolve(sandbox, &job.call.entry, &call)?;
    let run_bytes = job.run_bytes(&entry, &call)?;
    Ok(CompiledJob { call, entry, every: job.every, repeat: job.repeat, run_bytes })
}

fn compile_call(connection: &Connection, call: &Call) -> Result<CompiledCall> {
    let statements = call.statements.iter().map(|sql| compile_statement(connection, sql));
    let statements = statements.collect::<Result<Vec<_>>>().with_context(|| call.entry.label())?;
    let is_write = statements.iter().any(|statement| statement.is_write);
    let compiled = CompiledCall { name: call.entry.name.clone(), is_write, statements };
    call.entry.check_used(&compiled.params())?;
    Ok(compiled)
}

pub(super) fn compile_statement(connection: &Connection, sql: &str) -> Result<CompiledStatement> {
    let sql = without_leading_comments(sql);
    let verb = sql.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    ensure!(
        VERBS.iter().any(|known| known.eq_ignore_ascii_case(verb)),
        "expected one of {}, not {sql:.30?}; a call is a transaction already",
        VERBS.join(", ")
    );
    Ok(compile_unchecked(connection, sql)?.0)
}

/// Takes a statement of any kind. Also returns the number that each parameter has in `sql`.
pub(super) fn compile_unchecked(
    connection: &Connection,
    sql: &str,
) -> Result<(CompiledStatement, Vec<usize>)> {
    ensure!(!sql.contains([MARK, '\0']), "the SQL has a control character");
    let mut prepared = connection.prepare(sql).map_err(explain_error)?;
    let count = prepared.parameter_count();
    // SQLite's own tokenizer puts the marks in, so a colon in a string or a comment is left alone.
    let mut marked_with = |numbers: &[usize]| {
        for (number, new_number) in numbers.iter().zip(1..) {
            prepared.raw_bind_parameter(*number, format!("{MARK}?{new_number}{MARK}"))?;
        }
        prepared.expanded_sql().context("the SQL is too long")
    };
    // `?3` alone counts as three parameters, so those that are used get new numbers.
    let marked = marked_with(&Vec::from_iter(1..=count))?;
    let marks = marked.split(MARK).skip(1).step_by(2);
    let used: HashSet<usize> = marks.filter_map(|mark| mark.get(1..)?.parse().ok()).collect();
    let used = Vec::from_iter((1..=count).filter(|number| used.contains(number)));
    let marked = marked_with(&used)?;
    let name = |&number: &usize| match prepared.parameter_name(number) {
        Some(name) if !name.starts_with('?') => name[1..].to_owned(),
        _ => number.to_string(),
    };
    let params = used.iter().map(name).collect();
    let sql = marked.replace(&format!("'{MARK}?"), "?").replace(&format!("{MARK}'"), "");
    let columns = prepared.column_names().map(str::to_owned).collect();
    Ok((CompiledStatement { sql, params, columns, is_write: !prepared.readonly() }, used))
}

/// Returns a line for each step of the plan, indented under its parent.
pub fn query_plan(connection: &Connection, sql: &str) -> rusqlite::Result<String> {
    let mut explained = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
    let mut steps = explained.raw_query();
    let mut parents = Vec::<i64>::new();
    let mut lines = Vec::new();
    while let Some(step) = steps.next()? {
        let parent: i64 = step.get(1)?;
        let text: String = step.get(3)?;
        parents.truncate(parents.iter().position(|&id| id == parent).map_or(0, |found| found + 1));
        lines.push("  ".repeat(parents.len()) + &text);
        parents.push(step.get(0)?);
    }
    Ok(lines.join("\n"))
}
