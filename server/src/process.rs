//! The life of the process: start, serve, stop.
//!
//! Two runtimes: the measured one runs the API, sync and the canary. The main thread runs another
//! for signals, the watchdogs and the admin port, which must work while the first is starved.

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use rosetta_protocol::options::{LogFormat, Options, StoreType};
use sqlite_strategies::DbError;
use sqlite_strategies::disk::{self, Disk};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::app::App;
use crate::http::{Listener, WhenFull};
use crate::store::Folder;
use crate::{admin, api, sql, startup, sync};

/// Running database calls get this long to end, and closing the files gets as long again. Whatever
/// is cut off rolls back.
const STOP_GRACE: Duration = Duration::from_secs(1);
const MAX_ADMIN_CLIENTS: usize = 32;
const FILE_CHECK_PERIOD: Duration = Duration::from_secs(1);

/// Serves until SIGINT or SIGTERM.
pub fn serve(options: Options) -> Result<()> {
    start_logging(options.log_format);
    let control = Builder::new_current_thread()
        .enable_all()
        // Start-up's threads must not linger in the thread count.
        .thread_keep_alive(Duration::from_millis(100))
        .build()?;
    let measured = Builder::new_multi_thread()
        .enable_all()
        .worker_threads(options.workers as usize)
        .max_blocking_threads(options.max_blocking_threads as usize)
        .build()?;

    let mut folder = None;
    let mut app = None;
    let result = control.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        if options.store_type == StoreType::File {
            folder = Some(Folder::claim(options.store_dir.as_deref())?);
        }
        tokio::select! {
            result = start(options, folder.as_ref(), measured.handle(), &mut app) => result,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    });

    // On the modelled disk, closing the files could outlast the grace period.
    let _real_disk = disk::start(&Disk::default());
    measured.shutdown_timeout(STOP_GRACE);
    // A temporary store is about to go: checkpointing it would only hold up the exit.
    if let Some(app) = app.as_ref().filter(|app| app.options.store_dir.is_some()) {
        control.block_on(close(app));
    }
    control.shutdown_background();
    // Dropping a database that is still open would wait for its write.
    std::mem::forget(app);
    result
}

/// Opens the databases and serves them. The app is left in `opened`, which outlives this future, so
/// that the caller decides when the databases close.
async fn start(
    mut options: Options,
    folder: Option<&Folder>,
    measured: &Handle,
    opened: &mut Option<Arc<App>>,
) -> Result<()> {
    let recording = sql::read_recording(&mut options).await?;
    let max_clients = startup::max_clients(&options)?;
    let listener = bind(&options, options.port, "--port")?;
    let admin_port = options.admin_port.or(options.admin_port_file.as_ref().map(|_| 0));
    let admin_listener = admin_port.map(|port| bind(&options, port, "--admin-port")).transpose()?;

    let folder = folder.map(|folder| folder.path.clone());
    let (app, cursors) = startup::open(options, folder, recording).await?;
    let app = opened.insert(Arc::new(app)).clone();
    let address = listener.address;
    let host = api::reachable(address);
    let (router, welcome) = match &app.sql {
        Some(service) => (sql::router(app.clone()), service.welcome(&host)),
        None => (api::router(app.clone()), api::welcome(&app, &host)),
    };
    let sample = {
        let app = app.clone();
        Arc::new(move || app.sample())
    };
    let serving = measured.spawn(listener.serve(router, max_clients, WhenFull::Wait, sample));
    // Tasks that last are boxed, since Tokio is compiled again for each type of future.
    measured.spawn({
        let app = app.clone();
        async move { app.canary.run(&app.metrics).await }.boxed()
    });
    if !app.options.offline {
        for (token_number, cursor) in cursors.into_iter().enumerate() {
            tokio::spawn(
                sync::supervise(app.clone(), token_number, cursor, measured.clone()).boxed(),
            );
        }
    }
    sql::start_jobs(&app, measured);
    tokio::spawn(watch_files(app.clone()).boxed());
    if let Some(listener) = admin_listener {
        tracing::info!(address = %listener.address, "admin port open");
        publish_port(app.options.admin_port_file.as_deref(), listener.address)?;
        let router = admin::router(app.clone());
        let never = Arc::new(|| None);
        tokio::spawn(listener.serve(router, MAX_ADMIN_CLIENTS, WhenFull::CloseOldest, never));
    }
    let dbs = app.options.token_count();
    tracing::info!(%address, strategy = %app.options.strategy, dbs, "serving");
    // A closed standard output is no reason to stop serving.
    let _ = write!(std::io::stdout(), "{welcome}");
    publish_port(app.options.port_file.as_deref(), address)?;
    Ok(serving.await??)
}

/// Notices a lost file of a database that gets no writes. A write makes this check itself.
async fn watch_files(app: Arc<App>) {
    let mut watched: Vec<_> = app.databases().map(|(db, _)| db).collect();
    loop {
        tokio::time::sleep(FILE_CHECK_PERIOD).await;
        watched.retain(|db| match db.check_files() {
            Err(error @ DbError::FileLost(_)) => {
                tracing::error!(%error, "database file lost");
                false
            }
            _ => true,
        });
    }
}

fn bind(options: &Options, port: u16, flag: &str) -> Result<Listener> {
    let address = SocketAddr::new(options.host, port);
    Listener::bind(address, options.client_timeout).with_context(|| {
        format!("cannot listen on {address} (choose another {flag}, or 0 for any)")
    })
}

/// Writes the port to `file`, so that a reader sees the whole number or no file.
fn publish_port(file: Option<&Path>, address: SocketAddr) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let port = address.port().to_string();
    let write = || -> std::io::Result<()> {
        // A rename would replace a pipe, a device or a link, such as /dev/stdout.
        if file.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return std::fs::write(file, &port);
        }
        let mut draft = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(file.parent().unwrap_or(file))?;
        draft.write_all(port.as_bytes())?;
        draft.persist(file)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write the port to {}", file.display()))
}

/// Closing checkpoints each WAL into its database. A WAL that is left is read at the next start.
async fn close(app: &App) {
    match tokio::time::timeout(STOP_GRACE, app.opener.close()).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!(%error, "cannot close a database"),
        Err(_) => tracing::warn!("stopping before every WAL is checkpointed into its database"),
    }
}

fn start_logging(format: LogFormat) {
    let given = std::env::var_os("RUST_LOG").unwrap_or_default();
    let given = given.to_string_lossy();
    let parsed = parse_levels(&given);
    let levels = parsed.clone().unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO));
    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    let log = match format {
        LogFormat::Text => log.boxed(),
        LogFormat::Json => log.json().boxed(),
    };
    tracing_subscriber::registry().with(log).with(levels).init();
    if parsed.is_none() {
        tracing::warn!(
            "RUST_LOG={given} is ignored: expected levels such as warn,rosetta_mock=debug"
        );
    }
}

/// `Targets` would read an empty part as `error`, and a filter on a span as a module's name.
fn parse_levels(text: &str) -> Option<Targets> {
    let parts: Vec<_> = text.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
    let levels = if parts.is_empty() { "info".to_owned() } else { parts.join(",") };
    levels.parse().ok().filter(|_| !text.contains('['))
}
