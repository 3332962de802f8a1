//! All that changes in a database.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use tempfile::TempDir;

use super::job::Job;
use super::shared::Shared;
use crate::budget::Charge;
use crate::connection::{Reader, Session, Writer};
use crate::error::Error;
use crate::files::Identity;
use crate::stats::Stats;

const WAL_HEADER_BYTES: u64 = 32;

/// A database only moves down this list, except that an eviction returns it to `Open`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// The file has not been checked and migrated. No user has a handle yet.
    New,
    /// Calls are served. After an eviction, the first one opens a connection.
    Open,
    /// The connections are being closed. Calls wait in their queues.
    Evicting,
    /// The accepted writes are being finished. Reads go on.
    Draining,
    /// No connection is lent any more. It stays here if its file could not be made whole.
    Stopped,
    /// The path is free to be opened again.
    Released { is_whole: bool },
}

/// Work that needs the turn, and runs when no write waits: the first opening, and endings.
pub(super) type Task = Box<dyn FnOnce() + Send>;

pub(super) struct State {
    pub phase: Phase,
    pub identity: Identity,
    /// The file that was found deleted, moved or replaced.
    pub replaced: Option<PathBuf>,
    pub temporary_folder: Option<TempDir>,

    pub idle: Idle,
    /// Connections that are in use or being opened.
    pub lent: usize,
    /// The connections that the open set has counted for it, or 0 if it is not in that set.
    /// This never falls otherwise, since SQLite keeps a closed connection's descriptor until all
    /// have closed.
    pub admitted: usize,
    /// The times of the last two uses, latest first. They outlast an eviction.
    used_at: [Option<Instant>; 2],

    pub inline_reads: usize,
    pub short_reads: ReadLane,
    pub long_reads: ReadLane,
    pub writes: VecDeque<Job>,
    pub tasks: VecDeque<Task>,
    /// Somebody has the sole right to write, checkpoint, evict or close, or waits for a thread
    /// to do so.
    pub has_turn: bool,
    /// The timer will look for calls that have waited too long.
    pub has_alarm: bool,
    pub last_ticket: u64,
    /// How many writes were refused, or lost their caller, while they waited.
    pub dropped_writes: u64,

    /// The length of the WAL's file. A reset does not shorten it.
    pub wal_frames: Charge,
    pub wal_frame_bytes: u64,
    pub counts: Stats,
}

#[derive(Default)]
pub(super) struct Idle {
    /// A stack, so that the warmest page cache goes out first.
    pub readers: Vec<Reader>,
    pub writer: Option<Box<Writer>>,
}

/// The reads that need one kind of thread.
#[derive(Default)]
pub(super) struct ReadLane {
    pub waiting: VecDeque<Job>,
    /// Threads that have been asked for, and have not yet taken a read. Each has a connection due.
    pub called: usize,
    pub running: usize,
}

impl Idle {
    pub fn len(&self) -> usize {
        self.readers.len() + usize::from(self.writer.is_some())
    }

    /// The writer comes first, since it knows which pages a sync has to write.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        let readers = self.readers.iter().map(|reader| &reader.session);
        self.writer.iter().map(|writer| &writer.session).chain(readers)
    }

    pub fn empty_caches(&mut self) {
        self.readers.iter_mut().for_each(|reader| reader.session.empty_cache());
        self.writer.iter_mut().for_each(|writer| writer.session.empty_cache());
    }
}

impl ReadLane {
    pub fn unfinished(&self) -> usize {
        self.waiting.len() + self.running
    }

    pub fn connections(&self) -> usize {
        self.called + self.running
    }
}

impl State {
    pub fn new(shared: &Shared) -> Self {
        Self {
            phase: Phase::New,
            identity: Identity::default(),
            replaced: None,
            temporary_folder: None,
            idle: Idle::default(),
            lent: 0,
            admitted: 0,
            used_at: [None; 2],
            inline_reads: 0,
            short_reads: ReadLane::default(),
            long_reads: ReadLane::default(),
            writes: VecDeque::new(),
            tasks: VecDeque::new(),
            has_turn: false,
            has_alarm: false,
            last_ticket: 0,
            dropped_writes: 0,
            wal_frames: Charge::new(&shared.wal_frames),
            wal_frame_bytes: 0,
            counts: Stats::default(),
        }
    }

    pub fn refusal(&self) -> Error {
        self.replaced.clone().map_or(Error::Closed, Error::Replaced)
    }

    pub fn connections(&self) -> usize {
        self.lent + self.idle.len()
    }

    /// Whether a call is running or waiting.
    pub fn has_calls(&self) -> bool {
        self.lent + self.writes.len() + self.short_reads.unfinished() + self.long_reads.unfinished()
            > 0
    }

    pub fn is_evictable(&self) -> bool {
        self.phase == Phase::Open && !self.has_calls()
    }

    /// Whether the open set has given it up, and no call has brought it back.
    pub fn is_due_for_eviction(&self) -> bool {
        self.admitted == 0 && self.is_evictable()
    }

    pub fn mark_used(&mut self, now: Instant) {
        self.used_at = [Some(now), self.used_at[0]];
    }

    /// The lowest is evicted first. One use says little, so the use before the last decides.
    pub fn recency(&self) -> [Option<Instant>; 2] {
        [self.used_at[1], self.used_at[0]]
    }

    pub fn stats(&self) -> Stats {
        Stats {
            open_databases: usize::from(self.admitted > 0),
            queued_reads: self.short_reads.unfinished() + self.long_reads.unfinished(),
            queued_writes: self.writes.len(),
            wal_bytes: match self.wal_frames.amount() {
                0 => 0,
                frames => WAL_HEADER_BYTES + frames * self.wal_frame_bytes,
            },
            cache_bytes: self.idle.sessions().map(Session::cache_bytes).sum(),
            ..self.counts
        }
    }
}
