//! What a SQL call and an HTTP request have in common: a name, a weight and parameters.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::rows::Rows;
use crate::{MAX_BODY_BYTES, Param, Sampler, Values, toml_file};

const MAX_ENTRIES: usize = 100;
const MAX_FILE_MIB: u64 = 4;
const MAX_NAME_BYTES: usize = 64;

pub(crate) type Params = BTreeMap<Spanned<String>, Param>;

/// Where the rows of an entry come from.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a CSV file in quotes, or { from = \"SELECT ...\" }")]
pub enum RowSource {
    File(PathBuf),
    /// In a request file, `from` names another request.
    Query {
        from: String,
    },
}

/// The keys that both kinds of table have.
pub(crate) struct RawEntry {
    pub name: Spanned<String>,
    pub weight: Option<Spanned<u32>>,
    pub params: Params,
    pub rows: Option<RowSource>,
    pub slo_p99: Option<toml::Value>,
}

/// One `[[call]]`, `[[job]]` or `[[request]]`, without the SQL or the HTTP that it sends.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub weight: u32,
    pub params: BTreeMap<String, Param>,
    pub row_source: Option<RowSource>,
    /// The rows are read once it is known which columns are used.
    pub rows: Option<Rows>,
    pub slo_p99: Option<Duration>,
    /// The place of each parameter in the file, as `line N`.
    param_places: BTreeMap<String, String>,
    /// The place of the name in the file, as `line N`.
    place: String,
}

/// Returns the file's text and its parsed content.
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
    let mut names = HashSet::new();
    for entry in entries {
        ensure!(names.insert(&*entry.name), "{}: the name is given twice", entry.label());
    }
    Ok(())
}

impl Entry {
    /// `text` is the content of the file at `path`.
    pub(crate) fn new(path: &Path, text: &str, keys: RawEntry) -> Result<Self> {
        let RawEntry { name, weight, params, rows, slo_p99 } = keys;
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
        // Lines are looked up, since counting them for each of many parameters takes too long.
        let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut param_places = BTreeMap::new();
        let mut by_name = BTreeMap::new();
        for (key, param) in params {
            let line = line_ends.partition_point(|&end| end < key.span().start) + 1;
            param_places.insert(key.get_ref().clone(), format!("line {line}"));
            by_name.insert(key.into_inner(), param);
        }
        let slo_p99 = slo_p99.map(|value| {
            let expected = "slo_p99 takes a time above 0, such as \"100ms\"";
            parse_slo(&value).with_context(|| format!("{place}, {name}: {expected}"))
        });
        Ok(Self {
            slo_p99: slo_p99.transpose()?,
            row_source: rows.map(|source| match source {
                RowSource::File(file) => RowSource::File(resolve_path(path, &file)),
                query => query,
            }),
            rows: None,
            name,
            weight: weight.map_or(1, Spanned::into_inner),
            param_places,
            params: by_name,
            place,
        })
    }

    pub fn draw(&self, sampler: &mut Sampler) -> Values {
        let mut values = self.rows.as_ref().map(|rows| rows.draw(sampler)).unwrap_or_default();
        values.extend(self.params.iter().map(|(name, param)| (name.clone(), param.draw(sampler))));
        values
    }

    /// Works like [`Self::draw`], but takes the rows in their order.
    pub fn draw_with_row(&self, number: usize, sampler: &mut Sampler) -> Values {
        let mut values = self.draw(sampler);
        values.extend(self.rows.iter().flat_map(|rows| rows.row(number)));
        values
    }

    /// Draws again only the values that never repeat, to make two requests as alike as they can be.
    pub fn draw_again(&self, mut values: Values, sampler: &mut Sampler) -> Values {
        let fresh = self.params.iter().filter(|(_, param)| param.never_repeats());
        values.extend(fresh.map(|(name, param)| (name.clone(), param.draw(sampler))));
        values
    }

    /// Sets the Zipf exponent over the entry's rows.
    pub fn set_skew(&mut self, skew: f64) {
        self.rows.iter_mut().for_each(|rows| rows.set_skew(skew));
    }

    /// Returns how many different sets of values the entry has, or `u64::MAX` if more.
    pub fn value_count(&self) -> u64 {
        let rows = self.rows.as_ref().map_or(1, Rows::count) as u64;
        self.params.values().map(Param::value_count).fold(rows, u64::saturating_mul)
    }

    /// Returns the start of an error about this entry.
    pub fn label(&self) -> String {
        format!("{}, {}", self.place, self.name)
    }

    /// Returns the start of an error about one of this entry's parameters.
    pub(crate) fn param_label(&self, param: &str) -> String {
        let place = self.param_places.get(param).unwrap_or(&self.place);
        format!("{place}, {}, parameter `{param}`", self.name)
    }

    /// Returns the most bytes that these uses of parameters can take, so that a request that is too
    /// large is refused before it is made.
    pub(crate) fn max_bytes<'a>(&self, uses: impl IntoIterator<Item = &'a str>) -> usize {
        let column = |name| self.rows.as_ref()?.max_bytes(name);
        let longest = |name| self.params.get(name).map(Param::max_bytes).or_else(|| column(name));
        uses.into_iter().filter_map(longest).sum()
    }

    /// Checks the size of a call's body, which has each parameter once.
    pub(crate) fn check_values_fit(&self) -> Result<()> {
        let columns = self.rows.iter().flat_map(|rows| &rows.names);
        let bytes = self.max_bytes(self.params.keys().chain(columns).map(String::as_str));
        ensure!(
            bytes <= MAX_BODY_BYTES,
            "{}: its values pass {MAX_BODY_BYTES} bytes",
            self.label()
        );
        Ok(())
    }

    /// Fails unless the entry uses every parameter that it declares. Returns the names that its
    /// rows must supply.
    pub(crate) fn check_used<'a>(&self, used: &BTreeSet<&'a str>) -> Result<BTreeSet<&'a str>> {
        let undeclared = used.iter().copied().filter(|name| !self.params.contains_key(*name));
        let columns = BTreeSet::from_iter(undeclared);
        ensure!(
            self.row_source.is_none() || !columns.is_empty(),
            "{}: no column of its rows is used: remove rows",
            self.label()
        );
        if let Some(missing) = columns.first().filter(|_| self.row_source.is_none()) {
            bail!(
                "{}: missing from params: add one such as {missing} = {{ int = [1, 1000] }}",
                self.param_label(missing)
            );
        }
        match self.params.keys().find(|name| !used.contains(name.as_str())) {
            Some(unused) => bail!("{}: it is never used: remove it", self.param_label(unused)),
            None => Ok(columns),
        }
    }
}

/// Resolves a path that the workload file at `path` names.
pub(crate) fn resolve_path(path: &Path, named: &Path) -> PathBuf {
    path.with_file_name("").join(named)
}

/// A bare number is milliseconds, as in `--slo-p99`. Released files may pass that flag's limit.
fn parse_slo(value: &toml::Value) -> Option<Duration> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
    let time = match text.parse::<f64>() {
        Ok(ms) => Duration::try_from_secs_f64(ms / 1e3).ok(),
        Err(_) => humantime::parse_duration(&text).ok(),
    };
    time.filter(|time| !time.is_zero())
}

/// Whether the text is a valid name, which needs no escaping in a URL, a file name or a CSV.
pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
