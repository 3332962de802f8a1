//! Reads one line in the common or combined format of nginx and Apache.

use super::line::{self, Line, Omission};
use super::times;

/// People give these labels to nginx's `$request_time`.
const DURATION_LABELS: [&str; 4] = ["rt", "request_time", "req_time", "duration"];

/// Reads `client - user [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 200 2326` and what follows.
pub fn parse(text: &str) -> Result<Line, Omission> {
    let (before, rest) = text.split_once('"').ok_or(Omission::Unreadable)?;
    let (start, in_brackets) = before.rsplit_once('[').ok_or(Omission::Unreadable)?;
    let (time, after_time) = in_brackets.split_once(']').ok_or(Omission::Unreadable)?;
    let time_us = times::parse_text_us(time).ok_or(Omission::Unreadable)?;
    let (request, rest) = unquoted(rest).ok_or(Omission::Unreadable)?;
    let (method, target) = line::split_request(&request).ok_or(Omission::Unreadable)?;
    let status = rest.split_whitespace().next().ok_or(Omission::Unreadable)?.parse().ok();
    let mut line = Line::new(time_us, method, target, status)?;
    line.duration_us = duration_us(rest).or_else(|| duration_us(after_time)).unwrap_or(0);
    // The name of a virtual host or a container may stand before the client.
    line.client = start.split_whitespace().nth_back(2).map_or(0, line::hash);
    Ok(line)
}

/// Splits the text at the closing quote, and spells nginx's `\x22` and Apache's `\"` as a URL does.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let mut plain = String::new();
    let mut rest = text;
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

/// Finds the duration of a request that was logged at its end. nginx does that, and writes exactly
/// three decimals. Apache and Envoy log the time of the start, and a duration without decimals.
fn duration_us(text: &str) -> Option<i64> {
    let fields = fields(text);
    let labelled = fields.iter().find_map(|field| {
        let (label, value) = field.split_once(['=', ':'])?;
        with_three_decimals(value).filter(|_| DURATION_LABELS.contains(&label))
    });
    let bare = || {
        let (at, number) =
            (0..).zip(&fields).find_map(|(at, field)| Some((at, with_three_decimals(field)?)))?;
        Some(if fields.get(at + 1) == Some(&"ms") { number / 1e3 } else { number })
    };
    times::micros(labelled.or_else(bare)?)
}

/// Spaces divide the fields, except between quotes, where a client can write anything.
fn fields(text: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let divides = |c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c.is_whitespace() && !is_quoted
    };
    text.split(divides).collect()
}

/// Reads a number such as `0.012`. One with over six digits before the point is a time since 1970.
fn with_three_decimals(field: &str) -> Option<f64> {
    let number = field.trim_matches(['"', '[', ']', '(', ')', ',']);
    let (whole, decimals) = number.split_once('.')?;
    number.parse().ok().filter(|_| whole.len() <= 6 && decimals.len() == 3)
}
