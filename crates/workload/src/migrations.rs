//! The files of a folder of migrations, as the usual tools lay them out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const MAX_FILES: usize = 10_000;
/// Where a migration is a folder: that of Diesel and rusqlite_migration, and that of Prisma.
const IN_A_FOLDER: [&str; 2] = ["up.sql", "migration.sql"];
/// dbmate, goose and sql-migrate keep the way back in the same file, below one of these comments.
const DOWN_MARKS: [&str; 3] = ["migrate:down", "+goose down", "+migrate down"];

/// In the order of their versions, without those that go back.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
        let file = match name.strip_suffix(".sql") {
            _ if name.starts_with('.') => None,
            Some(stem) => (!goes_back(stem)).then_some(path),
            None => IN_A_FOLDER.iter().map(|file| path.join(file)).find(|file| file.is_file()),
        };
        let version = version(&name);
        found.extend(file.map(|file| (version.is_empty(), version, name, file)));
        ensure!(found.len() <= MAX_FILES, "it has more than {MAX_FILES} migrations");
    }
    // A description may end in the word too, so `1_a_down` goes back only beside `1_a_up`.
    let names: HashSet<_> = found.iter().map(|(_, _, name, _)| name.clone()).collect();
    found.retain(|(_, _, name, _)| {
        name.strip_suffix("down.sql").is_none_or(|start| !names.contains(&format!("{start}up.sql")))
    });
    ensure!(!found.is_empty(), "{} holds no .sql file and no */up.sql", folder.display());
    found.sort();
    Ok(found.into_iter().map(|(.., file)| file).collect())
}

/// `1_a.down`, or Flyway's `u1__a`.
fn goes_back(stem: &str) -> bool {
    let is_undo = stem.strip_prefix('u').is_some_and(|rest| rest.starts_with(char::is_numeric));
    (is_undo && stem.contains("__")) || stem == "down" || stem.ends_with(".down")
}

/// The numbers that a name starts with: `V1_10__users` is 1 and 10.
fn version(name: &str) -> Vec<u128> {
    let name = name.trim_start_matches(|c: char| c.is_alphabetic()).trim_start_matches(['_', '-']);
    name.split(['_', '-', '.']).map_while(|part| part.parse().ok()).collect()
}

/// Without the part that undoes it.
pub fn upward(sql: &str) -> &str {
    let is_mark = |line: &&str| {
        let comment = line.trim().strip_prefix("--").unwrap_or_default().trim().to_lowercase();
        DOWN_MARKS.iter().any(|mark| comment.starts_with(mark))
    };
    &sql[..sql.split_inclusive('\n').take_while(|line| !is_mark(line)).map(str::len).sum()]
}
