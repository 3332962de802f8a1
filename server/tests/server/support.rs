//! A server under test.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rosetta_protocol::telemetry::Stats;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_rosetta-mock");
pub const CKBTC: &str = "mxzaz-hqaaa-aaaar-qaada-cai";
/// Only a hang reaches this, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(found) = check() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("gave up waiting for {what}");
}

pub fn network(id: &str) -> Value {
    json!({ "blockchain": "Internet Computer", "network": id })
}

pub fn db_file(folder: &Path) -> std::path::PathBuf {
    folder.join(format!("{CKBTC}.db"))
}

/// Whether some connection is inside a write transaction on the file.
pub fn is_write_locked(file: &Path) -> bool {
    let connection = rusqlite::Connection::open(file).unwrap();
    connection.busy_timeout(Duration::ZERO).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_err()
}

pub struct Server {
    child: Child,
    /// Holds its port files, its output and, as TMPDIR, its temporary store.
    pub scratch: TempDir,
    agent: ureq::Agent,
    pub port: u16,
}

impl Server {
    /// Starts a server, and does not wait for it. `flags` are split at spaces.
    pub fn spawn(flags: &str, env: &[(&str, &str)]) -> Self {
        let scratch = TempDir::new().unwrap();
        let child = Command::new(BINARY)
            .args(["--port", "0", "--port-file", "port", "--admin-port-file", "admin"])
            .args(flags.split_whitespace())
            .current_dir(scratch.path())
            .env_clear()
            .env("TMPDIR", scratch.path())
            .envs(env.iter().copied())
            .stdin(Stdio::null())
            .stdout(File::create(scratch.path().join("stdout")).unwrap())
            .stderr(File::create(scratch.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { child, scratch, agent: agent.timeout_global(Some(PATIENCE)).build().into(), port: 0 }
    }

    pub fn start(flags: &str) -> Self {
        Self::spawn(flags, &[]).ready()
    }

    pub fn ready(mut self) -> Self {
        self.port = wait_for("the port file", || {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.file("stderr"));
            self.file("port").parse().ok()
        });
        self
    }

    /// The message with which the server refuses to start.
    pub fn refusal(flags: &str) -> String {
        let mut server = Self::spawn(flags, &[]);
        let status = wait_for("the refusal", || {
            assert_eq!(server.file("port"), "", "it started with {flags}");
            server.child.try_wait().unwrap()
        });
        assert!(matches!(status.code(), Some(1 | 2)), "{status}: {}", server.file("stderr"));
        server.file("stderr")
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path().join(name)).unwrap_or_default()
    }

    pub fn has_open(&self, file: &Path) -> bool {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap();
        let file = file.canonicalize().unwrap();
        descriptors.flatten().any(|it| it.path().read_link().is_ok_and(|target| target == file))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        wait_for("the exit", || self.child.try_wait().unwrap())
    }

    fn text(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> (u16, String) {
        let mut response = response.unwrap();
        let body = response.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap();
        (response.status().as_u16(), body)
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        Self::text(self.agent.get(format!("http://127.0.0.1:{}{path}", self.port)).call())
    }

    pub fn admin(&self, path: &str) -> String {
        Self::text(self.agent.get(format!("http://127.0.0.1:{}{path}", self.file("admin"))).call())
            .1
    }

    pub fn stats(&self) -> Stats {
        serde_json::from_str(&self.admin("/stats")).unwrap()
    }

    pub fn post_bytes(&self, path: &str, body: &[u8]) -> (u16, String) {
        Self::text(self.agent.post(format!("http://127.0.0.1:{}{path}", self.port)).send(body))
    }

    /// Addresses the first token, unless `body` names a network.
    pub fn post(&self, path: &str, mut body: Value) -> (u16, String) {
        body.as_object_mut().unwrap().entry("network_identifier").or_insert(network(CKBTC));
        self.post_bytes(path, body.to_string().as_bytes())
    }

    #[track_caller]
    pub fn ok(&self, path: &str, body: Value) -> Value {
        let (status, answer) = self.post(path, body);
        assert_eq!(status, 200, "{answer}");
        serde_json::from_str(&answer).unwrap()
    }

    /// Addresses the first token. Returns `None` if the answer is an error, or the server is gone.
    pub fn try_ok(&self, path: &str, mut body: Value) -> Option<Value> {
        body["network_identifier"] = network(CKBTC);
        let request = self.agent.post(format!("http://127.0.0.1:{}{path}", self.port));
        let mut response = request.send(body.to_string()).ok()?;
        let answer = response.body_mut().read_to_string().ok()?;
        response.status().is_success().then(|| serde_json::from_str(&answer).unwrap())
    }

    /// Checks that the answer is a listed error with this code, whose description names `field`.
    #[track_caller]
    pub fn fails(&self, path: &str, body: Value, code: u64, field: &str) {
        let (status, answer) = self.post(path, body);
        assert_eq!(status, 500, "{answer}");
        let error = self.listed_error(&answer);
        assert_eq!(error["code"], code, "{answer}");
        assert!(error["description"].as_str().unwrap().contains(field), "{answer}");
    }

    #[track_caller]
    pub fn listed_error(&self, answer: &str) -> Value {
        let error: Value = serde_json::from_str(answer).unwrap();
        let mut bare = error.clone();
        assert!(bare.as_object_mut().unwrap().remove("description").is_some(), "{answer}");
        let options = self.ok("/network/options", json!({}));
        assert!(options["allow"]["errors"].as_array().unwrap().contains(&bare), "{answer}");
        error
    }

    pub fn block(&self, index: u64) -> Value {
        self.ok("/block", json!({ "block_identifier": { "index": index } }))["block"].take()
    }

    pub fn tip(&self) -> u64 {
        self.ok("/network/status", json!({}))["current_block_identifier"]["index"].as_u64().unwrap()
    }

    /// A new connection on which `bytes` have been sent.
    pub fn send_raw(&self, bytes: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    }

    pub fn send_post(&self, path: &str, headers: &str, body: &str) -> TcpStream {
        let length = body.len();
        let head = format!("POST {path} HTTP/1.1\r\nConnection: close\r\n{headers}");
        self.send_raw(format!("{head}Content-Length: {length}\r\n\r\n{body}").as_bytes())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// All that arrives until the server closes the connection, or `None` if it stays silent.
pub fn answer_within(mut stream: TcpStream, patience: Duration) -> Option<String> {
    stream.set_read_timeout(Some(patience)).unwrap();
    let mut answer = String::new();
    let closed = stream.read_to_string(&mut answer).is_ok();
    (closed || !answer.is_empty()).then_some(answer)
}
