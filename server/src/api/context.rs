//! One request on its way through a handler: its body, and the token that it addresses.

use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;

use super::error::{ApiError, Code};
use super::request::{BLOCKCHAIN, NetworkIdentifier};
use crate::app::{App, Chain};
use crate::http::{BodyError, read_body};

const MAX_BODY_BYTES: usize = 64 << 10;

pub struct RequestContext<'a> {
    pub app: &'a Arc<App>,
    pub max_body_bytes: usize,
    request: Request,
    addressed: Option<&'a Chain>,
}

impl<'a> RequestContext<'a> {
    pub fn new(app: &'a Arc<App>, request: Request) -> Self {
        Self { app, max_body_bytes: MAX_BODY_BYTES, request, addressed: None }
    }

    pub fn headers(&self) -> &HeaderMap {
        self.request.headers()
    }

    pub fn addressed(&self) -> Option<&'a Chain> {
        self.addressed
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
        let body = self.request.body_mut();
        if body.size_hint().lower() > self.max_body_bytes as u64 {
            return Err(BodyError::TooLarge(self.max_body_bytes));
        }
        read_body(body, self.max_body_bytes, self.app.options.client_timeout).await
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
    serde_json::from_slice(body).map_err(|error| {
        // Tracking the path is slow, so only a body that has failed pays for it.
        let again =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
        match again.map(|_: T| ()).map_err(|tracked| tracked.path().to_string()) {
            Err(path) if error.is_data() && path != "." => format!("{path}: {error}"),
            _ if error.is_data() => format!("body: {error}"),
            _ => format!("body: expected JSON: {error}"),
        }
    })
}
