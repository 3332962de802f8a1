//! From settings to open databases.

mod resources;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use rusqlite::Connection;
use sqlite_strategies::{ConnectionSettings, Location, Opener};

pub use self::resources::max_clients;
use crate::app::{App, Chain};
use crate::ledger::{Account, Ledger, Token};
use crate::options::{Options, Shape};
use crate::progress::Progress;
use crate::store::{self, Cursor, Store};
use crate::telemetry::{Canary, Durations, Metrics};

#[derive(Clone)]
struct Plan {
    token: Token,
    shape: Shape,
    ledger: Ledger,
    settings: ConnectionSettings,
}

struct Prepared {
    connection: Connection,
    cursor: Cursor,
    pragmas: BTreeMap<String, String>,
}

/// Opens every database, and gives each sync task's starting point. No folder: in memory.
pub async fn open(options: Options, folder: Option<PathBuf>) -> Result<(App, Vec<Cursor>)> {
    let plans = plan(&options, folder.as_deref());
    // All are checked before any is changed.
    for_each(&plans, |plan| match &plan.settings.location {
        Location::File(path) => store::inspect(path, &plan.ledger),
        Location::Memory => Ok(()),
    })
    .await?;
    let prepared = for_each(&plans, move |plan| {
        let mut connection = plan.settings.open()?;
        let cursor = store::prepare(&mut connection, &plan.ledger, plan.shape.initial_blocks)?;
        Ok(Prepared { pragmas: ConnectionSettings::read_back(&connection)?, connection, cursor })
    })
    .await?;

    let opener = Opener::new(options.strategy, options.limits())?;
    let pragmas = prepared.first().map(|first| first.pragmas.clone()).unwrap_or_default();
    let mut opened = Vec::new();
    for (plan, Prepared { connection, cursor, .. }) in plans.iter().zip(prepared) {
        let db = opener.open(connection, plan.settings.clone()).await;
        opened.push((db.with_context(|| plan.refusal())?, cursor));
    }

    let (metrics, started) = (Metrics::new(), Instant::now());
    let (mut chains, mut cursors) = (Vec::new(), Vec::new());
    for (plan, (db, cursor)) in plans.into_iter().zip(opened) {
        chains.push(Chain {
            store: Store::new(db.observed_by(metrics.db_observer()), !options.no_account_index),
            metrics: metrics.for_token(&plan.token.display_name()),
            progress: Progress::new(plan.shape, options.write_delay, cursor.block_count(), started),
            token: plan.token,
            ledger: plan.ledger,
            location: plan.settings.location,
        });
        cursors.push(cursor);
    }
    let app = App {
        by_network: chains.iter().map(|chain| chain.token.canister_id.to_text()).zip(0..).collect(),
        file_system: folder.as_deref().and_then(crate::os::file_system),
        checkpoints_at_start: opener.checkpoints(),
        opener,
        options,
        chains,
        metrics,
        pragmas,
        write_durations: Durations::default(),
        lags: Durations::default(),
        canary: Canary::new(),
        started,
    };
    Ok((app, cursors))
}

fn plan(options: &Options, folder: Option<&Path>) -> Vec<Plan> {
    let mut populations = HashMap::new();
    let plan = |(token, shape): (Token, Shape)| {
        let accounts = populations
            .entry(shape.accounts)
            .or_insert_with(|| Account::population(options.seed, shape.accounts));
        let file = folder.map(|folder| folder.join(format!("{}.db", token.canister_id)));
        let location = file.map_or(Location::Memory, Location::File);
        Plan {
            ledger: Ledger::new(options.seed, token.canister_id, accounts.clone()),
            settings: ConnectionSettings::new(location, options.pragmas()),
            token,
            shape,
        }
    };
    options.tokens().into_iter().zip(options.shapes()).map(plan).collect()
}

impl Plan {
    fn refusal(&self) -> String {
        format!("cannot use {}", self.settings.location.path().display())
    }
}

/// Runs blocking work for every database, a few at a time, and gives the results in order. The
/// largest start first, so that they do not finish alone.
async fn for_each<T: Send + 'static>(
    plans: &[Plan],
    work: impl Fn(&Plan) -> Result<T> + Clone + Send + 'static,
) -> Result<Vec<T>> {
    let mut queue: Vec<_> = plans.iter().cloned().enumerate().collect();
    queue.sort_by_key(|(_, plan)| std::cmp::Reverse(plan.shape.initial_blocks));
    let tasks = stream::iter(queue).map(|(number, plan)| {
        let work = work.clone();
        let run = move || work(&plan).with_context(|| plan.refusal());
        async move { anyhow::Ok((number, tokio::task::spawn_blocking(run).await??)) }
    });
    // Twice the cores, since much of the time goes to waiting for fsync.
    let done: BTreeMap<_, _> = tasks.buffer_unordered(2 * crate::os::cores()).try_collect().await?;
    Ok(done.into_values().collect())
}
