//! The names that loggers give to the parts of a request. The first that a line has is used.
//!
//! A name is in lower case, with `_` for `-`. `request.uri` is `uri` in the object `request`.

use std::collections::HashMap;

use serde_json::{Map, Value};

pub type Names = &'static [&'static str];

/// Envoy and Traefik log when a request began.
pub const START: Names = &["start_time", "startutc"];
pub const TIME: Names =
    &["msec", "time", "ts", "timestamp", "@timestamp", "time_iso8601", "time_local"];
pub const METHOD: Names = &[
    "method",
    "request_method",
    "http_method",
    "request.method",
    "req.method",
    "http.method",
    "requestmethod",
];
/// nginx's `$request`, as in `GET /a HTTP/1.1`.
pub const REQUEST_LINE: Names = &["request"];
/// These come before [`PATH`], since a proxy may also log the path that it rewrote them to.
pub const ORIGINAL_PATH: Names = &["request_uri", "x_envoy_origin_path", "x_envoy_original_path"];
pub const PATH: Names = &[
    "path",
    "uri",
    "url",
    "request_path",
    "request.uri",
    "request.url",
    "request.path",
    "req.url",
    "http.target",
    "http.url",
    "requestpath",
    "request",
];
pub const QUERY: Names =
    &["query", "query_string", "querystring", "args", "request.query", "req.query"];
pub const STATUS: Names = &[
    "status",
    "status_code",
    "statuscode",
    "response_code",
    "response_status",
    "response.status",
    "res.statuscode",
    "http.status_code",
    "downstreamstatus",
];
/// Each with the seconds that a bare number stands for, where its name tells.
pub const DURATION: [(&str, Option<f64>); 9] = [
    ("request_time", Some(1.0)),
    ("duration_ms", Some(1e-3)),
    ("latency_ms", Some(1e-3)),
    ("elapsed_ms", Some(1e-3)),
    ("responsetime", Some(1e-3)),
    ("duration", None),
    ("latency", None),
    ("elapsed", None),
    ("response_time", None),
];
pub const HEADERS: Names = &["headers", "request.headers", "req.headers"];
pub const BODY: Names = &["body", "request_body"];
pub const BODY_TYPE: Names = &["http_content_type", "content_type"];
pub const BODY_BYTES: Names = &["http_content_length"];
pub const CLIENT: Names = &[
    "http_x_forwarded_for",
    "x_forwarded_for",
    "request.client_ip",
    "request.remote_ip",
    "remote_addr",
    "client_ip",
    "ip",
    "req.remoteaddress",
    "clienthost",
];
pub const MESSAGE: Names = &["message", "msg"];
/// A line with one of these comes from a general logger, whose `name` is its own.
pub const OF_A_LOGGER: Names = &["level", "levelname", "severity", "logger", "message", "msg"];

/// The values of a JSON object and of the objects directly in it, by name.
pub struct Fields<'a>(HashMap<String, &'a Value>);

impl<'a> Fields<'a> {
    pub fn of(object: &'a Map<String, Value>) -> Self {
        let plain = |key: &str| key.trim().to_ascii_lowercase().replace('-', "_");
        let mut fields = HashMap::with_capacity(object.len());
        for (key, value) in object {
            let key = plain(key);
            // tracing keeps an event's values in `fields`, unless it is told to flatten them.
            let prefix = match &*key {
                "fields" => Some(String::new()),
                "request" | "req" | "response" | "res" | "http" => Some(format!("{key}.")),
                _ => None,
            };
            if let Some((prefix, inner)) = prefix.zip(value.as_object()) {
                for (key, value) in inner {
                    fields.entry(prefix.clone() + &plain(key)).or_insert(value);
                }
            }
            fields.insert(key, value);
        }
        Self(fields)
    }

    /// Servers write `null`, `""` or `"-"` for a value that they lack.
    pub fn get(&self, name: &str) -> Option<&'a Value> {
        let is_blank = |value: &Value| value.is_null() || matches!(value.as_str(), Some("" | "-"));
        self.0.get(name).copied().filter(|value| !is_blank(value))
    }

    pub fn all(&self, names: Names) -> impl Iterator<Item = &'a Value> {
        names.iter().filter_map(|name| self.get(name))
    }

    pub fn first(&self, names: Names) -> Option<&'a Value> {
        self.all(names).next()
    }

    pub fn texts(&self, names: Names) -> impl Iterator<Item = &'a str> {
        self.all(names).filter_map(Value::as_str).map(str::trim)
    }

    pub fn text(&self, names: Names) -> Option<&'a str> {
        self.texts(names).next()
    }

    pub fn number(&self, names: Names) -> Option<f64> {
        self.all(names).find_map(number)
    }
}

/// nginx writes its numbers in quotes.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}
