//! Drizzle runs the files that its journal lists, in the journal's order.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{File, MAX_FILES, Reason, Skipped};
use crate::text;

const MAX_MIB: u64 = 4;

#[derive(Deserialize)]
struct Journal {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    tag: String,
}

/// Returns `None` if the folder has no journal.
pub fn names_in(folder: &Path) -> Result<Option<Vec<String>>> {
    let path = folder.join("meta/_journal.json");
    let read = || {
        let journal: Journal = serde_json::from_str(&text::read_exact(&path, MAX_MIB)?)?;
        ensure!(journal.entries.len() <= MAX_FILES, "it has more than {MAX_FILES} entries");
        Ok(journal.entries.into_iter().map(|entry| entry.tag + ".sql").collect())
    };
    path.is_file().then(read).transpose().with_context(|| format!("in {}", path.display()))
}

pub fn order(names: &[String], files: Vec<File>, skipped: &mut Skipped) -> Result<Vec<File>> {
    let listed: HashSet<_> = names.iter().collect();
    let unlisted = |file: &File| (!listed.contains(&file.relative)).then_some(Reason::NotInJournal);
    let files = skipped.skip(files, unlisted);
    let by_name: HashMap<_, _> = files.iter().map(|file| (&file.relative, file)).collect();
    let find = |name| {
        let file = by_name.get(name).copied().cloned();
        file.with_context(|| format!("meta/_journal.json lists {name:.200?}, which is missing"))
    };
    names.iter().map(find).collect()
}
