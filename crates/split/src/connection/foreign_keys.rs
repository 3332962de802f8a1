//! Runs a migration with foreign keys off, and lets it commit no key that it has broken.
//!
//! With the keys on, the `DROP TABLE` of a rebuild would delete the rows that refer to the table.
//! The migration makes its own transactions, so the check runs in SQLite's trace callback, just
//! before each `COMMIT`, and the commit hook then turns a bad commit into a rollback.
//!
//! With the keys off, `ON DELETE` and `ON UPDATE` do not run either. A later statement could give
//! the orphans a new parent and so hide that, so such a statement is checked first.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::hooks::Action;
use rusqlite::{Connection, ffi};

use crate::error::{Error, Result};
use crate::lock::Lock;

/// Each check between two statements reads whole tables, so a loop of statements gets only so many.
const MAX_CHECKS_OF_ACTIONS: u32 = 100;

/// Which tables a check reads.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    All,
    /// The tables with an `ON DELETE` or `ON UPDATE` action for one of these; for any, if empty.
    ActionsOf(&'a BTreeSet<String>),
}

impl Scope<'_> {
    fn includes(self, connection: &Connection, table: &str) -> rusqlite::Result<bool> {
        let Self::ActionsOf(parents) = self else { return Ok(true) };
        let mut keys = connection.prepare_cached(
            "SELECT lower(\"table\") FROM pragma_foreign_key_list(?1)
             WHERE on_delete NOT IN ('NO ACTION', 'RESTRICT') OR on_update NOT IN ('NO ACTION', 'RESTRICT')",
        )?;
        let its_parents: Vec<String> =
            keys.query_map([table], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        Ok(its_parents.iter().any(|parent| parents.is_empty() || parents.contains(parent)))
    }
}

/// The rows that refer to a row that is not there.
#[derive(Clone, Default)]
pub(crate) struct BrokenKeys {
    rows: i64,
    tables: Vec<String>,
}

impl BrokenKeys {
    pub fn find(connection: &Connection, scope: Scope<'_>) -> rusqlite::Result<Self> {
        let mut broken = Self::default();
        let mut tables =
            connection.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
        for table in tables.query_map([], |row| row.get::<_, String>(0))? {
            let table = table?;
            if !scope.includes(connection, &table)? {
                continue;
            }
            let sql = "SELECT count(*) FROM pragma_foreign_key_check(?1)";
            let rows = match connection.query_row(sql, [&table], |row| row.get(0)) {
                // SQLite cannot enforce a key whose parent column is not unique either.
                Err(error) if error.to_string().contains("foreign key mismatch") => 0,
                rows => rows?,
            };
            broken.rows += rows;
            broken.tables.extend((rows > 0).then_some(table));
        }
        Ok(broken)
    }
}

struct Check {
    /// Counts the broken rows of the last commit, on another connection.
    count_committed: Box<dyn Fn(Scope<'_>) -> i64 + Send + Sync>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// Rows or tables have changed since the last commit. Otherwise nothing is read.
    has_changed: bool,
    /// SQLite's count of changed rows at the last check. The update hook misses `WITHOUT ROWID`.
    total_changes: u64,
    /// The tables whose rows were deleted or updated since the last check, in lower case. The set is
    /// empty after a `DELETE` that the update hook has missed.
    changed_parents: Option<BTreeSet<String>>,
    checks_of_actions: u32,
    /// The migration has itself switched the keys off, and so expects no action to run.
    has_asked_for_off: bool,
    /// Once this is set, every commit is rolled back.
    refusal: Option<String>,
    /// The broken rows from before the first commit that came without a `COMMIT`.
    rows_before_unchecked: Option<i64>,
}

pub(crate) fn run_without_foreign_keys(
    connection: &mut Connection,
    find_committed: impl Fn(Scope<'_>) -> Option<BrokenKeys> + Send + Sync + 'static,
    migrate: impl FnOnce(&mut Connection) -> Result<()>,
) -> Result<()> {
    if !connection.db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY)? {
        return migrate(connection);
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    let count_committed =
        Box::new(move |scope: Scope<'_>| find_committed(scope).map_or(0, |broken| broken.rows));
    let state = State { total_changes: connection.total_changes(), ..State::default() };
    let check = Arc::new(Check { count_committed, state: Lock::new(state) });
    check.install(connection)?;

    let result = migrate(connection);
    let State { refusal, rows_before_unchecked, .. } = std::mem::take(&mut *check.state.lock());
    if let Some(refusal) = refusal {
        return Err(Error::Migration(format!("{refusal}, so its transaction was rolled back. ON DELETE and ON UPDATE run only after `PRAGMA foreign_keys = ON` at the start of the hook").into()));
    }
    result?;
    match rows_before_unchecked.and_then(|before| complaint(connection, Scope::All, |_| before)) {
        Some(complaint) => Err(Error::Migration(
            format!("{complaint}. It ran outside BEGIN and COMMIT, so its changes stay").into(),
        )),
        None => Ok(()),
    }
}

/// `None` if no more rows are broken than were before.
fn complaint(
    connection: &Connection,
    scope: Scope<'_>,
    rows_before: impl FnOnce(Scope<'_>) -> i64,
) -> Option<String> {
    match BrokenKeys::find(connection, scope) {
        Ok(BrokenKeys { rows, tables }) => (rows > 0 && rows > rows_before(scope)).then(|| {
            format!("it breaks foreign keys: {rows} row(s) of {} have no parent", tables.join(", "))
        }),
        Err(error) => Some(format!("its foreign keys could not be checked: {error}")),
    }
}

impl Check {
    fn install(self: &Arc<Self>, connection: &mut Connection) -> rusqlite::Result<()> {
        let check = self.clone();
        connection.commit_hook(Some(move || check.vetoes_commit()))?;
        let check = self.clone();
        let on_update = move |action: Action, _: &str, table: &str, _| {
            let mut state = check.state.lock();
            state.has_changed = true;
            if action != Action::SQLITE_INSERT {
                state.changed_parents.get_or_insert_default().insert(table.to_ascii_lowercase());
            }
        };
        connection.update_hook(Some(on_update))?;
        let check = Arc::into_raw(self.clone()).cast_mut().cast();
        // SAFETY: the handle is open. The connection owns that reference until it has closed, even
        // if the migration keeps the connection. If SQLite cannot store it, it is not traced.
        unsafe {
            let db = connection.handle();
            let name = c"sqlite-split-migration".as_ptr();
            match ffi::sqlite3_set_clientdata(db, name, check, Some(release)) {
                ffi::SQLITE_OK => {
                    ffi::sqlite3_trace_v2(db, ffi::SQLITE_TRACE_STMT, Some(trace), check)
                }
                code => return Err(crate::error::failure(code, "out of memory")),
            };
        }
        Ok(())
    }

    fn before_statement(&self, connection: &Connection, sql: &str) {
        let mut state = self.state.lock();
        let sql = sql.to_ascii_uppercase();
        let parents;
        let scope = match first_word(&sql) {
            "COMMIT" | "END"
                if state.has_changed || state.total_changes != connection.total_changes() =>
            {
                state.has_changed = false;
                state.total_changes = connection.total_changes();
                state.changed_parents = None;
                Scope::All
            }
            "INSERT" | "REPLACE" | "UPDATE" | "WITH" => match state.take_parents_to_check() {
                Some(changed) => {
                    parents = changed;
                    Scope::ActionsOf(&parents)
                }
                None => return,
            },
            word => return state.note_statement(word, &sql),
        };
        // The statements of the check are traced too.
        drop(state);
        if let Some(complaint) = complaint(connection, scope, &self.count_committed) {
            self.state.lock().refusal.get_or_insert(complaint);
        }
    }

    fn vetoes_commit(&self) -> bool {
        let mut state = self.state.lock();
        if std::mem::take(&mut state.has_changed) {
            state.rows_before_unchecked.get_or_insert_with(|| (self.count_committed)(Scope::All));
        }
        state.refusal.is_some()
    }
}

impl State {
    fn note_statement(&mut self, first_word: &str, sql: &str) {
        match first_word {
            // A rebuild leaves its keys broken until the new table has the old name.
            "ALTER" | "DROP" => {
                self.has_changed = true;
                self.changed_parents = None;
            }
            "DELETE" => {
                self.has_changed = true;
                self.changed_parents.get_or_insert_default();
            }
            "PRAGMA" if let Some((_, value)) = sql.split_once("FOREIGN_KEYS") => {
                let is_off = ["OFF", "0", "FALSE", "NO"].iter().any(|off| value.contains(off));
                self.has_asked_for_off = is_off;
            }
            _ => {}
        }
    }

    fn take_parents_to_check(&mut self) -> Option<BTreeSet<String>> {
        let is_due = !self.has_asked_for_off && self.checks_of_actions < MAX_CHECKS_OF_ACTIONS;
        let parents = self.changed_parents.take().filter(|_| is_due)?;
        self.checks_of_actions += 1;
        Some(parents)
    }
}

fn first_word(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start_matches(|it: char| it.is_whitespace() || it == ';');
        let end_of_comment = match sql.get(..2) {
            Some("--") => "\n",
            Some("/*") => "*/",
            _ => return sql.split(|it: char| !it.is_ascii_alphabetic()).next().unwrap_or(""),
        };
        sql = sql[2..].split_once(end_of_comment).map_or("", |(_, rest)| rest);
    }
}

unsafe extern "C" fn trace(
    _: c_uint,
    check: *mut c_void,
    statement: *mut c_void,
    _: *mut c_void,
) -> c_int {
    // SAFETY: `install` gave that pointer. SQLite passes a statement that is about to run, and
    // allows other statements on its connection, as it does inside a function.
    unsafe {
        let sql = ffi::sqlite3_sql(statement.cast());
        if let Ok(connection) = Connection::from_handle(ffi::sqlite3_db_handle(statement.cast()))
            && !sql.is_null()
        {
            let sql = CStr::from_ptr(sql).to_string_lossy();
            (*check.cast::<Check>()).before_statement(&connection, &sql);
        }
    }
    0
}

unsafe extern "C" fn release(check: *mut c_void) {
    // SAFETY: `install` made this pointer with `Arc::into_raw`, and SQLite releases it once.
    drop(unsafe { Arc::from_raw(check.cast::<Check>()) });
}
