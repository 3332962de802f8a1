//! The file of `--sql`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use crate::entry::{self, Params};
use crate::{Entry, toml_file};

/// Over all calls. They must fit each connection's cache of prepared statements.
const MAX_STATEMENTS: usize = 500;

#[derive(Clone, Debug)]
pub struct SqlFile {
    pub path: PathBuf,
    pub data: Data,
    pub calls: Vec<Call>,
}

/// What each database starts from.
#[derive(Clone, Debug)]
pub enum Data {
    Schema(PathBuf),
    Database(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub entry: Entry,
    /// One transaction.
    pub statements: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedFile {
    schema: Option<Spanned<PathBuf>>,
    database: Option<Spanned<PathBuf>>,
    #[serde(default)]
    call: Vec<TypedCall>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedCall {
    name: Spanned<String>,
    sql: Statements,
    #[serde(default)]
    params: Params,
    weight: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a statement in quotes, or a list of them")]
enum Statements {
    One(String),
    Several(Vec<String>),
}

impl SqlFile {
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("in {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        ensure!(
            path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("sql")),
            "expected a TOML file of calls, which names this one as its schema"
        );
        let (text, file): (_, TypedFile) = entry::read(path)?;
        let beside = |named: Spanned<PathBuf>| {
            let found = path.with_file_name("").join(named.get_ref());
            let place = toml_file::place(&text, named.span().start);
            ensure!(found.is_file(), "{place}: there is no file {}", found.display());
            Ok(found)
        };
        let data = match (file.schema, file.database) {
            (Some(schema), None) => Data::Schema(beside(schema)?),
            (None, Some(database)) => Data::Database(beside(database)?),
            _ => bail!("give either schema = \"FILE\" or database = \"FILE\", above the calls"),
        };
        entry::check_count("call", file.call.len())?;
        let calls = file.call.into_iter().map(|typed| {
            let entry = Entry::new(&text, typed.name, typed.weight, typed.params)?;
            entry.check_values_fit()?;
            let statements = match typed.sql {
                Statements::One(only) => vec![only],
                Statements::Several(all) => all,
            };
            ensure!(!statements.is_empty(), "{}: sql is an empty list", entry.label());
            Ok(Call { entry, statements })
        });
        let calls = calls.collect::<Result<Vec<_>>>()?;
        entry::check_names(calls.iter().map(|call| &call.entry))?;
        let count: usize = calls.iter().map(|call| call.statements.len()).sum();
        ensure!(count <= MAX_STATEMENTS, "it has more than {MAX_STATEMENTS} statements");
        Ok(Self { path: path.to_owned(), data, calls })
    }
}
