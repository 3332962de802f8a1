//! Rosetta errors, and the one mapping from them to HTTP.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sqlite_strategies::DbError;

use crate::http::Json;
use crate::store::StoreError;

/// The codes that the mock returns. 1 to 14 are ICRC Rosetta's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidNetwork = 1,
    BlockNotFound = 2,
    InvalidBlock = 3,
    InvalidTransaction = 5,
    NotInMempool = 6,
    Parsing = 7,
    Processing = 10,
    Construction = 11,
    InvalidMetadata = 12,
    BalanceNotFound = 13,
    AboveTip = 14,
    Overloaded = 15,
    NotReady = 16,
}

const FIRST_RETRIABLE: usize = Code::AboveTip as usize;

/// The messages are in the order of their codes, from 1. Clients compare the exact text.
const MESSAGES: [&str; 16] = [
    "Invalid network identifier",
    "Unable to find block",
    "Invalid block identifier provided",
    "Failed to build block response",
    "Invalid transaction identifier provided",
    "Mempool transaction not found",
    "Failed trying to parse types.",
    "The operation TRANSFER is not supported by ICRC Rosetta.",
    "Failed to communicate with the icrc1 ledger.",
    "Error while processing the request.",
    "Processing of the construction request failed.",
    "Invalid metadata provided.",
    "Unable to find account balance.",
    "The block is not synced yet.",
    "The server is overloaded.",
    "The server is not ready.",
];

#[derive(Debug, Serialize)]
pub struct ErrorBody {
    code: usize,
    message: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    retriable: bool,
}

impl ErrorBody {
    fn new(code: usize, description: Option<String>) -> Self {
        Self { code, message: MESSAGES[code - 1], description, retriable: code >= FIRST_RETRIABLE }
    }

    /// Lists the errors in ICRC Rosetta's order.
    pub fn listed() -> [Self; MESSAGES.len()] {
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 10, 11, 12, 14, 15, 16].map(|code| Self::new(code, None))
    }
}

#[derive(Debug)]
pub struct ApiError {
    code: Code,
    description: String,
    status: StatusCode,
}

impl ApiError {
    pub fn new(code: Code, description: impl Into<String>) -> Self {
        let status = match code {
            Code::Overloaded | Code::NotReady => StatusCode::SERVICE_UNAVAILABLE,
            // Rosetta's SDK reads an error body from no other status.
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { code, description: description.into(), status }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl Code {
    /// Returns a function for `map_err` that reports a failure of the store under the code that
    /// ICRC Rosetta gives it here.
    pub fn store_failure(self) -> impl Fn(StoreError) -> ApiError {
        move |error| match error {
            StoreError::Db(DbError::Overloaded(_)) => {
                ApiError::new(Self::Overloaded, error.to_string())
            }
            _ => {
                tracing::warn!(%error, "database call failed");
                ApiError::new(self, format!("the database failed: {error}"))
            }
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = ErrorBody::new(self.code as usize, Some(self.description));
        (self.status, Json::of(&body)).into_response()
    }
}
