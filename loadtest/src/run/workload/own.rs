//! The requests of a user's own file, drawn from the seed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use own_workload::{Entry, MAX_BODY_BYTES, RequestFile, SqlFile, Values, database};
use rand_pcg::Pcg64;

use super::{Requests, Token, Workload};
use crate::interrupt;
use crate::plan::sampling::{self, MIN_SAMPLED_BLOCKS};
use crate::plan::{Access, Sampling};

/// The name of the probe among the endpoints. No name in a file has a slash.
pub const PROBE: &str = "/health";
/// Over all endpoints. The load test and oha each hold the requests in memory.
const MAX_DRAWN_BYTES: usize = 128 << 20;
/// How many paths oha picks a database from, at least.
const DATABASE_PATHS: u64 = 5000;

/// By endpoint.
pub(super) struct Drawn {
    pub requests: BTreeMap<String, Requests>,
    /// If so, each endpoint but the probe gets a path for each database.
    pub is_sql: bool,
}

impl Drawn {
    pub fn has_probe(&self) -> bool {
        self.requests.contains_key(PROBE)
    }

    pub fn requests(&self, name: &str, all: &[Token], some: Range<usize>) -> Result<Requests> {
        let mut requests = self.requests.get(name).context("no such endpoint")?.clone();
        if self.is_sql && name != PROBE {
            let is_single = some.len() == 1;
            let paths = some.flat_map(|number| {
                let count = all[number].line_count.filter(|_| !is_single).unwrap_or(1);
                std::iter::repeat_n(format!("/sql/{number}/{name}"), count)
            });
            requests.paths = paths.collect();
        }
        Ok(requests)
    }
}

/// Draws each endpoint's part of the sample.
struct Drawing {
    random: Pcg64,
    count_per_weight: f64,
    max_bytes_each: usize,
    drawn: u64,
    /// Whether some endpoint has more possible requests than were drawn.
    is_partial: bool,
}

impl Drawing {
    fn new(entries: &[&Entry], sampling: Sampling) -> Self {
        let weights: f64 = entries.iter().map(|entry| f64::from(entry.weight)).sum();
        let count = Sampling { working_set: None, ..sampling }.sampled_blocks();
        Self {
            random: sampling.random(),
            count_per_weight: count as f64 / weights,
            max_bytes_each: MAX_DRAWN_BYTES / entries.len(),
            drawn: 0,
            is_partial: false,
        }
    }

    /// `keep` stores a request, and tells its size.
    fn draw(&mut self, entry: &Entry, mut keep: impl FnMut(Values) -> Result<usize>) -> Result<()> {
        let possible = entry.params.values().map(|p| p.value_count()).fold(1, u64::saturating_mul);
        let share = (self.count_per_weight * f64::from(entry.weight)) as u64;
        let wanted = if possible == 1 { 1 } else { share.max(MIN_SAMPLED_BLOCKS) };
        let (mut count, mut bytes) = (0, 0);
        while count < wanted && bytes < self.max_bytes_each {
            bytes += keep(entry.draw(&mut self.random)).with_context(|| entry.label())?;
            count += 1;
        }
        self.drawn += count.max(if possible > count { 0 } else { share });
        self.is_partial |= possible > count;
        Ok(interrupt::check()?)
    }

    fn finish(self, requests: BTreeMap<String, Requests>, is_sql: bool) -> Workload {
        Workload {
            tokens: vec![Token::default()],
            own: Some(Drawn { requests, is_sql }),
            partial_sample: self.is_partial.then_some(self.drawn),
            ..Workload::default()
        }
    }
}

impl Workload {
    /// Tries each call on the database at `path`, and prints what it warns of.
    pub fn of_sql(
        file: &SqlFile,
        path: &Path,
        checks_foreign_keys: bool,
        sampling: Sampling,
    ) -> Result<Self> {
        let entries: Vec<_> = file.calls.iter().map(|call| &call.entry).collect();
        let mut drawing = Drawing::new(&entries, sampling);
        let cancelled = || interrupt::check().is_err();
        let checked =
            database::check(file, path, checks_foreign_keys, &mut drawing.random, cancelled);
        interrupt::check()?;
        let checked = checked?;
        checked.warnings.iter().for_each(|text| eprintln!("Warning: the call {text}."));
        drawing.is_partial = checked.is_sampled;
        let mut requests = BTreeMap::from([(PROBE.to_owned(), Requests::get("/health"))]);
        for entry in &checked.entries {
            let mut bodies = String::new();
            drawing.draw(entry, |values| {
                let body = serde_json::to_string(&values)?;
                ensure!(body.len() <= MAX_BODY_BYTES, "its values pass {MAX_BODY_BYTES} bytes");
                bodies.extend([&body, "\n"]);
                Ok(body.len())
            })?;
            requests.insert(entry.name.clone(), Requests::post_json(Vec::new(), bodies));
        }
        Ok(drawing.finish(requests, true))
    }

    /// The same calls for this many equal databases, the first being the busiest.
    pub fn spread_over(&self, databases: usize, sampling: Sampling) -> Self {
        let counts = sampling::line_counts(&sampling.shares(&vec![1; databases]), DATABASE_PATHS);
        let token = |count| Token { line_count: Some(count), ..Token::default() };
        Self {
            tokens: counts.into_iter().map(token).collect(),
            own: self.own.as_ref().map(|own| Drawn { requests: own.requests.clone(), ..*own }),
            partial_sample: self.partial_sample,
            ..Self::default()
        }
    }

    pub fn of_requests(file: &RequestFile, access: &Access, sampling: Sampling) -> Result<Self> {
        let entries: Vec<_> = file.requests.iter().map(|request| &request.entry).collect();
        let mut drawing = Drawing::new(&entries, sampling);
        let probe = |path: &String| {
            (PROBE.to_owned(), Requests { access: access.clone(), ..Requests::get(path) })
        };
        let mut all: BTreeMap<_, _> = file.health.iter().map(probe).collect();
        for request in &file.requests {
            let (mut paths, mut bodies) = (Vec::new(), String::new());
            drawing.draw(&request.entry, |values| {
                let (path, body) = (request.path(&values)?, request.body(&values)?);
                let bytes = path.len() + body.as_ref().map_or(0, String::len);
                paths.push(path);
                bodies.extend(body.map(|body| body + "\n"));
                Ok(bytes)
            })?;
            if paths.iter().all(|path| *path == paths[0]) {
                paths.truncate(1);
            }
            let (method, content_type) = (request.method.clone(), request.content_type());
            let requests = Requests { method, paths, bodies, content_type, access: access.clone() };
            all.insert(request.entry.name.clone(), requests);
        }
        Ok(drawing.finish(all, false))
    }
}
