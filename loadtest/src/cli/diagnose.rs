//! `diagnose`: the cause of a service's tail, from a recording of traffic that is not ours.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rosetta_results::report::{Output, diagnosis, terminal};

use super::print;
use crate::interrupt;

const POLL: Duration = Duration::from_millis(20);

pub fn run(recording: PathBuf, folder: &Path) -> Result<()> {
    let output = Output::create(folder)?;
    // A long recording takes a while, and Ctrl-C must not wait for it.
    let analysis = std::thread::spawn(move || rosetta_diagnosis::diagnose(&recording, None));
    while !analysis.is_finished() {
        interrupt::check()?;
        std::thread::sleep(POLL);
    }
    let found = analysis.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let mut document = diagnosis::document(&found);
    document.command = Some(crate::record::command_line());
    let page = output.save_diagnosis(&found, &document)?;
    print(&format!("{}Page: {}\n", terminal::render(&document), page.display()));
    Ok(())
}
