//! The kinds of parameter, and how their values are drawn.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::Sampler;
use crate::template::plain;
use crate::value::from_toml;
use crate::words::MAX_WORD_CHARS;

const MAX_TEXT_CHARS: usize = 1 << 20;
/// With this many letters, no two texts of any run are likely to be equal.
const MIN_UNREPEATED_CHARS: usize = 12;
/// A text up to this length may be a name, a key or a token, and so has no spaces.
pub(crate) const MAX_UNSPACED_CHARS: usize = 64;
const MAX_WORDS: usize = 100;
const UUID_BYTES: usize = 36;
const KINDS: &str =
    "give one of int, text, words, one_of, unique and from, as in { int = [1, 1000] }";

/// One value for each parameter, by name.
pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "RawParam")]
pub enum Param {
    /// Both ends are included.
    Int(i64, i64),
    /// A text has that many characters: lower-case letters, which form words in a long one.
    Text(usize),
    /// That many of the words of long texts, to search for.
    Words(usize),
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
    words: Option<usize>,
    one_of: Option<Vec<toml::Value>>,
    from: Option<String>,
    unique: Option<Unique>,
}

impl TryFrom<RawParam> for Param {
    type Error = String;

    fn try_from(raw: RawParam) -> Result<Self, String> {
        let RawParam { int, text, words, one_of, from, unique } = raw;
        match (int, text, one_of, from) {
            (None, None, None, None) => match (unique, words) {
                (Some(unique), None) => Ok(Self::Unique(unique)),
                (None, Some(count @ 1..=MAX_WORDS)) => Ok(Self::Words(count)),
                (None, Some(_)) => Err(format!("words takes a count from 1 to {MAX_WORDS}")),
                _ => Err(KINDS.into()),
            },
            _ if unique.is_some() || words.is_some() => Err(KINDS.into()),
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

    pub(crate) fn listed(&self) -> &[Value] {
        if let Self::OneOf { values, .. } = self { values } else { &[] }
    }

    /// Returns the length of the longest value before any escaping, or 0 for a query that has not
    /// run.
    pub(crate) fn max_bytes(&self) -> usize {
        match self {
            Self::Int(low, high) => low.to_string().len().max(high.to_string().len()),
            Self::Text(length) | Self::OneOf { max_bytes: length, .. } => *length,
            Self::Words(count) => count * (MAX_WORD_CHARS + 1),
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
            Self::Words(_) | Self::From(_) | Self::Unique(_) => u64::MAX,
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
            Self::Text(length @ ..=MAX_UNSPACED_CHARS) => sampler.text(*length).into(),
            Self::Text(length) => {
                // The last word is made of random letters, so that the text never repeats.
                let prose = sampler.prose(length - MIN_UNREPEATED_CHARS - 1);
                format!("{prose} {}", sampler.text(MIN_UNREPEATED_CHARS)).into()
            }
            Self::Words(count) => sampler.search_terms(*count).into(),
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

    #[test]
    fn long_texts_keep_their_length_never_repeat_and_hold_the_words_that_are_searched() {
        let sampler = &mut Sampler::new(1, 0, None);
        let mut draw = |param: Param| param.draw(sampler).as_str().unwrap().to_owned();
        assert!(!draw(Param::Text(64)).contains(' '));
        let mut texts = BTreeSet::new();
        for length in (65..565).cycle().take(2000) {
            let text = draw(Param::Text(length));
            assert!(text.len() == length && !text.contains("  ") && texts.insert(text));
        }
        let mut counts = BTreeMap::<_, u32>::new();
        for word in texts.iter().flat_map(|text| text.split(' ')) {
            *counts.entry(word).or_default() += 1;
        }
        // In English, the most frequent word is some 6% of all.
        let top_percent = 100 * counts.values().max().unwrap() / counts.values().sum::<u32>();
        assert!((4..9).contains(&top_percent), "{top_percent}");
        let found = (0..100).filter(|_| counts.contains_key(&*draw(Param::Words(1)))).count();
        assert!((60..100).contains(&found), "{found}");
        assert_eq!(draw(Param::Words(3)).split(' ').count(), 3);
    }
}
