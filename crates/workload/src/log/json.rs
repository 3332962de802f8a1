//! Reads one line of a log of JSON lines.

use serde_json::{Map, Value};

use super::keys::{self, Fields};
use super::line::{self, Line, Omission};
use super::{content, target, times};

pub fn parse(text: &str) -> Result<Line, Omission> {
    // Without `escape=json`, nginx writes a quote as `\x22`, which JSON does not allow.
    let object: Map<_, _> = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&text.replace(r"\x", r"\\x")))
        .map_err(|_| Omission::Unreadable)?;
    let event = Fields::new(&object);
    let span = method(&event).is_none().then(|| request_span(&object)).flatten();
    let status = event.number(keys::STATUS).map(|status| status as u16);
    if is_remark(&event, span.is_some(), status) {
        return Err(Omission::Remark);
    }
    let fields = span.as_ref().unwrap_or(&event);
    let request_id = event.first(keys::REQUEST_ID).map(line::hash);
    let Some(method) = method(fields).map(str::to_uppercase) else {
        return Err(match request_id.zip(status).filter(|_| has_duration(&event)) {
            Some((request_id, status)) => Omission::Response { request_id, status },
            None => Omission::NoMethod,
        });
    };
    let target = target::read(fields, &method).ok_or(Omission::NoPath)?;
    let start_us = event.all(keys::START).find_map(times::parse_json_us);
    let time_us = start_us.or_else(|| event.all(keys::TIME).find_map(times::parse_json_us));
    let mut line = Line::new(time_us.ok_or(Omission::NoTime)?, &method, &target, status)?;
    // Envoy's time is the start under any name, and only Envoy has this key.
    if start_us.is_none() && !object.contains_key("response_flags") {
        let duration_us = duration_us(&event);
        line.duration_us = duration_us.unwrap_or(0);
        line.has_unread_duration = duration_us.is_none() && has_duration(&event);
    }
    line.request_id = request_id;
    line.unread_query_key = target::unread_query_key(fields, &target);
    if let Some(logged) = event.first(keys::HEADERS) {
        line.request.headers = content::headers(logged).ok_or(Omission::Unsendable)?;
    }
    line.body = content::fill_body(&event, text, &mut line.request);
    line.has_message = event.first(keys::MESSAGE).is_some();
    let is_from_logger = event.first(keys::LOGGER).is_some();
    let name = event.text(&["name"]).filter(|name| !name.is_empty() && !is_from_logger);
    line.name = name.map(String::from);
    line.client = fields.text(keys::CLIENT).map_or(0, line::hash);
    Ok(line)
}

/// tower-http has the method and the path in a span, and the status in the event.
fn request_span(object: &Map<String, Value>) -> Option<Fields<'_>> {
    let outermost_first = object.get("spans").and_then(Value::as_array).into_iter().flatten();
    let spans = outermost_first.chain(object.get("span")).filter_map(Value::as_object);
    spans.map(Fields::new).find(|span| method(span).is_some())
}

/// Tells whether a line only mentions a request that has a line of its own.
fn is_remark(event: &Fields<'_>, is_in_span: bool, status: Option<u16>) -> bool {
    let is_caddys_other_log = event
        .text(&["logger"])
        .is_some_and(|name| name.starts_with("http.") && !name.starts_with("http.log.access"));
    let is_end = status.is_some() && has_duration(event);
    let is_start = event.text(keys::MESSAGE) == Some("started processing request");
    (is_caddys_other_log && event.get("request.uri").is_some())
        || (is_in_span && !is_end && !is_start)
}

fn method<'a>(fields: &Fields<'a>) -> Option<&'a str> {
    fields.text(keys::METHOD).or_else(|| Some(target::request_line(fields)?.0))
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
                if name == "request_time"
                    && value.as_str().is_some_and(|text| !text.contains('.')) =>
            {
                None
            }
            Some(number) => times::micros(number * unit_secs.or(caddys_unit_secs)?),
            None => times::parse_duration_us(value.as_str()?),
        }
    })
}
