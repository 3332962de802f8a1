//! Each cause is planted by itself, and must get the time for which it was held. These are lower
//! bounds, which a busy machine cannot break. The server's tests plant `workers` and `disk`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rustix::time::{ClockId, clock_gettime};
use sqlite_strategies::{Call, Cause, Limits, Opener, Stages, Strategy};
use tokio::runtime::Runtime;

use crate::support::{Fixture, UNSAMPLED, opener, pragmas, sql};

const HELD: Duration = Duration::from_millis(200);
const SPUN: Duration = Duration::from_millis(40);

/// Tokio's timers stand still while SQL blocks a worker, so this runs outside the runtime.
fn wait_until(condition: impl Fn() -> bool) {
    let is_met = (0..90_000).any(|_| {
        thread::sleep(Duration::from_millis(1));
        condition()
    });
    assert!(is_met, "it hangs");
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_all().build().unwrap()
}

fn read(text: &'static str) -> Call {
    Call::read(sql(text))
}

fn write(text: &'static str) -> Call {
    Call::write(vec![sql(text)])
}

/// The stages of `waiter`, which starts while `holder` stands at its gate.
fn behind(runtime: &Runtime, holder: (&Fixture, Call), waiter: (&Fixture, Call)) -> Stages {
    let text = waiter.1.statements[0].sql;
    let has_started = Arc::new(AtomicBool::new(false));
    let db = holder.0.db.clone();
    let first = runtime.spawn(async move {
        // Writes are not sampled, just as the server never samples sync's writes.
        let is_write = holder.1.is_write;
        let call = db.call(holder.1);
        if is_write { UNSAMPLED.scope((), call).await } else { call.await }.unwrap()
    });
    wait_until(|| holder.0.gate.arrivals() > 0);
    let db = waiter.0.db.clone();
    let flag = has_started.clone();
    let second = runtime.spawn(async move {
        flag.store(true, Relaxed);
        db.call(waiter.1).await.unwrap()
    });
    wait_until(|| has_started.load(Relaxed));
    thread::sleep(HELD);
    holder.0.gate.open();
    runtime.block_on(async { (first.await.unwrap(), second.await.unwrap()) });
    waiter.0.stages_of(text)
}

fn on_one_database(strategy: Strategy, pool_size: u32, holder: Call, waiter: Call) -> Stages {
    let runtime = runtime();
    let opener = opener(strategy, pool_size);
    let fixture = runtime.block_on(Fixture::open(&opener, pragmas(&[])));
    behind(&runtime, (&fixture, holder), (&fixture, waiter))
}

#[test]
fn a_write_behind_a_write_waits_for_it_on_its_connection_or_on_its_lock() {
    for strategy in Strategy::all() {
        let [holder, waiter] = ["INSERT INTO t VALUES (hold())", "INSERT INTO t VALUES (1)"];
        let stages = on_one_database(strategy, 2, write(holder), write(waiter));
        assert!(stages[Cause::Write] > HELD / 2, "{strategy}: {stages:?}");
    }
}

#[test]
fn a_read_is_charged_to_whatever_held_the_connection_that_it_got() {
    for strategy in Strategy::all() {
        let stages = on_one_database(strategy, 1, read("SELECT hold()"), read("SELECT 1"));
        assert!(stages[Cause::Reads] > HELD / 2, "{strategy}: {stages:?}");
        assert!(stages[Cause::Write].is_zero(), "{strategy}: {stages:?}");

        let holder = write("INSERT INTO t VALUES (hold())");
        let stages = on_one_database(strategy, 1, holder, read("SELECT 1"));
        let shares_the_connection = strategy.max_connections(1) == 1;
        assert_eq!(
            stages[Cause::Write] > HELD / 2,
            shares_the_connection,
            "{strategy}: {stages:?}"
        );
    }
}

#[test]
fn a_wait_for_a_thread_is_charged_to_the_other_databases_call_that_held_it() {
    for strategy in ["spawn_blocking", "r2d2", "per_call"] {
        for (holder, cause) in [(read as fn(_) -> _, Cause::Reads), (write, Cause::Write)] {
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            let runtime = runtime.max_blocking_threads(1).enable_all().build().unwrap();
            let opener = Opener::new(strategy.parse().unwrap(), Limits::default()).unwrap();
            let [one, other] =
                [(); 2].map(|()| runtime.block_on(Fixture::open(&opener, pragmas(&[]))));
            let stages =
                behind(&runtime, (&one, holder("SELECT hold()")), (&other, read("SELECT 1")));
            assert!(stages[cause] > HELD / 2, "{strategy}: {stages:?}");
        }
    }
}

fn spin() {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let end = used() + SPUN;
    while used() < end {}
}

/// Stays ready to run while another thread has its only core.
#[cfg(target_os = "linux")]
fn crowd() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    let all = sched_getaffinity(None).unwrap();
    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    let rival = thread::spawn(spin);
    while !rival.is_finished() {}
    sched_setaffinity(None, &all).unwrap();
}

pub fn add_functions(connection: &Connection) -> rusqlite::Result<()> {
    let add = |name, work: fn()| {
        connection.create_scalar_function(name, 0, FunctionFlags::SQLITE_UTF8, move |_| {
            work();
            Ok(0)
        })
    };
    #[cfg(target_os = "linux")]
    add("crowd", crowd)?;
    add("spin", spin)
}

fn alone(strategy: Strategy, text: &'static str) -> Stages {
    let runtime = runtime();
    let opener = opener(strategy, 2);
    let fixture = runtime.block_on(Fixture::open(&opener, pragmas(&[])));
    runtime.block_on(fixture.value(text));
    fixture.stages_of(text)
}

#[test]
fn time_on_the_cpu_is_the_statements_own() {
    for strategy in Strategy::all() {
        let stages = alone(strategy, "SELECT spin()");
        assert!(stages[Cause::Sql] > SPUN * 9 / 10, "{strategy}: {stages:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn time_without_a_core_is_not() {
    for strategy in Strategy::all() {
        let stages = alone(strategy, "SELECT crowd()");
        assert!(stages[Cause::Cpu] > SPUN / 2, "{strategy}: {stages:?}");
    }
}
