//! Measures the published tables and the speed targets. `docs/experiments.md` is its manual.

mod experiment;
mod figure;
mod loads;
mod measure;
mod measurement;
mod metrics;
mod publish;
mod published;
mod results;
mod rows;
mod table;
mod target;
mod targets;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rosetta_results::report::stamp;

use crate::experiment::Page;
use crate::measure::Session;
use crate::results::Results;

/// Measures the published tables and the speed targets. Run it at the top of the checkout.
#[derive(Parser)]
struct Flags {
    /// Experiments or single measurements; all, which the docs show; or tables, to measure nothing
    #[arg(value_name = "NAME,NAME", value_delimiter = ',', required = true)]
    names: Vec<String>,
    /// Also save to docs/results, and update the tables of docs/results.md
    #[arg(long)]
    publish: bool,
    /// Print what would be measured and how long it would take
    #[arg(long)]
    dry_run: bool,
    /// Make at most this many repeats of each case
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: Option<u32>,
    /// Folder of the results; those that it holds are reused [default: a new one in results/]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    let selected = experiment::select(&flags.names)?;
    ensure!(flags.publish || !selected.is_empty(), "`tables` redraws the docs: add --publish");
    let name = &flags.names[0];
    let session = Session {
        program: std::env::current_exe()?.with_file_name("rosetta-loadtest"),
        folder: flags.output.clone().unwrap_or(format!("results/{name}_unfinished").into()),
        max_repeats: flags.repeats,
        reuses_other_builds: flags.output.is_some(),
    };
    let due = session.plan(&selected)?;
    if flags.dry_run {
        return Ok(());
    }
    let docs = Path::new("docs");
    if flags.publish {
        // A fault in the page must show before an hour of measuring.
        publish::redraw(docs)?;
    }
    if selected.is_empty() {
        return Ok(());
    }

    let measured = session.measure_all(&due);
    let results = Results::load(&session.folder)?;
    if flags.publish {
        publish::save(&selected, &results, docs)?;
    }
    measured?;
    let mut folder = session.folder;
    if flags.output.is_none() {
        let finished = PathBuf::from(format!("results/{name}_{}", stamp(SystemTime::now())));
        fs::rename(&folder, &finished).context("cannot rename the folder of the results")?;
        folder = finished;
    }
    let page = Page { folder: &folder.to_string_lossy(), origin: None, listed: Vec::new() };
    for experiment in experiment::named(&flags.names) {
        println!("\n## {}\n\n{}", experiment.name, experiment.render(&results, &page));
    }
    println!("\nSaved: {}", folder.display());
    for measurement in selected {
        let has_failed = results.record(measurement).is_some_and(|it| it.body.failed_count() > 0);
        ensure!(!has_failed, "runs of {} failed: its JSON says why", measurement.name);
    }
    Ok(())
}
