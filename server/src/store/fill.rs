//! Creates, fills and rewinds a database before it is served. Every function here blocks.

use std::sync::mpsc;

use anyhow::Result;
use rosetta_protocol::ledger::estimated_bytes;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params_from_iter};
use sqlite_strategies::{Call, Statement};

use super::append::insert_account;
use super::format::{self, APPLICATION_ID, FORMAT_VERSION, is_empty, is_extended};
use super::{Cursor, inbox, integer, sql};
use crate::ledger::{
    Account, Hash, Ledger, PendingBlock, Rules, Tip, Transaction, transaction_hash,
};

/// Each commit writes a page for every account again, so transactions grow with the chain. A kill
/// loses at most one.
const MIN_COMMIT_BLOCKS: u64 = 10_000;
const MAX_COMMIT_BLOCKS: u64 = 500_000;
/// Holds the newest balance page of some 40,000 accounts. SQLite takes only what it uses.
const CACHE_KIB: i64 = 192 << 10;
/// Hashed blocks go to the inserting thread in chunks, through a short queue.
const CHUNK_BLOCKS: u64 = 500;
const QUEUED_CHUNKS: usize = 4;

/// The most that the WAL or journal takes while `blocks` are added.
pub fn estimated_journal_bytes(blocks: u64, accounts: u32) -> u64 {
    2 * estimated_bytes(blocks.min(MAX_COMMIT_BLOCKS), accounts)
}

/// Creates the schema if there is none, and finishes the first fill if it was cut short. The call
/// also stores what an earlier run accepted and did not sync, and each of `mints` that is new.
pub fn prepare(
    connection: &mut Connection,
    ledger: &Ledger,
    initial_blocks: u64,
    mints: &[Transaction<Account>],
) -> Result<Cursor> {
    if is_empty(connection)? {
        create(connection, ledger, initial_blocks)?;
    }
    let stored = Call::read(Statement::new(sql::CURSOR, [])).run(connection)?;
    let mut cursor = Cursor::decode(stored.into_rows(), ledger)?;
    let goal = stored_initial_blocks(connection)?;
    cursor.history_blocks = goal.into();
    fill(connection, ledger, &mut cursor, goal.into())?;
    if !mints.is_empty() {
        // A submitted block must not take the place of one that funds the population.
        fill(connection, ledger, &mut cursor, ledger.accounts.len() as u64)?;
        accept_mints(connection, ledger, mints)?;
    }
    if is_extended(connection)? {
        connection.execute_batch(inbox::CREATE_REFUSED)?;
        let unstored =
            inbox::decode(Call::read(inbox::unstored_after(0)).run(connection)?.into_rows())?;
        let pending = (cursor.block_count()..).zip(unstored);
        let pending: Vec<_> =
            pending.map(|(index, submitted)| PendingBlock { index, submitted }).collect();
        Call::write(cursor.advance_with(ledger, pending.len() as u64, &pending)?)
            .run(connection)?;
    }
    // Every strategy starts alike: an empty WAL and a cold page cache.
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory")?;
    Ok(cursor)
}

fn accept_mints(
    connection: &mut Connection,
    ledger: &Ledger,
    mints: &[Transaction<Account>],
) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if !is_extended(&transaction)? {
        format::extend(&transaction, &ledger.rules)?;
    }
    for mint in mints {
        let key = transaction_hash(mint);
        if !transaction.prepare("SELECT 1 FROM submitted WHERE dedup_key = ?1")?.exists([key])? {
            execute(&transaction, inbox::accept(ledger, mint, key, None))?;
        }
    }
    Ok(transaction.commit()?)
}

/// The stored hash or, for an empty chain, the one that the ledger generates.
pub fn genesis_hash(connection: &Connection, ledger: &Ledger) -> rusqlite::Result<Hash> {
    let stored =
        connection.query_row("SELECT hash FROM blocks WHERE idx = 0", [], |row| row.get(0));
    Ok(stored.optional()?.unwrap_or_else(|| ledger.next_block(Tip::default()).hash))
}

/// Drops the blocks after the first fill. `examine` has made sure that no client submitted one.
pub fn rewind(connection: &mut Connection, ledger: &Ledger) -> Result<()> {
    if is_empty(connection)? {
        return Ok(());
    }
    let keep = stored_initial_blocks(connection)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for sql in [
        // One seek for each account, where `block_idx` alone would scan the table.
        "DELETE FROM balances WHERE account_id IN (SELECT id FROM accounts) AND block_idx >= ?1",
        "DELETE FROM blocks WHERE idx >= ?1",
    ] {
        transaction.execute(sql, [keep])?;
    }
    // Block n brings account n of the population into being.
    let accounts = (keep, integer(ledger.accounts.len() as u64), ledger.collector_id);
    transaction
        .execute("DELETE FROM accounts WHERE id >= ?1 AND id < ?2 AND id IS NOT ?3", accounts)?;
    if is_extended(&transaction)? {
        transaction.execute("DELETE FROM submitted", [])?;
    }
    Ok(transaction.commit()?)
}

fn stored_initial_blocks(connection: &Connection) -> rusqlite::Result<u32> {
    connection.query_row("SELECT initial_blocks FROM ledger", [], |row| row.get(0))
}

fn create(connection: &mut Connection, ledger: &Ledger, initial_blocks: u64) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    let settings = (
        ledger.canister_id.to_text(),
        ledger.seed.to_string(),
        integer(ledger.accounts.len() as u64),
        integer(initial_blocks),
    );
    transaction.execute("INSERT INTO ledger VALUES (?1, ?2, ?3, ?4)", settings)?;
    if ledger.rules != Rules::default() {
        format::extend(&transaction, &ledger.rules)?;
    }
    if let Some((id, account)) = ledger.collector_id.zip(ledger.rules.fee_collector) {
        execute(&transaction, [insert_account(id, account)])?;
    }
    Ok(transaction.commit()?)
}

fn fill(
    connection: &mut Connection,
    ledger: &Ledger,
    cursor: &mut Cursor,
    goal: u64,
) -> Result<()> {
    let cache_size: i64 = connection.pragma_query_value(None, "cache_size", |row| row.get(0))?;
    connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
    while let missing @ 1.. = goal.saturating_sub(cursor.block_count()) {
        let count = missing.min(cursor.block_count().clamp(MIN_COMMIT_BLOCKS, MAX_COMMIT_BLOCKS));
        commit_blocks(connection, ledger, cursor, count)?;
        if goal > MAX_COMMIT_BLOCKS {
            let token = ledger.canister_id;
            let blocks = cursor.block_count();
            tracing::info!(%token, blocks, goal, "filling");
        }
    }
    Ok(connection.pragma_update(None, "cache_size", cache_size)?)
}

/// Stores `count` blocks in one transaction. A second thread hashes while this one inserts.
fn commit_blocks(
    connection: &mut Connection,
    ledger: &Ledger,
    cursor: &mut Cursor,
    count: u64,
) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let end = cursor.block_count() + count;
    std::thread::scope(|scope| -> Result<()> {
        let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
        scope.spawn(move || {
            while let missing @ 1.. = end.saturating_sub(cursor.block_count()) {
                // The receiver hangs up at the first error, of either thread.
                if sender.send(cursor.advance(ledger, missing.min(CHUNK_BLOCKS))).is_err() {
                    return;
                }
            }
        });
        for chunk in chunks {
            execute(&transaction, chunk?)?;
        }
        Ok(())
    })?;
    Ok(transaction.commit()?)
}

fn execute(connection: &Connection, statements: impl IntoIterator<Item = Statement>) -> Result<()> {
    for Statement { sql, params } in statements {
        connection.prepare_cached(sql)?.execute(params_from_iter(params))?;
    }
    Ok(())
}
