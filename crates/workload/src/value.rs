//! Converts values between TOML, JSON and SQLite.
//!
//! JSON has no bytes and no infinity, so those are `{"hex": "00ff"}` and `{"real": "inf"}`.

use rusqlite::types::{Value as Sql, ValueRef};
use serde_json::{Number, Value as Json, json};

pub(crate) fn from_toml(value: toml::Value) -> Result<Json, String> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => {
            Number::from_f64(number).ok_or_else(|| format!("JSON has no {number}"))?.into()
        }
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect::<Result<_, _>>()?,
        toml::Value::Table(pairs) => {
            let pairs = pairs.into_iter().map(|(key, value)| Ok((key, from_toml(value)?)));
            Json::Object(pairs.collect::<Result<_, String>>()?)
        }
    })
}

/// A number or a NULL counts as eight bytes.
pub(crate) fn bytes_of(value: ValueRef<'_>) -> usize {
    value.as_bytes().map_or(size_of::<i64>(), <[u8]>::len)
}

pub fn to_json(value: Sql) -> Json {
    match value {
        Sql::Null => Json::Null,
        Sql::Integer(number) => number.into(),
        Sql::Real(number) if number.is_finite() => number.into(),
        Sql::Real(number) => json!({ "real": number.to_string() }),
        Sql::Text(text) => text.into(),
        Sql::Blob(bytes) => json!({ "hex": const_hex::encode(bytes) }),
    }
}

/// Returns `None` for a value that SQLite cannot hold exactly.
pub fn to_sql(value: &Json) -> Option<Sql> {
    Some(match value {
        Json::Null => Sql::Null,
        Json::Bool(truth) => Sql::Integer((*truth).into()),
        Json::Number(number) if number.is_f64() => Sql::Real(number.as_f64()?),
        Json::Number(number) => Sql::Integer(number.as_i64()?),
        Json::String(text) => Sql::Text(text.clone()),
        Json::Object(only) if only.len() == 1 => match only.get("hex") {
            Some(hex) => Sql::Blob(const_hex::decode(hex.as_str()?).ok()?),
            None => Sql::Real(only.get("real")?.as_str()?.parse().ok()?),
        },
        Json::Object(_) | Json::Array(_) => return None,
    })
}
