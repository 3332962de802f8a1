//! Orders files or folders whose names start with a number, as sqlx, goose, dbmate, golang-migrate,
//! Diesel, rusqlite_migration and Prisma do. None of these tools looks into other subfolders.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::sections::{self, DOWN_WORDS};
use super::{File, Reason, Skipped};
use crate::database::MAX_SCHEMA_MIB;
use crate::text;

/// Where a migration is a folder, Diesel and rusqlite_migration name its file `up`, and Prisma
/// names it `migration`.
const STEMS_IN_A_FOLDER: [&str; 2] = ["up", "migration"];
const UP_WORDS: [&str; 4] = ["up", "do", "apply", "forward"];

pub fn order(files: Vec<File>, skipped: &mut Skipped) -> Result<Vec<File>> {
    let names_of = |file| [words_without(file, &[]), words_without(file, &UP_WORDS)];
    let forward_names = files.iter().flat_map(names_of).collect();
    let mut files = skipped.skip(files, |file| {
        let backward = is_down_file(file, &forward_names).then_some(Reason::Down);
        backward.or((!is_at_top(file)).then_some(Reason::InSubfolder))
    });
    refuse_doubtful_names(&files)?;
    // A folder that no tool manages may have `seed.sql` after its numbered files.
    if files.iter().find(|file| has_version(file)).map(is_managed_by_tool).transpose()?
        == Some(true)
    {
        files = skipped.skip(files, |file| {
            (!has_version(file) && !is_folder(file)).then_some(Reason::NoVersion)
        });
    }
    let has_dates = files.iter().any(is_dated);
    files.sort_by_cached_key(|file| {
        // Diesel compares the digits as text, so a date with no time of day keeps its place.
        let date = || title(file).split('_').next().unwrap_or_default().replace('-', "");
        let numbers = (!has_dates).then(|| version(file));
        (!has_version(file), has_dates.then(date), numbers, title(file))
    });
    Ok(files)
}

/// Tells whether the file is a migration of the folder itself, and not of a subfolder.
pub fn is_at_top(file: &File) -> bool {
    file.subfolder().is_empty() || (is_folder(file) && !file.subfolder().contains('/'))
}

fn is_folder(file: &File) -> bool {
    !file.subfolder().is_empty()
        && STEMS_IN_A_FOLDER.iter().any(|stem| file.stem().eq_ignore_ascii_case(stem))
}

/// Returns the name of the migration's file or folder, in lower case.
fn title(file: &File) -> String {
    file.relative.split('/').next().unwrap_or_default().to_lowercase()
}

/// Returns the words of the file's path, in lower case, without the last that is in `unwanted`.
fn words_without(file: &File, unwanted: &[&str]) -> Vec<String> {
    let words = file.relative.split(['_', '-', '.', ' ', '/']).filter(|word| !word.is_empty());
    let mut words = Vec::from_iter(words.map(str::to_lowercase));
    if let Some(position) = words.iter().rposition(|word| unwanted.contains(&word.as_str())) {
        words.remove(position);
    }
    words
}

fn has_down_word(file: &File) -> bool {
    words_without(file, &DOWN_WORDS) != words_without(file, &[])
}

fn is_down_file(file: &File, forward_names: &HashSet<Vec<String>>) -> bool {
    // A description may have the word too, so `1_a_down` goes back only beside `1_a_up` or `1_a`.
    let has_twin = has_down_word(file) && forward_names.contains(&words_without(file, &DOWN_WORDS));
    has_twin || file.stem().to_lowercase().split('.').any(|part| DOWN_WORDS.contains(&part))
}

/// Beside `2_add_index.sql`, `2_rollback.sql` may be its undoing or another migration.
fn refuse_doubtful_names(files: &[File]) -> Result<()> {
    let forward = files.iter().filter(|file| has_version(file) && !has_down_word(file));
    let versions: HashSet<_> = forward.map(version).collect();
    for file in files.iter().filter(|file| has_down_word(file)) {
        ensure!(
            !versions.contains(&version(file)),
            "{} may undo the other file of its number: if so, end its name in .down.sql, and if \
             not, list it in `schema`",
            file.relative
        );
    }
    Ok(())
}

fn is_managed_by_tool(file: &File) -> Result<bool> {
    if is_folder(file) || file.stem().to_lowercase().ends_with(".up") {
        return Ok(true);
    }
    let sql = text::read_exact(&file.path, MAX_SCHEMA_MIB);
    Ok(sections::has_markers(&sql.with_context(|| format!("in {}", file.path.display()))?))
}

/// Tells whether the name starts as `2018-02-10` does, or is a folder's and starts as `20180210`.
fn is_dated(file: &File) -> bool {
    let shape = title(file).replace(|c: char| c.is_ascii_digit(), "0");
    shape.starts_with("0000-00-00") || (is_folder(file) && shape.starts_with("00000000"))
}

fn has_version(file: &File) -> bool {
    !version(file).is_empty()
}

/// Returns the numbers that the name starts with: `v1_10_users` has 1 and 10.
fn version(file: &File) -> Vec<u128> {
    let title = title(file);
    let numbers = title.trim_start_matches(char::is_alphabetic).trim_start_matches(['_', '-']);
    numbers.split(['_', '-', '.', ' ']).map_while(|part| part.parse().ok()).collect()
}
