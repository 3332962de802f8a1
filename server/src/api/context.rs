//! One request on its way through a handler: its body, and the token that it addresses.

use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Deserializer;

use super::error::{ApiError, Code};
use super::request::{BLOCKCHAIN, NetworkIdentifier};
use crate::app::{App, Chain};
use crate::http::{BodyError, read_body};

const MAX_BODY_BYTES: usize = 64 << 10;
/// This is ICRC Rosetta's limit. A transaction with the longest window needs about half of it.
const MAX_CONSTRUCTION_BYTES: usize = 2 << 20;

pub struct RequestContext<'a> {
    pub app: &'a Arc<App>,
    pub request: Request,
    pub addressed: Option<&'a Chain>,
}

impl<'a> RequestContext<'a> {
    pub fn new(app: &'a Arc<App>, request: Request) -> Self {
        Self { app, request, addressed: None }
    }

    /// Parses the body as JSON, whatever `Content-Type` says.
    pub async fn json<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        parse(&self.body().await?).map_err(|cause| ApiError::new(Code::Parsing, cause))
    }

    /// Finds the token that a request names, and remembers it for the request's metrics.
    pub fn chain(&mut self, network: &NetworkIdentifier) -> Result<&'a Chain, ApiError> {
        let invalid =
            |cause| ApiError::new(Code::InvalidNetwork, format!("network_identifier.{cause}"));
        if network.blockchain != BLOCKCHAIN {
            return Err(invalid("blockchain: expected \"Internet Computer\""));
        }
        if network.sub_network_identifier.is_some() {
            return Err(invalid("sub_network_identifier: expected none"));
        }
        let number = self.app.by_network.get(&network.network);
        self.addressed = number.map(|&number| &self.app.chains[number]);
        let unknown = || invalid("network: expected a canister id from /network/list");
        let chain = self.addressed.ok_or_else(unknown)?;
        if chain.draws_error() {
            // Rosetta's SDK reads the body, and so `retriable`, only under status 500.
            let error = ApiError::new(Code::Overloaded, "--fault error chose this request");
            return Err(error.with_status(StatusCode::INTERNAL_SERVER_ERROR));
        }
        Ok(chain)
    }

    async fn body(&mut self) -> Result<Bytes, BodyError> {
        let is_construction = self.request.uri().path().starts_with("/construction/");
        let max_bytes = if is_construction { MAX_CONSTRUCTION_BYTES } else { MAX_BODY_BYTES };
        let body = self.request.body_mut();
        if body.size_hint().lower() > max_bytes as u64 {
            return Err(BodyError::TooLarge(max_bytes));
        }
        read_body(body, max_bytes, self.app.options.client_timeout).await
    }
}

impl From<BodyError> for ApiError {
    fn from(cause: BodyError) -> Self {
        let error = Self::new(Code::Parsing, cause.to_string());
        match cause {
            BodyError::TooLarge(_) => error.with_status(StatusCode::PAYLOAD_TOO_LARGE),
            _ => error,
        }
    }
}

/// Parses a body, with an error that names the field. An empty body stands for `{}`.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    if body.starts_with(&[0xff, 0xfe]) || body.starts_with(&[0xfe, 0xff]) {
        return Err("body: expected UTF-8, not UTF-16".to_owned());
    }
    let body = match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body) {
        blank if blank.trim_ascii().is_empty() => b"{}",
        json => json,
    };
    serde_json::from_slice(body).map_err(|error| explain(body, &error))
}

fn explain(body: &[u8], error: &serde_json::Error) -> String {
    if !error.is_data() {
        return format!("body: expected JSON: {error}");
    }
    let lines = body.split_inclusive(|&byte| byte == b'\n');
    let line_start: usize = lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
    let path = path_at_end(body.get(..line_start + error.column()).unwrap_or_default());
    let expected = "expected a whole number below 2^63, without quotes";
    let error = error.to_string().replace("expected i64", expected);
    format!("{}: {error}", if path.is_empty() { "body" } else { path.trim_start_matches('.') })
}

/// Returns the path, such as `.operations[1].amount`, of the value at which a text is cut off.
/// serde_path_to_error would find it too, but compiles every request's parser a second time.
fn path_at_end(mut json: &[u8]) -> String {
    enum Step {
        Key(String),
        Index(usize),
    }
    let mut steps = Vec::new();
    while let Some(byte) = json.first() {
        let mut length = 1;
        match (byte, steps.last_mut()) {
            (b'{', _) => steps.push(Step::Key(String::new())),
            (b'[', _) => steps.push(Step::Index(0)),
            (b'}' | b']', _) => _ = steps.pop(),
            (b',', Some(Step::Index(index))) => *index += 1,
            (b',', Some(Step::Key(key))) => key.clear(),
            (b'"', step) => {
                let mut strings = Deserializer::from_slice(json).into_iter::<IgnoredAny>();
                let Some(Ok(_)) = strings.next() else { break };
                length = strings.byte_offset();
                if let Some(Step::Key(key)) = step
                    && key.is_empty()
                {
                    *key = String::from_utf8_lossy(&json[1..length - 1]).into_owned();
                }
            }
            _ => {}
        }
        json = &json[length..];
    }
    let text = |step: &Step| match step {
        Step::Key(key) if key.is_empty() => String::new(),
        Step::Key(key) => format!(".{key}"),
        Step::Index(index) => format!("[{index}]"),
    };
    steps.iter().map(text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_its_field() {
        type Body = std::collections::BTreeMap<String, Vec<NetworkIdentifier>>;
        let good = r#"{"x": {"\"[,": ["}"]}, "blockchain": "a", "network": "b"}"#;
        for (bad, path) in [
            (r#"{"blockchain": 12}"#, "list[1].blockchain"),
            ("{\"blockchain\": \"a\",\r\n\"network\":\n[1]}", "list[1].network"),
            (r#"{"network": {}}"#, "list[1].network"),
            (r#"{"blockchain": "a" }"#, "list[1]"),
            (r#""text""#, "list[1]"),
        ] {
            let body = format!(r#"{{"other": [], "list": [{good}, {bad}]}}"#);
            let error = parse::<Body>(body.as_bytes()).err().unwrap();
            assert!(error.starts_with(&format!("{path}: ")), "{error}");
        }
        assert!(parse::<Body>(b"1").err().unwrap().starts_with("body: invalid type"));
    }
}
