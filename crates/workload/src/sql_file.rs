//! Reads the file of `--sql`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use crate::entry::{self, Params, RawEntry, RowSource};
use crate::job::RawJob;
use crate::migrations::{Script, Tool};
use crate::recording::SetUpStatement;
use crate::{Entry, Job, LeftOut, migrations, toml_file};

/// The statements of all calls and jobs together must fit each connection's cache of prepared
/// statements.
const MAX_STATEMENTS: usize = 500;

#[derive(Clone, Debug)]
pub struct SqlFile {
    pub path: PathBuf,
    pub data: DataSource,
    pub calls: Vec<Call>,
    pub jobs: Vec<Job>,
    /// The files in the folders of `schema` that do not run.
    pub left_out: Vec<LeftOut>,
}

/// What each database starts from.
#[derive(Clone, Debug)]
pub enum DataSource {
    Schema {
        /// The scripts run in this order.
        scripts: Vec<Script>,
        /// Whether migrations run with foreign keys on, if the user says.
        foreign_keys: Option<bool>,
    },
    Database(PathBuf),
    Recorded {
        snapshot: PathBuf,
        /// The transactions that the service ran on the snapshot before its load began.
        set_up: Arc<[Vec<SetUpStatement>]>,
    },
}

#[derive(Clone, Debug)]
pub struct Call {
    pub entry: Entry,
    /// The statements run as one transaction.
    pub statements: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawFile {
    schema: Option<Spanned<OneOrMore>>,
    migrate_with_foreign_keys: Option<bool>,
    database: Option<Spanned<PathBuf>>,
    #[serde(default)]
    call: Vec<RawCall>,
    #[serde(default)]
    job: Vec<RawJob>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawCall {
    pub name: Spanned<String>,
    pub sql: OneOrMore,
    #[serde(default)]
    pub params: Params,
    pub weight: Option<Spanned<u32>>,
    pub rows: Option<RowSource>,
    pub slo_p99: Option<toml::Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text in quotes, or a list of such")]
pub(crate) enum OneOrMore {
    One(String),
    Several(Vec<String>),
}

impl OneOrMore {
    fn into_list(self) -> Vec<String> {
        match self {
            Self::One(only) => vec![only],
            Self::Several(all) => all,
        }
    }
}

/// A folder stands for the migrations in it.
fn schema_scripts(
    path: &Path,
    named: &[String],
    left_out: &mut Vec<LeftOut>,
) -> Result<Vec<Script>> {
    ensure!(!named.is_empty(), "schema is an empty list");
    let mut scripts = Vec::new();
    // An absolute path is the same however a name spells its leading `./`.
    let base = std::path::absolute(entry::resolve_path(path, ".".as_ref()))?;
    let resolve = |name: &String| base.join(name);
    let listed = HashSet::from_iter(named.iter().map(resolve));
    for name in named {
        let found = resolve(name);
        if found.is_dir() {
            let label = Path::new(name).file_name().unwrap_or(name.as_ref()).to_string_lossy();
            let migrations = migrations::read(&found, &format!("{label}/"), &listed)?;
            scripts.extend(migrations.scripts);
            left_out.extend(migrations.left_out);
        } else {
            ensure!(found.is_file(), "there is no file or folder {}", found.display());
            scripts.push(Script { path: found, tool: Tool::Shell });
        }
    }
    Ok(scripts)
}

impl Call {
    /// `text` is the content of the file at `path`.
    pub(crate) fn new(path: &Path, text: &str, raw: RawCall) -> Result<Self> {
        let RawCall { name, sql, params, weight, rows, slo_p99 } = raw;
        let entry = Entry::new(path, text, RawEntry { name, weight, params, rows, slo_p99 })?;
        entry.check_values_fit()?;
        let statements = sql.into_list();
        ensure!(!statements.is_empty(), "{}: sql is an empty list", entry.label());
        Ok(Self { entry, statements })
    }
}

impl SqlFile {
    /// Lists the calls, and then the call of each job.
    pub(crate) fn calls_and_jobs(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().chain(self.jobs.iter().map(|job| &job.call))
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("in {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        ensure!(
            path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("sql")),
            "expected a TOML file of calls, which names this one as its schema"
        );
        let (text, file): (_, RawFile) = entry::read(path)?;
        let mut left_out = Vec::new();
        let data = match (file.schema, file.database) {
            (Some(schema), None) => {
                let place = toml_file::place(&text, schema.span().start);
                let named = schema.into_inner().into_list();
                let scripts = schema_scripts(path, &named, &mut left_out).context(place)?;
                DataSource::Schema { scripts, foreign_keys: file.migrate_with_foreign_keys }
            }
            (None, Some(database)) => {
                let found = entry::resolve_path(path, database.get_ref());
                let place = toml_file::place(&text, database.span().start);
                ensure!(found.is_file(), "{place}: there is no file {}", found.display());
                DataSource::Database(found)
            }
            _ => bail!("give either schema = \"FILE\" or database = \"FILE\", above the calls"),
        };
        entry::check_count("call", file.call.len())?;
        if !file.job.is_empty() {
            entry::check_count("job", file.job.len())?;
        }
        let calls = file.call.into_iter().map(|raw| Call::new(path, &text, raw));
        let calls = calls.collect::<Result<_>>()?;
        let jobs = file.job.into_iter().map(|raw| Job::new(path, &text, raw));
        let jobs = jobs.collect::<Result<_>>()?;
        let file = Self { path: path.to_owned(), data, calls, jobs, left_out };
        entry::check_names(file.calls_and_jobs().map(|call| &call.entry))?;
        let count: usize = file.calls_and_jobs().map(|call| call.statements.len()).sum();
        ensure!(count <= MAX_STATEMENTS, "it has more than {MAX_STATEMENTS} statements");
        Ok(file)
    }
}
