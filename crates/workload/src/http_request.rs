//! An HTTP request with all its values filled in, as the load generator sends it.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// The `http` crate takes a URL of up to 65,534 bytes.
pub(crate) const MAX_PATH_BYTES: usize = 60_000;
pub(crate) const MAX_HEADERS: usize = 100;
const NOT_IN_A_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`').add(b'\\');

/// A request may hold secrets, so this type has no `Debug`.
#[derive(Clone, Default)]
pub struct HttpRequest {
    pub method: Method,
    /// The path includes the query, starts with a slash, and follows the base path of `--url`.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub expect: Expect,
}

impl HttpRequest {
    pub fn get(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    pub fn post_json(path: String, body: Bytes) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Self { method: Method::POST, path, headers, body, expect: Expect::default() }
    }
}

/// The statuses of a right answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expect {
    pub statuses: Vec<u16>,
    pub any_2xx: bool,
}

impl Default for Expect {
    fn default() -> Self {
        Self { statuses: Vec::new(), any_2xx: true }
    }
}

impl Expect {
    pub fn allows(&self, status: u16) -> bool {
        (self.any_2xx && (200..300).contains(&status)) || self.statuses.contains(&status)
    }
}

/// Escapes what no request line can hold, and leaves the rest as it is.
pub(crate) fn escaped_path(path: &str) -> String {
    utf8_percent_encode(path, NOT_IN_A_PATH).to_string()
}

/// An error quotes neither the name nor the value, since a secret may stand in place of either.
pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let name: HeaderName = name.trim().parse().ok().context("expected 'Name: value'")?;
    ensure!(
        ![header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(&name),
        "{name} follows from the body: leave it out"
    );
    let value = HeaderValue::from_str(value.trim()).ok();
    let value = value.with_context(|| format!("{name} has a control character in it"))?;
    Ok((name, value))
}
