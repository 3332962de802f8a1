//! Requests, their routes, and the rules that tie statements to them.

use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::routing::get;
use rusqlite::Connection;
use sqlite_record::{Recorded, request};
use tokio::sync::oneshot;
use tower_service::Service;

use crate::libraries::assert_requests_enclose_their_events;
use crate::support::{Stage, all, number, open, runtime};

#[test]
fn the_layer_keeps_routes_and_statuses_and_nothing_that_a_client_sent() {
    let stage = Stage::recorded(|| {
        let note = || async { (StatusCode::ACCEPTED, number(&open(), "SELECT 1").to_string()) };
        let users = axum::Router::new().route("/{name}", get(note));
        let mut router = axum::Router::new().nest("/users", users).layer(sqlite_record::layer());
        let serve = async move {
            for (method, uri) in [("GET", "/users/secret?secret"), ("SECRET", "/secret/secret")] {
                let request = Request::builder().method(method).uri(uri).body(Body::empty());
                router.call(request.unwrap()).await.unwrap();
            }
        };
        let runtime = runtime();
        runtime.block_on(runtime.spawn(serve)).unwrap();
    });
    let recorded = stage.run();

    let requests: Vec<_> = all!(recorded, Request).map(|it| (&*it.route, it.status)).collect();
    assert_eq!(requests, [("GET /users/{name}", Some(202)), ("OTHER /*/*", Some(404))]);
    let select = recorded.statement("SELECT");
    assert_eq!((select.request, select.is_in_poll, select.is_on_worker), (Some(1), true, true));
    assert!(all!(recorded, Arrival).all(|it| it.workers == 2));
    assert!(all!(recorded, Request).next().unwrap().polled_ns >= select.span.duration_ns());
    assert_eq!(recorded.gaps.sentences(), [""; 0]);
}

#[test]
fn a_cancelled_request_and_one_that_panics_end_too() {
    let recorded = Stage::recorded(|| {
        drop(Waiting::new());
        assert!(
            std::panic::catch_unwind(|| poll(pin!(request("panics", async { panic!() })))).is_err()
        );
        number(&open(), "SELECT 1");
    })
    .run();

    let ends: Vec<_> = all!(recorded, Request).map(|it| (it.is_cancelled, it.polls)).collect();
    assert_eq!(ends, [(true, 1); 2]);
    assert_eq!(recorded.statement("SELECT").request, None);
}

fn poll(future: Pin<&mut impl Future>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

/// A request that waits for an answer from the thread that runs the SQL.
struct Waiting(oneshot::Sender<()>, Pin<Box<Recorded<oneshot::Receiver<()>>>>);

impl Waiting {
    fn new() -> Self {
        let (sender, receiver) = oneshot::channel();
        let mut future = Box::pin(request("route", receiver));
        assert!(!poll(future.as_mut()));
        Self(sender, future)
    }

    fn answer(mut self) {
        self.0.send(()).unwrap();
        assert!(poll(self.1.as_mut()));
    }
}

/// Checks each statement's request against the number in its text, as in `SELECT 1 AS r2`.
fn assert_ties(scene: impl FnOnce(&mut Connection), count: usize) {
    let recorded = Stage::recorded(|| scene(&mut open())).run();
    let tie = |it: &sqlite_record::Statement| {
        Some((it.sql.split_once(" AS r")?.1.parse().ok()?, it.request.unwrap_or(0)))
    };
    let ties: Vec<(u64, u64)> = all!(recorded, Statement).filter_map(tie).collect();
    assert_eq!(ties.len(), count);
    assert!(ties.iter().all(|(truth, found)| truth == found), "{ties:?}");
    assert_requests_enclose_their_events(&recorded);
}

#[test]
fn a_job_that_began_before_a_request_is_not_its_work() {
    let scene = |connection: &mut Connection| {
        connection.execute_batch("BEGIN").unwrap();
        let waiting = Waiting::new();
        number(connection, "SELECT 1 AS r0");
        connection.execute_batch("COMMIT").unwrap();
        number(connection, "SELECT 1 AS r1");
        number(connection, "SELECT 1, 2 AS r1");
        waiting.answer();
    };
    assert_ties(scene, 3);
}

#[test]
fn a_shared_commit_is_divided_at_its_savepoints() {
    let scene = |connection: &mut Connection| {
        let requests = [Waiting::new(), Waiting::new(), Waiting::new()];
        connection.execute_batch("BEGIN").unwrap();
        number(connection, "SELECT 1 AS r1");
        for request in [2, 3] {
            connection.execute_batch("SAVEPOINT s").unwrap();
            number(connection, &format!("SELECT 1 AS r{request}"));
            connection.execute_batch("RELEASE s").unwrap();
        }
        connection.execute_batch("COMMIT").unwrap();
        requests.into_iter().for_each(Waiting::answer);
    };
    assert_ties(scene, 3);
}

#[test]
fn a_job_in_a_shared_commit_is_told_by_its_unusual_work() {
    let scene = |connection: &mut Connection| {
        for request in 1..=11 {
            let waiting = Waiting::new();
            connection.execute_batch("BEGIN").unwrap();
            if request == 11 {
                (0..20).for_each(|_| _ = number(connection, "SELECT 1 AS r0"));
                connection.execute_batch("SAVEPOINT s").unwrap();
            }
            number(connection, "SELECT 1 AS usual");
            number(connection, &format!("SELECT 1 AS r{request}"));
            connection.execute_batch("COMMIT").unwrap();
            waiting.answer();
        }
    };
    assert_ties(scene, 31);
}

#[test]
fn a_request_that_ends_before_its_statement_comes_after_it() {
    let scene = |connection: &mut Connection| {
        let waiting = Waiting::new();
        let mut statement = connection.prepare("SELECT 1 AS r1").unwrap();
        let mut rows = statement.raw_query();
        rows.next().unwrap();
        waiting.answer();
    };
    assert_ties(scene, 1);
}

#[test]
fn an_answer_that_wakes_nobody_goes_to_the_request_that_was_being_polled() {
    let scene = |_: &mut Connection| {
        let query = || number(&Connection::open("app.db").unwrap(), "SELECT 1 AS r1");
        assert!(poll(pin!(request("route", async { std::thread::spawn(query).join().unwrap() }))));
    };
    assert_ties(scene, 1);
}
