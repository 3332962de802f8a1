//! Many databases under a low `ulimit -n`, and a process that has no descriptor left.

use std::fs::File;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sqlite_split::{Db, Split};

use crate::support::*;

fn limit_descriptors(count: u64) {
    let limit = Rlimit { current: Some(count), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
}

fn take_descriptors(count: usize) -> Vec<File> {
    std::iter::from_fn(|| File::open("/dev/null").ok()).take(count).collect()
}

async fn use_all(dbs: &[Db], x: i64) {
    let each = async |db| {
        soon(insert(db, x)).await.unwrap();
        assert_eq!(rows(db).await.last(), Some(&x));
    };
    stream::iter(dbs).for_each_concurrent(32, each).await;
}

#[tokio::test]
async fn the_default_budget_fits_the_limit_and_leaves_room_for_sockets() {
    if has_own_process() {
        limit_descriptors(1024);
        let fixture = Fixture::new();
        let dbs = fixture.open_many(600).await;
        use_all(&dbs, 1).await;
        let sockets = take_descriptors(400);
        assert_eq!(sockets.len(), 400);
        use_all(&dbs, 2).await;
        soon(fixture.split.close()).await.unwrap();
    }
}

#[tokio::test]
async fn idle_databases_give_up_their_descriptors_when_none_is_left() {
    if has_own_process() {
        limit_descriptors(1024);
        let fixture = Fixture::new();
        let dbs = fixture.open_many(300).await;
        let _sockets = take_descriptors(usize::MAX);
        use_all(&dbs, 1).await;
    }
}

#[tokio::test]
async fn a_time_without_descriptors_fails_its_calls_and_no_later_one() {
    if has_own_process() {
        limit_descriptors(64);
        let fixture = Fixture::with(Split::builder().max_wait(Duration::from_secs(3)), "");
        let dbs = fixture.open_many(50).await;
        limit_descriptors(0);
        let results = soon(join_all(dbs.iter().map(|db| insert(db, 1)))).await;
        let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        assert!(
            errors.len() > 25 && errors.iter().all(|it| it.to_string().contains("ulimit -n")),
            "{errors:?}"
        );
        limit_descriptors(1024);
        use_all(&dbs, 2).await;
    }
}

#[tokio::test]
async fn calls_outlast_a_short_time_without_descriptors() {
    if has_own_process() {
        limit_descriptors(64);
        let fixture = Fixture::new();
        let dbs = fixture.open_many(50).await;
        limit_descriptors(0);
        let writes: Vec<_> = dbs.iter().map(|db| insert(db, 1)).collect();
        tokio::time::sleep(Duration::from_millis(1500)).await;
        limit_descriptors(64);
        soon(join_all(writes)).await.into_iter().for_each(Result::unwrap);
    }
}

#[tokio::test]
async fn a_database_gives_up_its_writer_for_a_reader_when_nothing_else_is_left() {
    if has_own_process() {
        limit_descriptors(64);
        let fixture = Fixture::with(Split::builder().max_open(1), "");
        let db = fixture.open("a").await;
        fixture.evict(&db).await;
        insert(&db, 1).await.unwrap();
        until(|| fixture.split.stats().open_databases == 1).await;
        let mut sockets = Vec::new();
        for x in 2..6 {
            sockets.extend(take_descriptors(usize::MAX));
            assert_eq!(rows(&db).await.last(), Some(&(x - 1)));
            soon(insert(&db, x)).await.unwrap();
        }
    }
}
