//! The changes that a recording's diagnosis suggests.

use anyhow::Result;
use own_workload::database;
use rosetta_protocol::{Pragmas, Strategy};
use rosetta_results::diagnosis::{Finding, Kind};

use super::RecordedLoad;
use crate::lists::distinct;
use crate::record::Edit;

const CHUNK_REPEATS: usize = 25;
/// A job is divided into at least this many chunks.
const MIN_CHUNKS: usize = 4;
/// With three strategies, these edits make at most ten changes.
const MAX_EDITS: usize = 3;
const MAX_INDEXED_TEXTS: usize = 2;

/// What may cure one culprit.
#[derive(Default)]
pub struct Remedy {
    pub edits: Vec<Edit>,
    pub strategies: Vec<Strategy>,
}

impl Remedy {
    pub fn of(finding: &Finding, load: &RecordedLoad) -> Result<Self> {
        let is_of_job = finding.route.is_none();
        let (edit, strategies): (_, &[_]) = match finding.kind {
            Kind::LongTransaction | Kind::SharedConnection | Kind::CompetingWrites => {
                (chunks(load).filter(|_| is_of_job), &[Strategy::PoolWriter, Strategy::Split])
            }
            Kind::SqlOnWorkers => {
                (chunks(load).filter(|_| is_of_job), &[Strategy::R2d2, Strategy::PoolWriter])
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
        let edits = index.into_iter().chain(edit).collect();
        Ok(Self { edits, strategies: strategies.to_vec() })
    }

    /// Whether one of these changes has a part of the remedy.
    pub fn is_tried(&self, changes: &[Vec<Edit>]) -> bool {
        changes.iter().flatten().any(|tried| {
            let is_alike = |edit| std::mem::discriminant(edit) == std::mem::discriminant(tried);
            self.edits.iter().any(is_alike)
                || self
                    .strategies
                    .iter()
                    .any(|strategy| *tried == Edit::Strategy(strategy.to_string()))
        })
    }
}

/// Returns each edit alone, and then all of them together. The indexes count as one edit.
pub fn edits(remedies: &[Remedy]) -> Vec<Vec<Edit>> {
    let mut edits = distinct(remedies.iter().flat_map(|remedy| remedy.edits.clone()));
    let indexes = edits.extract_if(.., |edit| matches!(edit, Edit::SetupSql(_)));
    let indexes =
        indexes.filter_map(|edit| if let Edit::SetupSql(sql) = edit { Some(sql) } else { None });
    let indexes = indexes.reduce(|a, b| format!("{a}; {b}"));
    edits.splice(..0, indexes.map(Edit::SetupSql));
    edits.truncate(MAX_EDITS);
    distinct(edits.iter().map(|edit| vec![edit.clone()]).chain([edits.clone()]))
}

/// sqlite-split is always among them, so that a report can say when it would gain nothing.
pub fn strategies(remedies: &[Remedy]) -> Vec<Strategy> {
    let suggested = remedies.iter().flat_map(|remedy| remedy.strategies.clone());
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

fn index(finding: &Finding, load: &RecordedLoad) -> Result<Option<Edit>> {
    // A finding has the start of its statement, on one line.
    let Some(start) = finding.sql.as_deref().map(|sql| sql.trim_end_matches('…')) else {
        return Ok(None);
    };
    let texts = load.recording.texts.iter();
    let texts = texts.filter(|text| crate::text::one_line(&text.shown).starts_with(start));
    for text in texts.take(MAX_INDEXED_TEXTS) {
        if let Some(sql) = database::suggest_index(&load.databases[text.database], &text.sql)? {
            return Ok(Some(Edit::SetupSql(sql)));
        }
    }
    Ok(None)
}
