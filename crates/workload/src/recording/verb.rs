//! What a recorded statement is, by its first words.

use crate::database::without_leading_comments;

/// These pragmas do work. The others set or read a setting.
const WORKING_PRAGMAS: [&str; 5] =
    ["wal_checkpoint", "optimize", "incremental_vacuum", "integrity_check", "quick_check"];

/// deadpool-sqlite runs this at each checkout, and so does the strategy that stands for it.
const POOL_TEST: &str = "SELECT $1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// A query, or a change of rows.
    Data,
    Begin {
        is_deferred: bool,
    },
    Commit,
    Rollback,
    /// `SAVEPOINT` or `RELEASE`.
    Savepoint,
    RollbackTo,
    /// A pragma that sets or reads a setting, or a pool's test of a connection.
    Setting,
    /// `CREATE`, `ALTER` or `DROP`. A repeatable one has `IF NOT EXISTS`.
    Schema {
        is_repeatable: bool,
    },
    /// Anything else, such as `ATTACH`, `VACUUM` or a checkpoint.
    Other,
}

impl Verb {
    pub fn of(sql: &str) -> Self {
        if sql == POOL_TEST {
            return Self::Setting;
        }
        let words = without_leading_comments(sql).split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).take(6).collect();
        let has = |wanted: &str| words.iter().any(|word| word.eq_ignore_ascii_case(wanted));
        match words.first().map(|word| word.to_ascii_uppercase()).unwrap_or_default().as_str() {
            "SELECT" | "INSERT" | "UPDATE" | "DELETE" | "REPLACE" | "WITH" | "VALUES" => Self::Data,
            "BEGIN" => Self::Begin { is_deferred: !has("IMMEDIATE") && !has("EXCLUSIVE") },
            "COMMIT" | "END" => Self::Commit,
            "ROLLBACK" if has("TO") => Self::RollbackTo,
            "ROLLBACK" => Self::Rollback,
            "SAVEPOINT" | "RELEASE" => Self::Savepoint,
            "PRAGMA" if !WORKING_PRAGMAS.into_iter().any(has) => Self::Setting,
            "CREATE" | "ALTER" | "DROP" => Self::Schema { is_repeatable: has("NOT") },
            _ => Self::Other,
        }
    }

    /// Whether a call sends the statement as it is. A strategy begins and ends transactions itself.
    pub fn is_replayed(self) -> bool {
        matches!(self, Self::Data | Self::Savepoint | Self::RollbackTo)
    }
}
