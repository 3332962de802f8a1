//! Whether the machine has the descriptors and the space that the settings need.

use anyhow::{Result, ensure};

use crate::options::{Options, StoreType};

/// For standard streams, listeners, the runtimes and the admin port's clients.
const OTHER_DESCRIPTORS: u64 = 96;
const MIN_CLIENTS: u64 = 256;
const MAX_CLIENTS: u64 = 16_384;

/// How many clients fit beside the databases, whose descriptors they must never take.
pub fn max_clients(options: &Options) -> Result<usize> {
    let connections = u64::from(options.strategy.max_connections(options.pool_size));
    let per_db = match options.store_type {
        StoreType::InMemory => 0,
        // The file and its WAL for each connection, and one shared index.
        StoreType::File if options.pragmas().is_wal() => 2 * connections + 1,
        // The file for each connection; the journal and the folder during a commit.
        StoreType::File => connections + 2,
    };
    let dbs = options.tokens().len() as u64;
    let reserved = dbs * per_db + OTHER_DESCRIPTORS;
    let (needed, limit) = (reserved + MIN_CLIENTS, crate::os::raise_descriptor_limit());
    ensure!(
        limit >= needed,
        "{dbs} databases under {} need {needed} file descriptors, and the limit is {limit}: raise \
         it (ulimit -n {needed}), or lower --dbs or --pool-size",
        options.strategy
    );
    Ok((limit - reserved).min(MAX_CLIENTS) as usize)
}
