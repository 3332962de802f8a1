//! A tiny Rosetta server whose balance route does what a test says.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// One body that serves as the answer to every route of discovery.
const ANSWER: &str = r#"{
    "network_identifiers": [{"blockchain": "b", "network": "n"}],
    "current_block_identifier": {"index": 3},
    "block": {"block_identifier": {"index": 3}, "transactions": [
        {"transaction_identifier": {"hash": "h"}, "operations": [{"account": {"address": "a"}}]}]}
}"#;

struct State {
    /// From the number of the balance request to its status; `None` never answers.
    script: Box<dyn Fn(u64) -> Option<u16> + Send + Sync>,
    count: AtomicU64,
    paths: Mutex<BTreeSet<String>>,
}

pub struct Scripted {
    pub url: String,
    state: Arc<State>,
}

impl Scripted {
    /// Serves until the test process ends.
    pub fn start(script: impl Fn(u64) -> Option<u16> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state =
            Arc::new(State { script: Box::new(script), count: 0.into(), paths: Mutex::default() });
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        Self { url, state }
    }

    pub fn paths(&self) -> Vec<String> {
        self.state.paths.lock().unwrap().iter().cloned().collect()
    }

    pub fn balance_requests(&self) -> u64 {
        self.state.count.load(Relaxed)
    }
}

fn serve(mut stream: &TcpStream, state: &State) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let path = head.first()?.split(' ').nth(1)?;
        let length = head
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        reader.read_exact(&mut vec![0; length.unwrap_or(0)]).ok()?;
        state.paths.lock().unwrap().insert(path.to_owned());
        let status = match path {
            "/account/balance" => (state.script)(state.count.fetch_add(1, Relaxed)),
            _ => Some(200),
        };
        if let Some(status) = status {
            let answer =
                format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{ANSWER}", ANSWER.len());
            stream.write_all(answer.as_bytes()).ok()?;
        }
    }
}
