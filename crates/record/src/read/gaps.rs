//! What a recording does not show.

/// What the recorder could not see or keep. The counts are final once the reader has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    /// Records that were dropped because the disk or the recorder's thread was too slow.
    pub dropped_when_slow: u64,
    /// Records that were dropped because the disk was nearly full, or a write failed.
    pub dropped_when_full: u64,
    /// The file reached its bound, and the recording stopped there.
    pub has_reached_size_limit: bool,
    /// SQLite held memory at `start`, so a connection was probably open. None such is recorded.
    pub has_earlier_connections: bool,
    /// Connections whose statements stopped being seen, as when the program sets its own trace hook.
    pub lost_trace_slots: u64,
    /// Connections on another VFS than SQLite's own for Unix. Their locks and syncs are not seen.
    pub connections_without_storage: u64,
    /// No request was seen, so the layer is missing or no traffic came.
    pub has_no_requests: bool,
    /// Statements, routes and databases without a name, because the table of texts was full.
    pub lost_texts: u64,
    /// Statements without values in a recording that keeps them: too large, or a key.
    pub lost_values: u64,
    /// Databases without a snapshot in a recording that keeps values.
    pub lost_snapshots: u64,
    /// The process was killed or still runs. That is usual, and costs only the last moments.
    pub is_unfinished: bool,
}

impl Gaps {
    pub fn dropped_records(&self) -> u64 {
        self.dropped_when_slow.saturating_add(self.dropped_when_full)
    }

    /// Whether the service may have run statements that the recording lacks.
    pub fn has_lost_records(&self) -> bool {
        self.dropped_records() > 0 || self.lost_trace_slots > 0 || self.has_earlier_connections
    }

    /// A sentence for each gap that a user should know of.
    pub fn sentences(&self) -> Vec<String> {
        let facts = [
            (self.has_reached_size_limit, "The recording stopped early, at its file's size limit."),
            (
                self.has_earlier_connections,
                "SQLite was in use before sqlite_record::start(), and connections opened by then are not seen. Call it first in main.",
            ),
            (
                self.has_no_requests,
                "No request was seen. Add sqlite_record::layer() to the router, after its routes.",
            ),
        ];
        let counts = [
            (self.dropped_when_slow, "Records dropped because the recorder could not keep up"),
            (self.dropped_when_full, "Records dropped because the disk was nearly full or failed"),
            (
                self.lost_trace_slots,
                "Connections that worked unseen, through a trace hook of the program's own or through backup or blob calls",
            ),
            (
                self.connections_without_storage,
                "Connections on another VFS, whose locks, syncs and checkpoints are not seen",
            ),
            (
                self.lost_texts,
                "Records without their text, since there were too many distinct ones",
            ),
            (self.lost_values, "Statements without their values, which were too large or a key"),
            (self.lost_snapshots, "Databases without a snapshot"),
        ];
        let facts = facts.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned());
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        facts.chain(counts.map(|(count, text)| format!("{text}: {count}."))).collect()
    }
}
