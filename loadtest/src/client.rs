//! Single HTTP requests, for discovery and `/stats`. Never for load.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use ureq::http::{Response, Uri};

const TIMEOUT: Duration = Duration::from_secs(30);
const QUOTED_CHARS: usize = 300;

/// `http://host[:port][/prefix]`, without a closing slash.
#[derive(Clone, Debug)]
pub struct BaseUrl(String);

impl BaseUrl {
    pub fn loopback(port: u16) -> Self {
        Self(format!("http://127.0.0.1:{port}"))
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let is_plain =
            |uri: Uri| uri.scheme_str() == Some("http") && !text.contains(['?', '#', '@']);
        if !text.parse().is_ok_and(is_plain) {
            return Err("expected http://HOST:PORT; https and credentials are not supported");
        }
        Ok(Self(text.trim_end_matches('/').to_owned()))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    pub base: BaseUrl,
}

impl Client {
    pub fn new(base: BaseUrl) -> Self {
        // Like oha, it goes to the named server only: no proxy, no redirect.
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0);
        Self { agent: config.build().into(), base }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let url = format!("{}{path}", self.base);
        decode(self.agent.get(&url).call()).with_context(|| format!("GET {url}"))
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &serde_json::Value) -> Result<T> {
        let url = format!("{}{path}", self.base);
        let request = self.agent.post(&url).content_type("application/json");
        decode(request.send(body.to_string())).with_context(|| format!("POST {url}"))
    }
}

fn decode<T: DeserializeOwned>(response: Result<Response<ureq::Body>, ureq::Error>) -> Result<T> {
    crate::interrupt::check()?;
    let mut response = response?;
    let body = response.body_mut().read_to_string()?;
    let quoted = || crate::text::one_line(&format!("{body:.QUOTED_CHARS$}"));
    ensure!(response.status() == 200, "status {}: {}", response.status(), quoted());
    serde_json::from_str(&body).with_context(|| format!("unexpected answer: {}", quoted()))
}
