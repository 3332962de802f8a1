//! The changes that a recording's diagnosis suggests.

use std::mem::discriminant;

use anyhow::Result;
use own_workload::database;
use rosetta_protocol::{Pragmas, Strategy};
use rosetta_results::diagnosis::{Finding, Kind};

use super::RecordedLoad;
use crate::lists::distinct;
use crate::record::Edit;

const CHUNK_REPEATS: u64 = 25;
/// A job is divided into at least this many chunks.
const MIN_CHUNKS: u64 = 4;
/// With three strategies, these edits make at most ten changes.
const MAX_EDITS: usize = 3;
const MAX_INDEXED_TEXTS: usize = 2;

/// What may cure one culprit.
pub struct Remedy {
    /// The SQL that creates an index.
    index: Option<String>,
    edit: Option<Edit>,
    strategies: &'static [Strategy],
}

impl Remedy {
    pub fn of(finding: &Finding, load: &RecordedLoad) -> Result<Self> {
        let chunks = chunks(load).filter(|_| finding.route.is_none());
        let (edit, strategies): (_, &[_]) = match finding.kind {
            Kind::LongTransaction | Kind::SharedConnection | Kind::CompetingWrites => {
                (chunks, &[Strategy::PoolWriter, Strategy::Split])
            }
            Kind::SqlOnWorkers => {
                (chunks, &[Strategy::R2d2, Strategy::PoolWriter, Strategy::Split])
            }
            Kind::IdleTransaction if load.recording.calls().any(|call| call.script.idles()) => {
                (Some(Edit::AwaitsOutside), &[])
            }
            Kind::RollbackJournal => (wal(load), &[]),
            Kind::CommitSync if wal(load).is_some() => (wal(load), &[]),
            Kind::CommitSync => (Some(pragma("synchronous=normal")), &[Strategy::Split]),
            Kind::BusyConnections => (None, &[Strategy::PoolWriter, Strategy::Split]),
            Kind::Checkpoint => (None, &[Strategy::Split]),
            _ => (None, &[]),
        };
        let index = if finding.is_scan() { index(finding, load)? } else { None };
        Ok(Self { index, edit, strategies })
    }

    /// Whether one of these changes has a part of the remedy.
    pub fn is_tried(&self, changes: &[Vec<Edit>]) -> bool {
        changes.iter().flatten().any(|tried| match tried {
            Edit::SetupSql(_) => self.index.is_some(),
            Edit::Strategy(name) => self.strategies.iter().any(|it| it.name() == name),
            Edit::ServerFlags(flags) if let Some(Edit::Pragma(pragma)) = &self.edit => {
                flags.iter().any(|flag| flag.to_lowercase().ends_with(pragma))
            }
            _ => self.edit.as_ref().map(discriminant) == Some(discriminant(tried)),
        })
    }
}

/// Returns each edit alone, and then all of them together. The indexes count as one edit.
pub fn edits(remedies: &[Remedy]) -> Vec<Vec<Edit>> {
    let indexes = distinct(remedies.iter().filter_map(|remedy| remedy.index.as_deref()));
    let indexes = (!indexes.is_empty()).then(|| Edit::SetupSql(indexes.join("; ")));
    let others = distinct(remedies.iter().filter_map(|remedy| remedy.edit.clone()));
    let edits = Vec::from_iter(indexes.into_iter().chain(others).take(MAX_EDITS));
    distinct(edits.iter().map(|edit| vec![edit.clone()]).chain([edits.clone()]))
}

/// sqlite-split is always among the strategies, so that a report can say when it would gain nothing.
pub fn strategies(remedies: &[Remedy]) -> Vec<Strategy> {
    let suggested = remedies.iter().flat_map(|remedy| remedy.strategies).copied();
    distinct(suggested.chain([Strategy::Split]))
}

fn pragma(text: &str) -> Edit {
    Edit::Pragma(text.to_owned())
}

/// Returns `None` if the recorded databases are in WAL mode already.
pub fn wal(load: &RecordedLoad) -> Option<Edit> {
    let pragmas = Pragmas { overrides: load.recording.pragmas.clone(), ..Pragmas::default() };
    (!pragmas.is_wal()).then(|| pragma("journal_mode=wal"))
}

fn chunks(load: &RecordedLoad) -> Option<Edit> {
    let repeat = load.recording.job_kinds.iter().map(|kind| kind.repeat).max()?;
    let size = CHUNK_REPEATS.min(repeat / MIN_CHUNKS);
    (size > 0).then_some(Edit::Chunks(size as u32))
}

fn index(finding: &Finding, load: &RecordedLoad) -> Result<Option<String>> {
    // A finding has the start of its statement, on one line.
    let Some(start) = finding.sql.as_deref().map(|sql| sql.trim_end_matches('…')) else {
        return Ok(None);
    };
    let texts = load.recording.texts.iter();
    let texts = texts.filter(|text| crate::text::one_line(&text.masked).starts_with(start));
    for text in texts.take(MAX_INDEXED_TEXTS) {
        if let Some(sql) = database::suggest_index(&load.databases[text.database], &text.sql)? {
            return Ok(Some(sql));
        }
    }
    Ok(None)
}
