//! Finds an index that spares a statement its full scan, by asking SQLite's planner.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::{open_confined, query_plan};

const MAX_COLUMNS: usize = 3;
const TRIAL_INDEX: &str = "rosetta_trial_index";

/// Returns a `CREATE INDEX` with which the plan of `sql` has fewer scans, if there is a plain one.
pub fn suggest_index(path: &Path, sql: &str) -> Result<Option<String>> {
    let mut connection = empty_copy(path)?;
    let Ok(read) = columns_read(&mut connection, sql) else { return Ok(None) };
    let scans = scan_count(&query_plan(&connection, sql)?);
    // An index is better the more of its columns the search constrains.
    let score = |table: &str, columns: &[&str]| {
        let _undone = connection.unchecked_transaction().ok()?;
        connection.execute_batch(&create_index(TRIAL_INDEX, table, columns)).ok()?;
        let plan = query_plan(&connection, sql).ok().filter(|plan| scan_count(plan) < scans)?;
        let search =
            plan.lines().find(|line| line.contains("SEARCH ") && line.contains(TRIAL_INDEX))?;
        Some(2 * search.matches("=?").count() + usize::from(search.contains(['<', '>'])))
    };
    let mut best: Option<(usize, &str, Vec<&str>)> = None;
    for _ in 0..MAX_COLUMNS {
        let chosen = best.clone();
        for (table, column) in &read {
            let mut columns = match &chosen {
                // A plan counts a column again for each time that an index repeats it.
                Some((_, of, columns)) if of == table && !columns.contains(&&**column) => {
                    columns.clone()
                }
                Some(_) => continue,
                None => Vec::new(),
            };
            columns.push(column);
            let score = score(table, &columns).unwrap_or(0);
            if score > best.as_ref().map_or(0, |(best, ..)| *best) {
                best = Some((score, table, columns));
            }
        }
    }
    Ok(best.map(|(_, table, columns)| {
        create_index(&format!("{table}_by_{}", columns.join("_")), table, &columns)
    }))
}

/// Copies the schema alone, since an index on the rows could take minutes to build.
fn empty_copy(path: &Path) -> Result<Connection> {
    let original = open_confined(path)?;
    let mut schema = original.prepare("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL")?;
    let copy = open_confined(Path::new(":memory:"))?;
    for sql in schema.query_map([], |row| row.get::<_, String>(0))? {
        // The tables of SQLite and of virtual tables come by themselves, and refuse to be created.
        let _ = copy.execute(&sql?, []);
    }
    Ok(copy)
}

/// Lists each table and column that the statement reads.
fn columns_read(connection: &mut Connection, sql: &str) -> rusqlite::Result<Vec<(String, String)>> {
    let read = Arc::new(Mutex::new(Vec::new()));
    let noted = read.clone();
    connection.authorizer(Some(move |context: AuthContext<'_>| {
        if let AuthAction::Read { table_name, column_name } = context.action {
            let column = (table_name.to_owned(), column_name.to_owned());
            noted.lock().unwrap_or_else(PoisonError::into_inner).push(column);
        }
        Authorization::Allow
    }))?;
    let prepared = connection.prepare(sql).map(drop);
    connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    let mut read = std::mem::take(&mut *read.lock().unwrap_or_else(PoisonError::into_inner));
    read.sort_unstable();
    read.dedup();
    prepared.map(|()| read)
}

/// An automatic index is built by a scan, each time that the statement runs.
fn scan_count(plan: &str) -> usize {
    let is_scan = |line: &&str| line.trim().starts_with("SCAN ") || line.contains(" AUTOMATIC ");
    plan.lines().filter(is_scan).count()
}

fn create_index(name: &str, table: &str, columns: &[&str]) -> String {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let columns: Vec<_> = columns.iter().map(|column| quoted(column)).collect();
    format!("CREATE INDEX {} ON {} ({})", quoted(name), quoted(table), columns.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_suggested_only_if_the_planner_then_searches() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        let schema = "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, age, body, \"order\");
                      CREATE VIRTUAL TABLE words USING fts5(body)";
        Connection::open(&path).unwrap().execute_batch(schema).unwrap();
        let suggested = |sql| suggest_index(&path, sql).unwrap();
        assert_eq!(
            suggested("SELECT body FROM t WHERE age > ? AND \"order\" = ?").unwrap(),
            r#"CREATE INDEX "t_by_order_age" ON "t" ("order", "age")"#
        );
        assert_eq!(suggested("SELECT id FROM t WHERE body LIKE '%a%'"), None);
        assert_eq!(suggested("SELECT sum(age) FROM t GROUP BY body"), None);
        assert_eq!(suggested("SELECT body FROM t WHERE id = ? AND age = ?"), None);
        assert_eq!(suggested("SELECT own_function(body) FROM t WHERE age = ?"), None);
    }
}
