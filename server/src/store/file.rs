//! A database's life before it is served: checked, created and filled. All of it blocks.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};
use sqlite_strategies::{Job, Location, Statement};

use super::{Cursor, integer, sql};
use crate::ledger::{Ledger, Tip};

/// "RMck", in the file's header.
const APPLICATION_ID: i32 = 0x524d_636b;
/// Covers the schema and what a seed generates. Raise it only with a migration.
pub const FORMAT_VERSION: i32 = 1;
const SMALLEST_PAGE_BYTES: u64 = 512;
const FILL_BATCH_BLOCKS: u64 = 10_000;
const FOREIGN: &str = "it is not a rosetta-mock database; move it away or use another --store-dir";
const DAMAGED: &str = "it is damaged; move it away to have the chain generated again";

/// The size of a database with this chain, a little above what is measured.
pub fn estimated_bytes(blocks: u64, accounts: u32) -> u64 {
    40_960 + 300 * blocks + 230 * blocks.min(accounts.into())
}

/// Refuses a file that does not hold this ledger's chain, without changing it.
pub fn inspect(path: &Path, ledger: &Ledger) -> Result<()> {
    let size_bytes = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        metadata => metadata?.len(),
    };
    // SQLite would take a one-byte file for an empty database, and overwrite it.
    ensure!(size_bytes == 0 || size_bytes >= SMALLEST_PAGE_BYTES, FOREIGN);
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Closing would fold an existing WAL into the file; one that we cause ourselves should go.
    let has_wal = Location::File(path.to_owned()).wal_bytes() > 0;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_wal)?;
    check(&connection, ledger).map_err(|error| {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::NotADatabase) => error.context(FOREIGN),
            Some(ErrorCode::DatabaseCorrupt) => error.context(DAMAGED),
            _ => error,
        }
    })
}

fn check(connection: &Connection, ledger: &Ledger) -> Result<()> {
    let header = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let (application_id, version) = (header("application_id")?, header("user_version")?);
    // A kill before the first commit leaves an empty database.
    if application_id == 0 && version == 0 && is_empty(connection)? {
        return Ok(());
    }
    ensure!(application_id == APPLICATION_ID, FOREIGN);
    ensure!(
        version == FORMAT_VERSION,
        "it has format {version}, and this rosetta-mock reads format {FORMAT_VERSION}: upgrade it"
    );
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "{DAMAGED}: {verdict}");
    check_settings(connection, ledger)?;
    check_tip(connection, ledger)
}

fn check_settings(connection: &Connection, ledger: &Ledger) -> Result<()> {
    let (canister_id, seed, accounts): (String, String, u32) = connection
        .query_row("SELECT canister_id, seed, accounts FROM ledger", [], |row| row.try_into())
        .context(DAMAGED)?;
    ensure!(
        canister_id == ledger.canister_id().to_text(),
        "it holds token {canister_id}: rename it to {canister_id}.db"
    );
    if seed != ledger.seed().to_string() || accounts as usize != ledger.accounts().len() {
        bail!(
            "it was made with --seed {seed} --accounts {accounts}: pass these, or use another \
             --store-dir"
        );
    }
    Ok(())
}

fn check_tip(connection: &Connection, ledger: &Ledger) -> Result<()> {
    let sql = "SELECT idx, parent_hash, hash FROM blocks ORDER BY idx DESC LIMIT 1";
    let tip = connection.query_row(sql, [], |row| row.try_into()).optional().context(DAMAGED)?;
    let Some::<(u32, _, [u8; 32])>((index, parent_hash, hash)) = tip else { return Ok(()) };
    let expected = ledger.next_block(Tip { block_count: index.into(), hash: parent_hash });
    ensure!(expected.hash == hash, "{DAMAGED}: block {index} has the wrong hash");
    let count: u32 = connection.query_row("SELECT count(*) FROM blocks", [], |row| row.get(0))?;
    ensure!(count.checked_sub(1) == Some(index), "{DAMAGED}: blocks below {index} are missing");
    Ok(())
}

fn is_empty(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
}

/// Creates the schema if there is none, and finishes the first fill if it was cut short.
pub fn prepare(
    connection: &mut Connection,
    ledger: &Ledger,
    initial_blocks: u64,
) -> Result<Cursor> {
    if is_empty(connection)? {
        create(connection, ledger, initial_blocks)?;
    }
    let goal: u32 =
        connection.query_row("SELECT initial_blocks FROM ledger", [], |row| row.get(0))?;
    let stored = Job::Read(Statement::new(sql::CURSOR, [])).run(connection)?;
    let mut cursor = Cursor::decode(stored.rows, ledger)?;
    while let missing @ 1.. = u64::from(goal).saturating_sub(cursor.block_count()) {
        Job::Write(cursor.advance(ledger, missing.min(FILL_BATCH_BLOCKS))?).run(connection)?;
    }
    // Every strategy starts alike: an empty WAL and a cold page cache.
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory")?;
    Ok(cursor)
}

fn create(connection: &mut Connection, ledger: &Ledger, initial_blocks: u64) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    let settings = (
        ledger.canister_id().to_text(),
        ledger.seed().to_string(),
        integer(ledger.accounts().len() as u64),
        integer(initial_blocks),
    );
    transaction.execute("INSERT INTO ledger VALUES (?1, ?2, ?3, ?4)", settings)?;
    Ok(transaction.commit()?)
}
