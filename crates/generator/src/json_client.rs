//! Single requests outside the load, for discovery and the admin port.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use own_workload::http_request::HttpRequest;
use rosetta_protocol::telemetry::{Stats, Timings};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::builtin::{self, Client, Connection};
use crate::{Access, BaseUrl, interrupt};

const TIMEOUT: Duration = Duration::from_secs(30);
const QUOTED_CHARS: usize = 300;
/// A request is retried if the server calls its error retriable. Each pause is this much longer than the last.
const MAX_RETRIES: u32 = 9;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Keeps the single requests around a load from coming faster than the load itself.
pub struct Pacer {
    pub interval: Duration,
    next: Cell<Instant>,
}

impl Pacer {
    /// `None` sets no limit.
    pub fn new(rate_per_sec: Option<u32>) -> Self {
        let interval = rate_per_sec.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate);
        Self { interval, next: Cell::new(Instant::now()) }
    }

    /// Returns when the next request may go.
    pub fn wait(&self) -> Result<()> {
        interrupt::sleep_until(self.next.get())?;
        self.next.set(Instant::now() + self.interval);
        Ok(())
    }
}

pub struct JsonClient {
    /// The first request sets this up.
    link: RefCell<Option<(Client, Option<Connection>, Runtime)>>,
    pub base: BaseUrl,
    pub pacer: Pacer,
}

impl JsonClient {
    pub fn new(base: BaseUrl) -> Self {
        Self { link: RefCell::default(), base, pacer: Pacer::new(None) }
    }

    pub fn stats(&self) -> Result<Stats> {
        self.send("/stats", None, decode)
    }

    pub fn timings(&self) -> Result<Timings> {
        self.send("/timings", None, decode)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(path, Some(&body.to_string()), decode)
    }

    /// Succeeds if the route answers 200, with anything.
    pub fn try_route(&self, path: &str, body: Option<&String>) -> Result<()> {
        self.send(path, body, |_| Ok(()))
    }

    /// An error names the request. Without a body, it is a GET.
    fn send<T>(&self, path: &str, body: Option<&String>, read: fn(&str) -> Result<T>) -> Result<T> {
        let url = format!("{}{path}", self.base);
        let text = self.text_of(path, body);
        interrupt::check()?;
        text.and_then(|text| read(&text)).with_context(|| match body {
            Some(body) => format!("POST {url} {}", quoted(body)),
            None => format!("GET {url}"),
        })
    }

    fn text_of(&self, path: &str, body: Option<&String>) -> Result<String> {
        let request = match body {
            Some(body) => HttpRequest::post_json(path.to_owned(), body.clone().into()),
            None => HttpRequest::get(path),
        };
        let mut link = self.link.borrow_mut();
        let (client, kept, runtime) = match &mut *link {
            Some(link) => link,
            none => none.insert((
                Client::new(&self.base, &Access::default())?,
                None,
                builtin::runtime()?,
            )),
        };
        let mut retries = 0;
        loop {
            self.pacer.wait()?;
            let (status, answer) =
                builtin::wait_for(runtime, client.fetch(kept, &request), TIMEOUT)?;
            let text = String::from_utf8_lossy(&answer).into_owned();
            if status == 200 {
                return Ok(text);
            }
            let is_retriable = decode(&text).is_ok_and(|error: Value| error["retriable"] == true);
            ensure!(is_retriable && retries < MAX_RETRIES, "status {status}: {}", quoted(&text));
            retries += 1;
            interrupt::sleep_until(Instant::now() + RETRY_PAUSE * retries)?;
        }
    }
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).with_context(|| format!("unexpected answer: {}", quoted(text)))
}

fn quoted(text: &str) -> String {
    rosetta_results::text::one_line(&format!("{text:.QUOTED_CHARS$}"))
}
