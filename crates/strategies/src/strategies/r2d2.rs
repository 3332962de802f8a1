//! `r2d2`: a pool, used on Tokio's blocking pool.

use std::sync::Arc;

use async_trait::async_trait;
use r2d2_sqlite::SqliteConnectionManager;
use scheduled_thread_pool::ScheduledThreadPool;

use super::{Call, ConnectionSettings, DbError, Executor, NewDb, Outcome};

pub type Pool = r2d2::Pool<SqliteConnectionManager>;
/// The threads on which r2d2 opens connections.
pub type Scheduler = Arc<ScheduledThreadPool>;

pub struct R2d2(pub Pool);

#[async_trait]
impl Executor for R2d2 {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let pool = self.0.clone();
        tokio::task::spawn_blocking(move || call.run(&*pool.get()?)).await?
    }
}

/// All pools share one scheduler: each would otherwise start three threads of its own.
pub fn scheduler() -> Scheduler {
    Arc::new(ScheduledThreadPool::builder().num_threads(3).thread_name_pattern("r2d2-{}").build())
}

pub fn open_pool(db: NewDb, scheduler: &Scheduler) -> Result<Pool, DbError> {
    let _first = db.settings.keep_beside_pool(db.first);
    pool(db.settings, db.max_connections, scheduler)
}

/// Starts with one connection and keeps one spare, where r2d2's default opens all at once. `get`
/// waits up to r2d2's default of 30 s.
pub fn pool(
    settings: ConnectionSettings,
    size: u32,
    scheduler: &Scheduler,
) -> Result<Pool, DbError> {
    let manager = SqliteConnectionManager::file(settings.location.path())
        .with_init(move |connection| settings.configure(connection));
    // A connection to a local file does not go stale: no test on checkout, no recycling.
    let builder = Pool::builder().test_on_check_out(false).idle_timeout(None).max_lifetime(None);
    Ok(builder.min_idle(Some(1)).max_size(size).thread_pool(scheduler.clone()).build(manager)?)
}
