//! What marks a file as ours.

use rusqlite::Connection;

/// "RMck", in the file's header.
pub const APPLICATION_ID: i32 = 0x524d_636b;
/// Covers the schema and what a seed generates. Raise it only with a migration.
pub const FORMAT_VERSION: i32 = 1;

pub fn is_empty(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
}
