//! Checks a database before it is served, without changing it. Every function here blocks.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use sqlite_strategies::Location;

use super::format::{
    APPLICATION_ID, EXTENDED_VERSION, FORMAT_VERSION, is_empty, is_extended, stored_rules,
};
use crate::ledger::{Hash, Ledger, Tip};

const SMALLEST_PAGE_BYTES: u64 = 512;
const FOREIGN: &str = "it is not a rosetta-mock database; move it away or use another --store-dir";
const DAMAGED: &str = "it is damaged; move it away to have the chain generated again";

/// What a file holds already.
#[derive(Clone, Copy)]
pub struct Contents {
    pub blocks: u64,
    /// The length that its first fill has, or will have.
    pub initial_blocks: u64,
}

/// Refuses a file that does not hold this ledger's chain, without changing it. Returns `None` for a
/// new file. Before a rewind, the checks that read the whole file are left out.
pub fn examine(path: &Path, ledger: &Ledger, will_rewind: bool) -> Result<Option<Contents>> {
    let size_bytes = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?.len(),
    };
    // SQLite would take a one-byte file for an empty database, and overwrite it.
    ensure!(size_bytes == 0 || size_bytes >= SMALLEST_PAGE_BYTES, FOREIGN);
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Closing would checkpoint an existing WAL into the file; one that we cause ourselves should go.
    let has_wal = Location::File(path.to_owned()).wal_bytes() > 0;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_wal)?;
    check(&connection, path, ledger, will_rewind).map_err(|error| {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::NotADatabase) => error.context(FOREIGN),
            Some(ErrorCode::DatabaseCorrupt) => error.context(DAMAGED),
            _ => error,
        }
    })
}

fn check(
    connection: &Connection,
    path: &Path,
    ledger: &Ledger,
    will_rewind: bool,
) -> Result<Option<Contents>> {
    let header = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let application_id = header("application_id")?;
    let version = header("user_version")?;
    // A kill before the first commit leaves an empty database.
    if application_id == 0 && version == 0 && is_empty(connection)? {
        return Ok(None);
    }
    ensure!(application_id == APPLICATION_ID, FOREIGN);
    ensure!(
        (FORMAT_VERSION..=EXTENDED_VERSION).contains(&version),
        "it has format {version}, and this rosetta-mock reads up to {EXTENDED_VERSION}: upgrade it"
    );
    // SQLite reads what is missing from a last page as zeros, and finds nothing wrong.
    let partial_bytes = path.metadata()?.len() % u64::try_from(header("page_size")?)?;
    ensure!(partial_bytes == 0, "{DAMAGED}: it ends {partial_bytes} bytes into a page");
    if !will_rewind {
        check_every_page(connection)?;
    }
    let initial_blocks = check_settings(connection, ledger)?;
    if will_rewind && version == EXTENDED_VERSION {
        // Only a mint has no sender, and --fund makes those again.
        let sql = "SELECT count(from_id) FROM submitted";
        let count: i64 = connection.query_row(sql, [], |row| row.get(0)).context(DAMAGED)?;
        ensure!(count == 0, "it holds {count} submitted transaction(s), which --rewind would lose");
    }
    Ok(Some(Contents { blocks: check_tip(connection, ledger)?, initial_blocks }))
}

fn check_every_page(connection: &Connection) -> Result<()> {
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "{DAMAGED}: {verdict}");
    let sql = "SELECT (SELECT coalesce(max(idx) + 1, 0) FROM blocks) - count(*) FROM blocks";
    let missing: i64 = connection.query_row(sql, [], |row| row.get(0)).context(DAMAGED)?;
    ensure!(missing == 0, "{DAMAGED}: {missing} block(s) below the tip are missing");
    Ok(())
}

/// Refuses a store that was made with other flags. Returns the length of its first fill.
fn check_settings(connection: &Connection, ledger: &Ledger) -> Result<u64> {
    let sql = "SELECT canister_id, seed, accounts, initial_blocks FROM ledger";
    let (canister_id, seed, accounts, initial_blocks): (String, String, u32, u32) =
        connection.query_row(sql, [], |row| row.try_into()).context(DAMAGED)?;
    ensure!(
        canister_id == ledger.canister_id.to_text(),
        "it holds token {canister_id}: rename it to {canister_id}.db"
    );
    if seed != ledger.seed.to_string() || accounts as usize != ledger.accounts.len() {
        bail!(
            "it was made with --seed {seed} --accounts {accounts}: pass these, or use another \
             --store-dir"
        );
    }
    let no_rules = || format!("{DAMAGED}: it lacks the tables of format {EXTENDED_VERSION}");
    let rules = stored_rules(connection).with_context(no_rules)?;
    ensure!(
        rules == ledger.rules.to_string(),
        "it was made with {rules}: pass these, or use another --store-dir"
    );
    Ok(initial_blocks.into())
}

/// Checks the hash of the last block, and returns the length of the chain.
fn check_tip(connection: &Connection, ledger: &Ledger) -> Result<u64> {
    let sql = "SELECT idx, parent_hash, hash, timestamp_ns FROM blocks ORDER BY idx DESC LIMIT 1";
    let row = connection.query_row(sql, [], |row| row.try_into()).optional().context(DAMAGED)?;
    let Some::<(u32, _, Hash, i64)>((index, parent_hash, hash, time_ns)) = row else {
        return Ok(0);
    };
    let parent = Tip { block_count: index.into(), hash: parent_hash };
    let time_ns = time_ns as u64;
    let expected = match submitted_at(connection, index).context(DAMAGED)? {
        Some((fee, transaction_hash)) => ledger.block_hash(parent, time_ns, fee, transaction_hash),
        None => {
            ledger.generated_block(parent, ledger.rules.uses_wall_clock.then_some(time_ns)).hash
        }
    };
    ensure!(expected == hash, "{DAMAGED}: block {index} has the wrong hash");
    Ok(u64::from(index) + 1)
}

/// The effective fee and the hash of this block's transaction, if that was submitted.
fn submitted_at(connection: &Connection, index: u32) -> Result<Option<(Option<u128>, Hash)>> {
    if !is_extended(connection)? {
        return Ok(None);
    }
    let sql = "SELECT effective_fee, tx_hash FROM submitted WHERE block_idx = ?1";
    let row = connection.query_row(sql, [index], |row| row.try_into()).optional()?;
    let Some::<(Option<String>, _)>((fee, hash)) = row else { return Ok(None) };
    Ok(Some((fee.map(|digits| digits.parse()).transpose()?, hash)))
}
