//! Fills templates, which are text with `{name}` in it. `{{` and `}}` stand for one brace.

use anyhow::{Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::Values;
use crate::entry::is_name;
use crate::rows::Rows;

/// This set has all but RFC 3986's unreserved characters, so a value is safe anywhere in a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The only key of a [`verbatim`] value. No workload file has a reason to use it.
const VERBATIM: &str = "\0verbatim";

enum Piece<'a> {
    Text(&'a str),
    Param(&'a str),
}

fn pieces(whole: &str) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    let mut rest = whole;
    while let Some(start) = rest.find(['{', '}']) {
        let text = &rest[..start];
        let brace = &rest[start..=start];
        let after = &rest[start + 1..];
        let (piece, after) = match (after.strip_prefix(brace), after.split_once('}')) {
            (Some(after), _) => (Piece::Text(brace), after),
            (None, Some((name, after))) if brace == "{" && is_name(name) => {
                (Piece::Param(name), after)
            }
            _ => bail!("{whole:.80?} has a brace that is no {{name}}: double it to send it"),
        };
        pieces.extend([Piece::Text(text), piece]);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// Text such as JSON has braces of its own. Unless it is a template as it stands, each brace that
/// is no part of a `{name}` is doubled.
pub fn with_plain_braces(text: String) -> String {
    if pieces(&text).is_ok() {
        return text;
    }
    let doubled = |text: &str| text.replace('}', "}}");
    let mut parts = text.split('{');
    let start = doubled(parts.next().unwrap_or_default());
    parts.fold(start, |done, part| match part.split_once('}') {
        Some((name, rest)) if is_name(name) => done + "{" + name + "}" + &doubled(rest),
        _ => done + "{{" + &doubled(part),
    })
}

pub fn names(template: &str) -> Result<Vec<&str>> {
    let name = |piece| if let Piece::Param(name) = piece { Some(name) } else { None };
    Ok(pieces(template)?.into_iter().filter_map(name).collect())
}

/// Returns the text around the parameters, as it is sent. A template that is not valid has none.
pub fn literals(template: &str) -> Vec<String> {
    let text = |piece: &Piece<'_>| match piece {
        Piece::Text(text) => (*text).to_owned(),
        Piece::Param(_) => String::new(),
    };
    let pieces = pieces(template).unwrap_or_default();
    let runs = pieces.split(|piece| matches!(piece, Piece::Param(_)));
    runs.map(|run| run.iter().map(text).collect()).collect()
}

/// Lists the strings and numbers of a JSON value, at any depth. Keys are not templates.
fn leaves(template: &Value) -> Vec<&Value> {
    match template {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(pairs) => pairs.values().flat_map(leaves).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
        leaf => vec![leaf],
    }
}

/// Returns the [`literals`] of all the strings of a JSON value, and its numbers.
pub fn json_literals(template: &Value) -> Vec<String> {
    let of_leaf = |leaf: &Value| leaf.as_str().map_or_else(|| vec![leaf.to_string()], literals);
    leaves(template).into_iter().flat_map(of_leaf).collect()
}

pub fn json_names(template: &Value) -> Result<Vec<&str>> {
    let strings = leaves(template).into_iter().filter_map(Value::as_str);
    Ok(strings.map(names).collect::<Result<Vec<_>>>()?.concat())
}

pub fn fill(template: &str, values: &Values, escape: fn(String) -> String) -> Result<String> {
    let text = |piece| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Param(name) => escape(plain(&values[name])),
    };
    Ok(pieces(template)?.into_iter().map(text).collect())
}

/// A string that is only `{name}` becomes the value itself, so a number stays a number. `rows`
/// says which of its columns are numbers.
pub fn fill_json(template: &Value, values: &Values, rows: Option<&Rows>) -> Result<Value> {
    Ok(match template {
        Value::String(text) => match pieces(text)?[..] {
            [Piece::Text(""), Piece::Param(name), Piece::Text("")] => {
                rows.map_or_else(|| values[name].clone(), |rows| rows.typed(name, &values[name]))
            }
            _ => fill(text, values, std::convert::identity)?.into(),
        },
        Value::Array(items) => {
            items.iter().map(|item| fill_json(item, values, rows)).collect::<Result<_>>()?
        }
        Value::Object(pairs) => {
            let pairs =
                pairs.iter().map(|(key, item)| Ok((key.clone(), fill_json(item, values, rows)?)));
            Value::Object(pairs.collect::<Result<_>>()?)
        }
        other => other.clone(),
    })
}

/// Returns a value as text: a string without its quotes, and nothing for null.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => json_text(other),
    }
}

/// Wraps JSON text as a value that is written as it stands, so that a number keeps every digit.
pub fn verbatim(json: &str) -> Value {
    serde_json::json!({ VERBATIM: json })
}

/// Writes a value that may have [`verbatim`] parts.
pub fn json_text(value: &Value) -> String {
    match value {
        Value::Object(_) if let Some(json) = value[VERBATIM].as_str() => json.to_owned(),
        Value::Object(pairs) => {
            let pair = |(key, item): (&String, _)| {
                format!("{}:{}", Value::from(key.as_str()), json_text(item))
            };
            format!("{{{}}}", pairs.iter().map(pair).collect::<Vec<_>>().join(","))
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(json_text).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

/// Works like [`percent_encoded`], and also keeps `..` from leading to another path.
pub fn in_a_path(text: String) -> String {
    if [".", ".."].contains(&&*text) { text.replace('.', "%2E") } else { percent_encoded(text) }
}

pub fn percent_encoded(text: String) -> String {
    utf8_percent_encode(&text, RESERVED).to_string()
}
