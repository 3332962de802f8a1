//! Reads the log of `--replay`: twice to learn what it holds, and again for each run.

mod common;
mod content;
mod format;
mod json;
mod keys;
mod line;
mod lines;
mod order;
mod routes;
mod statuses;
mod target;
mod times;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::format::Format;
use self::line::{Line, Omission};
use self::lines::{Lines, Snapshot};
use self::order::{Buffer, LateLines};
use self::routes::{RouteCounter, Routes};
use self::statuses::Statuses;
use crate::database::IsCancelled;
use crate::http_request::HttpRequest;

const SECOND_US: i64 = 1_000_000;
const GZIP: [u8; 2] = [0x1f, 0x8b];
const MAX_LATE_MIB: usize = 256;

pub struct Log {
    snapshot: Snapshot,
    format: Arc<Format>,
    first_us: i64,
    late: LateLines,
    routes: Routes,
    statuses: Statuses,
    notes: Vec<String>,
    pub request_count: u64,
    /// How many of the requests may change data.
    pub write_count: u64,
    /// The time from the first request to just after the last.
    pub length: Duration,
}

/// A request, with its time after the first and its position among the routes.
pub struct LoggedRequest {
    pub at: Duration,
    pub route: usize,
    pub request: HttpRequest,
}

impl Log {
    pub fn open(path: &Path, cancelled: IsCancelled) -> Result<Self> {
        let log = snapshot(path).and_then(|snapshot| Self::survey(snapshot, cancelled));
        log.with_context(|| format!("in {}", path.display()))
    }

    fn survey(snapshot: Snapshot, cancelled: IsCancelled) -> Result<Self> {
        let format = Format::detect(&snapshot, cancelled)?;
        let mut lines = Lines::new(snapshot.clone(), format.clone());
        let mut survey = Survey::default();
        while let Some(line) = lines.read()? {
            ensure!(!cancelled(), "cancelled");
            match line {
                Ok(line) => survey.add(line, &lines)?,
                Err(omission) => {
                    survey.warnings.entry(omission).or_insert((0, lines.number)).0 += 1
                }
            }
        }
        let notes = survey.notes();
        let (first_us, last_us) = survey.span_us.with_context(|| {
            format!(
                "it has no request to send. Expected the common or combined log format, or JSON \
                 lines with a time, a method and a path. {}",
                notes.join(" ")
            )
        })?;
        if let Some(&(count, first)) = survey.warnings.get(&Omission::OutOfOrder) {
            ensure!(
                count <= 2.max(survey.request_count / 10),
                "{count} lines, from line {first} on, are {}: sort it by time, oldest first",
                Omission::OutOfOrder.reason()
            );
        }
        let length_us = last_us - first_us + if format.has_whole_seconds { SECOND_US } else { 1 };
        Ok(Self {
            snapshot,
            format,
            first_us,
            late: survey.late,
            routes: survey.route_counter.routes(),
            statuses: survey.statuses,
            notes,
            request_count: survey.request_count,
            write_count: survey.write_count,
            length: Duration::from_micros(length_us as u64),
        })
    }

    /// Returns the busiest route first.
    pub fn route_names(&self) -> &[String] {
        &self.routes.names
    }

    /// Returns a sentence on each kind of line that is left out, and on each key that is not read.
    pub fn warnings(&self) -> Vec<String> {
        self.notes.clone()
    }

    /// Returns the requests in the order in which they began. Where a log has whole seconds, each
    /// second is filled evenly.
    pub fn requests(&self) -> impl Iterator<Item = io::Result<LoggedRequest>> {
        let sorted =
            || order::sorted(Lines::new(self.snapshot.clone(), self.format.clone()), &self.late);
        let spread = || order::spread_us(sorted().map(|line| Ok(line?.0)));
        let mut offsets_us = self.format.has_whole_seconds.then(spread).into_iter().flatten();
        sorted().map(move |line| {
            let (start_us, line) = line?;
            let offset_us = offsets_us.next().transpose()?.unwrap_or(0);
            Ok(LoggedRequest {
                at: Duration::from_micros((start_us - self.first_us + offset_us) as u64),
                route: self.routes.position(&line),
                request: HttpRequest { expect: self.statuses.expect(&line), ..line.request },
            })
        })
    }
}

/// What has been learned from the lines so far.
#[derive(Default)]
struct Survey {
    route_counter: RouteCounter,
    statuses: Statuses,
    /// This buffer finds the lines for which the buffer of a run will be too short.
    buffer: Buffer,
    late: LateLines,
    late_bytes: usize,
    /// The earliest and the latest start.
    span_us: Option<(i64, i64)>,
    request_count: u64,
    write_count: u64,
    has_unread_durations: bool,
    unread_query_key: Option<String>,
    /// Each reason has its count of lines, and the number of its first line.
    warnings: BTreeMap<Omission, (u64, u64)>,
}

impl Survey {
    /// `line` must be the line that `lines` returned last.
    fn add(&mut self, line: Line, lines: &Lines) -> Result<()> {
        self.route_counter.add(&line);
        self.statuses.add(&line);
        self.request_count += 1;
        self.write_count += u64::from(!line.request.method.is_safe());
        self.has_unread_durations |= line.has_unread_duration;
        self.unread_query_key = self.unread_query_key.take().or(line.unread_query_key.clone());
        let key @ (start_us, _) = lines.sort_key(&line);
        let (first_us, last_us) = self.span_us.unwrap_or((start_us, start_us));
        self.span_us = Some((first_us.min(start_us), last_us.max(start_us)));
        if self.buffer.is_too_late(key) {
            // A node of the map may be half empty.
            self.late_bytes += lines.length_bytes() + 2 * size_of::<Line>();
            self.late.insert(key, line);
        } else {
            self.buffer.push(key, line);
        }
        ensure!(
            self.late_bytes <= MAX_LATE_MIB << 20,
            "sorting its lines takes over {MAX_LATE_MIB} MiB: sort it by time, or take a part of it"
        );
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let sentence = |(omission, (count, first)): (&Omission, &(u64, u64))| {
            let reason = omission.reason();
            format!("Left out {count} line(s) of the log, from line {first} on: {reason}.")
        };
        let unread = self.has_unread_durations.then(|| {
            "The log's durations have no unit, so requests are sent at the logged times. If those \
             are their ends, name the key `duration_ms`, or `request_time` for seconds."
                .to_owned()
        });
        let unread_query = self.unread_query_key.as_ref().map(|key| {
            format!(
                "The log's key `{key}` is not sent. If it holds the query, log it as `a=1&b=2` \
                 under `query`."
            )
        });
        self.warnings.iter().map(sentence).chain(unread).chain(unread_query).collect()
    }
}

fn snapshot(path: &Path) -> Result<Snapshot> {
    let metadata = path.metadata().context("cannot read it")?;
    ensure!(metadata.is_file(), "it is read more than once, so it must be an ordinary file");
    let file = File::open(path).context("cannot read it")?;
    let mut start = [0; 2];
    file.read_at(&mut start, 0)?;
    ensure!(start != GZIP, "it is compressed: unpack it with gunzip");
    Ok(Snapshot { file: Arc::new(file), offset: 0, length: metadata.len() })
}
