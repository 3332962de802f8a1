//! The service in a process of its own, through a real socket. `make soak` runs the ignored tests.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use super::*;

const FOLDER: &str = "TENANTS_TEST_FOLDER";

struct Service {
    process: Mutex<Child>,
    url: String,
    client: ureq::Agent,
}

impl Service {
    /// The child is the calling test again, and becomes the service in [`temporary_folder`].
    fn start(folder: &Path, descriptors: u32) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", &format!("ulimit -n {descriptors} && exec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap())
            .args([
                "--exact",
                thread::current().name().unwrap(),
                "--include-ignored",
                "--nocapture",
            ])
            .env(FOLDER, folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines =
            BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let url =
            lines.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        Self { process: Mutex::new(process), url, client: config.build().new_agent() }
    }

    /// `None` if the service has gone.
    fn send(&self, method: &str, path: &str, token: &str, body: &str) -> Option<(u16, String)> {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}/{path}", self.url));
        let request =
            request.header("Authorization", format!("Bearer {token}")).body(body).unwrap();
        let mut answer = self.client.run(request).ok()?;
        Some((answer.status().as_u16(), answer.body_mut().read_to_string().ok()?))
    }

    fn status(&self, method: &str, path: &str) -> u16 {
        self.send(method, path, "secret", "text").unwrap().0
    }

    fn stop(&self, signal: Signal) -> bool {
        let mut process = self.process.lock().unwrap();
        kill_process(Pid::from_child(&process), signal).unwrap();
        process.wait().unwrap().success()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let process = self.process.get_mut().unwrap();
        let _ = (process.kill(), process.wait());
    }
}

fn temporary_folder() -> tempfile::TempDir {
    if let Some(folder) = std::env::var_os(FOLDER) {
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(serve("127.0.0.1:0", folder.into(), None))
            .unwrap();
        std::process::exit(0);
    }
    tempfile::tempdir().unwrap()
}

/// Tenants as the first version of the service left them, each with the note `old`.
fn add_old_tenants(folder: &Path, count: usize) {
    let mut first = Connection::open(folder.join("0.db")).unwrap();
    MIGRATIONS.to_version(&mut first, 1).unwrap();
    let rows = "INSERT INTO owner VALUES (1, 'secret'); INSERT INTO notes VALUES ('old', 'text')";
    first.execute_batch(rows).unwrap();
    for number in 1..count {
        std::fs::copy(folder.join("0.db"), folder.join(format!("{number}.db"))).unwrap();
    }
}

fn has_note(database: &Path, id: &str) -> bool {
    let connection = Connection::open(database).unwrap();
    assert_eq!(
        connection.query_row("PRAGMA quick_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
    connection.prepare("SELECT 1 FROM notes WHERE id = ?1").unwrap().exists([id]).unwrap()
}

#[test]
fn a_token_that_the_service_made_writes_and_removes_a_note() {
    let folder = temporary_folder();
    let service = Service::start(folder.path(), 1024);
    let (_, json) = service.send("POST", "acme", "", "").unwrap();
    let token = json.split('"').nth(3).unwrap();
    let status = |method| service.send(method, "acme/notes/1", token, "").unwrap().0;
    assert_eq!(["PUT", "DELETE", "DELETE", "GET"].map(status), [201, 204, 404, 404]);
    assert_eq!([service.status("POST", "acme"), service.status("GET", "acme/notes/1")], [409, 401]);
}

#[test]
fn a_tenant_signs_up_writes_is_backed_up_and_leaves() {
    let folder = temporary_folder();
    let service = Service::start(folder.path(), 1024);
    for (method, path, status) in [
        ("GET", "acme/notes/1", 404),
        ("PUT", "..%2Facme", 400),
        ("PUT", "acme", 201),
        ("PUT", "acme", 409),
        ("PUT", "acme/notes/1", 201),
        ("GET", "acme/notes/1", 200),
        ("POST", "acme/backup", 204),
        ("DELETE", "acme", 204),
        ("GET", "acme/notes/1", 404),
        ("PUT", "acme", 201),
        ("GET", "acme/notes/1", 404),
        ("PUT", "acme/notes/2", 201),
    ] {
        assert_eq!(service.status(method, path), status, "{method} {path}");
    }
    assert_eq!(service.send("DELETE", "acme", "guess", "").unwrap().0, 401);
    let (_, metrics) = service.send("GET", "metrics", "", "").unwrap();
    assert!(metrics.contains("sqlite_calls_total{kind=\"write\"} 5\n"), "{metrics}");
    assert!(
        metrics.contains("sqlite_wait_seconds_bucket{kind=\"write\",le=\"+Inf\"} 5\n"),
        "{metrics}"
    );
    assert!(service.stop(Signal::TERM) && !folder.path().join("acme.db-wal").exists());
    assert!(has_note(&folder.path().join("backups/acme.db"), "1"));
    assert!(has_note(&folder.path().join("acme.db"), "2"));
}

#[test]
fn a_full_queue_is_a_503() {
    let answer = Refusal::from(Error::Overloaded(sqlite_split::Queue::Writes)).into_response();
    assert_eq!((answer.status().as_u16(), answer.headers().contains_key(RETRY_AFTER)), (503, true));
}

/// Every tenant is migrated at its first request. A tenth are backed up, and another tenth are
/// backed up and deleted, while `clients` write and read all others three times.
fn churn(tenants: usize, descriptors: u32, clients: usize) {
    let folder = temporary_folder();
    add_old_tenants(folder.path(), tenants);
    let (service, next) = (Service::start(folder.path(), descriptors), AtomicUsize::new(0));
    let client = || {
        while let turn = next.fetch_add(1, Relaxed)
            && turn < tenants * 3
        {
            let (pass, tenant) = (turn / tenants, turn % tenants);
            if tenant % 10 != 0 || pass == 0 {
                assert_eq!(service.status("PUT", &format!("{tenant}/notes/{pass}")), 201);
                assert_eq!(service.status("GET", &format!("{tenant}/notes/old")), 200);
            }
            if tenant % 5 == 0 && pass == 0 {
                assert_eq!(service.status("POST", &format!("{tenant}/backup")), 204);
            }
            if tenant % 10 == 0 && pass == 0 {
                assert_eq!(service.status("DELETE", &tenant.to_string()), 204);
            }
        }
    };
    thread::scope(|scope| (0..clients).for_each(|_| _ = scope.spawn(client)));
    assert!(service.stop(Signal::INT));
    for tenant in 0..tenants {
        let [live, backup] =
            ["", "backups"].map(|it| folder.path().join(it).join(format!("{tenant}.db")));
        assert!(if tenant % 10 == 0 { !live.exists() } else { has_note(&live, "2") });
        assert!(tenant % 5 != 0 || has_note(&backup, "0"));
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), tenants / 10 * 9 + 1);
}

#[test]
fn tenants_come_and_go_without_a_failed_request() {
    churn(100, 128, 8);
}

#[test]
#[ignore = "takes half a minute"]
fn two_thousand_tenants_fit_1024_descriptors() {
    churn(2000, 1024, 128);
}

/// Kills the service among writes, migrations, evictions and backups.
fn kill(times: usize) {
    let (folder, mut random) = (temporary_folder(), Pcg64Mcg::seed_from_u64(7));
    let tenants = 40 + times;
    add_old_tenants(folder.path(), tenants);
    let (acknowledged, next) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    for round in 0..times {
        let (service, is_killed) = (Service::start(folder.path(), 128), AtomicBool::new(false));
        let last = next.load(Relaxed) + 20 + random.next_u32() as usize % 100;
        let client = || {
            loop {
                let id = next.fetch_add(1, Relaxed);
                let tenant = round + id * 7 % 40;
                if id >= last && !is_killed.swap(true, Relaxed) {
                    service.stop(Signal::KILL);
                }
                let Some((status, _)) =
                    service.send("PUT", &format!("{tenant}/notes/{id}"), "secret", "")
                else {
                    return;
                };
                assert_eq!(status, 201);
                acknowledged.lock().unwrap().push((tenant, id));
                if id.is_multiple_of(20) {
                    service.send("POST", &format!("{tenant}/backup"), "secret", "");
                }
            }
        };
        thread::scope(|scope| (0..12).for_each(|_| _ = scope.spawn(client)));
    }
    let (service, acknowledged) =
        (Service::start(folder.path(), 128), acknowledged.into_inner().unwrap());
    println!("{times} kills, {} acknowledged writes", acknowledged.len());
    assert!(acknowledged.len() >= times * 8);
    for (tenant, id) in acknowledged {
        assert_eq!(service.status("GET", &format!("{tenant}/notes/{id}")), 200);
    }
    assert!(service.stop(Signal::TERM));
    for (tenant, place) in (0..tenants).flat_map(|tenant| [(tenant, ""), (tenant, "backups")]) {
        let database = folder.path().join(place).join(format!("{tenant}.db"));
        assert!((place == "backups" && !database.exists()) || has_note(&database, "old"));
    }
}

#[test]
fn a_kill_loses_no_acknowledged_write() {
    kill(4);
}

#[test]
#[ignore = "takes a minute"]
fn two_hundred_kills_lose_no_acknowledged_write() {
    kill(200);
}
