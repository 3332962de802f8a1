//! How a tool runs one file: with foreign keys or without, and in a transaction or not.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::sections;
use crate::database::MAX_SCHEMA_MIB;
use crate::text;

/// A file of SQL, and what its name and its place tell of the tool that runs it.
#[derive(Clone, Debug)]
pub struct Script {
    pub path: PathBuf,
    pub tool: Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// The file is listed by itself, and runs as in the sqlite3 shell.
    Shell,
    /// goose, dbmate and sql-migrate use Go's drivers, which leave foreign keys off.
    Go,
    Prisma,
    /// Flyway runs a file that sets `foreign_keys` outside a transaction. refinery and TrailBase
    /// have the same names.
    Flyway,
    /// sqlx, golang-migrate, Diesel, rusqlite_migration and Drizzle open a transaction.
    Transactional,
    NonTransactional,
    /// A name such as `1_a.sql` suits both sqlx and the shell.
    Unknown,
}

/// The statements of a script that go forward, and the conditions under which they run.
pub struct Plan {
    pub sql: String,
    pub has_foreign_keys: bool,
    pub has_transaction: bool,
}

impl Tool {
    pub(super) fn of_numbered(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let diesel_settings = || fs::read_to_string(path.with_file_name("metadata.toml"));
        let has_prisma_lock = || path.with_file_name("../migration_lock.toml").exists();
        match name.as_str() {
            "migration.sql" if has_prisma_lock() => Self::Prisma,
            "migration.sql" => Self::NonTransactional,
            "up.sql" if diesel_settings().is_ok_and(|text| text.contains("false")) => {
                Self::NonTransactional
            }
            _ if name == "up.sql" || name.ends_with(".up.sql") => Self::Transactional,
            _ => Self::Unknown,
        }
    }

    /// Returns `None` if the setting depends on the driver, or if several tools have the layout.
    pub fn foreign_keys(self) -> Option<bool> {
        match self {
            Self::Shell | Self::Go => Some(false),
            Self::Prisma => Some(true),
            _ => None,
        }
    }
}

impl Script {
    /// The user's `stated` setting of foreign keys comes first, then the tool's, then `assumed`.
    pub fn plan(&self, stated: Option<bool>, assumed: bool) -> Result<Plan> {
        let sql = text::read_exact(&self.path, MAX_SCHEMA_MIB)?;
        let tool = if sections::is_for_a_go_tool(&sql) { Tool::Go } else { self.tool };
        let stated = stated.filter(|_| tool != Tool::Shell);
        let has_foreign_keys = stated.or(tool.foreign_keys()).unwrap_or(assumed);
        let opens_transaction = match tool {
            Tool::Go | Tool::Transactional => true,
            // With foreign keys, the tool is taken to be sqlx.
            Tool::Unknown => has_foreign_keys,
            Tool::Shell | Tool::Prisma | Tool::Flyway | Tool::NonTransactional => false,
        };
        Ok(Plan {
            has_foreign_keys,
            has_transaction: opens_transaction && !sections::declines_transaction(&sql),
            sql: sections::up_sections(&sql, tool == Tool::Flyway)?,
        })
    }
}
