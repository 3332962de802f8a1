//! Orders files such as `V1__users.sql`, in any subfolder, as Flyway, refinery and TrailBase do.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::{File, MAX_FILES, Reason, Skipped, numbered};
use crate::text;

/// Flyway runs the files of these names at their points of a migration.
const CALLBACKS: [&str; 7] = [
    "beforeMigrate",
    "beforeEachMigrate",
    "afterEachMigrate",
    "afterVersioned",
    "beforeRepeatables",
    "afterMigrateApplied",
    "afterMigrate",
];

type Version = Vec<u128>;

/// The kinds are declared in the order in which they run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Baseline(Version),
    /// The character is the prefix, `V` or `U`.
    Versioned(Version, char),
    /// The string is the description.
    Repeatable(String),
    /// The strings are the event and the description.
    Callback(&'static str, String),
}

fn kind(file: &File) -> Option<Kind> {
    let (head, description) = file.stem().split_once("__").unwrap_or((file.stem(), ""));
    let description = description.replace('_', " ");
    if let Some(event) = CALLBACKS.into_iter().find(|&event| event == head) {
        return Some(Kind::Callback(event, description));
    }
    let head = head.to_ascii_uppercase();
    if head == "R" && !description.is_empty() {
        return Some(Kind::Repeatable(description));
    }
    let (prefix, numbers) = head.split_at_checked(1)?;
    let mut version: Version =
        numbers.split(['.', '_']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
    // Versions 1 and 1.0 are the same.
    while version.pop_if(|last| *last == 0).is_some() {}
    match prefix {
        "B" => Some(Kind::Baseline(version)),
        "V" => Some(Kind::Versioned(version, 'V')),
        "U" => Some(Kind::Versioned(version, 'U')),
        _ => None,
    }
}

/// Subfolders decide only where the folder itself has no file of another layout.
pub fn matches_layout(files: &[File]) -> bool {
    let is_versioned = |file: &File| {
        file.stem().contains("__")
            && matches!(kind(file), Some(Kind::Baseline(_) | Kind::Versioned(..)))
    };
    let is_any_callback = |file: &File| {
        let event = file.stem().strip_prefix("before").or(file.stem().strip_prefix("after"));
        event.is_some_and(|event| event.starts_with(char::is_uppercase))
    };
    let top = || files.iter().filter(|file| numbered::is_at_top(file));
    top().any(is_versioned)
        || (top().all(|file| kind(file).is_some() || is_any_callback(file))
            && files.iter().any(|file| file.stem().contains("__") && kind(file).is_some()))
}

pub fn order(files: Vec<File>, skipped: &mut Skipped) -> Result<Vec<File>> {
    let mut files = skipped.skip(files, |file| kind(file).is_none().then_some(Reason::NoVersion));
    // TrailBase has a subfolder for each database. The files above them belong to `main`.
    let is_in_main = |file: &&File| file.relative.starts_with("main/");
    let main = Vec::from_iter(files.iter().filter(is_in_main).cloned());
    if main.iter().any(has_prefix_u) && !has_undo(&main) {
        files = skipped.skip(files, |file| {
            (!file.subfolder().is_empty() && !is_in_main(&file)).then_some(Reason::OtherDatabase)
        });
    }
    if has_undo(&files) {
        files = skipped.skip(files, |file| has_prefix_u(file).then_some(Reason::Down));
    }
    let mut disabled = HashSet::new();
    for file in &files {
        if !should_execute(file).with_context(|| format!("in {}.conf", file.relative))? {
            disabled.insert(file.relative.clone());
        }
    }
    files =
        skipped.skip(files, |file| disabled.contains(&file.relative).then_some(Reason::Disabled));
    let baselines = files.iter().filter_map(|file| match kind(file)? {
        Kind::Baseline(version) => Some(version),
        _ => None,
    });
    if let Some(latest) = baselines.max() {
        files = skipped.skip(files, |file| match kind(file)? {
            Kind::Baseline(version) if version < latest => Some(Reason::BelowBaseline),
            Kind::Versioned(version, _) if version <= latest => Some(Reason::BelowBaseline),
            _ => None,
        });
    }
    let mut sorted =
        Vec::from_iter(files.into_iter().filter_map(|file| Some((kind(&file)?, file))));
    sorted.sort_by(|(a, _), (b, _)| a.cmp(b));
    for [(kind, first), (next_kind, second)] in sorted.array_windows() {
        if kind == next_kind && first.subfolder() != second.subfolder() {
            bail!(
                "{} and {} have the same version: name the subfolder of one database",
                first.relative,
                second.relative
            );
        }
    }
    with_callbacks(&sorted)
}

/// Flyway reads the settings of `V1__a.sql` from `V1__a.sql.conf`.
fn should_execute(file: &File) -> Result<bool> {
    let path = file.path.with_added_extension("conf");
    if !path.is_file() {
        return Ok(true);
    }
    let settings = text::read_exact(&path, 1)?.replace([' ', '\t'], "").to_lowercase();
    match settings.lines().find_map(|line| line.strip_prefix("shouldexecute=")) {
        None | Some("true") => Ok(true),
        Some("false") => Ok(false),
        Some(_) => bail!("shouldExecute is an expression: write true or false in its place"),
    }
}

fn has_prefix_u(file: &File) -> bool {
    matches!(kind(file), Some(Kind::Versioned(_, 'U')))
}

/// Flyway's `U` undoes the `V` of its version. refinery's and TrailBase's goes forward, and shares
/// its version with no other file.
fn has_undo(files: &[File]) -> bool {
    let versions = |wanted| {
        let version = |file| match kind(file)? {
            Kind::Versioned(version, prefix) if prefix == wanted => Some(version),
            _ => None,
        };
        files.iter().filter_map(version).collect::<HashSet<_>>()
    };
    !versions('U').is_disjoint(&versions('V'))
}

fn with_callbacks(sorted: &[(Kind, File)]) -> Result<Vec<File>> {
    let select = |is_wanted: &dyn Fn(&Kind) -> bool| -> Vec<&File> {
        sorted.iter().filter(|(kind, _)| is_wanted(kind)).map(|(_, file)| file).collect()
    };
    let [before, before_each, after_each, after_versioned, before_repeatables, applied, after] =
        CALLBACKS
            .map(|event| select(&|kind| matches!(kind, Kind::Callback(own, _) if *own == event)));
    let versioned = select(&|kind| matches!(kind, Kind::Baseline(_) | Kind::Versioned(..)));
    let repeatable = select(&|kind| matches!(kind, Kind::Repeatable(_)));
    ensure!(
        sorted.len() * (1 + before_each.len() + after_each.len()) <= MAX_FILES,
        "with its callbacks, it runs more than {MAX_FILES} files"
    );
    let mut all = before;
    for file in versioned {
        all.extend([&before_each[..], &[file], &after_each].concat());
    }
    all.extend(after_versioned);
    all.extend(before_repeatables.into_iter().filter(|_| !repeatable.is_empty()));
    for file in repeatable {
        all.extend([&before_each[..], &[file], &after_each].concat());
    }
    Ok([all, applied, after].concat().into_iter().cloned().collect())
}
