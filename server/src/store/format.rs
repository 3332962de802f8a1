//! The header values that mark a file as a store of this server, and the upgrade from format 1 to
//! format 2.

pub use rosetta_protocol::ledger::FORMAT_VERSION;
use rusqlite::Connection;

use crate::ledger::Rules;

/// "RMck", in the file's header.
pub const APPLICATION_ID: i32 = 0x524d_636b;
/// The format of a store with rules or funds of its own. A server that knows only format 1 could
/// not continue its chain.
pub const EXTENDED_VERSION: i32 = 2;

pub fn is_empty(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
}

pub fn is_extended(connection: &Connection) -> rusqlite::Result<bool> {
    let version: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(version == EXTENDED_VERSION)
}

/// Upgrades a store to format 2. The step only adds tables, so every block keeps its hash. The
/// caller holds a transaction.
pub fn extend(connection: &Connection, rules: &Rules) -> rusqlite::Result<()> {
    connection.execute_batch(include_str!("schema-2.sql"))?;
    connection.execute("INSERT INTO rules VALUES (?1)", [rules.to_string()])?;
    connection.pragma_update(None, "user_version", EXTENDED_VERSION)
}

/// Returns the store's rules, as [`Rules`] displays them.
pub fn stored_rules(connection: &Connection) -> rusqlite::Result<String> {
    if !is_extended(connection)? {
        return Ok(Rules::default().to_string());
    }
    connection.query_row("SELECT flags FROM rules", [], |row| row.get(0))
}
