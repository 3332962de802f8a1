//! A `[[job]]` of a SQL file: a transaction that the server runs by the clock.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toml::Spanned;

use crate::database::{CompiledCall, CompiledStatement};
use crate::entry::{Params, RowSource};
use crate::sql_file::{OneOrMore, RawCall};
use crate::{Call, Entry};

const MIN_PERIOD: Duration = Duration::from_millis(10);
const MAX_PERIOD: Duration = Duration::from_secs(3600);
const MAX_REPEAT: u32 = 1_000_000;
/// A run's values are drawn before it begins, so that drawing them holds no lock.
pub const MAX_RUN_BYTES: usize = 256 << 20;
/// What a statement or a value takes in memory, apart from its text.
const OVERHEAD_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct Job {
    pub call: Call,
    /// The time from the start of one run to the start of the next.
    pub every: Duration,
    /// How often a run executes the call's statements, each time with new values.
    pub repeat: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawJob {
    name: Spanned<String>,
    every: toml::Value,
    sql: OneOrMore,
    #[serde(default)]
    params: Params,
    rows: Option<RowSource>,
    repeat: Option<i64>,
}

impl Job {
    /// `text` is the content of the file at `path`.
    pub(crate) fn new(path: &Path, text: &str, raw: RawJob) -> Result<Self> {
        let RawJob { name, every, sql, params, rows, repeat } = raw;
        let call = RawCall { name, sql, params, rows, weight: None, slo_p99: None };
        let call = Call::new(path, text, call)?;
        let label = call.entry.label();
        let every = every.as_str().and_then(|text| humantime::parse_duration(text.trim()).ok());
        let every = every.filter(|every| (MIN_PERIOD..=MAX_PERIOD).contains(every));
        let every = every.with_context(|| {
            format!("{label}: every takes a time from \"10ms\" to \"1h\", such as \"3s\"")
        })?;
        let repeat = u32::try_from(repeat.unwrap_or(1)).ok();
        let repeat = repeat.filter(|repeat| (1..=MAX_REPEAT).contains(repeat));
        let repeat = repeat.with_context(|| format!("{label}: repeat takes 1 to {MAX_REPEAT}"))?;
        Ok(Self { call, every, repeat })
    }

    /// Returns the most memory that the values of one run take, or fails if that is too much.
    /// `entry` is the job's own, with its rows.
    pub(crate) fn run_bytes(&self, entry: &Entry, call: &CompiledCall) -> Result<usize> {
        let of_statement = |CompiledStatement { params, .. }: &CompiledStatement| {
            entry.max_bytes(params.iter().map(String::as_str)) + OVERHEAD_BYTES * (1 + params.len())
        };
        let repeat_bytes: usize = call.statements.iter().map(of_statement).sum();
        let bytes = repeat_bytes.saturating_mul(self.repeat as usize);
        ensure!(
            bytes <= MAX_RUN_BYTES,
            "{}: the values of one run can take over {} MiB: lower repeat",
            entry.label(),
            MAX_RUN_BYTES >> 20
        );
        Ok(bytes)
    }
}
