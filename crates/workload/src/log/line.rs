//! One request of a log, whatever its format, or the reason why a line has none.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use http::Method;
use serde_json::Value;

use super::{common, json, keys};
use crate::http_request::{HttpRequest, MAX_PATH_BYTES, escaped_path};

/// Why a line is not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Unreadable,
    NoMethod,
    /// The line has only the status of a request that another line describes.
    Response {
        request_id: u64,
        status: u16,
    },
    NoPath,
    NoTime,
    Remark,
    TooLong,
    NoBody,
    Unsendable,
    TooSlow,
    OutOfOrder,
}

impl Omission {
    pub fn reason(self) -> String {
        let lacks = |what, names: keys::Names| {
            format!("no {what} under a key such as `{}`", names.join("`, `"))
        };
        match self {
            Self::Unreadable => "not a request in a known format".into(),
            Self::NoMethod | Self::Response { .. } => lacks("method", &keys::METHOD[..2]),
            Self::NoPath => lacks("path", &keys::PATH[1..4]),
            Self::NoTime => lacks("RFC 3339 or Unix time", &keys::TIME[1..4]),
            Self::Remark => {
                "a remark on a request, and not its line with status and duration".into()
            }
            Self::TooLong => "longer than 1 MiB".into(),
            Self::NoBody => "neither GET nor HEAD, and the log has no bodies for them".into(),
            Self::Unsendable => {
                "a tunnel, an upgrade, or a path or header that cannot be sent".into()
            }
            Self::TooSlow => "a request that took over five minutes".into(),
            Self::OutOfOrder => "over five minutes earlier than a line above".into(),
        }
    }
}

/// What a line tells of its request's body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Body {
    Unknown,
    /// The request had none, or the log has none for any request.
    Empty,
    Logged,
    /// A `GET` has prose under `body`, so that key holds this log's messages.
    Message,
}

#[derive(Clone)]
pub struct Line {
    /// The logged time, counted from 1970.
    pub time_us: i64,
    /// How long before that time the request began.
    pub duration_us: i64,
    /// The line has a duration whose unit is not known.
    pub has_unread_duration: bool,
    pub request: HttpRequest,
    pub body: Body,
    pub status: Option<u16>,
    /// The user's own name for its route.
    pub name: Option<String>,
    /// A hash of the client's address, or 0.
    pub client: u64,
    /// A logger that writes messages may write several for one request.
    pub has_message: bool,
    /// A hash of the id that the lines of one request share.
    pub request_id: Option<u64>,
    pub unread_query_key: Option<String>,
}

impl Line {
    pub fn new(
        time_us: i64,
        method: &str,
        target: &str,
        status: Option<u16>,
    ) -> Result<Self, Omission> {
        let method: Method =
            method.parse().ok().filter(|_| is_method(method)).ok_or(Omission::Unreadable)?;
        let path = path(target).filter(|_| method != Method::CONNECT && status != Some(101));
        let path = path.ok_or(Omission::Unsendable)?;
        Ok(Self {
            time_us,
            duration_us: 0,
            has_unread_duration: false,
            request: HttpRequest { method, path, ..HttpRequest::default() },
            body: Body::Unknown,
            status,
            name: None,
            client: 0,
            has_message: false,
            request_id: None,
            unread_query_key: None,
        })
    }

    /// Docker and Kubernetes put a container's name or a time before a line of JSON.
    pub fn parse(text: &str) -> Result<Self, Omission> {
        let before_quote = text.split('"').next().unwrap_or_default().trim_end();
        match before_quote.strip_suffix('{') {
            Some(prefix) => json::parse(&text[prefix.len()..]),
            None => common::parse(text),
        }
    }

    pub fn path_without_query(&self) -> &str {
        self.request.path.split('?').next().unwrap_or_default()
    }
}

pub fn is_method(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_uppercase()) && text.len() <= 20
}

/// Splits `GET /a HTTP/1.1` into its method and its target.
pub fn split_request(request: &str) -> Option<(&str, &str)> {
    let (method, target) = request.split_once(' ')?;
    Some((method, target.rsplit_once(" HTTP/").map_or(target, |(target, _)| target)))
}

pub fn one_or_more(values: &Value) -> &[Value] {
    values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice)
}

/// nginx writes each quote and backslash as `\x22` or `\x5C`, so such text has no other.
pub fn is_nginx_escaped(text: &str) -> bool {
    !text.contains('"') && text.split('\\').skip(1).all(|rest| rest.starts_with('x'))
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Keeps only the path and the query of a URL, and refuses `..`, which could leave the base path.
fn path(target: &str) -> Option<String> {
    let target = target.trim();
    let path = match target.split_once("://").filter(|_| !target.starts_with('/')) {
        Some((_, rest)) => {
            let rest = rest.find(['/', '?']).map_or("", |at| &rest[at..]);
            format!("/{}", rest.strip_prefix('/').unwrap_or(rest))
        }
        None => target.to_owned(),
    };
    let decoded = percent_encoding::percent_decode_str(path.split('?').next()?).decode_utf8_lossy();
    let is_sendable = path.starts_with('/')
        && !path.contains('\u{fffd}')
        && !decoded.split(['/', '\\']).any(|segment| segment == "..");
    Some(escaped_path(&path)).filter(|path| is_sendable && path.len() <= MAX_PATH_BYTES)
}
