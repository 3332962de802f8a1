//! One line of a log, in the common or combined format or as JSON. Pure.

use std::sync::LazyLock;

use http::{HeaderMap, Method};
use serde_json::{Map, Value};
use time::OffsetDateTime;
use time::format_description;
use time::format_description::well_known::Rfc3339;

use crate::outgoing::{self, Expect, MAX_PATH_BYTES, Outgoing, escaped_path};

const MAX_HEADERS: usize = 100;
/// These belong to the recorded connection, and `host` could lead a proxy to another server.
const NOT_REPLAYED: &str = "host connection keep-alive proxy-connection proxy-authorization \
                            upgrade te trailer expect content-length transfer-encoding";

/// Why a line is not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Unreadable,
    TooLong,
    NoBody,
    Unsendable,
    OutOfOrder,
}

impl Omission {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unreadable => "not a request in a known format",
            Self::TooLong => "longer than 1 MiB",
            Self::NoBody => "neither GET nor HEAD, and the log has no bodies",
            Self::Unsendable => "a tunnel, an upgrade, or a path or header that cannot be sent",
            Self::OutOfOrder => "over a minute earlier than a line above",
        }
    }
}

pub struct Line {
    /// Since 1970.
    pub time_us: i64,
    pub request: Outgoing,
    /// The user's own name for its route.
    pub name: Option<String>,
    /// `None` in a format that cannot have one.
    pub has_body: Option<bool>,
}

pub fn parse(text: &str) -> Result<Line, Omission> {
    if text.starts_with('{') { json(text) } else { common(text) }
}

/// `client - user [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 200 2326`, and whatever follows.
fn common(text: &str) -> Result<Line, Omission> {
    let fields = || {
        let (before, rest) = text.split_once('"')?;
        let time_us = common_time_us(before.rsplit_once('[')?.1.split_once(']')?.0)?;
        let (request, rest) = unquoted(rest)?;
        let status = rest.split_whitespace().next()?.parse().ok();
        let (method, target) = request.split_once(' ')?;
        let target = target.rsplit_once(" HTTP/").map_or(target, |(target, _)| target);
        Some((time_us, method.to_owned(), target.to_owned(), status))
    };
    let (time_us, method, target, status) = fields().ok_or(Omission::Unreadable)?;
    Ok(Line { time_us, request: request(&method, &target, status)?, name: None, has_body: None })
}

/// Up to the closing quote, with nginx's `\x22` and Apache's `\"` as a URL has them, and the rest.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let (mut plain, mut rest) = (String::new(), text);
    loop {
        let at = rest.find(['"', '\\'])?;
        plain += &rest[..at];
        if rest[at..].starts_with('"') {
            return Some((plain, &rest[at + 1..]));
        }
        let escaped = rest[at + 1..].chars().next()?;
        plain.push(if escaped == 'x' { '%' } else { escaped });
        rest = &rest[at + 1 + escaped.len_utf8()..];
    }
}

fn common_time_us(text: &str) -> Option<i64> {
    const COMMON: &str = "[day]/[month repr:short case_sensitive:false]/[year]:[hour]:[minute]:\
                          [second][optional [.[subsecond]]] [offset_hour][offset_minute]";
    static FORMAT: LazyLock<format_description::OwnedFormatItem> = LazyLock::new(|| {
        format_description::parse_owned::<2>(COMMON).expect("the description is valid")
    });
    let micros = |time: OffsetDateTime| (time.unix_timestamp_nanos() / 1000) as i64;
    let parsed = |text: &str| OffsetDateTime::parse(text, &Rfc3339);
    let time = OffsetDateTime::parse(text, &*FORMAT).or_else(|_| parsed(text));
    // strftime writes the zone without its colon.
    let time = time.or_else(|error| {
        let (start, minutes) = text.split_at_checked(text.len().saturating_sub(2)).ok_or(error)?;
        parsed(&format!("{start}:{minutes}"))
    });
    // A time without a zone will do, since only differences count.
    time.or_else(|_| parsed(&format!("{text}Z"))).ok().map(micros)
}

/// Seconds, or a finer unit where the number is too large to be seconds since 1970.
fn numeric_time_us(number: f64) -> Option<i64> {
    let units = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3)];
    let (_, us) = units.into_iter().find(|&(limit, _)| (0.0..limit).contains(&number))?;
    Some((number * us).round() as i64)
}

fn json(text: &str) -> Result<Line, Omission> {
    let object: Map<_, _> = serde_json::from_str(text).map_err(|_| Omission::Unreadable)?;
    let field = |name: &str| {
        let found = object.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        found.map(|(_, value)| value).filter(|value| !value.is_null())
    };
    let text = |name| field(name).and_then(Value::as_str).map(str::trim);
    let number = |name| field(name)?.as_f64().or_else(|| text(name)?.parse().ok());
    let time_us = number("time").map_or_else(|| common_time_us(text("time")?), numeric_time_us);
    let ((time_us, method), path) =
        time_us.zip(text("method")).zip(text("path")).ok_or(Omission::Unreadable)?;
    let status = number("status").map(|status| status as u16);
    let mut request = request(&method.to_uppercase(), path, status)?;
    match field("body") {
        None => {}
        Some(Value::String(text)) => request.body = text.clone().into(),
        Some(json) => {
            request.headers = Outgoing::post_json(String::new(), Default::default()).headers;
            request.body = json.to_string().into();
        }
    }
    if let Some(logged) = field("headers") {
        request.headers.extend(headers(logged).ok_or(Omission::Unsendable)?);
    }
    let name = text("name").filter(|name| !name.is_empty()).map(String::from);
    Ok(Line { time_us, request, name, has_body: Some(field("body").is_some()) })
}

/// A value is a string, a number or a list of them.
fn headers(logged: &Value) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, values) in logged.as_object()? {
        let is_own = NOT_REPLAYED.split(' ').any(|own| own.eq_ignore_ascii_case(name.trim()));
        if is_own || name.starts_with(':') {
            continue;
        }
        for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
            let (name, value) = outgoing::header(name, &crate::template::plain(value)).ok()?;
            headers.append(name, value);
            (headers.len() <= MAX_HEADERS).then_some(())?;
        }
    }
    Some(headers)
}

fn request(method: &str, target: &str, status: Option<u16>) -> Result<Outgoing, Omission> {
    let is_word = method.bytes().all(|byte| byte.is_ascii_uppercase()) && method.len() <= 20;
    let method: Method = method.parse().ok().filter(|_| is_word).ok_or(Omission::Unreadable)?;
    let path = path(target).filter(|_| method != Method::CONNECT && status != Some(101));
    let path = path.ok_or(Omission::Unsendable)?;
    Ok(Outgoing { method, path, expect: expect(status), ..Outgoing::default() })
}

/// Of a whole URL only the path and the query count. `..` could leave the base path.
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

/// Some statuses came from a header that the log lacks, from the client, or from a bad moment of
/// the server. An ordinary answer is no worse than those.
fn expect(logged: Option<u16>) -> Expect {
    match logged {
        Some(status @ 200..600) => Expect {
            statuses: vec![status],
            any_2xx: matches!(status, 206 | 304 | 408 | 429 | 444 | 499..),
        },
        _ => Expect::default(),
    }
}
