//! Turns the options into an [`App`]: checks, fills, opens and ages every database.

mod age;
mod resources;

use std::collections::{BTreeMap, HashMap};
use std::iter::repeat;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use own_workload::recording::Recording;
use rosetta_protocol::options::{Funding, Options, TokenWorkload};
use sqlite_strategies::{ConnectionSettings, Db, Location, Opener, disk};
use tokio::runtime::Handle;

pub(crate) use self::age::CheckpointCycle;
pub use self::resources::max_clients;
use crate::app::{App, Chain};
use crate::ledger::{Account, Hash, Kind, Ledger, Token, Transaction, population};
use crate::progress::Progress;
use crate::store::{self, Cursor, Inbox, Store};
use crate::telemetry::{Canary, DurationHistogram, Metrics, TimingTable};

/// What is known of a token before its database is opened.
#[derive(Clone)]
struct DatabasePlan {
    number: usize,
    token: Token,
    workload: TokenWorkload,
    ledger: Ledger,
    settings: ConnectionSettings,
}

struct OpenDatabase {
    db: Db,
    cursor: Cursor,
    pragmas: BTreeMap<String, String>,
    inbox: Inbox,
    genesis_hash: Hash,
}

/// Opens every database, and gives each sync task's starting point. Without a folder, the databases
/// are in memory.
pub async fn open(
    options: Options,
    folder: Option<PathBuf>,
    recording: Option<&'static Recording>,
) -> Result<(App, Vec<Cursor>)> {
    disk::install(&options.disk).context("cannot install the --disk model")?;
    let plans = if options.own_workload().is_some() {
        Vec::new()
    } else {
        plan(&options, folder.as_deref())
    };
    let opener = Arc::new(Opener::new(options.strategy, options.limits())?);
    let mut prepared = prepare(&plans, &options, folder.as_deref(), opener.clone()).await?;

    let pragmas = prepared.first().map(|first| first.pragmas.clone()).unwrap_or_default();
    if let Some(cycle) = CheckpointCycle::new(&pragmas, &options) {
        let runtime = Handle::current();
        // Ageing runs on threads, since some strategies write on the one that calls them.
        let age = move |plan: &DatabasePlan, mut open: OpenDatabase| {
            runtime.block_on(cycle.age(plan, &open.db, &mut open.cursor))?;
            Ok(open)
        };
        prepared = for_each(&plans, prepared, age).await?;
    }

    let metrics = Metrics::new();
    let started = Instant::now();
    let mut chains = Vec::new();
    let mut cursors = Vec::new();
    for (plan, OpenDatabase { db, cursor, inbox, genesis_hash, .. }) in
        plans.into_iter().zip(prepared)
    {
        chains.push(Chain {
            store: Store::new(metrics.observe(db, plan.number), !options.no_account_index),
            metrics: metrics.for_token(&plan.token.display_name()),
            progress: Progress::new(
                plan.workload,
                options.write_delay,
                cursor.block_count(),
                started,
            ),
            inbox: inbox.into(),
            fee_collector: options.fee_collector.map(Into::into),
            genesis_hash,
            faults: options.faults_of(plan.number, &plan.token),
            error_draws: 0.into(),
            token: plan.token,
            ledger: plan.ledger,
            location: plan.settings.location,
        });
        cursors.push(cursor);
    }
    let sql = crate::sql::Service::open(&options, recording, folder.as_deref(), &opener, &metrics)
        .await?;
    let pragmas = sql.as_ref().map_or(pragmas, |sql| sql.pragmas.clone());
    let app = App {
        sql,
        by_network: chains.iter().map(|chain| chain.token.canister_id.to_text()).zip(0..).collect(),
        file_system: folder.as_deref().and_then(rosetta_protocol::os::file_system),
        checkpoints_at_start: opener.checkpoints(),
        opener,
        _disk_model: options.disk.is_modelled().then(|| disk::start(&options.disk)),
        options,
        chains,
        metrics,
        pragmas,
        write_durations: DurationHistogram::default(),
        lags: DurationHistogram::default(),
        timings: TimingTable::default(),
        canary: Canary::new(),
        started,
    };
    Ok((app, cursors))
}

/// The strategy gets each database as soon as it is ready, so that one that closes idle databases
/// never has them all open.
async fn prepare(
    plans: &[DatabasePlan],
    options: &Options,
    folder: Option<&Path>,
    opener: Arc<Opener>,
) -> Result<Vec<OpenDatabase>> {
    let runtime = Handle::current();
    let rewind = options.rewind;
    let options = Arc::new(options.clone());
    // All databases are checked before any is changed.
    let contents = for_each(plans, repeat(()), move |plan, ()| match &plan.settings.location {
        Location::File(path) => store::examine(path, &plan.ledger, rewind),
        Location::Memory => Ok(None),
    })
    .await?;
    resources::check_space(folder, plans.iter().map(|plan| plan.workload).zip(contents))?;
    for_each(plans, repeat(()), move |plan, ()| {
        let mut connection = plan.settings.open()?;
        if rewind {
            store::rewind(&mut connection, &plan.ledger)?;
        }
        let size = plan.workload.initial_blocks;
        let mints = mints(&options);
        let mut cursor = store::prepare(&mut connection, &plan.ledger, size, &mints)?;
        let pragmas = ConnectionSettings::read_back(&connection)?;
        if let Some(cycle) = CheckpointCycle::new(&pragmas, &options) {
            cycle.begin(plan, &connection, &mut cursor)?;
        }
        let inbox = Inbox::new(store::is_extended(&connection)?);
        let genesis_hash = store::genesis_hash(&connection, &plan.ledger)?;
        let db = runtime.block_on(opener.open(connection, plan.settings.clone()))?;
        Ok(OpenDatabase { db, cursor, pragmas, inbox, genesis_hash })
    })
    .await
}

fn plan(options: &Options, folder: Option<&Path>) -> Vec<DatabasePlan> {
    let mut populations = HashMap::new();
    let plan = |(number, (token, workload)): (usize, (Token, TokenWorkload))| {
        let accounts = populations
            .entry(workload.accounts)
            .or_insert_with(|| population(options.seed, workload.accounts));
        let file = folder.map(|folder| folder.join(format!("{}.db", token.canister_id)));
        let location = file.map_or(Location::Memory, Location::File);
        DatabasePlan {
            ledger: Ledger::new(options.seed, token.canister_id, accounts.clone())
                .with_rules(options.rules()),
            settings: ConnectionSettings::new(location, options.pragmas()),
            number,
            token,
            workload,
        }
    };
    options.tokens().into_iter().zip(options.workloads()).enumerate().map(plan).collect()
}

/// Runs blocking work for every database, a few at a time, and gives the results in order. The
/// largest start first, so that they do not finish alone.
async fn for_each<I: Send + 'static, T: Send + 'static>(
    plans: &[DatabasePlan],
    inputs: impl IntoIterator<Item = I>,
    work: impl Fn(&DatabasePlan, I) -> Result<T> + Clone + Send + 'static,
) -> Result<Vec<T>> {
    let mut queue: Vec<_> = plans.iter().cloned().zip(inputs).collect();
    queue.sort_by_cached_key(|(plan, _)| std::cmp::Reverse(plan.workload.initial_blocks));
    let tasks = stream::iter(queue).map(|(plan, input)| {
        let number = plan.number;
        let work = work.clone();
        let path = plan.settings.location.path().display().to_string();
        let run = move || work(&plan, input).context(format!("cannot use {path}"));
        async move { anyhow::Ok((number, tokio::task::spawn_blocking(run).await??)) }
    });
    let done: BTreeMap<_, _> =
        tasks.buffer_unordered(resources::parallel_tasks()).try_collect().await?;
    Ok(done.into_values().collect())
}

/// The transactions that `--fund` asks for.
fn mints(options: &Options) -> Vec<Transaction<Account>> {
    let mint = |&Funding { account, amount }| Transaction {
        to: Some(account),
        ..Transaction::new(Kind::Mint, amount)
    };
    options.funds.iter().map(mint).collect()
}
