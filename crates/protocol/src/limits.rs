//! The limits on connections and threads that every strategy is given.

use crate::DisabledParts;

#[derive(Clone, Debug)]
pub struct Limits {
    /// Most connections per database; see [`crate::Strategy::max_connections`].
    pub pool_size: u32,
    /// Most threads in the runtime's blocking pool, over all databases. `split` keeps its own
    /// threads within this, but needs three.
    pub max_blocking_threads: u32,
    /// How many databases will be opened.
    pub databases: u32,
    /// The parts of `split` that are switched off. Other strategies ignore this.
    pub split_without: DisabledParts,
}

impl Limits {
    /// Returns the default limits with another pool size.
    pub fn with_pool_size(pool_size: u32) -> Self {
        Self { pool_size, ..Self::default() }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            pool_size: 4,
            max_blocking_threads: 512,
            databases: 1,
            split_without: DisabledParts::default(),
        }
    }
}
