//! The files of one invocation, replaced atomically as its record grows.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::{Document, ascii, compare, csv, gnuplot, html, markdown};
use crate::analysis::compare::service_names;
use crate::diagnosis::Diagnosis;
use crate::files::replace_with_mode;
use crate::record::Record;

const MAX_STAMP_TRIES: u64 = 1000;

/// Writes a time in UTC for a file's name, as in `20260101_120000`.
pub fn stamp(time: SystemTime) -> String {
    let time = humantime::format_rfc3339_seconds(time).to_string();
    time.replace(['-', ':', 'Z'], "").replace('T', "_")
}

/// The `run_<stamp>.json` in a folder with the latest stamp. The files' own times say nothing,
/// since a checkout or a download resets them.
pub fn newest_result(folder: &Path) -> Result<PathBuf> {
    let is_result = |name: &String| {
        let shape = name.replace(|c: char| c.is_ascii_digit(), "0");
        shape == "run_00000000_000000.json"
    };
    let names = file_names(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let newest = names.into_iter().filter(is_result).max().with_context(|| {
        format!("{} holds no run_<stamp>.json: name the result's own file", folder.display())
    })?;
    Ok(folder.join(newest))
}

fn file_names(folder: &Path) -> std::io::Result<Vec<String>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// The results of a user's own workload are private, since an error may quote the user's data, or
/// their service's answer.
fn mode_for(record: &Record) -> u32 {
    if record.body.runs().iter().any(|run| run.is_own_workload) { 0o600 } else { 0o666 }
}

pub struct Output {
    folder: PathBuf,
    stamp: String,
    /// Whether the last call of [`Self::save`] wrote every file.
    is_saved: Cell<bool>,
}

impl Output {
    /// Claims a stamp that no earlier result has, which also proves that the folder is writable.
    pub fn create(folder: &Path) -> Result<Self> {
        let unwritable = || format!("cannot write results to {}", folder.display());
        fs::create_dir_all(folder).with_context(unwritable)?;
        let names = file_names(folder).with_context(unwritable)?;
        for later_secs in 0..MAX_STAMP_TRIES {
            let stamp = stamp(SystemTime::now() + Duration::from_secs(later_secs));
            if names.iter().any(|name| name.contains(&stamp)) {
                continue;
            }
            match File::create_new(folder.join(format!("run_{stamp}.json"))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                claimed => claimed.with_context(unwritable)?,
            };
            return Ok(Self { folder: folder.to_owned(), stamp, is_saved: Cell::new(false) });
        }
        bail!("{} has no free file name for the coming {MAX_STAMP_TRIES} seconds", folder.display())
    }

    fn path(&self, kind: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{kind}_{}.{extension}", self.stamp))
    }

    /// Writes the record first, since all the other files can be drawn from it again.
    pub fn save(&self, record: &Record) -> Result<()> {
        self.is_saved.set(false);
        let mode = mode_for(record);
        let replace = |kind, extension, contents: &[u8]| {
            replace_with_mode(&self.path(kind, extension), contents, mode)
        };
        replace("run", "json", &serde_json::to_vec(record)?)?;
        replace("benchmark", "csv", &csv::render(record)?)?;
        let document = super::document(record);
        replace("summary", "md", markdown::render(&document).as_bytes())?;
        replace("ascii", "txt", ascii::render(&document).as_bytes())?;
        replace("charts", "html", html::render(&document).as_bytes())?;
        if service_names(record).len() > 1 {
            replace("changes", "md", compare::summary(&document).as_bytes())?;
        }
        if !record.body.runs().is_empty() {
            let script =
                gnuplot::script(record.body.runs(), &format!("benchmark_{}.svg", self.stamp));
            replace("plot", "gp", script.as_bytes())?;
        }
        self.is_saved.set(true);
        Ok(())
    }

    /// Writes the page and the summary of a comparison with `new`, and gives the lines that name them.
    pub fn save_changes(&self, document: &Document, new: &Record) -> Result<String> {
        let [page, summary] = ["html", "md"].map(|extension| self.path("changes", extension));
        replace_with_mode(&page, html::render(document).as_bytes(), mode_for(new))?;
        replace_with_mode(&summary, compare::summary(document).as_bytes(), mode_for(new))?;
        Ok(format!("Page: {}\nFor a pull request: {}\n", page.display(), summary.display()))
    }

    /// Writes a diagnosis as JSON, Markdown and a page, and gives the path of the page.
    pub fn save_diagnosis(&self, diagnosis: &Diagnosis, document: &Document) -> Result<PathBuf> {
        // The files hold the user's SQL and routes.
        let replace = |extension, contents: &[u8]| {
            replace_with_mode(&self.path("diagnosis", extension), contents, 0o600)
        };
        replace("json", &serde_json::to_vec(diagnosis)?)?;
        replace("md", markdown::render(document).as_bytes())?;
        replace("html", html::render(document).as_bytes())?;
        Ok(self.path("diagnosis", "html"))
    }

    /// Where the files are, for the last lines on the terminal.
    pub fn whereabouts(&self) -> String {
        if !self.is_saved.get() {
            let record = self.path("run", "json");
            if !record.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
                return "Nothing was saved.\n".to_owned();
            }
            return format!(
                "Not all was saved. `report {}` draws the files again, perhaps without the last run.\n",
                record.display()
            );
        }
        let [data, charts] = [self.path("*", "*"), self.path("charts", "html")];
        let changes = Some(self.path("changes", "md")).filter(|path| path.exists());
        let changes = changes.map(|path| format!("For a pull request: {}\n", path.display()));
        let saved = format!("Saved: {}\nCharts: {}\n", data.display(), charts.display());
        saved + &changes.unwrap_or_default()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // The file that claimed the stamp is still empty if nothing was saved.
        let path = self.path("run", "json");
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use serde_json::json;

    use super::*;
    use crate::record::Run;

    #[test]
    fn only_the_user_can_read_the_results_of_their_own_workload() {
        let folder = tempfile::tempdir().unwrap();
        let run = Run { is_own_workload: true, ..Run::of(json!({})) };
        Output::create(folder.path()).unwrap().save(&Record::of(vec![run])).unwrap();
        let files = folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap());
        let modes: Vec<_> = files.map(|file| file.permissions().mode() & 0o777).collect();
        assert_eq!(modes, [0o600; 6]);
    }

    #[test]
    fn no_file_is_named_that_could_not_be_written() {
        let record = Record::of(vec![Run::of(json!({}))]);
        let after_failure = |kind, extension| {
            let folder = tempfile::tempdir().unwrap();
            let output = Output::create(folder.path()).unwrap();
            output.save(&record).unwrap();
            fs::remove_file(output.path(kind, extension)).unwrap();
            fs::create_dir(output.path(kind, extension)).unwrap();
            output.save(&record).unwrap_err();
            output.whereabouts()
        };
        assert_eq!(after_failure("run", "json"), "Nothing was saved.\n");
        let text = after_failure("charts", "html");
        assert!(text.starts_with("Not all was saved") && !text.contains("charts"), "{text}");
    }
}
