//! Finds the writes that mostly change no row, and the searches that mostly find none. Both cost
//! next to nothing.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, params_from_iter};

use super::{CALL_TIME_LIMIT, CompiledCall, CompiledJob, CompiledStatement, Sandbox};
use crate::{Entry, Values};

const MAX_WRITES: f64 = 100_000.0;
const MAX_TIME: Duration = Duration::from_secs(2);
/// Each call is tried this often if time allows, since fewer tries would say little.
const MIN_TRIES: u64 = 20;

/// Runs the writes of one run in their mix, since one may use up what another adds, and rolls them
/// back. Returns a sentence on each write that mostly changes no row.
pub fn writes(
    sandbox: &mut Sandbox,
    entries: &[Entry],
    calls: &[CompiledCall],
    call_count: u64,
) -> Result<Vec<String>> {
    let writes: Vec<_> = entries.iter().zip(calls).filter(|(_, call)| call.is_write).collect();
    let running_weights = writes.iter().scan(0.0, |total, (entry, _)| {
        *total += f64::from(entry.weight);
        Some(*total)
    });
    let running_weights: Vec<_> = running_weights.collect();
    let all_weights: f64 = entries.iter().map(|entry| f64::from(entry.weight)).sum();
    let share = running_weights.last().unwrap_or(&0.0) / all_weights;
    let mixed_count = (call_count as f64 * share).min(MAX_WRITES) as u64;

    sandbox.limit_time(CALL_TIME_LIMIT)?;
    let Sandbox { connection, sampler, .. } = sandbox;
    let _transaction = connection.unchecked_transaction()?;
    let started = Instant::now();
    let mut counts = vec![(0, 0); writes.len()];
    for turn in 0.. {
        let rarely_tried = || counts.iter().position(|&(tries, _)| tries < MIN_TRIES);
        let next = if turn < mixed_count {
            Some(sampler.weighted(&running_weights))
        } else {
            rarely_tried()
        };
        // A failure may have ended the transaction, and later writes would then stay.
        let may_go_on = started.elapsed() < MAX_TIME && !connection.is_autocommit();
        let Some(next) = next.filter(|_| may_go_on) else { break };
        let (entry, call) = writes[next];
        let (tries, idle) = &mut counts[next];
        *tries += 1;
        // A call that fails shows in the result by itself.
        *idle += u64::from(is_idle(connection, call, &entry.draw(sampler)).unwrap_or(false));
    }
    let idle = writes.iter().zip(counts).filter(|(_, (tries, idle))| 2 * idle > *tries);
    let sentence = |((entry, _), (tries, idle)): (&(&Entry, _), _)| {
        format!(
            "The call {} changed no row in {idle} of {tries} tries, so it looks faster than a real \
             write. Take its parameters from rows that exist: rows = {{ from = \"SELECT ...\" }}.",
            entry.name
        )
    };
    Ok(idle.map(sentence).collect())
}

/// Runs the start of one run of a job, and rolls it back. Returns a sentence if it changes no row.
pub fn job(sandbox: &mut Sandbox, job: &CompiledJob) -> Result<Option<String>> {
    sandbox.limit_time(CALL_TIME_LIMIT)?;
    let Sandbox { connection, sampler, .. } = sandbox;
    let _transaction = connection.unchecked_transaction()?;
    let CompiledJob { call, entry, repeat, .. } = job;
    let tries = u64::from(*repeat).min(MIN_TRIES);
    let mut changes_nothing = |_| is_idle(connection, call, &entry.draw(sampler)).unwrap_or(false);
    Ok((call.is_write && (0..tries).all(&mut changes_nothing)).then(|| {
        format!(
            "The job {} changed no row of the starting data, so it may cost less than yours does.",
            entry.name
        )
    }))
}

/// Returns a sentence on each read with a `MATCH` that mostly finds no row.
pub fn searches(
    sandbox: &mut Sandbox,
    entries: &[Entry],
    calls: &[CompiledCall],
) -> Result<Vec<String>> {
    let mut sentences = Vec::new();
    for (entry, call) in entries.iter().zip(calls).filter(|(_, call)| !call.is_write) {
        let is_match = |word: &str| word.eq_ignore_ascii_case("MATCH");
        let is_search = |each: &CompiledStatement| each.sql.split_whitespace().any(is_match);
        let Some(search) = call.statements.iter().position(is_search) else { continue };
        sandbox.limit_time(MAX_TIME)?;
        let mut prepared = sandbox.connection.prepare(&call.statements[search].sql)?;
        let mut empty = 0;
        for _ in 0..MIN_TRIES {
            let params = &call.bind(&entry.draw(sandbox.sampler))?[search];
            empty += u64::from(matches!(prepared.exists(params_from_iter(params)), Ok(false)));
        }
        if 2 * empty > MIN_TRIES {
            sentences.push(format!(
                "The call {} found no row of the starting data in {empty} of {MIN_TRIES} tries, \
                 so it looks faster than a real search. Search for words that your data has, with \
                 one_of or from. {{ words = 1 }} finds what a long {{ text = N }} wrote.",
                entry.name
            ));
        }
    }
    Ok(sentences)
}

fn is_idle(connection: &Connection, call: &CompiledCall, values: &Values) -> Result<bool> {
    let before = connection.total_changes();
    for (statement, params) in call.statements.iter().zip(call.bind(values)?) {
        let mut prepared = connection.prepare_cached(&statement.sql)?;
        if !prepared.readonly() {
            let mut rows = prepared.query(params_from_iter(params))?;
            while rows.next()?.is_some() {}
        }
    }
    Ok(connection.total_changes() == before)
}
