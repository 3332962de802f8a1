//! Reads a recording as a stream of events, in bounded memory.

mod error;
mod gaps;
mod intake;
mod output;
mod polls;
mod records;
mod tie;
mod window;
mod work;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use self::error::{ReadError, ReadErrorCause};
pub use self::gaps::Gaps;
use self::intake::Intake;
use self::output::Output;
use self::records::Records;
use self::window::Item;
use crate::event::Event;
use crate::format::EXTENSION;

/// The recordings in a folder, one for each process, the oldest first. A file stands for itself.
///
/// # Errors
/// If the folder cannot be read, or holds no recording.
pub fn files(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>, ReadError> {
    let folder = folder.as_ref();
    if folder.is_file() {
        return Ok(vec![folder.to_owned()]);
    }
    let failure = |error| ReadErrorCause::Io(error).at(folder);
    let mut files = Vec::new();
    let mut cause = ReadErrorCause::EmptyFolder;
    for entry in folder.read_dir().map_err(failure)? {
        let entry = entry.map_err(failure)?;
        let path = entry.path();
        // macOS adds a hidden file for each one that it copies to another kind of file system.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && path.extension().is_some_and(|it| it == EXTENSION) {
            // A process that was killed as it started, or met a full disk, leaves an empty file.
            cause = ReadErrorCause::NothingWritten;
            if path.metadata().map_err(failure)?.len() > 0 {
                files.push(path);
            }
        }
    }
    files.sort();
    if files.is_empty() { Err(cause.at(folder)) } else { Ok(files) }
}

/// The events of one process, in the order in which they ended.
///
/// The order is exact within a thread. Across threads, an event is late by as long as its thread
/// lost its core between reading the clock and queueing the record. These rules come first:
///
/// - A statement's `Storage` and `Pragma` events come right before it, and a `Transaction` right
///   after its last statement.
/// - A request's `Arrival` comes before all that is tied to it, and its `Request` after.
///
/// A request or a transaction that was open at the end of the file has no event for its end. After
/// dropped records, an event may name a connection or a request that was never introduced.
/// The reader ends after its first error.
pub struct Reader {
    records: Records,
    intake: Intake,
    output: Output,
    has_ended: bool,
    has_failed: bool,
}

impl Reader {
    /// Opens one of the [`files`], as far as it has been written by now.
    ///
    /// # Errors
    /// If the file cannot be read, is no recording, has a newer format or has a damaged header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let path = path.as_ref();
        let records = Records::open(path).map_err(|cause| cause.at(path))?;
        let mut intake = Intake::default();
        intake.path = path.to_owned();
        intake.has_values = records.header.has_values;
        intake.gaps = Gaps {
            dropped_when_slow: records.status.dropped_when_slow,
            dropped_when_full: records.status.dropped_when_full,
            has_reached_size_limit: records.status.has_reached_size_limit,
            has_earlier_connections: records.header.has_earlier_connections,
            has_no_requests: true,
            is_unfinished: records.status.final_bytes == 0,
            ..Gaps::default()
        };
        Ok(Self { records, intake, output: Output::default(), has_ended: false, has_failed: false })
    }

    /// The wall clock at time 0.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.records.header.started_unix_ns)
    }

    pub fn process_id(&self) -> u32 {
        self.records.header.process_id
    }

    /// Whether bound values and snapshots were kept.
    pub fn has_values(&self) -> bool {
        self.records.header.has_values
    }

    /// What the recording does not show. Ask after the last event.
    pub fn gaps(&self) -> &Gaps {
        &self.intake.gaps
    }

    fn read_record(&mut self) -> Result<(), ReadErrorCause> {
        match self.records.next()? {
            Some(record) => self.intake.add(record).map_err(|why| self.records.damaged(why))?,
            None => {
                self.has_ended = true;
                self.intake.flush_storage();
            }
        }
        let Intake { window, ties, .. } = &mut self.intake;
        while let Some((index, item)) = window.next_to_settle(self.has_ended) {
            if let Item::Run(run) = item {
                ties.settle(run, index);
            }
        }
        Ok(())
    }
}

impl Iterator for Reader {
    type Item = Result<Event, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_failed {
            if let Some(event) = self.output.events.pop_front() {
                return Some(Ok(event));
            } else if let Some(item) = self.intake.window.pop(self.has_ended) {
                self.output.add(item, &mut self.intake.ties);
            } else if self.has_ended {
                break;
            } else if let Err(cause) = self.read_record() {
                self.has_failed = true;
                return Some(Err(cause.at(&self.intake.path)));
            }
        }
        None
    }
}
