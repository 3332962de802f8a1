//! Finds the statements that made the starting data, such as migrations. A snapshot is older.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rosetta_protocol::options::MAX_DBS;
use rusqlite::types::Value;
use sqlite_record::Gaps;

use super::trace::{Execution, Trace};
use super::transaction::Transaction;
use super::verb::Verb;
use crate::DataSource;

/// A database that is first opened under load must finish its migrations within this time.
const MAX_MIGRATION_NS: u64 = 5_000_000_000;
/// These pragmas change what a migration leaves.
const SET_UP_PRAGMAS: [&str; 6] = [
    "foreign_keys",
    "page_size",
    "auto_vacuum",
    "user_version",
    "legacy_alter_table",
    "recursive_triggers",
];

#[derive(Clone, Debug)]
pub struct SetUpStatement {
    pub sql: Arc<str>,
    pub params: Vec<Value>,
}

/// Takes the set-up out of `transactions`, and returns what each database starts from.
pub fn take(
    trace: &Trace,
    gaps: &Gaps,
    transactions: &mut Vec<Transaction>,
    first_arrival_ns: u64,
) -> Result<Vec<DataSource>> {
    ensure!(
        gaps.lost_snapshots == 0 || !trace.snapshots.is_empty(),
        "its snapshot of the database is missing. If that was not deleted, the service's standard \
         error gave the cause, such as a full disk or encryption"
    );
    ensure!(
        !trace.snapshots.is_empty(),
        "it has no snapshot of a database: none was opened after sqlite_record::start(), or each \
         is in memory"
    );
    ensure!(trace.snapshots.len() <= MAX_DBS as usize, "it has over {MAX_DBS} databases");
    let migrated_ns = migration_ends(transactions, first_arrival_ns);
    let is_set_up = |transaction: &mut Transaction| {
        let end_ns = transaction.span().end_ns;
        let migrated_ns = transaction.first().database.and_then(|it| migrated_ns.get(&it));
        end_ns < first_arrival_ns || migrated_ns.is_some_and(|&until_ns| end_ns <= until_ns)
    };
    let mut set_up: Vec<_> = transactions.extract_if(.., is_set_up).collect();
    // Writes end in the order of their commits.
    set_up.sort_by_cached_key(|transaction| transaction.span().end_ns);
    let mut by_database = vec![Vec::new(); trace.snapshots.len()];
    for transaction in set_up {
        let Some(database) = transaction.first().database else { continue };
        let is_write = transaction.is_write();
        let mut statements = Vec::new();
        for statement in transaction.statements {
            if !shapes_data(&statement, is_write) {
                continue;
            }
            ensure!(
                statement.text.is_some(),
                "the service ran {:.120} before its first request, and its values were not kept: \
                 make the data in an earlier process",
                statement.masked
            );
            let sql = statement.text.map(|text| trace.texts[text].sql.clone()).unwrap_or_default();
            statements.push(SetUpStatement { sql, params: statement.params });
        }
        by_database[database].extend((!statements.is_empty()).then_some(statements));
    }
    let data = |(snapshot, set_up): (&std::path::PathBuf, Vec<_>)| DataSource::Recorded {
        snapshot: snapshot.clone(),
        set_up: set_up.into(),
    };
    Ok(trace.snapshots.iter().zip(by_database).map(data).collect())
}

fn shapes_data(statement: &Execution, is_in_write: bool) -> bool {
    match statement.verb {
        Verb::Setting => {
            let sql = statement.masked.to_ascii_lowercase();
            SET_UP_PRAGMAS.iter().any(|name| sql.contains(name))
        }
        Verb::Data => !statement.is_read_only,
        _ => is_in_write,
    }
}

/// Returns, for each database that is first used under load, when its last migration ended. Its
/// migrations are the changes of the schema before a second request uses it.
fn migration_ends(transactions: &[Transaction], first_arrival_ns: u64) -> HashMap<usize, u64> {
    // The value is the first transaction, for as long as the migrations may go on.
    let mut openers = HashMap::new();
    let mut ends = HashMap::new();
    for transaction in transactions {
        let Some(database) = transaction.first().database else { continue };
        let span = transaction.span();
        let opener = openers.entry(database).or_insert(Some((span.start_ns, None)));
        let Some((opened_ns, request)) = opener else { continue };
        *request = request.or(transaction.request);
        if *opened_ns < first_arrival_ns
            || span.start_ns > *opened_ns + MAX_MIGRATION_NS
            || transaction.request.is_some_and(|own| Some(own) != *request)
        {
            *opener = None;
        } else if transaction.statements.iter().any(|it| matches!(it.verb, Verb::Schema { .. })) {
            ends.insert(database, span.end_ns);
        }
    }
    ends
}
