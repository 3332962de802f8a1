//! The names that loggers give to the parts of a request. The first name that a line has wins.
//!
//! A name is in lower case, with `_` for `-`. `request.uri` is `uri` in the object `request`.

use std::collections::BTreeMap;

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
/// These keys come before [`PATH`], since a proxy or a router may also log its rewritten path.
pub const ORIGINAL_PATH: Names = &[
    "request_uri",
    "originalurl",
    "original_url",
    "req.originalurl",
    "request.originalurl",
    "x_envoy_origin_path",
    "x_envoy_original_path",
];
/// `url` comes before `uri`, because nginx's `$uri` is the rewritten path.
pub const PATH: Names = &[
    "request",
    "path",
    "url",
    "uri",
    "request_path",
    "request.url",
    "request.uri",
    "request.path",
    "req.url",
    "http.target",
    "http.url",
    "requestpath",
];
/// Any other key with `query` in its name is read too, if its value is like `a=1`.
pub const QUERY: Names = &[
    "query",
    "query_string",
    "querystring",
    "query_params",
    "queryparams",
    "request_query",
    "raw_query",
    "args",
    "qs",
    "request.query",
    "req.query",
];
/// Rails and others mix a route's own parameters into this key.
pub const PARAMS: Names = &["params"];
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
/// Each key has the seconds that a bare number stands for, where its name tells.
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
pub const BODY_TYPE: Names = &["http_content_type", "content_type"];
pub const BODY_BYTES: Names = &["http_content_length", "bytes_received", "bytes_read"];
/// These sizes may include the headers, so only a large one shows that there was a body.
pub const REQUEST_BYTES: Names = &["request_length", "bytes_in", "content_length"];
pub const REQUEST_ID: Names = &["reqid", "req_id", "request_id", "requestid"];
/// In a line with one of these keys, `body` is OpenTelemetry's word for the message.
pub const OPEN_TELEMETRY: Names =
    &["severity_text", "severitytext", "severity_number", "severitynumber"];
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
/// A line with one of these keys comes from a general logger, whose `name` is its own.
pub const LOGGER: Names = &["level", "levelname", "severity", "logger", "message", "msg"];

/// The values of a JSON object and of the objects directly in it, by name.
pub struct Fields<'a>(BTreeMap<String, &'a Value>);

impl<'a> Fields<'a> {
    pub fn new(object: &'a Map<String, Value>) -> Self {
        let normalize = |key: &str| key.trim().to_ascii_lowercase().replace('-', "_");
        let mut fields = BTreeMap::new();
        for (key, value) in object {
            let key = normalize(key);
            // tracing keeps an event's values in `fields`, unless it is told to flatten them.
            let prefix = match &*key {
                "fields" => Some(String::new()),
                "request" | "req" | "response" | "res" | "http" => Some(format!("{key}.")),
                _ => None,
            };
            if let Some((prefix, inner)) = prefix.zip(value.as_object()) {
                for (key, value) in inner {
                    fields.entry(prefix.clone() + &normalize(key)).or_insert(value);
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

    /// Tells whether the line has the key, even with a blank value.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a Value)> {
        self.0.keys().filter_map(|name| Some((name.as_str(), self.get(name)?)))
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
