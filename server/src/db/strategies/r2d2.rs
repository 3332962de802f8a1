//! `r2d2`: a pool, used on Tokio's blocking pool.

use std::sync::Arc;

use async_trait::async_trait;
use r2d2_sqlite::SqliteConnectionManager;
use scheduled_thread_pool::ScheduledThreadPool;

use super::{ConnectionSettings, DbError, Executor, Job, Outcome};

pub type Pool = r2d2::Pool<SqliteConnectionManager>;

pub struct R2d2(pub Pool);

#[async_trait]
impl Executor for R2d2 {
    async fn execute(&self, job: Job) -> Result<Outcome, DbError> {
        let pool = self.0.clone();
        tokio::task::spawn_blocking(move || job.run(&*pool.get()?)).await?
    }
}

/// Shared by all pools: each would otherwise start three threads of its own.
pub fn scheduler() -> Arc<ScheduledThreadPool> {
    Arc::new(ScheduledThreadPool::builder().num_threads(3).thread_name_pattern("r2d2-{}").build())
}

/// Opens all its connections at once; `get` waits up to r2d2's default of 30 s.
pub fn pool(
    settings: ConnectionSettings,
    size: u32,
    scheduler: Arc<ScheduledThreadPool>,
) -> Result<Pool, DbError> {
    let manager = SqliteConnectionManager::file(settings.location.path())
        .with_init(move |connection| settings.configure(connection));
    // A connection to a local file does not go stale: no test on checkout, no recycling.
    let builder = Pool::builder().test_on_check_out(false).idle_timeout(None).max_lifetime(None);
    Ok(builder.max_size(size).thread_pool(scheduler).build(manager)?)
}
