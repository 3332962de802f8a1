//! The kinds of parameter, and how their values are drawn.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::Sampler;
use crate::template::plain;
use crate::value::from_toml;

const MAX_TEXT_CHARS: usize = 1 << 20;
/// With this many letters, no two texts of any run are likely to be equal.
const MIN_UNREPEATED_CHARS: usize = 12;
const UUID_BYTES: usize = 36;
const KINDS: &str = "give one of int, text, one_of, unique and from, as in { int = [1, 1000] }";

/// One value for each parameter, by name.
pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "RawParam")]
pub enum Param {
    /// Both ends are included.
    Int(i64, i64),
    /// A text has that many lower-case letters.
    Text(usize),
    /// The list is never empty. Parameters with the same `from` share it.
    OneOf {
        values: Arc<[Value]>,
        max_bytes: usize,
    },
    /// The rows of this query take its place before any value is drawn.
    From(String),
    Unique(Unique),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unique {
    Uuid,
    Int,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { int = [1, 1000] }")]
struct RawParam {
    int: Option<Vec<i64>>,
    text: Option<usize>,
    one_of: Option<Vec<toml::Value>>,
    from: Option<String>,
    unique: Option<Unique>,
}

impl TryFrom<RawParam> for Param {
    type Error = String;

    fn try_from(RawParam { int, text, one_of, from, unique }: RawParam) -> Result<Self, String> {
        match (int, text, one_of, from) {
            (None, None, None, None) => unique.map(Self::Unique).ok_or(KINDS.into()),
            _ if unique.is_some() => Err(KINDS.into()),
            (Some(ends), None, None, None) => match ends[..] {
                [low, high] if low <= high => Ok(Self::Int(low, high)),
                _ => Err("int takes the lowest and the highest value, as in [1, 1000]".into()),
            },
            (None, Some(length @ ..=MAX_TEXT_CHARS), None, None) => Ok(Self::Text(length)),
            (None, Some(_), None, None) => Err(format!("text is at most {MAX_TEXT_CHARS} long")),
            (None, None, Some(values), None) => {
                if values.is_empty() || values.iter().any(|v| v.is_array() || v.is_table()) {
                    return Err("one_of takes one or more strings, numbers or booleans".into());
                }
                values.into_iter().map(from_toml).collect::<Result<_, _>>().map(Self::one_of)
            }
            (None, None, None, Some(query)) if query.trim().is_empty() => {
                Err("from is empty: give a query such as SELECT id FROM users".into())
            }
            (None, None, None, Some(query)) => Ok(Self::From(query)),
            _ => Err(KINDS.into()),
        }
    }
}

impl Param {
    pub fn one_of(values: Vec<Value>) -> Self {
        let max_bytes = values.iter().map(|value| plain(value).len()).max().unwrap_or(0);
        Self::OneOf { values: values.into(), max_bytes }
    }

    pub(crate) fn query(&self) -> Option<&str> {
        if let Self::From(query) = self { Some(query) } else { None }
    }

    /// Returns the length of the longest value before any escaping, or 0 for a query that has not
    /// run.
    pub(crate) fn max_bytes(&self) -> usize {
        match self {
            Self::Int(low, high) => low.to_string().len().max(high.to_string().len()),
            Self::Text(length) | Self::OneOf { max_bytes: length, .. } => *length,
            Self::From(_) => 0,
            Self::Unique(_) => UUID_BYTES,
        }
    }

    /// Returns how many values the parameter can take, or `u64::MAX` if more.
    pub fn value_count(&self) -> u64 {
        match self {
            Self::Int(low, high) => high.abs_diff(*low).saturating_add(1),
            Self::Text(length) => 26_u64.saturating_pow(*length as u32),
            Self::OneOf { values, .. } => values.len() as u64,
            Self::From(_) | Self::Unique(_) => u64::MAX,
        }
    }

    /// Tells whether each draw gives a new value.
    pub fn never_repeats(&self) -> bool {
        matches!(self, Self::Unique(_) | Self::Text(MIN_UNREPEATED_CHARS..))
    }

    pub(crate) fn draw(&self, sampler: &mut Sampler) -> Value {
        match self {
            Self::Int(low, high) => {
                low.wrapping_add_unsigned(sampler.up_to(high.abs_diff(*low))).into()
            }
            Self::Text(length) => sampler.text(*length).into(),
            Self::OneOf { values, .. } => sampler.one_of(values).clone(),
            Self::Unique(Unique::Uuid) => sampler.uuid().into(),
            Self::Unique(Unique::Int) => sampler.unique_int().into(),
            Self::From(_) => unreachable!("`database::check` replaces each query by its rows"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn both_ends_of_a_range_are_drawn_and_nothing_beyond() {
        let sampler = &mut Sampler::new(1, 0, None);
        for (low, high) in [(-1, 1), (i64::MAX - 2, i64::MAX), (i64::MIN, i64::MIN + 2)] {
            let drawn = (0..100).map(|_| Param::Int(low, high).draw(sampler).as_i64().unwrap());
            assert_eq!(drawn.collect::<BTreeSet<_>>(), (low..=high).collect());
        }
    }
}
