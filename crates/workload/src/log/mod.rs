//! The file of `--replay`. It is read once to learn what it holds, and again for each run.

mod line;
mod lines;
mod routes;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use self::line::Omission;
use self::lines::{Lines, Snapshot};
use self::routes::{Census, Routes};
use crate::database::IsCancelled;
use crate::outgoing::Outgoing;

const SECOND_US: i64 = 1_000_000;
const GZIP: [u8; 2] = [0x1f, 0x8b];

pub struct Log {
    snapshot: Snapshot,
    has_bodies: bool,
    has_whole_seconds: bool,
    first_us: i64,
    routes: Routes,
    /// For each reason: how many lines, and the number of the first.
    omissions: BTreeMap<Omission, (u64, u64)>,
    pub request_count: u64,
    /// From the first request to just after the last.
    pub length: Duration,
}

/// A request, with its time after the first and its position among the routes.
pub struct Logged {
    pub at: Duration,
    pub route: usize,
    pub request: Outgoing,
}

impl Log {
    pub fn open(path: &Path, cancelled: IsCancelled) -> Result<Self> {
        let log = snapshot(path).and_then(|snapshot| Self::survey(snapshot, cancelled));
        log.with_context(|| format!("in {}", path.display()))
    }

    fn survey(snapshot: Snapshot, cancelled: IsCancelled) -> Result<Self> {
        let has_bodies = any_body(&snapshot, cancelled)?;
        let mut lines = Lines::new(snapshot.clone(), has_bodies);
        let (mut census, mut omissions) = (Census::default(), BTreeMap::new());
        let (mut request_count, mut span_us, mut has_whole_seconds) = (0, None, true);
        while let Some(line) = lines.read()? {
            ensure!(!cancelled(), "cancelled");
            match line {
                Ok(line) => {
                    census.add(&line);
                    request_count += 1;
                    span_us.get_or_insert((line.time_us, 0)).1 = line.time_us;
                    has_whole_seconds &= line.time_us % SECOND_US == 0;
                }
                Err(omission) => omissions.entry(omission).or_insert((0, lines.number)).0 += 1,
            }
        }
        let Some((first_us, last_us)) = span_us else {
            bail!(
                "it has no request to send. Expected the common or combined log format, or JSON \
                 lines with time, method and path. {}",
                sentences(&omissions).join(" ")
            );
        };
        // Such lines go out at once, which would be a flood that never happened.
        let read_count = request_count + omissions.get(&Omission::OutOfOrder).map_or(0, |it| it.0);
        ensure!(
            lines.early_count <= 2.max(read_count / 4),
            "{} lines are earlier than one above them: sort it by time, oldest first",
            lines.early_count
        );
        let length_us = last_us - first_us + if has_whole_seconds { SECOND_US } else { 1 };
        Ok(Self {
            snapshot,
            has_bodies,
            has_whole_seconds,
            first_us,
            routes: census.routes(),
            omissions,
            request_count,
            length: Duration::from_micros(length_us as u64),
        })
    }

    /// The busiest first.
    pub fn route_names(&self) -> &[String] {
        &self.routes.names
    }

    /// A sentence on each kind of line that is left out.
    pub fn omissions(&self) -> Vec<String> {
        sentences(&self.omissions)
    }

    /// In the order of the log. Where it has whole seconds, the requests of each are spread evenly.
    pub fn requests(&self) -> impl Iterator<Item = io::Result<Logged>> {
        let open = || Lines::new(self.snapshot.clone(), self.has_bodies);
        let (mut lines, mut spreader) =
            (open(), self.has_whole_seconds.then(|| Spreader::new(open())));
        let mut next = move || {
            let Some(line) = lines.read_sendable()? else { return Ok(None) };
            let offset_us = spreader.as_mut().map_or(Ok(0), Spreader::next_offset_us)?;
            let at = Duration::from_micros((line.time_us - self.first_us + offset_us) as u64);
            Ok(Some(Logged { at, route: self.routes.of(&line), request: line.request }))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

fn snapshot(path: &Path) -> Result<Snapshot> {
    let metadata = path.metadata().context("cannot read it")?;
    ensure!(metadata.is_file(), "it is read more than once, so it must be an ordinary file");
    let (file, mut start) = (File::open(path).context("cannot read it")?, [0; 2]);
    file.read_at(&mut start, 0)?;
    ensure!(start != GZIP, "it is compressed: unpack it with gunzip");
    Ok(Snapshot { file: Arc::new(file), offset: 0, length: metadata.len() })
}

/// Only JSON can have one, so the first request tells whether to read on.
fn any_body(snapshot: &Snapshot, cancelled: IsCancelled) -> Result<bool> {
    let mut lines = Lines::new(snapshot.clone(), true);
    while let Some(line) = lines.read_sendable()?.filter(|_| !cancelled()) {
        if line.has_body != Some(false) {
            return Ok(line.has_body.is_some());
        }
    }
    Ok(false)
}

fn sentences(omissions: &BTreeMap<Omission, (u64, u64)>) -> Vec<String> {
    let sentence = |(omission, (count, first)): (&Omission, &(u64, u64))| {
        format!("Left out {count} line(s) of the log, from line {first} on: {}.", omission.reason())
    };
    omissions.iter().map(sentence).collect()
}

/// Reads a second ahead to count its lines, and so need not keep them.
struct Spreader {
    ahead: Lines,
    /// Of the line that was read last, which starts the next second.
    next_time_us: Option<i64>,
    count: i64,
    done: i64,
}

impl Spreader {
    fn new(ahead: Lines) -> Self {
        Self { ahead, next_time_us: None, count: 0, done: 0 }
    }

    fn next_offset_us(&mut self) -> io::Result<i64> {
        if self.done == self.count {
            let mut read = || io::Result::Ok(self.ahead.read_sendable()?.map(|line| line.time_us));
            let second = if self.count == 0 { read()? } else { self.next_time_us };
            (self.count, self.done, self.next_time_us) = (1, 0, read()?);
            while second.is_some() && self.next_time_us == second {
                (self.count, self.next_time_us) = (self.count + 1, read()?);
            }
        }
        self.done += 1;
        Ok((self.done - 1) * SECOND_US / self.count)
    }
}
