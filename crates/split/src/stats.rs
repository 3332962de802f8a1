//! Counters for monitoring.

use std::time::Duration;

/// What one [`Db`](crate::Db) or a whole [`Split`](crate::Split) holds now, and what it has done.
///
/// The counts of a `Split` include the databases that it has closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Databases whose files are open now: 0 or 1 for a `Db`.
    pub open_databases: usize,
    /// Threads that are running or idle now. All databases share them.
    pub threads: usize,
    /// Calls of `read_inline` that were answered on the caller's thread.
    pub inline_reads: Calls,
    /// Calls of `read_inline` that were answered on another thread, within their budget.
    pub short_reads: Calls,
    /// Calls of `read` and `backup`, and those of `read_inline` that passed their budget.
    pub long_reads: Calls,
    /// Calls of `write` and `write_once`, and the commits of `write_each`. Their time includes the commit, shared or not.
    pub writes: Calls,
    /// Calls of `maintain`, and migrations.
    pub maintenance: Calls,
    /// Reads that wait for a connection or a thread now, or run on a thread.
    pub queued_reads: usize,
    /// Writes that wait for their turn now.
    pub queued_writes: usize,
    /// Calls that failed with [`Error::Overloaded`](crate::Error::Overloaded).
    pub refusals: u64,
    /// Inline reads that met a page outside memory, and moved to a thread.
    pub cold_reads: u64,
    /// The size of the WAL files now.
    pub wal_bytes: u64,
    /// The memory that counts against [`Builder::cache_budget`](crate::Builder::cache_budget) now.
    pub cache_bytes: u64,
    /// Transactions committed. Writes that shared one count once.
    pub commits: u64,
    /// Background checkpoints that copied a whole WAL into its database.
    pub checkpoints: u64,
    /// Times that a checkpoint failed, or that a reader kept an oversized WAL from being reset.
    /// Each is also a `tracing` warning that names the file.
    pub failed_checkpoints: u64,
    /// Times that an idle database was closed to make room for another.
    pub evictions: u64,
}

/// The calls of one kind that have run, whatever they returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Calls {
    /// How many there were.
    pub count: u64,
    /// Their total time from the call to the start of the closure.
    pub waited: Duration,
    /// Their total time from then to the answer.
    pub ran: Duration,
}

impl Stats {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            open_databases: self.open_databases + other.open_databases,
            threads: self.threads,
            inline_reads: self.inline_reads.plus(other.inline_reads),
            short_reads: self.short_reads.plus(other.short_reads),
            long_reads: self.long_reads.plus(other.long_reads),
            writes: self.writes.plus(other.writes),
            maintenance: self.maintenance.plus(other.maintenance),
            queued_reads: self.queued_reads + other.queued_reads,
            queued_writes: self.queued_writes + other.queued_writes,
            refusals: self.refusals + other.refusals,
            cold_reads: self.cold_reads + other.cold_reads,
            wal_bytes: self.wal_bytes + other.wal_bytes,
            cache_bytes: self.cache_bytes + other.cache_bytes,
            commits: self.commits + other.commits,
            checkpoints: self.checkpoints + other.checkpoints,
            failed_checkpoints: self.failed_checkpoints + other.failed_checkpoints,
            evictions: self.evictions + other.evictions,
        }
    }
}

impl Calls {
    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            waited: self.waited + other.waited,
            ran: self.ran + other.ran,
        }
    }
}

/// The kinds of call that are counted apart.
#[derive(Clone, Copy)]
pub(crate) enum CallKind {
    InlineRead,
    ShortRead,
    LongRead,
    Write,
    Maintenance,
}

/// What is counted beside the calls.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Refusal,
    ColdRead,
    Commit,
    Checkpoint,
    FailedCheckpoint,
    Eviction,
}

impl Stats {
    pub(crate) fn record(&mut self, kind: CallKind, waited: Duration, ran: Duration) {
        let calls = match kind {
            CallKind::InlineRead => &mut self.inline_reads,
            CallKind::ShortRead => &mut self.short_reads,
            CallKind::LongRead => &mut self.long_reads,
            CallKind::Write => &mut self.writes,
            CallKind::Maintenance => &mut self.maintenance,
        };
        *calls = calls.plus(Calls { count: 1, waited, ran });
    }

    pub(crate) fn count(&mut self, event: Event) {
        *match event {
            Event::Refusal => &mut self.refusals,
            Event::ColdRead => &mut self.cold_reads,
            Event::Commit => &mut self.commits,
            Event::Checkpoint => &mut self.checkpoints,
            Event::FailedCheckpoint => &mut self.failed_checkpoints,
            Event::Eviction => &mut self.evictions,
        } += 1;
    }
}
