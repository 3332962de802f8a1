//! What the API, the sync tasks and the admin thread share.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::response::Response;
use futures_util::FutureExt;
use rand_pcg::Pcg64;
use rand_pcg::rand_core::Rng;
use rosetta_protocol::options::{Faults, Options};
use sqlite_strategies::{Db, Location, Opener, disk};

use crate::http::Sampled;
use crate::ledger::{Hash, Ledger, Token};
use crate::progress::Progress;
use crate::store::{Inbox, Store, StoredAccount};
use crate::telemetry::{self, Canary, DurationHistogram, Metrics, TimingTable, TokenMetrics};

pub struct App {
    pub options: Options,
    /// The tokens, in the order of `/network/list`.
    pub chains: Vec<Chain>,
    /// The position in `chains` of each canister id.
    pub by_network: HashMap<String, usize>,
    /// The service of `--sql` or `--recording`. A server that has one has no chains.
    pub sql: Option<crate::sql::Service>,
    pub opener: Arc<Opener>,
    /// The modelled disk's waits are on for as long as this value lives.
    pub _disk_model: Option<disk::Running>,
    pub checkpoints_at_start: u64,
    pub metrics: Metrics,
    pub timings: TimingTable,
    pub canary: Canary,
    /// The time from when each sync write was due until it committed.
    pub write_durations: DurationHistogram,
    /// The sync lag just before each commit.
    pub lags: DurationHistogram,
    /// The pragmas, as SQLite reports them.
    pub pragmas: BTreeMap<String, String>,
    pub file_system: Option<String>,
    pub started: Instant,
}

/// All that the server holds for one token.
pub struct Chain {
    pub token: Token,
    pub ledger: Ledger,
    pub store: Store,
    pub location: Location,
    pub metrics: TokenMetrics,
    pub progress: Progress,
    /// Submissions take turns: each is validated by the effects of all before it. The lock is held
    /// across database calls.
    pub inbox: tokio::sync::Mutex<Inbox>,
    pub fee_collector: Option<StoredAccount>,
    pub genesis_hash: Hash,
    pub faults: Faults,
    /// How many requests have been considered for `--fault error`.
    pub error_draws: AtomicU64,
}

impl App {
    /// Decides whether to sample a request, and returns its weight if so. `--server-timing` samples
    /// every request.
    pub fn sample(&self) -> Option<u32> {
        if self.options.server_timing { Some(1) } else { self.timings.draw() }
    }

    /// Runs a request's handler. If the request is sampled, accounts for its time under `route`.
    pub fn time_request(
        &self,
        route: &'static str,
        sampled: Option<Sampled>,
        handler: impl Future<Output = Response>,
    ) -> impl Future<Output = Response> {
        let Some(Sampled { arrival, weight }) = sampled else { return handler.left_future() };
        let timed = async move {
            let (mut response, request) = telemetry::time_request(&arrival, handler).await;
            self.timings.count(weight, Instant::now());
            if response.status().is_success() {
                self.timings.record(route, &request, weight);
                self.sql.iter().for_each(|service| service.jobs.note_request(&request, weight));
            }
            if self.options.server_timing {
                telemetry::add_server_timing(&mut response, request.stages);
            }
            response
        };
        // This future is boxed, so that it does not enlarge that of every request.
        Box::pin(timed).right_future()
    }

    /// Only the routes and jobs of a user's own workload may call this.
    pub fn sql_service(&self) -> &crate::sql::Service {
        self.sql.as_ref().expect("the server has a user's own workload")
    }

    /// Lists the databases of the tokens, or of `--sql`.
    pub fn databases(&self) -> impl Iterator<Item = (&Db, &Location)> {
        let of_sql = self.sql.iter().flat_map(|service| &service.databases);
        let of_tokens = self.chains.iter().map(|chain| (&chain.store.db, &chain.location));
        of_tokens.chain(of_sql.map(|(db, location)| (db, location)))
    }
}

impl Chain {
    /// Why this token should not be relied on, if there is a reason.
    pub fn why_not_ready(&self, stall_limit: Duration) -> Option<String> {
        let stalled_for = self.progress.stalled_for();
        if let Some(error) = self.store.db.loss() {
            Some(error.to_string())
        } else if stalled_for >= stall_limit {
            Some(format!("its sync has stalled for {stalled_for:.1?}"))
        } else if let Some(error) = self.progress.error() {
            Some(format!("its last write failed: {error}"))
        } else {
            (self.progress.stored_blocks() == 0).then(|| "no block is stored yet".to_owned())
        }
    }

    /// Whether `--fault error` fails this request. Equal seeds fail the same requests of a series.
    pub fn draws_error(&self) -> bool {
        self.faults.error_share > 0.0 && {
            let request = self.error_draws.fetch_add(1, Relaxed);
            let draw = Pcg64::new(self.ledger.seed.into(), request.into()).next_u32();
            f64::from(draw) < self.faults.error_share * 2_f64.powi(32)
        }
    }
}
