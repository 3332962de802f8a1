//! `/stats` and `/metrics`, served from the main thread so that they answer while workers starve.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rosetta_protocol::os::{self, Usage};
use rosetta_protocol::telemetry::{
    ServerConditions, ServerSettings, Stats, SyncPace, SyncStats, Timings,
};

use crate::app::App;
use crate::http::Json;

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/stats", get(async |State(app): State<Arc<App>>| Json::of(&stats(&app))))
        .route("/timings", get(async |State(app): State<Arc<App>>| Json::of(&timings(&app))))
        .route("/metrics", get(async |State(app): State<Arc<App>>| metrics(&app)))
        .route("/health", get(async || Json::of(&())))
        .with_state(app)
}

pub fn metrics(app: &App) -> Response {
    for chain in &app.chains {
        let stored_height = chain.progress.stored_blocks() as i64 - 1;
        let lag_blocks = chain.progress.lag_blocks() as i64;
        for height in &chain.metrics.synced_heights {
            height.set(stored_height);
        }
        chain.metrics.target_height.set(stored_height + lag_blocks);
        chain.metrics.lag_blocks.set(lag_blocks);
        let is_stalled = chain.progress.stalled_for() >= app.options.stall_limit();
        chain.metrics.is_stalled.set(is_stalled.into());
        chain.metrics.lag_secs.set(chain.progress.lag().as_secs_f64());
    }
    app.metrics.canary_overdue_secs.set(app.canary.overdue().as_secs_f64());
    app.metrics.set_stages(app.timings.total());
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, content_type)], app.metrics.encode()).into_response()
}

fn timings(app: &App) -> Timings {
    match &app.sql {
        Some(service) => app.timings.report(|name, _| service.query_plan(name)),
        None => app.timings.report(|_, sql| crate::store::query_plan(sql).ok()),
    }
}

fn stats(app: &App) -> Stats {
    let chains = || app.chains.iter();
    let checkpoints_apart = app.sql.as_ref().map_or(0, |service| service.checkpoints_apart());
    Stats {
        uptime_secs: app.started.elapsed().as_secs_f64(),
        settings: settings(app),
        conditions: ServerConditions {
            cpus: os::cpus(),
            boot_id: os::boot_id(),
            ..ServerConditions::from(&app.options)
        },
        sync: SyncStats {
            rounds: chains().map(|chain| chain.progress.rounds()).collect(),
            blocks_written: chains().map(|chain| chain.progress.blocks_written()).sum(),
            errors: chains().map(|chain| chain.metrics.sync_errors.get()).sum(),
            lag_blocks_max: chains().map(|chain| chain.progress.lag_blocks()).max().unwrap_or(0),
            write_us: app.write_durations.buckets(),
        },
        pace: pace(app),
        canary: app.canary.stats(),
        process: Usage::of(std::process::id()),
        wal_bytes: app.databases().map(|(_, location)| location.wal_bytes()).sum(),
        checkpoints: Some(app.opener.checkpoints() + checkpoints_apart - app.checkpoints_at_start),
        jobs: app.sql.iter().flat_map(|service| service.jobs.stats()).collect(),
        replay: app.sql.as_ref().and_then(|service| Some(service.replay()?.stats())),
    }
}

fn pace(app: &App) -> SyncPace {
    let progress = || app.chains.iter().map(|chain| &chain.progress);
    let lags = progress().filter(|token| token.is_steady()).map(|token| token.lag());
    let unfinished = progress().filter_map(|token| token.write_overdue());
    SyncPace {
        lag_secs_max: lags.max().map(|lag| lag.as_secs_f64()),
        lag_us: app.lags.buckets(),
        unfinished_write_us: unfinished.map(|waited| waited.as_micros() as u64).collect(),
        tokens: progress().map(|token| token.pace()).collect(),
    }
}

fn settings(app: &App) -> ServerSettings {
    ServerSettings {
        pragmas: app.pragmas.clone(),
        file_system: app.file_system.clone(),
        cores: os::cores(),
        debug_build: cfg!(debug_assertions),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        sqlite_version: rusqlite::version().to_owned(),
        ..ServerSettings::from(&app.options)
    }
}
