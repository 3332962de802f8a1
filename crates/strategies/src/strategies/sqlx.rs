//! `sqlx`: the async driver and its pool, with a thread per connection.

use std::hint::black_box;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use rosetta_protocol::script::{Effect, Script, Step};
use rusqlite::types::{Value, ValueRef};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions, SqliteRow};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Either, Row, Sqlite, SqliteConnection, SqlitePool,
    TypeInfo, ValueRef as _,
};

use super::{Call, ConnectionSettings, DbError, Executor, NewDb, Outcome};
use crate::connection::STATEMENT_CACHE_SIZE;
use crate::timing::{CHECKPOINT, COMMIT, Timer};
use crate::tracker::time_statements;
use crate::{ResultSize, Rows, Statement, pause, scripted};

/// Rows cross a channel one by one, and the connection's thread stops whenever it is full: every
/// 50 rows by default. This holds the largest page, and allocates only for the rows that come.
const ROW_BUFFER_SIZE: usize = 16_384;

pub struct Sqlx(SqlitePool);

/// Connections open on demand; a caller waits for one up to sqlx's default of 30 s.
pub async fn open(db: NewDb) -> Result<Sqlx, DbError> {
    let settings = db.settings;
    let _first = settings.keep_beside_pool(db.first);
    let options = SqliteConnectOptions::new()
        .filename(settings.location.path())
        .statement_cache_capacity(STATEMENT_CACHE_SIZE)
        .row_buffer_size(ROW_BUFFER_SIZE)
        .disable_statement_logging();
    // A connection to a local file does not go stale: no test on checkout, no recycling.
    let pool = SqlitePoolOptions::new()
        .max_connections(db.max_connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        // The warning would cost a log line for each slow request.
        .acquire_slow_threshold(Duration::MAX)
        .after_connect(move |connection, _| Box::pin(configure(connection, settings.clone())));
    Ok(Sqlx(pool.connect_with(options).await?))
}

#[async_trait]
impl Executor for Sqlx {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let mut connection = self.0.acquire().await?;
        let started = Instant::now();
        let lease = call.timer.stopwatch().map(|watch| (watch, watch.acquire(None, started)));
        let outcome = transact(&mut connection, &call).await;
        let ended = Instant::now();
        if let Some((stopwatch, lease)) = lease {
            stopwatch.release(lease, started..ended);
        } else if let Timer::Unsampled(unsampled) = &call.timer {
            unsampled.held(started..ended);
        }
        Ok(Outcome { in_sql: ended - started, ..outcome? })
    }
}

async fn transact(connection: &mut SqliteConnection, call: &Call) -> Result<Outcome, DbError> {
    let Some(begin) = call.begin() else { return query(connection, call).await };
    let mut transaction = connection.begin_with(begin).await?;
    account_for(begin, call);
    let outcome = query(&mut transaction, call).await?;
    transaction.commit().await?;
    account_for(COMMIT, call);
    account_for(CHECKPOINT, call);
    Ok(outcome)
}

fn account_for(sql: &str, call: &Call) {
    call.timer.stopwatch().inspect(|stopwatch| stopwatch.ran_elsewhere(sql, None));
}

async fn query(connection: &mut SqliteConnection, call: &Call) -> Result<Outcome, DbError> {
    if let Some(script) = &call.script {
        let effects = run_script(connection, call, script).await?;
        return Ok(Outcome { effects, ..Outcome::default() });
    }
    let mut size = ResultSize::default();
    let mut results = Vec::new();
    for statement in &call.statements {
        let mut stream = bind(statement).fetch(&mut *connection);
        let mut rows = Rows::new();
        while let Some(row) = stream.try_next().await? {
            let row = values(&row)?;
            for (column, value) in row.iter().enumerate() {
                size.add(column, ValueRef::from(value), call.max_result)?;
            }
            rows.push(row);
        }
        account_for(statement.sql, call);
        results.push(rows);
    }
    Ok(Outcome { results, ..Outcome::default() })
}

async fn run_script(
    connection: &mut SqliteConnection,
    call: &Call,
    script: &Script,
) -> Result<Vec<Effect>, DbError> {
    let mut effects = Vec::with_capacity(call.statements.len());
    let mut spent = Duration::ZERO;
    for (position, statement) in call.statements.iter().enumerate() {
        let step = script.step(position);
        pause::spend(step.pause).await;
        let started = Instant::now();
        let effect = execute_step(connection, statement, step).await;
        account_for(statement.sql, call);
        effects.push(scripted::tolerate(step, effect)?);
        let due = script.sqlx_pace * effects.len() as u32;
        pause::spin(due.saturating_sub(spent + started.elapsed()));
        spent += started.elapsed();
    }
    pause::spend(script.before_end).await;
    scripted::end(script, effects)
}

async fn execute_step(
    connection: &mut SqliteConnection,
    statement: &Statement,
    step: Step,
) -> Result<Effect, DbError> {
    let mut effect = Effect::default();
    // Only this call keeps the connection's thread from reading ahead.
    if step.stops_after == Some(1) {
        let row = bind(statement).fetch_optional(connection).await?;
        effect.rows_returned = row.map(|row| black_box(values(&row))).is_some().into();
        return Ok(effect);
    }
    let mut stream = sqlx::Executor::fetch_many(connection, bind(statement));
    while step.stops_after != Some(effect.rows_returned)
        && let Some(item) = stream.try_next().await?
    {
        match item {
            // After a read, sqlx reports the changes of the connection's last write.
            Either::Left(done) if step.is_write => effect.rows_changed = done.rows_affected(),
            Either::Left(_) => {}
            Either::Right(row) => {
                black_box(values(&row).ok());
                effect.rows_returned += 1;
            }
        }
    }
    Ok(effect)
}

/// This runs on a Tokio worker. The pragmas can wait for a lock, so they go to the connection's
/// thread. sqlx has no call for the rest of the shared set-up, which uses the raw handle.
#[allow(unsafe_code)]
async fn configure(
    connection: &mut SqliteConnection,
    settings: ConnectionSettings,
) -> sqlx::Result<()> {
    sqlx::Executor::execute(&mut *connection, AssertSqlSafe(settings.pragmas.sql())).await?;
    let mut handle = connection.lock_handle().await?;
    // SAFETY: the handle is open, and the lock keeps sqlx's thread off it while the borrowed
    // connection lives. `from_handle` does not close it.
    let borrowed = unsafe { rusqlite::Connection::from_handle(handle.as_raw_handle().as_ptr()) };
    let borrowed = borrowed.map_err(sqlx::Error::config)?;
    settings.configure_after_pragmas(&borrowed).map_err(sqlx::Error::config)?;
    time_statements(&borrowed);
    Ok(())
}

fn bind(statement: &Statement) -> Query<'_, Sqlite, SqliteArguments> {
    statement.params.iter().fold(sqlx::query(statement.sql), |query, value| match value {
        Value::Null => query.bind(None::<i64>),
        Value::Integer(number) => query.bind(number),
        Value::Real(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Blob(bytes) => query.bind(bytes),
    })
}

fn values(row: &SqliteRow) -> sqlx::Result<Vec<Value>> {
    let value = |column| {
        let raw = row.try_get_raw(column)?;
        Ok(match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" => Value::Integer(row.try_get_unchecked(column)?),
            "REAL" => Value::Real(row.try_get_unchecked(column)?),
            "TEXT" => Value::Text(row.try_get_unchecked(column)?),
            _ => Value::Blob(row.try_get_unchecked(column)?),
        })
    };
    (0..row.len()).map(value).collect()
}
