//! A scenario file as flags. Every refusal names its line.

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, CommandFactory};
use toml::de::{DeTable, DeValue};

use super::given::{Given, SERVER_FLAGS};
use super::scenario::Scenario;
use crate::plan::RunSettings;
use crate::text::one_line;
use crate::toml_file;

pub fn parse(text: &str) -> Result<Scenario> {
    read_table(text, &toml_file::parse(text)?, true)
}

fn read_table(text: &str, table: &DeTable<'_>, is_top: bool) -> Result<Scenario> {
    let mut file = Scenario::default();
    for (key, value) in table {
        let place = || toml_file::place(text, key.span().start);
        let name = key.get_ref().trim().to_lowercase().replace('-', "_");
        match (name.as_str(), value.get_ref()) {
            ("description", DeValue::String(text)) => file.description = one_line(text),
            ("description", _) => bail!("{}: expected the description in quotes", place()),
            ("quick", DeValue::Table(quick)) if is_top => {
                file.quick = Some(read_table(text, quick, false)?.given);
            }
            ("quick", _) => bail!("{}: expected one [quick] table, with keys below it", place()),
            (name, value) => add(&mut file.given, name, value).with_context(place)?,
        }
    }
    Ok(file)
}

fn add(given: &mut Given, key: &str, value: &DeValue<'_>) -> Result<()> {
    let command = RunSettings::command();
    let Some(flag) = command.get_arguments().find(|flag| is_named(flag, key)) else {
        let keys = command.get_arguments().map(|flag| format!("`{}`", flag.get_id()));
        let keys = keys.collect::<Vec<_>>().join(", ");
        bail!("unknown key `{key:.60}`: choose from `description`, {keys}");
    };
    let name = flag.get_id().as_str();
    ensure!(!given.has(name), "`{name}` is given twice");
    let mut values = match value {
        DeValue::Array(items) => {
            let takes_list = matches!(flag.get_action(), ArgAction::Append);
            ensure!(takes_list, "expected one number or string, not a list");
            ensure!(!items.is_empty(), "expected at least one value, or leave the key out");
            items.iter().map(|item| text_of(item.get_ref())).collect::<Result<_>>()?
        }
        single => vec![text_of(single)?],
    };
    if name == SERVER_FLAGS {
        values = values.into_iter().map(split_flag).collect::<Result<Vec<_>>>()?.concat();
    } else if let Some(text) = values.iter().find(|text| has_thousands_commas(text)) {
        bail!("{text:?} can be read in two ways: write [{text}] or {}", text.replace(',', ""));
    }
    let one = Given([(name.to_owned(), values)].into());
    one.settings()?;
    given.0.extend(one.0);
    Ok(())
}

fn is_named(flag: &Arg, key: &str) -> bool {
    let aliases = flag.get_all_aliases().unwrap_or_default();
    flag.get_id() == key || aliases.iter().any(|alias| alias.replace('-', "_") == key)
}

/// A table, such as `{ balance = 80, block = 20 }`, stands for `balance=80,block=20`.
fn text_of(value: &DeValue<'_>) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix())?.to_string()
        }
        DeValue::Float(number) => number.as_str().parse::<f64>()?.to_string(),
        DeValue::Boolean(truth) => truth.to_string(),
        DeValue::Table(pairs) => {
            let pairs = pairs
                .iter()
                .map(|(key, value)| Ok(format!("{}={}", key.get_ref(), text_of(value.get_ref())?)));
            pairs.collect::<Result<Vec<_>>>()?.join(",")
        }
        other => bail!("expected a number or a string, not this {}", other.type_str()),
    })
}

/// No flag has a space in its name, so `--pool-size 8` can only be two words.
fn split_flag(word: String) -> Result<Vec<String>> {
    let name = word.trim().split('=').next().unwrap_or_default();
    let is_several = word.trim().starts_with('-') && (name.contains(' ') || word.contains(" --"));
    if is_several { shlex::split(&word).context("a quote is not closed") } else { Ok(vec![word]) }
}

/// Recognises a number such as `1,500`, which could also be a list of two.
fn has_thousands_commas(text: &str) -> bool {
    let is_group = |group: &str, least| {
        (least..=3).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    text.split_once(',').is_some_and(|(first, rest)| {
        is_group(first, 1) && rest.split(',').all(|group| is_group(group, 3))
    })
}
