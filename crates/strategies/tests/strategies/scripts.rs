//! A script's time is spent, however fast its statements are.

use std::sync::Arc;
use std::time::Duration;

use rosetta_protocol::script::Script;
use sqlite_strategies::{Call, Strategy};

use crate::support::{Fixture, opener, pragmas, sql};

#[tokio::test(flavor = "multi_thread")]
async fn under_sqlx_a_job_is_never_faster_than_its_recorded_pace() {
    let fixture = Fixture::open(&opener(Strategy::Sqlx, 1), pragmas(&[])).await;
    let sqlx_pace = Duration::from_millis(20);
    let script = Arc::new(Script { sqlx_pace, ..Script::default() });
    let statements = Vec::from_iter((0..5).map(|_| sql("INSERT INTO t VALUES (NULL)")));
    let outcome = fixture.db.call(Call::scripted(statements, true, script)).await.unwrap();
    assert!(outcome.in_sql >= 5 * sqlx_pace, "{:?}", outcome.in_sql);
}
