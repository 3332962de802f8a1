//! Prometheus metrics, under ICRC Rosetta's names where it has one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use sqlite_strategies::{Db, Stages};

use super::request::{is_sampled, note_call};
use crate::progress::Progress;

/// No label holds text from a request, so the number of series is bounded.
#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub struct RequestLabels {
    pub token_display_name: Arc<str>,
    pub endpoint: &'static str,
    pub method: &'static str,
    pub status: u16,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct StatusLabels {
    token_display_name: Arc<str>,
    status_code: u16,
}

type TokenLabel = [(&'static str, Arc<str>); 1];
type FixedLabel = [(&'static str, &'static str); 1];

/// One token's counters, looked up once.
pub struct TokenMetrics {
    pub name: Arc<str>,
    pub sync_errors: Counter,
    pub sync_restarts: Counter,
}

pub struct Metrics {
    registry: Registry,
    /// The token label of a request that names none.
    pub no_token: Arc<str>,
    pub canary_overdue_secs: Gauge<f64, AtomicU64>,
    pub canary_lateness_secs: Histogram,
    pub sync_write_secs: Histogram,
    requests: Family<RequestLabels, Histogram>,
    statuses: Family<StatusLabels, Counter>,
    db_waiting: Family<FixedLabel, Histogram>,
    db_in_sql: Family<FixedLabel, Histogram>,
    stages: Family<FixedLabel, Counter<f64, AtomicU64>>,
    blocks_fetched: Family<TokenLabel, Counter>,
    sync_errors: Family<TokenLabel, Counter>,
    sync_restarts: Family<TokenLabel, Counter>,
    is_stalled: Family<TokenLabel, Gauge>,
    target_height: Family<TokenLabel, Gauge>,
    synced_heights: [Family<TokenLabel, Gauge>; 2],
    lag_blocks: Family<TokenLabel, Gauge>,
    lag_secs: Family<TokenLabel, Gauge<f64, AtomicU64>>,
}

/// Makes a histogram from 25 µs to 26 s. Prometheus's default buckets start above nearly every
/// answer here.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(25e-6, 4.0, 11))
}

fn histograms<L: Clone + Eq + std::hash::Hash>() -> Family<L, Histogram> {
    Family::new_with_constructor(seconds)
}

fn add<M: Metric + Clone>(registry: &mut Registry, metric: M, name: &str, help: &str) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    #[rustfmt::skip]
    pub fn new() -> Self {
        let mut registry = Registry::default();
        let r = &mut registry;
        Self {
            no_token: "icrc1".into(),
            requests: add(r, histograms(),
                "rosetta_http_request_duration_seconds", "Time inside the handler"),
            statuses: add(r, Family::default(),
                "rosetta_api_status", "Answers by HTTP status"),
            db_waiting: add(r, histograms(),
                "rosetta_db_connection_lock_acquisition_duration_seconds",
                "Time of a database call outside SQL: waiting for a connection or a thread"),
            db_in_sql: add(r, histograms(),
                "rosetta_db_operation_duration_seconds", "Time of a database call in SQL"),
            stages: add(r, Family::default(),
                "rosetta_request_stage_seconds", "Time of the successful requests, by its cause"),
            sync_write_secs: add(r, seconds(),
                "rosetta_sync_write_duration_seconds", "From when a write was due to its commit"),
            canary_lateness_secs: add(r, seconds(),
                "rosetta_canary_lateness_seconds", "How late a 10 ms timer on the runtime fired"),
            canary_overdue_secs: add(r, Gauge::default(),
                "rosetta_canary_overdue_seconds", "How long that timer is overdue now"),
            blocks_fetched: add(r, Family::default(),
                "ledger_sync_blocks_fetched", "Blocks that sync has stored"),
            sync_errors: add(r, Family::default(),
                "blockchain_sync_errors", "Sync rounds that failed"),
            sync_restarts: add(r, Family::default(),
                "blockchain_sync_thread_restarts", "Sync tasks that the watchdog started again"),
            is_stalled: add(r, Family::default(),
                "rosetta_sync_stalled", "1 while a write is overdue by the watchdog's timeout"),
            target_height: add(r, Family::default(),
                "rosetta_target_block_height", "The ledger's tip"),
            synced_heights: [
                add(r, Family::default(), "rosetta_synched_block_height", "The stored tip"),
                add(r, Family::default(), "rosetta_verified_block_height", "The stored tip"),
            ],
            lag_blocks: add(r, Family::default(),
                "rosetta_sync_lag_blocks", "The ledger's tip minus the stored tip"),
            lag_secs: add(r, Family::default(),
                "rosetta_sync_lag_seconds", "The age of the oldest block that is not stored"),
            registry,
        }
    }

    pub fn for_token(&self, name: &str) -> TokenMetrics {
        let name: Arc<str> = name.into();
        let label = [("token_display_name", name.clone())];
        TokenMetrics {
            name,
            sync_errors: self.sync_errors.get_or_create_owned(&label),
            sync_restarts: self.sync_restarts.get_or_create_owned(&label),
        }
    }

    /// Publishes how far a token's sync has come.
    pub fn set_sync(&self, token: &TokenMetrics, progress: &Progress, stall_limit: Duration) {
        let label = [("token_display_name", token.name.clone())];
        let stored_height = progress.stored_blocks() as i64 - 1;
        let lag_blocks = progress.lag_blocks() as i64;
        for heights in &self.synced_heights {
            heights.get_or_create(&label).set(stored_height);
        }
        self.blocks_fetched
            .get_or_create(&label)
            .inner()
            .fetch_max(progress.blocks_written(), Relaxed);
        self.target_height.get_or_create(&label).set(stored_height + lag_blocks);
        self.lag_blocks.get_or_create(&label).set(lag_blocks);
        self.lag_secs.get_or_create(&label).set(progress.lag().as_secs_f64());
        self.is_stalled.get_or_create(&label).set((progress.stalled_for() >= stall_limit).into());
    }

    /// Makes the database with this number report each of its calls.
    pub fn observe(&self, db: Db, number: usize) -> Db {
        let by_access = ["read", "write"].map(|access| {
            let label = [("access_type", access)];
            (
                self.db_waiting.get_or_create_owned(&label),
                self.db_in_sql.get_or_create_owned(&label),
            )
        });
        db.sampled_if(is_sampled).observed_by(move |timing| {
            let (waiting, in_sql) = &by_access[usize::from(timing.is_write)];
            waiting.observe(timing.waiting.as_secs_f64());
            in_sql.observe(timing.in_sql.as_secs_f64());
            note_call(number as u32, &timing);
        })
    }

    pub fn observe_request(&self, labels: RequestLabels, duration: Duration) {
        self.requests.get_or_create(&labels).observe(duration.as_secs_f64());
        let RequestLabels { token_display_name, status: status_code, .. } = labels;
        self.statuses.get_or_create(&StatusLabels { token_display_name, status_code }).inc();
    }

    /// Publishes `totals`, which count from the start of serving.
    pub fn set_stages(&self, totals: Stages) {
        for (cause, total) in totals.iter() {
            let counter = self.stages.get_or_create(&[("stage", cause.into())]);
            // Positive floats are in the order of their bits, and a counter must never fall.
            counter.inner().fetch_max(total.as_secs_f64().to_bits(), Relaxed);
        }
    }

    pub fn encode(&self) -> String {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("writing to a String cannot fail");
        page
    }
}
