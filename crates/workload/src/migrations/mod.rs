//! Decides which files of a folder of migrations run, and in which order, as the usual tools do.

mod journal;
mod numbered;
mod prefixed;
mod script;
mod sections;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

pub use self::script::{Plan, Script, Tool};
use self::walk::File;

const MAX_FILES: usize = 20_000;
const MAX_NAMED_FOLDERS: usize = 10;

/// Why a file does not run as a migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Down,
    BelowBaseline,
    Hidden,
    Code,
    NoVersion,
    InSubfolder,
    OtherDatabase,
    NotInJournal,
    Disabled,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Self::Down => "that undo a migration",
            Self::BelowBaseline => "that the latest baseline replaces",
            Self::Hidden => "that are hidden",
            Self::Code => "that are code and not SQL (if they matter, name a `database` instead)",
            Self::NoVersion => "not named as its migrations are (to run one, list it in `schema`)",
            Self::InSubfolder => "in subfolders (to run them, list those in `schema`)",
            Self::OtherDatabase => "of other databases than `main`",
            Self::NotInJournal => "that meta/_journal.json does not list",
            Self::Disabled => "that have shouldExecute=false",
        }
    }
}

/// The files of a folder that do not run for one reason.
#[derive(Clone, Debug)]
pub struct LeftOut {
    /// The sentence names every file.
    pub sentence: String,
    /// Whether the database may lack something that the user expects in it.
    pub may_matter: bool,
}

pub struct Migrations {
    /// The scripts run in this order.
    pub scripts: Vec<Script>,
    pub left_out: Vec<LeftOut>,
}

/// The names of the files that do not run.
#[derive(Default)]
struct Skipped(BTreeMap<Reason, BTreeSet<String>>);

impl Skipped {
    /// Returns the files for which `reason` returns `None`, and records the others as skipped.
    fn skip(
        &mut self,
        mut files: Vec<File>,
        reason: impl Fn(&File) -> Option<Reason>,
    ) -> Vec<File> {
        files.retain(|file| match reason(file) {
            Some(reason) => {
                self.0.entry(reason).or_default().insert(file.relative.clone());
                false
            }
            None => true,
        });
        files
    }
}

/// `label` stands for the folder in sentences, which a report may show. The paths in `listed` are
/// passed over, since `schema` gives each its own turn.
pub fn read(folder: &Path, label: &str, listed: &HashSet<PathBuf>) -> Result<Migrations> {
    let mut skipped = Skipped::default();
    let found = skipped.skip(walk::files_below(folder, listed)?, |file| {
        let hidden = file.name().starts_with('.').then_some(Reason::Hidden);
        hidden.or((!file.is_sql()).then_some(Reason::Code))
    });
    let journal = journal::names_in(folder)?;
    let is_prefixed = prefixed::matches_layout(&found);
    let files = if let Some(names) = &journal {
        journal::order(names, found, &mut skipped)?
    } else if is_prefixed {
        prefixed::order(found, &mut skipped)?
    } else {
        numbered::order(found, &mut skipped)?
    };
    if let Some(below) = skipped.0.get(&Reason::InSubfolder).filter(|_| files.is_empty()) {
        let mut folders = Vec::from_iter(below.iter().filter_map(|name| name.split('/').next()));
        folders.dedup();
        folders.truncate(MAX_NAMED_FOLDERS);
        let folders = folders.join(", ");
        bail!(
            "{label} has SQL only in subfolders, such as {folders}: name one, or a list in order"
        );
    }
    ensure!(!files.is_empty(), "{} holds no .sql file that goes forward", folder.display());
    let left_out = skipped.0.into_iter().map(|(reason, names)| {
        let count = names.len();
        let names = Vec::from_iter(names).join(", ").replace(char::is_control, " ");
        LeftOut {
            sentence: format!("Left out {count} file(s) of {label} {}: {names}.", reason.text()),
            may_matter: !matches!(reason, Reason::Down | Reason::BelowBaseline),
        }
    });
    let script = |file: File| {
        let tool = match journal {
            Some(_) => Tool::Transactional,
            None if is_prefixed => Tool::Flyway,
            None => Tool::of_numbered(&file.path),
        };
        Script { path: file.path, tool }
    };
    Ok(Migrations {
        scripts: files.into_iter().map(script).collect(),
        left_out: left_out.collect(),
    })
}
