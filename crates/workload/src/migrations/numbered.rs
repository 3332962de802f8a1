//! Files or folders whose names start with a number: sqlx, goose, dbmate, golang-migrate, Diesel,
//! rusqlite_migration and Prisma. None of these tools looks into other subfolders.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::{File, Omitted, Reason, sections};
use crate::database::MAX_SCHEMA_MIB;
use crate::text;

/// Where a migration is a folder: that of Diesel and rusqlite_migration, and that of Prisma.
const IN_A_FOLDER: [&str; 2] = ["up", "migration"];
/// A part of a name between dots, as in `1_a.down.sql`.
const BACKWARD: [&str; 3] = ["down", "undo", "rollback"];

pub fn order(files: Vec<File>, omitted: &mut Omitted) -> Result<Vec<File>> {
    let paths: HashSet<_> = files.iter().map(|file| file.relative.to_lowercase()).collect();
    let mut files = omitted.sift(files, |file| {
        let backward = goes_back(file, &paths).then_some(Reason::GoesBack);
        backward.or((!is_at_top(file)).then_some(Reason::InSubfolder))
    });
    // A folder that no tool manages may have `seed.sql` after its numbered files.
    if files.iter().find(|file| has_version(file)).map(is_of_a_tool).transpose()? == Some(true) {
        files = omitted.sift(files, |file| {
            (!has_version(file) && !is_folder(file)).then_some(Reason::NoVersion)
        });
    }
    if files.iter().any(is_dated) {
        // Diesel compares the digits as text, so a date with no time of day keeps its place.
        files.sort_by_cached_key(|file| {
            let version = title(file).split('_').next().unwrap_or_default().replace('-', "");
            (!has_version(file), version, title(file))
        });
    } else {
        files.sort_by_cached_key(|file| (!has_version(file), version(file), title(file)));
    }
    Ok(files)
}

/// Whether it is a migration of the folder itself, and not of a subfolder.
pub fn is_at_top(file: &File) -> bool {
    file.subfolder().is_empty() || (is_folder(file) && !file.subfolder().contains('/'))
}

fn is_folder(file: &File) -> bool {
    !file.subfolder().is_empty()
        && IN_A_FOLDER.iter().any(|stem| file.stem().eq_ignore_ascii_case(stem))
}

/// The name of the migration's file or folder, in lower case.
fn title(file: &File) -> String {
    file.relative.split('/').next().unwrap_or_default().to_lowercase()
}

fn goes_back(file: &File, lower_case_paths: &HashSet<String>) -> bool {
    let stem = file.stem().to_lowercase();
    // A description may end in the word too, so `1_a_down` goes back only beside `1_a_up` or `1_a`.
    let has_twin = file.relative.to_lowercase().strip_suffix("down.sql").is_some_and(|start| {
        let twins =
            [format!("{start}up.sql"), format!("{}.sql", start.trim_end_matches(['_', '-']))];
        twins.iter().any(|twin| lower_case_paths.contains(twin))
    });
    has_twin || stem == "down" || stem.split('.').skip(1).any(|part| BACKWARD.contains(&part))
}

fn is_of_a_tool(file: &File) -> Result<bool> {
    if is_folder(file) || file.stem().to_lowercase().ends_with(".up") {
        return Ok(true);
    }
    let sql = text::read_exact(&file.path, MAX_SCHEMA_MIB);
    Ok(sections::has_marks(&sql.with_context(|| format!("in {}", file.path.display()))?))
}

/// Whether its name starts as `2018-02-10` does, or it is a folder that starts as `20180210` does.
fn is_dated(file: &File) -> bool {
    let shape = title(file).replace(|c: char| c.is_ascii_digit(), "0");
    shape.starts_with("0000-00-00") || (is_folder(file) && shape.starts_with("00000000"))
}

fn has_version(file: &File) -> bool {
    !version(file).is_empty()
}

/// The numbers that its name starts with: `v1_10_users` is 1 and 10.
fn version(file: &File) -> Vec<u128> {
    let title = title(file);
    let numbers = title.trim_start_matches(char::is_alphabetic).trim_start_matches(['_', '-']);
    numbers.split(['_', '-', '.', ' ']).map_while(|part| part.parse().ok()).collect()
}
