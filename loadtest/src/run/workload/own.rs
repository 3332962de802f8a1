//! The requests of a user's own file or log.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use own_workload::database::{self, Trial};
use own_workload::log::Log;
use own_workload::{RequestFile, Sampler, SqlFile};
use rosetta_generator::{Listed, Requests, Timeline};

use super::{Token, Workload};
use crate::interrupt;
use crate::plan::recording::RecordedLoad;
use crate::plan::{REPLAY, Sampling};

/// The name of the probe among the endpoints. No name in a file has a slash.
pub const PROBE: &str = "/health";

#[derive(Clone)]
pub(super) struct Own {
    /// The key is the endpoint.
    requests: BTreeMap<String, Requests>,
    /// Each database's share of the calls. Empty for a service, of which we know nothing.
    pub db_shares: Vec<f64>,
}

impl Own {
    pub fn has_probe(&self) -> bool {
        self.requests.contains_key(PROBE)
    }

    pub fn requests(&self, name: &str, dbs: Range<usize>) -> Result<Requests> {
        let mut requests = self.requests.get(name).context("no such endpoint")?.clone();
        if let Requests::Call { first_db, db_weights, .. } = &mut requests {
            let add = |total: &mut f64, share| {
                *total += share;
                Some(*total)
            };
            *first_db = dbs.start;
            *db_weights = self.db_shares[dbs].iter().scan(0.0, add).collect();
        }
        Ok(requests)
    }

    /// What is sent to a service, without any secret.
    pub fn outlines(&self) -> impl Iterator<Item = String> {
        self.requests.values().map(|requests| match requests {
            Requests::Request(request) => request.outline(),
            Requests::Listed(probe) => probe.paths.concat(),
            Requests::Call { .. } | Requests::Logged(_) => String::new(),
        })
    }
}

impl Workload {
    fn own(requests: impl IntoIterator<Item = (String, Requests)>) -> Self {
        let own = Own { requests: requests.into_iter().collect(), db_shares: Vec::new() };
        Self { tokens: vec![Token::default()], own: Some(own), ..Self::default() }
    }

    /// Tries each call on the database at `path`, and prints what it warns of.
    pub fn of_sql(file: &SqlFile, path: &Path, trial: Trial, seed: u64) -> Result<Self> {
        let checked = database::check(file, path, trial, &mut Sampler::new(seed, u64::MAX, None));
        interrupt::check()?;
        let checked = checked?;
        checked.warnings.iter().for_each(|text| eprintln!("Warning: the call {text}."));
        checked.idle_writes.iter().for_each(|text| eprintln!("Warning: {text}"));
        let calls = checked.entries.into_iter().map(|entry| {
            let name = entry.name.clone();
            (name, Requests::Call { entry: Arc::new(entry), first_db: 0, db_weights: Vec::new() })
        });
        let left_out = file.left_out.iter().filter(|files| files.may_matter);
        Ok(Self {
            partial_sample: checked.partial_sample,
            notes: left_out
                .map(|files| files.sentence.clone())
                .chain(checked.idle_writes)
                .collect(),
            ..Self::own(calls.chain([probe("/health")]))
        })
    }

    /// Spreads the calls over this many equal databases, of which the first is the busiest.
    pub fn spread_over(&self, databases: usize, sampling: Sampling) -> Self {
        let db_shares = sampling.shares(&vec![1; databases]);
        Self {
            tokens: db_shares.iter().map(|_| Token::default()).collect(),
            own: self.own.clone().map(|own| Own { db_shares, ..own }),
            partial_sample: self.partial_sample,
            notes: self.notes.clone(),
            ..Self::default()
        }
    }

    pub fn of_requests(file: &RequestFile, sampling: Sampling) -> Self {
        let requests = file.requests.iter().cloned().map(|mut request| {
            request.entry.set_skew(sampling.skew);
            (request.entry.name.clone(), Requests::Request(Arc::new(request)))
        });
        Self::own(requests.chain(file.health.as_deref().map(probe)))
    }

    pub fn of_log(log: &Arc<Log>) -> Self {
        let requests = Requests::Logged(Timeline::Log(log.clone()));
        Self { notes: log.warnings(), ..Self::own([(REPLAY.to_owned(), requests)]) }
    }

    pub fn of_recording(load: &Arc<RecordedLoad>) -> Self {
        let requests = Requests::Logged(Timeline::Recording(load.traffic.clone()));
        let own = Self::own([(REPLAY.to_owned(), requests), probe("/health")]);
        Self { notes: load.recording.notes.clone(), ..own }
    }
}

fn probe(path: &str) -> (String, Requests) {
    (PROBE.to_owned(), Requests::Listed(Listed::get(path)))
}
