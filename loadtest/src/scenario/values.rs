//! Values that flags and scenario files share, so that both read them and refuse them alike.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use rosetta_mock::config::duration;
use serde::de::{self, Deserialize, Deserializer, Visitor};
use sqlite_strategies::Strategy;

#[derive(Clone, Copy, Debug)]
pub struct Count<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> FromStr for Count<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.trim().parse().ok().filter(|count| (MIN..=MAX).contains(count));
        count
            .map(Self)
            .ok_or_else(|| format!("expected a whole number from {MIN} to {MAX}, not {text:?}"))
    }
}

/// A duration whose bare number is milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Millis(pub Duration);

impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        duration::parse_millis(text).map(Self)
    }
}

/// A duration whose bare number is seconds.
#[derive(Clone, Copy, Debug)]
pub struct Secs<const MIN_MS: u64>(pub Duration);

impl<const MIN_MS: u64> FromStr for Secs<MIN_MS> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (duration, least) = (duration::parse_secs(text)?, Duration::from_millis(MIN_MS));
        if duration < least {
            return Err(format!("expected at least {least:?}, not {text:?}"));
        }
        Ok(Self(duration))
    }
}

/// One item of a list in which `all` may stand.
#[derive(Clone, Copy, Debug)]
pub enum OrAll<T> {
    One(T),
    All,
}

impl<T: FromStr<Err = String>> FromStr for OrAll<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse().map(Self::One).map_err(|error| format!("{error} (or all)"))
    }
}

pub fn strategies(choices: &[OrAll<Strategy>]) -> Vec<Strategy> {
    distinct(choices.iter().flat_map(|choice| match choice {
        OrAll::One(strategy) => vec![*strategy],
        OrAll::All => Strategy::all().collect(),
    }))
}

/// In their order, each once.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// Core numbers as `taskset` takes them: `0-2,5`.
#[derive(Clone, Debug)]
pub struct Cpus(pub Vec<usize>);

impl FromStr for Cpus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut cpus = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match [first, last].map(str::parse::<Count<0, 1023>>) {
                [Ok(Count(first)), Ok(Count(last))] if first <= last => {
                    cpus.extend(first as usize..=last as usize)
                }
                _ => return Err(format!("expected core numbers such as 0-2,5, not {text:?}")),
            }
        }
        Ok(Self(distinct(cpus)))
    }
}

/// For `deserialize_with`: one value, read from its text.
pub fn one<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(Single::deserialize(deserializer)?.0)
}

/// For `deserialize_with`: one value or a list.
pub fn many<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(FromText { takes_list: true, of: PhantomData })
}

struct Single<T>(Option<T>);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Single<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut values =
            deserializer.deserialize_any(FromText { takes_list: false, of: PhantomData })?;
        Ok(Self(values.pop()))
    }
}

struct FromText<T> {
    takes_list: bool,
    of: PhantomData<T>,
}

impl<'de, T: FromStr<Err: Display>> Visitor<'de> for FromText<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.takes_list {
            "a number, a string or a list of them"
        } else {
            "one number or string"
        })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        text.parse().map(|value| vec![value]).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        if !self.takes_list {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &self));
        }
        let mut values = Vec::new();
        while let Some(Single(value)) = items.next_element()? {
            values.extend(value);
        }
        if values.is_empty() {
            return Err(de::Error::custom("expected at least one value, or leave the key out"));
        }
        Ok(values)
    }
}
