//! `rosetta-loadtest experiment`: the published tables and speed targets, from their TOML files.
//!
//! A file defines measurements, each an ordinary invocation of this program, and the tables and
//! targets that are drawn from their saved records.

mod block;
mod catalogue;
mod journal;
mod measure;
mod publish;
mod quantity;
mod sample;
mod saved;
mod table;
mod target;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use clap::Args;

use self::catalogue::{Catalogue, Measurement, PROBED_RATE};
use self::journal::{Journal, Recipe};
use self::measure::Program;
use self::sample::Results;
use crate::interrupt::{self, Interrupted};
use crate::report;
use crate::values::Count;

/// Stands in for a probed rate while arguments are checked.
const ANY_RATE: &str = "1000";

#[derive(Args)]
pub struct ExperimentArgs {
    /// Experiments or single measurements; all, which the docs show; or tables, to measure nothing
    #[arg(value_name = "NAME,NAME", value_delimiter = ',', required_unless_present = "check")]
    names: Vec<String>,
    /// Save to docs/results, and update the tables of docs/results.md
    #[arg(long)]
    publish: bool,
    /// Only check that those tables match the saved results
    #[arg(long, conflicts_with_all = ["names", "publish", "dry_run"])]
    check: bool,
    /// Print what would be measured and how long it would take
    #[arg(long)]
    dry_run: bool,
    /// Make at most this many repeats of each case
    #[arg(long, value_name = "N")]
    repeats: Option<Count<1, 100>>,
    /// Folder of the experiment files
    #[arg(long, value_name = "DIR", default_value = "loadtest/experiments")]
    experiments: PathBuf,
}

/// What the arguments of one invocation would do.
pub struct Estimate {
    pub runs: usize,
    pub time: Duration,
}

/// Checks the arguments of one invocation without running it.
pub type Estimator = fn(&[String]) -> Result<Estimate>;

pub fn run(
    flags: &ExperimentArgs,
    output: &Path,
    estimator: Estimator,
    print: fn(&str),
) -> Result<()> {
    let catalogue = Catalogue::load(&flags.experiments)?;
    if flags.check {
        return publish::check(&catalogue).map(|()| print("The docs match the saved results.\n"));
    }
    let names: Vec<_> = flags.names.iter().map(|name| name.trim().to_owned()).collect();
    let selected = catalogue.select(&names)?;
    let folder = if flags.publish {
        PathBuf::from(publish::FOLDER)
    } else {
        ensure!(!selected.is_empty(), "`tables` redraws the docs, so it needs --publish");
        output.join(format!("{}_unfinished", names[0]))
    };
    let (program, mut journal) = (Program::this()?, Journal::open(&folder)?);
    let max_repeats = flags.repeats.map(|count| count.0);
    let (due, plan) = plan(&selected, max_repeats, &program.build()?, &journal, estimator)?;
    if !selected.is_empty() {
        print(&plan);
    }
    if flags.dry_run {
        return Ok(());
    }
    // Before measuring too, so that a fault in the pages shows at once.
    let update_docs = || if flags.publish { publish::update(&catalogue) } else { Ok(()) };
    update_docs()?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;

    let mut unfinished = Vec::new();
    for (measurement, args) in due {
        interrupt::check()?;
        let (name, build) = (&measurement.name, program.build()?);
        match program.measure(measurement, args.clone()) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => unfinished.push(format!("{name}: {error:#}")),
            Ok(record) => {
                saved::save(record, name, &folder, flags.publish)?;
                journal.add(name, Recipe { args, build })?;
                update_docs()?;
            }
        }
    }
    ensure!(unfinished.is_empty(), "{}. Run this again to resume", unfinished.join("; "));
    journal.forget(selected.iter().map(|measurement| &measurement.name))?;

    let folder = if flags.publish { folder } else { rename_finished(&folder, &names[0])? };
    let results = saved::load_all(&catalogue, &folder)?;
    print(&tables(&catalogue, &names, &results, &folder));
    let mut failed: Vec<_> = selected.iter().map(|measurement| measurement.name.as_str()).collect();
    failed.retain(|name| {
        results.get(*name).is_some_and(|saved| saved.record.body.failed_count() > 0)
    });
    ensure!(failed.is_empty(), "runs of {} failed: their JSON says why", failed.join(", "));
    Ok(())
}

type Due<'a> = Vec<(&'a Measurement, Vec<String>)>;

/// The measurements that are still to be made, each with its arguments, and the plan as text.
fn plan<'a>(
    selected: &[&'a Measurement],
    max_repeats: Option<u32>,
    build: &str,
    journal: &Journal,
    estimator: Estimator,
) -> Result<(Due<'a>, String)> {
    let minutes = |time: Duration| time.as_secs().div_ceil(60);
    let (mut due, mut text, mut total) = (Vec::new(), String::new(), Duration::ZERO);
    for &measurement in selected {
        let (name, args) = (&measurement.name, measurement.words(max_repeats)?);
        let remark = match journal.finished(name) {
            Some(earlier) if earlier.build != build => "; again, since the build has changed",
            Some(earlier) if earlier.args != args => "; again, since its arguments have changed",
            Some(_) => {
                let journal = journal.path.display();
                text += &format!("{name:24} kept from the unfinished run in {journal}\n");
                continue;
            }
            None => "",
        };
        let Estimate { runs, time } = estimate(measurement, &args, estimator)
            .with_context(|| format!("in the arguments of {name}"))?;
        text += &format!("{name:24} {runs:4} run(s), {:3} min{remark}\n", minutes(time));
        total += time;
        due.push((measurement, args));
    }
    Ok((due, text + &format!("About {} min in all.\n", minutes(total))))
}

fn estimate(measurement: &Measurement, args: &[String], estimator: Estimator) -> Result<Estimate> {
    let args: Vec<_> = args.iter().map(|word| word.replace(PROBED_RATE, ANY_RATE)).collect();
    let mut estimate = estimator(&args)?;
    if let Some(rate) = &measurement.rate {
        estimate.time += estimator(&catalogue::words(&rate.probe)?)?.time;
    }
    Ok(estimate)
}

fn rename_finished(folder: &Path, name: &str) -> Result<PathBuf> {
    let finished = folder.with_file_name(format!("{name}_{}", report::stamp(SystemTime::now())));
    fs::rename(folder, &finished)
        .with_context(|| format!("cannot move the results to {}", finished.display()))?;
    Ok(finished)
}

/// Those of each experiment that is named, or that defines a measurement that is named.
fn tables(catalogue: &Catalogue, names: &[String], results: &Results, folder: &Path) -> String {
    let is_named = |name: &String| names.iter().any(|asked| asked == name);
    let is_all = is_named(&"all".to_owned());
    let mut text = String::new();
    for experiment in &catalogue.experiments {
        if (is_all && !experiment.internal)
            || is_named(&experiment.name)
            || experiment.measurements.iter().any(|it| is_named(&it.name))
        {
            let page = block::Page { folder: &folder.to_string_lossy(), origin: None };
            let block = block::render(experiment, results, &page);
            text += &format!("\n## {}\n\n{block}\n", experiment.name);
        }
    }
    text + &format!("\nSaved: {}\n", folder.display())
}

#[cfg(test)]
mod tests;
