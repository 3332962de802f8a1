//! What a SQL call and an HTTP request have in common: a name, a weight and parameters.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::{MAX_BODY_BYTES, Param, toml_file};

/// Each gets an oha process of its own.
const MAX_ENTRIES: usize = 100;
const MAX_FILE_MIB: u64 = 4;
const MAX_NAME_BYTES: usize = 64;

pub(crate) type Params = BTreeMap<Spanned<String>, Param>;

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub weight: u32,
    pub params: BTreeMap<String, Param>,
    /// `line N` of each parameter.
    param_places: BTreeMap<String, String>,
    /// `line N` of the name.
    place: String,
}

/// The file's text, and what it holds.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<(String, T)> {
    let text = crate::text::read_exact(path, MAX_FILE_MIB)?;
    let file = toml::from_str(&text).map_err(|error| toml_file::explain(&text, &error))?;
    Ok((text, file))
}

/// `kind` is the name of the tables, as in `[[call]]`.
pub(crate) fn check_count(kind: &str, count: usize) -> Result<()> {
    ensure!(count > 0, "it has no [[{kind}]]");
    ensure!(count <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} of [[{kind}]]");
    Ok(())
}

pub(crate) fn check_names<'a>(entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    let mut names = BTreeSet::new();
    for entry in entries {
        ensure!(names.insert(&entry.name), "{}: the name is given twice", entry.label());
    }
    Ok(())
}

impl Entry {
    pub(crate) fn new(
        text: &str,
        name: Spanned<String>,
        weight: Option<Spanned<u32>>,
        params: Params,
    ) -> Result<Self> {
        let place = toml_file::place(text, name.span().start);
        let name = name.into_inner();
        ensure!(
            name.len() <= MAX_NAME_BYTES && is_name(&name),
            "{place}: the name {name:.80?} must be 1 to {MAX_NAME_BYTES} letters, digits, _ or -"
        );
        if let Some(zero) = weight.as_ref().filter(|weight| *weight.get_ref() == 0) {
            let place = toml_file::place(text, zero.span().start);
            bail!("{place}: {name} has a weight of 0: raise it, or remove {name}");
        }
        // Looked up, since counting the lines for each of many parameters takes too long.
        let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let place_of = |key: &Spanned<String>| {
            let line = line_ends.partition_point(|&end| end < key.span().start) + 1;
            (key.get_ref().clone(), format!("line {line}"))
        };
        Ok(Self {
            name,
            weight: weight.map_or(1, Spanned::into_inner),
            param_places: params.keys().map(place_of).collect(),
            params: params.into_iter().map(|(key, param)| (key.into_inner(), param)).collect(),
            place,
        })
    }

    /// How an error about it starts.
    pub fn label(&self) -> String {
        format!("{}, {}", self.place, self.name)
    }

    /// How an error about one of its parameters starts.
    pub(crate) fn param_label(&self, param: &str) -> String {
        let place = self.param_places.get(param).unwrap_or(&self.place);
        format!("{place}, {}, parameter `{param}`", self.name)
    }

    /// The most that these uses of its parameters can take, so that a request that is too large is
    /// refused before it is made.
    pub(crate) fn max_bytes<'a>(&self, uses: impl IntoIterator<Item = &'a str>) -> usize {
        uses.into_iter().filter_map(|name| self.params.get(name)).map(Param::max_bytes).sum()
    }

    /// For a call, whose body has each parameter once.
    pub(crate) fn check_values_fit(&self) -> Result<()> {
        let bytes = self.max_bytes(self.params.keys().map(String::as_str));
        ensure!(
            bytes <= MAX_BODY_BYTES,
            "{}: its values pass {MAX_BODY_BYTES} bytes",
            self.label()
        );
        Ok(())
    }

    /// Fails unless these are exactly the parameters that it declares.
    pub(crate) fn check_used(&self, used: &BTreeSet<&str>) -> Result<()> {
        if let Some(missing) = used.iter().find(|name| !self.params.contains_key(**name)) {
            bail!(
                "{}: missing from params: add one such as {missing} = {{ int = [1, 1000] }}",
                self.param_label(missing)
            );
        }
        match self.params.keys().find(|name| !used.contains(name.as_str())) {
            Some(unused) => bail!("{}: it is never used: remove it", self.param_label(unused)),
            None => Ok(()),
        }
    }
}

/// Such a name needs no escaping in a URL, a file name or a CSV.
pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
