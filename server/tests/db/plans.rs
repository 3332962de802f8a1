//! The store's SQL finds its rows through indexes, so its cost does not grow with the chain.

use rosetta_mock::ledger::{Ledger, Token, population};
use rosetta_mock::store::{self, Cursor, sql};
use rusqlite::Connection;
use sqlite_strategies::{Call, ConnectionSettings, Location, Pragmas};

fn chain(seed: u64) -> (Connection, Ledger, Cursor) {
    let ledger = Ledger::new(seed, Token::numbered(0).canister_id, population(seed, 8));
    let settings = ConnectionSettings::new(Location::Memory, Pragmas::default());
    let mut connection = settings.open().unwrap();
    let cursor = store::prepare(&mut connection, &ledger, 50, &[]).unwrap();
    (connection, ledger, cursor)
}

#[test]
fn no_read_scans_a_table_or_sorts_the_chain() {
    let (connection, ..) = chain(1);
    for (statement, access) in [
        (sql::STATUS, "SEARCH t USING INTEGER PRIMARY KEY (rowid=?)"),
        (sql::BLOCK, "INDEX blocks_by_hash (<expr>=? AND <expr>=?)"),
        (sql::BALANCE, "balances USING PRIMARY KEY (account_id=? AND block_idx<?)"),
        (sql::LATEST_BALANCE, "balances USING PRIMARY KEY (account_id=?)"),
        (sql::BLOCK_RANGE, "(rowid>? AND rowid<?)"),
        (sql::SEARCH_BY_HASH, "INDEX blocks_by_tx_hash (<expr>=? AND <expr>=?)"),
        (sql::SEARCH_BY_ACCOUNT, "h USING PRIMARY KEY (account_id=? AND block_idx<?)"),
        (sql::SEARCH_BY_KIND, "INDEX blocks_by_kind (kind=? AND rowid<?)"),
        (sql::SEARCH_BY_SCAN, "b USING INTEGER PRIMARY KEY (rowid<?)"),
    ] {
        let mut explain = connection.prepare(&format!("EXPLAIN QUERY PLAN {statement}")).unwrap();
        let steps = explain.raw_query().mapped(|row| row.get::<_, String>(3));
        let plan = steps.map(Result::unwrap).collect::<Vec<_>>().join("\n");
        assert!(plan.contains(access), "{access} is not in\n{plan}");
        let scans = plan.replace("SCAN eras", "").replace("SCAN CONSTANT ROW", "");
        assert!(!scans.contains("SCAN") && !plan.contains("TEMP B-TREE"), "{plan}");
    }
}

#[test]
fn a_batch_that_does_not_link_to_the_stored_tip_is_refused() {
    let (connection, ledger, mut cursor) = chain(1);
    let (_, other_ledger, mut other_cursor) = chain(2);
    let foreign = Call::write(other_cursor.advance(&other_ledger, 3).unwrap());
    assert!(foreign.run(&connection).unwrap_err().to_string().contains("does not link"));
    let next = Call::write(cursor.advance(&ledger, 3).unwrap());
    next.run(&connection).unwrap();
    assert!(next.run(&connection).unwrap_err().to_string().contains("does not link"));
}
