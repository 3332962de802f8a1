//! A tiny HTTP server that answers as a test says.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

/// In place of a status: the connection is closed.
pub const BROKEN: u16 = 0;
const BALANCE: &str = "/account/balance";
/// One body that serves as the answer to every route of discovery.
const ANSWER: &str = r#"{
    "network_identifiers": [{"blockchain": "b", "network": "n"}],
    "current_block_identifier": {"index": 3},
    "block": {"block_identifier": {"index": 3}, "transactions": [
        {"transaction_identifier": {"hash": "h"}, "operations": [{"account": {"address": "a"}}]}]}
}"#;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Each as it was sent.
    pub headers: Vec<String>,
    pub bytes: Vec<u8>,
    /// Null without one.
    pub body: Value,
    pub arrived: Instant,
    /// Whether its connection has carried a request before.
    pub is_on_used_connection: bool,
    /// Among the balance requests, from 0.
    number: u64,
    /// How many connections that ask for balances were open when this one began to.
    earlier_connections: u64,
}

impl Request {
    pub fn has(&self, header: &str) -> bool {
        self.headers.iter().any(|own| own == header)
    }
}

/// `None` never answers.
type Script = Box<dyn Fn(&Request) -> Option<(u16, String)> + Send + Sync>;

struct State {
    script: Script,
    requests: Mutex<Vec<Request>>,
    balance_requests: AtomicU64,
    /// Each connection that asks for balances holds a clone.
    balance_connections: Arc<()>,
    clock_ahead: OnceLock<Duration>,
    header: OnceLock<String>,
}

pub struct Scripted {
    pub url: String,
    state: Arc<State>,
}

impl Scripted {
    /// A Rosetta server whose balance route goes from the request's number to a status.
    pub fn start(script: impl Fn(u64) -> Option<u16> + Send + Sync + 'static) -> Self {
        Self::with_balances(move |request| script(request.number))
    }

    /// A Rosetta server that answers balances on this many connections, and 503 on any more.
    pub fn with_most_connections(most: u64) -> Self {
        Self::with_balances(move |request| {
            Some(if request.earlier_connections < most { 200 } else { 503 })
        })
    }

    fn with_balances(status: impl Fn(&Request) -> Option<u16> + Send + Sync + 'static) -> Self {
        Self::answering(move |request| {
            Some((if request.path == BALANCE { status(request)? } else { 200 }, ANSWER.to_owned()))
        })
    }

    /// Serves until the test process ends.
    pub fn answering(
        script: impl Fn(&Request) -> Option<(u16, String)> + Send + Sync + 'static,
    ) -> Self {
        Self::on("127.0.0.1", None, script)
    }

    pub fn on(
        host: &str,
        tls: Option<Arc<ServerConfig>>,
        script: impl Fn(&Request) -> Option<(u16, String)> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(format!("{host}:0")).unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let state = Arc::new(State {
            script: Box::new(script),
            requests: Mutex::default(),
            balance_requests: 0.into(),
            balance_connections: Arc::default(),
            clock_ahead: OnceLock::new(),
            header: OnceLock::new(),
        });
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        serve(StreamOwned::new(ServerConnection::new(tls).ok()?, stream), &state)
                    }
                    None => serve(stream, &state),
                });
            }
        });
        Self { url, state }
    }

    /// From now on its answers have a `Date`.
    pub fn set_clock_ahead(&self, ahead: Duration) {
        self.state.clock_ahead.set(ahead).unwrap();
    }

    /// From now on its answers have this one.
    pub fn set_header(&self, header: &str) {
        self.state.header.set(format!("{header}\r\n")).unwrap();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        let paths: BTreeSet<_> = self.requests().into_iter().map(|request| request.path).collect();
        paths.into_iter().collect()
    }

    pub fn balance_requests(&self) -> u64 {
        self.state.balance_requests.load(Relaxed)
    }
}

fn serve(stream: impl Read + Write, state: &State) -> Option<()> {
    let (mut reader, connection) = (BufReader::new(stream), OnceLock::new());
    let mut is_used = false;
    loop {
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let mut words = head.first()?.split(' ').map(String::from);
        let (method, path) = (words.next()?, words.next()?);
        let length = head
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut bytes = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut bytes).ok()?;
        let mut request = Request {
            method,
            path,
            headers: head[1..].to_vec(),
            body: serde_json::from_slice(&bytes).unwrap_or_default(),
            bytes,
            arrived: Instant::now(),
            is_on_used_connection: std::mem::replace(&mut is_used, true),
            number: 0,
            earlier_connections: 0,
        };
        if request.path == BALANCE {
            request.number = state.balance_requests.fetch_add(1, Relaxed);
            let open = &state.balance_connections;
            let (earlier, _) =
                connection.get_or_init(|| (Arc::strong_count(open) - 1, open.clone()));
            request.earlier_connections = *earlier as u64;
        }
        state.requests.lock().unwrap().push(request.clone());
        if let Some((status, text)) = (state.script)(&request) {
            if status == BROKEN {
                return None;
            }
            let clock = state.clock_ahead.get().map(|ahead| SystemTime::now() + *ahead);
            let date = clock.map(|now| format!("Date: {}\r\n", httpdate::fmt_http_date(now)));
            let more = date.unwrap_or_default() + state.header.get().map_or("", String::as_str);
            let (length, text) = (text.len(), if request.method == "HEAD" { "" } else { &text });
            let answer =
                format!("HTTP/1.1 {status} X\r\n{more}Content-Length: {length}\r\n\r\n{text}");
            reader.get_mut().write_all(answer.as_bytes()).ok()?;
        }
    }
}
