//! Finds the files below a folder that could be migrations.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::MAX_FILES;

/// Links are followed, and this bound ends a loop of them.
const MAX_ENTRIES: usize = 200_000;
/// These files have a version in their name, and only describe a migration of Drizzle or Flyway.
const COMPANION_ENDINGS: [&str; 2] = ["_snapshot.json", ".sql.conf"];

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    /// The path below the folder of migrations.
    pub relative: String,
}

impl File {
    pub fn name(&self) -> &str {
        self.relative.rsplit_once('/').map_or(&self.relative, |(_, name)| name)
    }

    /// Returns an empty string for a file that is not in a subfolder.
    pub fn subfolder(&self) -> &str {
        self.relative.rsplit_once('/').map_or("", |(subfolder, _)| subfolder)
    }

    pub fn stem(&self) -> &str {
        self.name().rsplit_once('.').map_or(self.name(), |(stem, _)| stem)
    }

    /// Synapse ends a migration that is only for SQLite with `.sql.sqlite`.
    pub fn is_sql(&self) -> bool {
        let name = self.name().to_ascii_lowercase();
        name.ends_with(".sql") || name.ends_with(".sql.sqlite")
    }

    /// Whether the file may be a migration that cannot run here, such as a program or a template.
    fn looks_like_migration(&self) -> bool {
        let name = self.name();
        let has_version =
            name.trim_start_matches(['V', 'U']).starts_with(|c: char| c.is_ascii_digit());
        (has_version || name.to_ascii_lowercase().contains(".sql."))
            && !COMPANION_ENDINGS.iter().any(|ending| name.ends_with(ending))
    }
}

/// Returns the files sorted by path. Hidden folders and the paths in `listed` are passed over.
pub fn files_below(folder: &Path, listed: &HashSet<PathBuf>) -> Result<Vec<File>> {
    let mut files = Vec::new();
    let mut unread = vec![(folder.to_owned(), String::new())];
    let mut entry_count = 0;
    while let Some((folder, prefix)) = unread.pop() {
        let entries = folder.read_dir();
        for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let relative = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let file = File { path: entry.path(), relative };
            let is_wanted = !listed.contains(&file.path);
            if file.path.is_dir() {
                if is_wanted && !file.name().starts_with('.') {
                    unread.push((file.path, file.relative + "/"));
                }
            } else if is_wanted && (file.is_sql() || file.looks_like_migration()) {
                files.push(file);
            }
            entry_count += 1;
            ensure!(
                files.len() <= MAX_FILES && entry_count <= MAX_ENTRIES,
                "it has more than {MAX_FILES} SQL files, or {MAX_ENTRIES} files of any kind"
            );
        }
    }
    files.sort_unstable_by(|a, b| a.relative.cmp(&b.relative));
    Ok(files)
}
