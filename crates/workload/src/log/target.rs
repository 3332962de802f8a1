//! Finds the path and the query among the keys of a line of JSON.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::keys::{self, Fields};
use super::line;
use crate::template::{percent_encoded, plain};

/// Rails adds these parameters to those of the query.
const ROUTER_PARAMS: [&str; 3] = ["controller", "action", "format"];

/// Returns the method and the target of a value such as `GET /a HTTP/1.1`.
pub fn request_line<'a>(fields: &Fields<'a>) -> Option<(&'a str, &'a str)> {
    let (method, target) = line::split_request(fields.text(keys::REQUEST_LINE)?)?;
    (line::is_method(method) && target.contains('/')).then_some((method, target))
}

/// Returns the path with its query, which may have its own key or be part of another key's URL.
pub fn read(fields: &Fields<'_>, method: &str) -> Option<String> {
    let original = fields.text(keys::ORIGINAL_PATH).or(request_line(fields).map(|(_, path)| path));
    let path =
        original.or_else(|| fields.texts(keys::PATH).min_by_key(|path| unlikeliness(path)))?;
    let path = if line::is_nginx_escaped(path) { path.replace(r"\x", "%") } else { path.into() };
    if path.contains('?') {
        return Some(path);
    }
    let decoded = |text| Vec::from_iter(percent_decode_str(text));
    for (start, query) in fields.texts(keys::PATH).filter_map(|url| url.split_once('?')) {
        if decoded(start).ends_with(&decoded(&path)) {
            return Some(format!("{path}?{query}"));
        }
        // The value that has kept its query is more likely to be what the client sent.
        if original.is_none() && start.starts_with('/') {
            return Some(format!("{start}?{query}"));
        }
    }
    let query = (fields.all(keys::QUERY).find_map(query))
        .or_else(|| params(fields.first(keys::PARAMS)?, method, &path))
        .or_else(|| {
            let mut named = fields.iter().filter(|(name, _)| is_named_as_query(name));
            query(named.find(|(_, value)| value.as_str().is_some_and(has_pairs))?.1)
        });
    Some(query.map_or_else(|| path.clone(), |query| format!("{path}?{query}")))
}

/// Ranks a path first, then a route's pattern such as `/users/:id`, then any other text.
fn unlikeliness(value: &str) -> u8 {
    let path = value.split('?').next().unwrap_or_default();
    if !path.starts_with('/') && !path.contains("://") {
        return 2;
    }
    u8::from(path.split('/').any(|segment| segment.starts_with([':', '{', '*', '<', '['])))
}

/// A query is logged as it was sent, and so without spaces, or as an object of its values.
fn query(logged: &Value) -> Option<String> {
    let pairs = |(key, values): (&String, &Value)| {
        let pair = |value| [key.clone(), plain(value)].map(percent_encoded).join("=");
        Vec::from_iter(line::one_or_more(values).iter().map(pair))
    };
    let query = match logged {
        Value::Object(values) => Vec::from_iter(values.iter().flat_map(pairs)).join("&"),
        other => other.as_str()?.trim().trim_start_matches('?').to_owned(),
    };
    let name = query.split('=').next().unwrap_or_default();
    (!query.is_empty() && !name.contains(' ')).then_some(query)
}

/// An object of parameters also has those of the route, and for a write those of the body.
fn params(logged: &Value, method: &str, path: &str) -> Option<String> {
    let Some(object) = logged.as_object() else { return query(logged) };
    let is_rails = object.contains_key("controller");
    let path = percent_decode_str(path).decode_utf8_lossy();
    let mut own = object.clone();
    own.retain(|name, value| {
        let is_in_path = path.split('/').any(|segment| segment == plain(value));
        !(is_in_path || (is_rails && ROUTER_PARAMS.contains(&name.as_str())))
    });
    query(&own.into()).filter(|_| matches!(method, "GET" | "HEAD"))
}

fn is_named_as_query(name: &str) -> bool {
    name.contains("query") && !name.contains("refer")
}

/// Tells whether the text is like `a=1` or `?a=1&b=2`.
fn has_pairs(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && !name.contains(['/', ':', '{', '"']);
    !text.contains(' ') && text.split_once('=').is_some_and(|(name, _)| is_name(name))
}

/// Returns a key that may hold the query which `target` lacks.
pub fn unread_query_key(fields: &Fields<'_>, target: &str) -> Option<String> {
    let may_be_query = |(name, value): &(&str, &Value)| match value {
        Value::String(text) if is_named_as_query(name) || keys::QUERY.contains(name) => {
            text != "?" && !text.starts_with(|c: char| c.is_ascii_digit())
        }
        Value::String(text) => {
            let is_marked = text.starts_with('?') || text.contains('&') || name.contains("param");
            has_pairs(text) && is_marked && !name.contains("body") && !name.contains("cookie")
        }
        Value::Object(values) => is_named_as_query(name) && !values.is_empty(),
        _ => false,
    };
    if target.contains('?') {
        return None;
    }
    let (name, _) = fields.iter().find(may_be_query)?;
    Some(format!("{name:.40}").replace(char::is_control, " "))
}
