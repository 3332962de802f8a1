//! `/stats` and `/metrics`, served from the main thread so that they answer while workers starve.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::app::App;
use crate::http::Json;
use crate::os::Usage;
use crate::telemetry::{Settings, Stats, SyncStats};

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/stats", get(async |State(app): State<Arc<App>>| Json::of(&stats(&app))))
        .route("/metrics", get(async |State(app): State<Arc<App>>| metrics(&app)))
        .route("/health", get(async || Json::of(&())))
        .with_state(app)
}

pub fn metrics(app: &App) -> Response {
    for chain in &app.chains {
        let stored_height = chain.stored_blocks.load(Relaxed) as i64 - 1;
        let lag_blocks = app.lag_blocks(chain) as i64;
        for height in &chain.metrics.synced_heights {
            height.set(stored_height);
        }
        chain.metrics.target_height.set(stored_height + lag_blocks);
        chain.metrics.lag_blocks.set(lag_blocks);
    }
    app.metrics.canary_overdue_secs.set(app.canary.overdue().as_secs_f64());
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, content_type)], app.metrics.encode()).into_response()
}

fn stats(app: &App) -> Stats {
    let chains = || app.chains.iter();
    Stats {
        uptime_secs: app.started.elapsed().as_secs_f64(),
        sync: SyncStats {
            rounds: chains().map(|chain| chain.finished_rounds.load(Relaxed)).collect(),
            blocks_written: chains()
                .map(|chain| {
                    chain.stored_blocks.load(Relaxed).saturating_sub(chain.blocks_at_start)
                })
                .sum(),
            errors: chains().map(|chain| chain.metrics.sync_errors.get()).sum(),
            lag_blocks_max: chains().map(|chain| app.lag_blocks(chain)).max().unwrap_or(0),
            write_us: app.write_durations.buckets(),
        },
        canary: app.canary.stats(),
        process: Usage::of(std::process::id()),
        wal_bytes: chains().map(|chain| chain.location.wal_bytes()).sum(),
        settings: settings(app),
    }
}

fn settings(app: &App) -> Settings {
    Settings {
        pragmas: app.pragmas.clone(),
        file_system: app.file_system.clone(),
        cores: crate::os::cores(),
        debug_build: cfg!(debug_assertions),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        sqlite_version: rusqlite::version().to_owned(),
        ..Settings::from(&app.config)
    }
}
