//! A statement, a route or a path on its way to the writer's thread, which masks and numbers it
//! once.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use crate::write::Entry;

/// A longer text is cut, unless values are kept. Only texts up to this length are cached.
pub(crate) const MAX_NAME_BYTES: usize = 8 << 10;

const CACHE_SLOTS: usize = 256;

/// A statement with its literals, a route or a path.
#[derive(Debug, Default)]
pub(crate) struct Name {
    pub bytes: Box<[u8]>,
    pub is_sql: bool,
    /// Whether the bytes have already counted against the queue's bound.
    pub was_queued: AtomicBool,
    /// Whether the statement's values were once too large. Expanding them is slow, so it is not
    /// retried.
    pub has_large_values: AtomicBool,
    /// The writer fills this in when it first meets the name.
    pub entry: OnceLock<Entry>,
}

impl Name {
    pub fn plain(bytes: &[u8]) -> Arc<Self> {
        Self::new(&bytes[..bytes.len().min(MAX_NAME_BYTES)], false)
    }

    fn new(bytes: &[u8], is_sql: bool) -> Arc<Self> {
        Arc::new(Self { bytes: bytes.into(), is_sql, ..Self::default() })
    }
}

/// One thread's recent names, so that the usual statement needs neither a lock nor an allocation.
pub(super) struct Cache([Option<Arc<Name>>; CACHE_SLOTS]);

impl Cache {
    pub fn new() -> Box<Self> {
        Box::new(Self([const { None }; CACHE_SLOTS]))
    }

    pub fn get(&mut self, bytes: &[u8], is_sql: bool) -> Arc<Name> {
        if bytes.len() > MAX_NAME_BYTES {
            return Name::new(bytes, is_sql);
        }
        let slot = &mut self.0[crc32fast::hash(bytes) as usize % CACHE_SLOTS];
        match slot {
            Some(name) if name.is_sql == is_sql && *name.bytes == *bytes => name.clone(),
            _ => slot.insert(Name::new(bytes, is_sql)).clone(),
        }
    }
}
