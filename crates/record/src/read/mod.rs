//! Reads a recording as a stream of events, in bounded memory.

mod error;
mod gaps;
mod intake;
mod polls;
mod records;
mod tie;
mod window;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use self::error::{ReadError, ReadErrorCause};
pub use self::gaps::Gaps;
use self::intake::Intake;
use self::records::Records;
use self::window::{Item, Run};
use crate::event::{Event, Pragma, Request, RequestId, Statement, StorageKind};
use crate::format::EXTENSION;
use crate::sql::setting_of;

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
/// - A statement's `Storage` and `Pragma` events come right before it.
/// - A request's `Arrival` comes before all that is tied to it, and its `Request` after.
///
/// A request that was open at the end of the file has no event for its end. After
/// dropped records, an event may name a connection or a request that was never introduced.
/// The reader ends after its first error.
pub struct Reader {
    records: Records,
    intake: Intake,
    ready: VecDeque<Event>,
    /// Requests that ended before one of their statements did.
    held_requests: BTreeMap<RequestId, Request>,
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
        Ok(Self {
            intake: Intake::new(path, records.header, records.status),
            records,
            ready: VecDeque::new(),
            held_requests: BTreeMap::new(),
            has_ended: false,
            has_failed: false,
        })
    }

    /// The wall clock at time 0.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.records.header.started_unix_ns)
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

    /// Makes the events of an item that leaves the look-ahead window ready.
    fn release(&mut self, item: Item) {
        match item {
            Item::Moved(_) => {}
            Item::Run(run) => self.release_run(run),
            Item::Event(Event::Request(request)) if !self.intake.ties.try_end(request.id) => {
                self.held_requests.insert(request.id, request);
            }
            Item::Event(event) => {
                if let Event::Poll(poll) = &event {
                    self.intake.ties.polls.remove(poll);
                }
                self.ready.push_back(event);
            }
        }
    }

    fn release_run(&mut self, mut run: Run) {
        self.intake.ties.release(&mut run);
        let Run { mut statement, storage, .. } = run;
        let Statement { connection, request, .. } = statement;
        for mut part in storage {
            part.request = request;
            part.transaction = Some(statement.transaction);
            statement.syncs += u64::from(part.kind == StorageKind::Sync);
            self.ready.push_back(Event::Storage(part));
        }
        if let Some((name, value)) = setting_of(&statement.sql) {
            let database = statement.database.clone();
            self.ready.push_back(Event::Pragma(Pragma { connection, database, name, value }));
        }
        self.ready.push_back(Event::Statement(statement));
        if let Some(request) = request.and_then(|id| self.held_requests.remove(&id)) {
            self.release(Item::Event(Event::Request(request)));
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Event, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_failed {
            if let Some(event) = self.ready.pop_front() {
                return Some(Ok(event));
            } else if let Some(item) = self.intake.window.pop(self.has_ended) {
                self.release(item);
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
