//! What a `Builder` has chosen. Each field is described at its method there.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;

use crate::error::Result;

pub(crate) type Hook = Arc<dyn Fn(&mut Connection) -> rusqlite::Result<()> + Send + Sync>;
pub(crate) type Migration = Arc<dyn Fn(&mut Connection) -> Result<()> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub max_open: usize,
    pub max_threads: usize,
    pub max_readers: usize,
    pub max_wait: Duration,
    pub cache_budget_bytes: u64,
    pub wal_budget_frames: u64,
    pub wal: bool,
    pub exclusive: bool,
    pub on_open: Option<Hook>,
    pub migrate: Option<Migration>,
    pub inline_reads: bool,
    pub cold_reads_on_threads: bool,
    pub paced_writes: bool,
    pub background_checkpoints: bool,
    pub group_commit: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_open: 1024,
            max_threads: 256,
            max_readers: 4,
            max_wait: Duration::from_secs(10),
            cache_budget_bytes: 256 << 20,
            wal_budget_frames: 131_072,
            wal: true,
            exclusive: false,
            on_open: None,
            migrate: None,
            inline_reads: true,
            cold_reads_on_threads: true,
            paced_writes: true,
            background_checkpoints: true,
            group_commit: true,
        }
    }
}
