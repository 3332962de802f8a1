//! From settings to open databases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use rusqlite::Connection;
use sqlite_strategies::{ConnectionSettings, Limits, Location, Opener};

use crate::app::{App, Chain};
use crate::config::{Config, StoreType};
use crate::ledger::{Account, Ledger, Token};
use crate::store::{self, Cursor, Store};
use crate::telemetry::{Canary, Durations, Metrics};

/// For standard streams, listeners, the runtimes and the admin port's clients.
const OTHER_DESCRIPTORS: u64 = 96;
const MIN_CLIENTS: u64 = 256;
const MAX_CLIENTS: u64 = 16_384;

/// How many clients fit beside the databases, whose descriptors they must never take.
pub fn max_clients(config: &Config) -> Result<usize> {
    let connections = u64::from(config.strategy.max_connections(config.pool_size));
    let per_db = match config.store_type {
        StoreType::InMemory => 0,
        // The file and its WAL for each connection, and one shared index.
        StoreType::File if config.pragmas().is_wal() => 2 * connections + 1,
        // The file for each connection; the journal and the folder during a commit.
        StoreType::File => connections + 2,
    };
    let dbs = config.tokens().len() as u64;
    let reserved = dbs * per_db + OTHER_DESCRIPTORS;
    let (needed, limit) = (reserved + MIN_CLIENTS, crate::os::raise_descriptor_limit());
    ensure!(
        limit >= needed,
        "{dbs} databases under {} need {needed} file descriptors, and the limit is {limit}: raise \
         it (ulimit -n {needed}), or lower --dbs or --pool-size",
        config.strategy
    );
    Ok((limit - reserved).min(MAX_CLIENTS) as usize)
}

#[derive(Clone)]
struct Plan {
    token: Token,
    ledger: Ledger,
    settings: ConnectionSettings,
}

struct Prepared {
    connection: Connection,
    cursor: Cursor,
    pragmas: BTreeMap<String, String>,
}

/// Opens every database, and gives each sync task's starting point. No folder: in memory.
pub async fn open(config: Config, folder: Option<PathBuf>) -> Result<(App, Vec<Cursor>)> {
    let plans = plan(&config, folder.as_deref());
    // All are checked before any is changed.
    for_each(&plans, |plan| match &plan.settings.location {
        Location::File(path) => store::inspect(path, &plan.ledger),
        Location::Memory => Ok(()),
    })
    .await?;
    let initial_blocks = config.initial_blocks;
    let prepared = for_each(&plans, move |plan| {
        let mut connection = plan.settings.open()?;
        let cursor = store::prepare(&mut connection, &plan.ledger, initial_blocks)?;
        Ok(Prepared { pragmas: ConnectionSettings::read_back(&connection)?, connection, cursor })
    })
    .await?;

    let mut limits = Limits::with_pool_size(config.pool_size);
    limits.max_blocking_threads = config.max_blocking_threads;
    let opener = Opener::new(config.strategy.into(), limits)?;
    let metrics = Metrics::new();
    let pragmas = prepared.first().map(|first| first.pragmas.clone()).unwrap_or_default();
    let (mut chains, mut cursors) = (Vec::new(), Vec::new());
    for (plan, Prepared { connection, cursor, .. }) in plans.into_iter().zip(prepared) {
        let location = plan.settings.location.clone();
        let db =
            opener.open(connection, plan.settings).await.with_context(|| refusal(&location))?;
        chains.push(Chain {
            store: Store::new(db.observed_by(metrics.db_observer()), !config.no_account_index),
            metrics: metrics.for_token(&plan.token.display_name()),
            token: plan.token,
            ledger: plan.ledger,
            location,
            blocks_at_start: cursor.block_count(),
            stored_blocks: cursor.block_count().into(),
            finished_rounds: 0.into(),
            sync_error: None.into(),
        });
        cursors.push(cursor);
    }
    let app = App {
        by_network: chains.iter().map(|chain| chain.token.canister_id.to_text()).zip(0..).collect(),
        file_system: folder.as_deref().and_then(crate::os::file_system),
        config,
        chains,
        metrics,
        pragmas,
        write_durations: Durations::default(),
        canary: Canary::new(),
        started: Instant::now(),
    };
    Ok((app, cursors))
}

fn plan(config: &Config, folder: Option<&Path>) -> Vec<Plan> {
    let accounts = Account::population(config.seed, config.accounts);
    let plan = |token: Token| {
        let file = folder.map(|folder| folder.join(format!("{}.db", token.canister_id)));
        let location = file.map_or(Location::Memory, Location::File);
        Plan {
            ledger: Ledger::new(config.seed, token.canister_id, accounts.clone()),
            settings: ConnectionSettings::new(location, config.pragmas()),
            token,
        }
    };
    config.tokens().into_iter().map(plan).collect()
}

/// Runs blocking work for every database, a few at a time.
async fn for_each<T: Send + 'static>(
    plans: &[Plan],
    work: impl Fn(&Plan) -> Result<T> + Copy + Send + 'static,
) -> Result<Vec<T>> {
    let tasks = stream::iter(plans.to_vec()).map(|plan| async move {
        let run = move || work(&plan).with_context(|| refusal(&plan.settings.location));
        tokio::task::spawn_blocking(run).await?
    });
    // Twice the cores, since much of the time goes to waiting for fsync.
    tasks.buffered(2 * crate::os::cores()).try_collect().await
}

fn refusal(location: &Location) -> String {
    format!("cannot use {}", location.path().display())
}
