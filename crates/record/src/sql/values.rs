//! Recovers bound values from `sqlite3_expanded_sql`, the only call that shows them.

use std::collections::HashMap;

use super::tokens::{Kind, quoted, tokens};
use crate::event::Value;
use crate::format::field::MAX_PARAMETERS;

/// The values by parameter, or `None` if `expanded` is not `sql` with literals for its parameters.
pub(crate) fn parameters(sql: &str, mut expanded: &[u8]) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    let mut numbers_by_name = HashMap::new();
    let mut tokens = tokens(sql).peekable();
    while let Some(token) = tokens.next() {
        if token.kind != Kind::Parameter {
            expanded = expanded.strip_prefix(token.text.as_bytes())?;
            continue;
        }
        let number = match token.text.strip_prefix('?') {
            Some("") => values.len() + 1,
            Some(digits) => digits.parse().ok()?,
            None => *numbers_by_name.entry(token.text).or_insert(values.len() + 1),
        };
        if !(1..=MAX_PARAMETERS).contains(&number) {
            return None;
        }
        // In `?'alias'` the two strings would run together.
        if tokens.peek().is_some_and(|next| next.kind == Kind::Literal) {
            return None;
        }
        values.resize(values.len().max(number), Value::Null);
        values[number - 1] = take_literal(&mut expanded)?;
    }
    expanded.is_empty().then_some(values)
}

fn take_literal(input: &mut &[u8]) -> Option<Value> {
    if let Some(rest) = input.strip_prefix(b"NULL") {
        *input = rest;
        Some(Value::Null)
    } else if input.starts_with(b"'") {
        let mut bytes = take_quoted(input)?.iter();
        let text = std::iter::from_fn(|| match bytes.next()? {
            b'\'' => bytes.next(),
            byte => Some(byte),
        });
        Some(Value::Text(text.copied().collect()))
    } else if let Some(rest) = input.strip_prefix(b"x").filter(|rest| rest.starts_with(b"'")) {
        *input = rest;
        let digit = |digit: u8| char::from(digit).to_digit(16);
        let (pairs, _) = take_quoted(input)?.as_chunks();
        let bytes = pairs.iter().map(|[high, low]| Some((digit(*high)? * 16 + digit(*low)?) as u8));
        bytes.collect::<Option<_>>().map(Value::Blob)
    } else if let Some(rest) = input.strip_prefix(b"zeroblob(") {
        *input = rest;
        let length = take_number(input)?.parse().ok()?;
        *input = input.strip_prefix(b")")?;
        Some(Value::ZeroBlob(length))
    } else {
        let number = take_number(input)?;
        number.parse().map(Value::Integer).or_else(|_| number.parse().map(Value::Real)).ok()
    }
}

/// The bytes between the quotes.
fn take_quoted<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    input.split_off(..quoted(input))?[1..].strip_suffix(b"'")
}

fn take_number<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    let digits_from = |start: usize| {
        start + input[start..].iter().take_while(|it| it.is_ascii_digit() || **it == b'.').count()
    };
    let sign = usize::from(input.starts_with(b"-"));
    let end = digits_from(sign);
    let end = match &input[end..] {
        [b'I', b'n', b'f', ..] if end == sign => end + 3,
        [b'e', b'+' | b'-', ..] => digits_from(end + 2),
        _ => end,
    };
    str::from_utf8(input.split_off(..end)?).ok()
}
