use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::*;

const NEVER: Duration = Duration::from_secs(3600);

fn until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(90), "it hangs");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Starts jobs that compute until the flag is set, and counts those that have begun.
fn spin(pool: &Arc<Pool>, jobs: usize) -> (Arc<AtomicUsize>, Arc<AtomicBool>) {
    let begun = Arc::<AtomicUsize>::default();
    let stop = Arc::<AtomicBool>::default();
    for _ in 0..jobs {
        let begun = begun.clone();
        let stop = stop.clone();
        pool.spawn(move || {
            begun.fetch_add(1, Relaxed);
            while !stop.load(Relaxed) {
                std::hint::spin_loop();
            }
        });
    }
    (begun, stop)
}

#[tokio::test]
async fn jobs_that_sleep_get_a_thread_each_and_a_trickle_does_not_keep_them() {
    let pool = Pool::new("test", 40, Cores::new(1, NEVER));
    let all_running = Arc::new(Barrier::new(41));
    for _ in 0..40 {
        let all_running = all_running.clone();
        pool.spawn(move || _ = all_running.wait());
    }
    all_running.wait();
    let started = Instant::now();
    // Woken in turn, each thread would have a job well within its timeout.
    while pool.threads() > 2 {
        assert!(started.elapsed() < Duration::from_secs(90), "{} stay", pool.threads());
        pool.run(|| Ok(())).await.unwrap();
        thread::sleep(Duration::from_millis(2));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn jobs_that_compute_wait_for_a_core() {
    let pool = Pool::new("test", 40, Cores::new(1, NEVER));
    let (begun, stop) = spin(&pool, 20);
    until(|| begun.load(Relaxed) > 0 && pool.state.lock().waiting_for_core.is_some());
    thread::sleep(LOOK_INTERVAL * 50);
    let at_once = begun.load(Relaxed);
    stop.store(true, Relaxed);
    // A job can be seen asleep for a moment as it starts, which lets one more in.
    assert!(at_once < 8, "{at_once}");
    until(|| begun.load(Relaxed) == 20);
}

#[test]
fn a_short_job_passes_those_that_wait_for_a_core() {
    let pool = Pool::new("test", 40, Cores::new(0, NEVER));
    let (begun, stop) = spin(&pool, 3);
    let (done, has_run) = std::sync::mpsc::channel();
    pool.spawn_steps(Claim::Nothing, move || {
        done.send(()).unwrap();
        Next::Done
    });
    has_run.recv_timeout(Duration::from_secs(90)).unwrap();
    assert_eq!(begun.load(Relaxed), 0);
    stop.store(true, Relaxed);
    pool.state.lock().jobs.clear();
}

#[test]
fn a_long_job_keeps_no_other_waiting() {
    let pool = Pool::new("test", 40, Cores::new(1, Duration::from_millis(5)));
    let (begun, stop) = spin(&pool, 3);
    until(|| begun.load(Relaxed) == 3);
    stop.store(true, Relaxed);
}

#[tokio::test]
async fn jobs_go_to_the_running_thread_or_their_caller_when_no_other_starts() {
    let pool = Pool::new("test", 4, Cores::new(4, NEVER));
    let refuse_threads = |refuses| pool.state.lock().refuses_threads = refuses;
    let place = || pool.run(|| Ok(thread::current().id()));
    refuse_threads(true);
    assert_eq!(place().await.unwrap(), thread::current().id());

    refuse_threads(false);
    let release = Arc::new(Barrier::new(2));
    let held = release.clone();
    pool.spawn(move || _ = (held.wait(), held.wait()));
    release.wait();
    refuse_threads(true);
    pool.spawn(|| panic!("on purpose"));
    release.wait();
    assert_ne!(place().await.unwrap(), thread::current().id());
    assert_eq!(pool.threads(), 1);
}

#[test]
fn a_job_that_is_one_of_many_leaves_half_of_the_cores() {
    let mut cores = Cores::new(4, NEVER);
    let mut seen = Vec::new();
    for _ in 0..5 {
        seen.push([Claim::SpareCore, Claim::AnyCore].map(cores.availability()));
        cores.start(thread::current().id(), ThreadProbe::current());
    }
    assert_eq!(seen, [[true, true], [true, true], [false, true], [false, true], [false, false]]);
}
