//! One line of a log of JSON lines. Pure.

use http::{HeaderMap, header};
use serde_json::{Map, Value};

use super::keys::{self, Fields};
use super::line::{self, Body, Line, Omission};
use super::times;
use crate::outgoing::{self, Outgoing};
use crate::template::{percent_encoded, plain};

const MAX_HEADERS: usize = 100;
/// These belong to the recorded connection, and `host` could lead a proxy to another server.
const NOT_REPLAYED: &str = "host connection keep-alive proxy-connection proxy-authorization \
                            upgrade te trailer expect content-length transfer-encoding";

pub fn parse(text: &str) -> Result<Line, Omission> {
    let object: Map<_, _> = serde_json::from_str(text).map_err(|_| Omission::Unreadable)?;
    let event = Fields::of(&object);
    let span = method(&event).is_none().then(|| request_span(&object)).flatten();
    let status = event.number(keys::STATUS).map(|status| status as u16);
    if is_remark(&event, span.is_some(), status) {
        return Err(Omission::Remark);
    }
    let fields = span.as_ref().unwrap_or(&event);
    let method = method(fields).ok_or(Omission::NoMethod)?.to_uppercase();
    let target = target(fields).ok_or(Omission::NoPath)?;
    let start_us = event.all(keys::START).find_map(times::of_json_us);
    let time_us = start_us.or_else(|| event.all(keys::TIME).find_map(times::of_json_us));
    let mut line = Line::new(time_us.ok_or(Omission::NoTime)?, &method, &target, status)?;
    // Envoy's time is the start under any name, and only Envoy has this key.
    if start_us.is_none() && !object.contains_key("response_flags") {
        let duration_us = duration_us(&event);
        line.duration_us = duration_us.unwrap_or(0);
        line.has_unread_duration = duration_us.is_none() && has_duration(&event);
    }
    line.body = fill_body(&event, &mut line.request);
    if let Some(logged) = event.first(keys::HEADERS) {
        line.request.headers.extend(headers(logged).ok_or(Omission::Unsendable)?);
    }
    line.has_message = event.first(keys::MESSAGE).is_some();
    let is_of_a_logger = event.first(keys::OF_A_LOGGER).is_some();
    let name = event.text(&["name"]).filter(|name| !name.is_empty() && !is_of_a_logger);
    line.name = name.map(String::from);
    line.client = fields.text(keys::CLIENT).map_or(0, line::hash);
    Ok(line)
}

/// tower-http has the method and the path in a span, and the status in the event.
fn request_span(object: &Map<String, Value>) -> Option<Fields<'_>> {
    let outermost_first = object.get("spans").and_then(Value::as_array).into_iter().flatten();
    let spans = outermost_first.chain(object.get("span")).filter_map(Value::as_object);
    spans.map(Fields::of).find(|span| method(span).is_some())
}

/// Whether a line only mentions a request that has a line of its own.
fn is_remark(event: &Fields<'_>, is_in_span: bool, status: Option<u16>) -> bool {
    let is_caddys_other_log = event
        .text(&["logger"])
        .is_some_and(|name| name.starts_with("http.") && !name.starts_with("http.log.access"));
    let is_end = status.is_some() && has_duration(event);
    let is_start = event.text(keys::MESSAGE) == Some("started processing request");
    (is_caddys_other_log && event.get("request.uri").is_some())
        || (is_in_span && !is_end && !is_start)
}

fn request_line<'a>(fields: &Fields<'a>) -> Option<(&'a str, &'a str)> {
    let (method, target) = line::split_request(fields.text(keys::REQUEST_LINE)?)?;
    (line::is_method(method) && target.contains('/')).then_some((method, target))
}

fn method<'a>(fields: &Fields<'a>) -> Option<&'a str> {
    fields.text(keys::METHOD).or_else(|| Some(request_line(fields)?.0))
}

/// The path with its query, which may have a key of its own or be part of another key's URL.
fn target(fields: &Fields<'_>) -> Option<String> {
    let mut targets = (fields.texts(keys::ORIGINAL_PATH))
        .chain(request_line(fields).map(|(_, target)| target))
        .chain(fields.texts(keys::PATH));
    let path = targets.next()?;
    if path.contains('?') {
        return Some(path.to_owned());
    }
    let of_this_path = |url: &str| {
        let (start, query) = url.split_once('?')?;
        start.ends_with(path).then(|| query.to_owned())
    };
    let query = targets.find_map(of_this_path).or_else(|| fields.all(keys::QUERY).find_map(query));
    Some(query.map_or_else(|| path.to_owned(), |query| format!("{path}?{query}")))
}

/// A query is logged as it was sent, or as an object of its values.
fn query(logged: &Value) -> Option<String> {
    let pairs = |(key, values): (&String, &Value)| {
        let pair = |value| [key.clone(), plain(value)].map(percent_encoded).join("=");
        Vec::from_iter(one_or_more(values).iter().map(pair))
    };
    let query = match logged {
        Value::Object(values) => Vec::from_iter(values.iter().flat_map(pairs)).join("&"),
        other => other.as_str()?.trim().trim_start_matches('?').to_owned(),
    };
    (!query.is_empty()).then_some(query)
}

fn one_or_more(values: &Value) -> &[Value] {
    values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice)
}

fn has_duration(event: &Fields<'_>) -> bool {
    keys::DURATION.iter().any(|(name, _)| event.get(name).is_some())
}

fn duration_us(event: &Fields<'_>) -> Option<i64> {
    // Caddy's `duration` is in seconds. Other loggers have other units under that name.
    let caddys_unit_secs = event.get("request.uri").map(|_| 1.0);
    keys::DURATION.into_iter().find_map(|(name, unit_secs)| {
        let value = event.get(name)?;
        match keys::number(value) {
            // Apache's microseconds may have the name that nginx gives to seconds with decimals.
            Some(_)
                if name == "request_time" && value.as_str().is_some_and(|it| !it.contains('.')) =>
            {
                None
            }
            Some(number) => times::micros(number * unit_secs.or(caddys_unit_secs)?),
            None => times::with_unit_us(value.as_str()?),
        }
    })
}

fn fill_body(event: &Fields<'_>, request: &mut Outgoing) -> Body {
    let Some(logged) = event.first(keys::BODY) else {
        // nginx does not log a body that it had to keep in a file.
        let had_one = event.number(keys::BODY_BYTES).is_some_and(|bytes| bytes > 0.0);
        return if had_one { Body::Unknown } else { Body::Empty };
    };
    request.body = plain(logged).into();
    let content_type =
        if logged.is_string() { event.text(keys::BODY_TYPE) } else { Some("application/json") };
    if let Some(value) = content_type.and_then(|text| text.parse().ok()) {
        request.headers.insert(header::CONTENT_TYPE, value);
    }
    // Frameworks log `{}` for a body that they did not read.
    if logged.as_object().is_some_and(Map::is_empty) { Body::Empty } else { Body::Logged }
}

/// A value is a string, a number or a list of them.
fn headers(logged: &Value) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, values) in logged.as_object()? {
        let is_own = NOT_REPLAYED.split(' ').any(|own| own.eq_ignore_ascii_case(name.trim()));
        if is_own || name.starts_with(':') {
            continue;
        }
        let is_kept =
            |value: &String| !value.trim_matches(['[', ']']).eq_ignore_ascii_case("redacted");
        for value in one_or_more(values).iter().map(plain).filter(is_kept) {
            let (name, value) = outgoing::header(name, &value).ok()?;
            headers.append(name, value);
            (headers.len() <= MAX_HEADERS).then_some(())?;
        }
    }
    Some(headers)
}
