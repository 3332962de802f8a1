//! The admin port: `/stats`, `/timings`, `/metrics` and `/health`. The main thread serves them, so
//! that they answer while the workers starve.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use rosetta_protocol::os::{self, Usage};
use rosetta_protocol::telemetry::{ServerConditions, ServerSettings, Stats, SyncStats, Timings};

use crate::app::App;
use crate::http::Json;
use crate::progress::Progress;

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/stats", page(|app| Json::of(&stats(app)).into_response()))
        .route("/timings", page(|app| Json::of(&timings(app)).into_response()))
        .route("/metrics", page(metrics))
        .route("/health", page(health))
        .with_state(app)
}

/// All pages share this handler, since axum compiles a stack of services for each.
pub fn page(render: fn(&App) -> Response) -> MethodRouter<Arc<App>> {
    get(move |State(app): State<Arc<App>>| async move { render(&app) })
}

pub fn health(_: &App) -> Response {
    Json::of(&()).into_response()
}

pub fn metrics(app: &App) -> Response {
    for chain in &app.chains {
        app.metrics.set_sync(&chain.metrics, &chain.progress, app.options.stall_limit());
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
    let progress = || app.chains.iter().map(|chain| &chain.progress);
    let steady_lags = progress().filter(|token| token.is_steady()).map(Progress::lag);
    let unfinished_writes = progress().filter_map(Progress::write_overdue);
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
            rounds: progress().map(Progress::rounds).collect(),
            blocks_written: progress().map(Progress::blocks_written).sum(),
            errors: app.chains.iter().map(|chain| chain.metrics.sync_errors.get()).sum(),
            lag_blocks_max: progress().map(Progress::lag_blocks).max().unwrap_or(0),
            write_us: app.write_durations.buckets(),
        },
        lag_secs_max: steady_lags.max().map(|lag| lag.as_secs_f64()),
        lag_us: app.lags.buckets(),
        unfinished_write_us: unfinished_writes.map(|waited| waited.as_micros() as u64).collect(),
        tokens: progress().map(Progress::pace).collect(),
        canary: app.canary.stats(),
        process: Usage::of(std::process::id()),
        wal_bytes: app.databases().map(|(_, location)| location.wal_bytes()).sum(),
        checkpoints: app.opener.checkpoints() + checkpoints_apart - app.checkpoints_at_start,
        jobs: app.sql.iter().flat_map(|service| service.jobs.stats()).collect(),
        replay: app.sql.as_ref().and_then(|service| Some(service.replay()?.stats())),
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
