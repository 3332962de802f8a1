//! Reads the headers and the body of a request from a line of JSON.

use http::{HeaderMap, header};
use percent_encoding::percent_decode_str;
use serde_json::{Deserializer, Map, Value};

use super::keys::{self, Fields};
use super::line::{self, Body};
use crate::http_request::{self, HttpRequest, MAX_HEADERS};
use crate::template::plain;

/// These headers belong to the recorded connection, and `host` could lead a proxy elsewhere.
const NOT_REPLAYED: &str = "host connection keep-alive proxy-connection proxy-authorization \
                            upgrade te trailer expect content-length transfer-encoding";
const REDACTIONS: [&str; 8] =
    ["redacted", "filtered", "masked", "hidden", "sensitive", "censored", "scrubbed", "removed"];
/// A larger request is taken to have had a body.
const MAX_HEAD_BYTES: f64 = 4096.0;

/// A header's value is a string, a number or a list of them.
pub fn headers(logged: &Value) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, values) in logged.as_object()? {
        let is_own = NOT_REPLAYED.split(' ').any(|own| own.eq_ignore_ascii_case(name.trim()));
        if is_own || name.starts_with(':') {
            continue;
        }
        for value in line::one_or_more(values).iter().map(plain) {
            if !value.split([' ', '=', ';', ',']).any(is_redaction) {
                let (name, value) = http_request::header(name, &value).ok()?;
                headers.append(name, value);
            }
            if headers.len() > MAX_HEADERS {
                return None;
            }
        }
    }
    Some(headers)
}

/// Recognises `[FILTERED]`, `Sensitive`, `sk-****` and the like, but not a plain `hidden`.
fn is_redaction(text: &str) -> bool {
    let word = text.trim_matches(['[', ']', '<', '>', '(', ')', '*']);
    let is_plain = text.bytes().all(|byte| byte.is_ascii_lowercase()) && text != "redacted";
    (REDACTIONS.iter().any(|known| known.eq_ignore_ascii_case(word)) && !is_plain)
        || (text.contains("***") && !text.contains(['"', ' ']))
}

/// `text` is the whole line, from which `event` was parsed.
pub fn fill_body(event: &Fields<'_>, text: &str, request: &mut HttpRequest) -> Body {
    let key = if event.has("request_body") { "request_body" } else { "body" };
    if key == "body" && event.first(keys::OPEN_TELEMETRY).is_some() {
        return Body::Unknown;
    }
    let Some(logged) = event.get(key) else {
        return if had_body(event) { Body::Unknown } else { Body::Empty };
    };
    let content_type =
        if logged.is_string() { event.text(keys::BODY_TYPE) } else { Some("application/json") };
    let has_type = content_type.is_some() || request.headers.contains_key(header::CONTENT_TYPE);
    request.body = match logged.as_str() {
        Some(body) if is_redaction(body) => return Body::Unknown,
        Some(body) if key == "body" && request.method.is_safe() && !has_type && is_prose(body) => {
            return Body::Message;
        }
        Some(body) if key == "request_body" && line::is_nginx_escaped(body) => {
            let encoded = body.replace('%', "%25").replace(r"\x", "%");
            percent_decode_str(&encoded).collect()
        }
        Some(body) => body.to_owned().into(),
        None => spelling(logged, text).unwrap_or_else(|| logged.to_string()).into(),
    };
    if let Some(value) = content_type.and_then(|text| text.parse().ok()) {
        request.headers.entry(header::CONTENT_TYPE).or_insert(value);
    }
    // Frameworks log `{}` for a body that they did not read.
    if logged.as_object().is_some_and(Map::is_empty) { Body::Empty } else { Body::Logged }
}

fn is_prose(text: &str) -> bool {
    !text.trim_start().starts_with(['{', '['])
}

/// nginx does not log a body that it had to keep in a file, so a blank one may not be empty.
fn had_body(event: &Fields<'_>) -> bool {
    let mut headers = event.first(keys::HEADERS).and_then(Value::as_object).into_iter().flatten();
    let declared = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    let declared =
        declared.and_then(|(_, values)| keys::number(line::one_or_more(values).first()?));
    match declared.or(event.number(keys::BODY_BYTES)) {
        Some(bytes) => bytes > 0.0,
        None => event.all(keys::REQUEST_BYTES).filter_map(keys::number).any(|n| n > MAX_HEAD_BYTES),
    }
}

/// Returns a body as the line spells it. Printing the parsed value would round its long numbers.
fn spelling(body: &Value, text: &str) -> Option<String> {
    text.to_ascii_lowercase().match_indices("body\"").find_map(|(offset, key)| {
        let rest = text[offset + key.len()..].trim_start().strip_prefix(':')?.trim_start();
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        (values.next()?.ok()? == *body).then(|| rest[..values.byte_offset()].to_owned())
    })
}
