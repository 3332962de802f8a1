//! Counters for monitoring.

/// What a [`Split`](crate::Split) holds now, and what it has done since it was built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Databases whose files are open now.
    pub open_databases: usize,
    /// Threads that are running or idle now.
    pub threads: usize,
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
