//! Which pragmas and `DETACH` statements may run where, and how far their effect reaches.
//!
//! SQLite shows each pragma to the VFS as it prepares it. That leaves the authorizer to the user,
//! and lets a refusal carry a message.

use std::cell::Cell;

use crate::scoped::scoped;

/// With an argument, these pragmas ask a question, or change only what the transaction commits.
const TRANSACTIONAL: [&str; 15] = [
    "application_id",
    "foreign_key_check",
    "foreign_key_list",
    "incremental_vacuum",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "optimize",
    "quick_check",
    "schema_version",
    "table_info",
    "table_list",
    "table_xinfo",
    "user_version",
];
/// Inside a transaction SQLite ignores or refuses these pragmas, or they would let a read write.
const NOT_IN_A_TRANSACTION: [&str; 8] = [
    "auto_vacuum",
    "encoding",
    "foreign_keys",
    "journal_mode",
    "locking_mode",
    "page_size",
    "query_only",
    "synchronous",
];
/// With an argument, these pragmas take the write lock, for a change that a reader has no use for.
const FILE_SETTINGS: [&str; 3] = ["application_id", "auto_vacuum", "user_version"];
/// These pragmas take the write lock with or without an argument.
const UPKEEP: [&str; 2] = ["incremental_vacuum", "optimize"];

/// Whose code the thread is running.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// This crate's own statements.
    Unwatched,
    Hook {
        is_reader: bool,
    },
    Transaction {
        is_wal: bool,
    },
    Maintenance {
        is_wal: bool,
        is_migration: bool,
    },
}

/// How long a change to a connection lasts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    #[default]
    Nothing,
    Transaction,
    Connection,
}

/// What a user's code has done to its connection.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    place: Place,
    pub reach: Reach,
    pub has_set_cache_size: bool,
    has_detached: bool,
}

impl Watch {
    const fn new(place: Place) -> Self {
        Self { place, reach: Reach::Nothing, has_set_cache_size: false, has_detached: false }
    }
}

/// The state of the connection that prepares a pragma.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub is_in_transaction: bool,
    pub has_foreign_keys: bool,
}

thread_local! {
    static WATCH: Cell<Watch> = const { Cell::new(Watch::new(Place::Unwatched)) };
}

/// Runs a user's code under the rules of `place`, and says what its pragmas did.
pub(crate) fn watch<T>(place: Place, work: impl FnOnce() -> T) -> (T, Watch) {
    scoped(&WATCH, Watch::new(place), work)
}

pub(crate) enum Ruling {
    Run,
    Skip,
    Refuse(String),
}

pub(crate) fn judge(name: &str, value: Option<&str>, facts: Facts) -> Ruling {
    let mut watch = WATCH.get();
    let name = &*name.to_ascii_lowercase();
    let Some(value) = value else {
        let is_reader = matches!(watch.place, Place::Hook { is_reader: true });
        return if is_reader && UPKEEP.contains(&name) { Ruling::Skip } else { Ruling::Run };
    };
    let refuse = |reason| Ruling::Refuse(format!("PRAGMA {name} = {value} {reason}"));
    let asks_for_wal = name == "journal_mode" && value.eq_ignore_ascii_case("wal");
    let changes_foreign_keys = boolean(value) != Some(facts.has_foreign_keys);
    match watch.place {
        Place::Hook { is_reader: true }
            if FILE_SETTINGS.contains(&name) || UPKEEP.contains(&name) =>
        {
            return Ruling::Skip;
        }
        Place::Hook { .. } => watch.has_set_cache_size |= name == "cache_size",
        Place::Maintenance { is_wal: true, .. } if name == "journal_mode" && !asks_for_wal => {
            return refuse("needs the file to itself: close the database first");
        }
        // A rebuild ends by switching the keys on again. A migration has them checked in any case.
        Place::Maintenance { is_migration: true, .. } if !facts.has_foreign_keys => {}
        Place::Maintenance { .. }
            if name == "foreign_keys" && facts.is_in_transaction && changes_foreign_keys =>
        {
            return refuse("would be ignored inside a transaction: run it before BEGIN");
        }
        Place::Transaction { is_wal } => match name {
            // A schema often begins by asking for what already holds.
            "journal_mode" if is_wal && asks_for_wal => {}
            "foreign_keys" if !changes_foreign_keys => {}
            _ if NOT_IN_A_TRANSACTION.contains(&name) => {
                return refuse(
                    "does not work inside the transaction of a read or write: use Db::maintain, \
                     or Builder::on_open for a setting that is to last",
                );
            }
            _ if TRANSACTIONAL.contains(&name) => {}
            "defer_foreign_keys" => watch.reach = watch.reach.max(Reach::Transaction),
            _ => watch.reach = Reach::Connection,
        },
        Place::Unwatched | Place::Maintenance { .. } => {}
    }
    WATCH.set(watch);
    Ruling::Run
}

/// Whether a `DETACH` is to be put off until the call ends, which closes its connection. SQLite
/// cannot detach a file that the present transaction has used.
pub(crate) fn defers_detach() -> bool {
    let watch = WATCH.get();
    let is_deferred = matches!(watch.place, Place::Transaction { .. });
    if is_deferred {
        WATCH.set(Watch { has_detached: true, reach: Reach::Connection, ..watch });
    }
    is_deferred
}

pub(crate) fn has_deferred_detach() -> bool {
    WATCH.get().has_detached
}

fn boolean(value: &str) -> Option<bool> {
    match &*value.to_ascii_lowercase() {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}
