//! Makes measurements by starting `rosetta-loadtest`, as a user would.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rosetta_loadtest::cli::estimate;
use rosetta_results::analysis::metric;
use rosetta_results::files::replace_file;
use rosetta_results::record::Record;

use crate::measurement::{Measurement, PROBED_RATE, is_command_of, words};
use crate::results;

/// Stands in for a probed rate while the arguments are checked.
const ANY_RATE: &str = "1000";

pub struct Session {
    pub program: PathBuf,
    /// This folder gets `NAME.json` for each measurement, and the reports in a folder `NAME`.
    pub folder: PathBuf,
    pub max_repeats: Option<u32>,
    /// Whether a result from another commit or machine is kept too.
    pub reuses_other_builds: bool,
}

impl Session {
    /// Checks all arguments, prints the plan, and gives the measurements that the folder lacks.
    pub fn plan<'a>(&self, selected: &[&'a Measurement]) -> Result<Vec<&'a Measurement>> {
        let minutes = |time: Duration| time.as_secs().div_ceil(60);
        let mut due = Vec::new();
        let mut total = Duration::ZERO;
        for &measurement in selected {
            let name = measurement.name;
            if self.is_done(measurement)? {
                println!("{name:24} kept from {}", self.folder.display());
                continue;
            }
            let args = self.args(measurement, ANY_RATE);
            let (runs, mut time) = estimate(&args).context(name)?;
            if let Some(probe) = measurement.probe {
                time += estimate(&words(probe.args)).context(name)?.1;
            }
            println!("{name:24} {runs:4} run(s), {:3} min", minutes(time));
            total += time;
            due.push(measurement);
        }
        println!("About {} min in all.", minutes(total));
        Ok(due)
    }

    /// Goes on after a measurement that fails, and names them all at the end.
    pub fn measure_all(&self, due: &[&Measurement]) -> Result<()> {
        let errors = due.iter().filter_map(|it| self.measure(it).context(it.name).err());
        let errors: Vec<_> = errors.map(|error| format!("{error:#}")).collect();
        ensure!(errors.is_empty(), "{}. Run this again to resume", errors.join("; "));
        Ok(())
    }

    fn is_done(&self, measurement: &Measurement) -> Result<bool> {
        let Some(record) = results::load(&self.folder, measurement)? else { return Ok(false) };
        let args = measurement.words(self.max_repeats);
        let is_this_build = results::origin(&record.machine)
            == results::origin(&Some(rosetta_loadtest::machine::this(None)));
        Ok(record.command.is_some_and(|command| is_command_of(&command, &args))
            && (is_this_build || self.reuses_other_builds))
    }

    fn args(&self, measurement: &Measurement, rate: &str) -> Vec<String> {
        let words = measurement.words(self.max_repeats);
        words.iter().map(|word| word.replace(PROBED_RATE, rate)).collect()
    }

    fn measure(&self, measurement: &Measurement) -> Result<()> {
        let mut rate = 0.0;
        if let Some(probe) = measurement.probe {
            let record = self.run(measurement, &words(probe.args))?;
            let rates = record.body.runs().iter().filter_map(metric::THROUGHPUT.of);
            let best = rates.reduce(f64::max).context("no run of the probe gave a throughput")?;
            rate = (probe.times * best / 100.0).round().max(1.0) * 100.0;
        }
        let record = self.run(measurement, &self.args(measurement, &rate.to_string()))?;
        replace_file(&results::path(&self.folder, measurement), &serde_json::to_vec(&record)?)
    }

    /// The record may hold failed runs, but must hold every run that was planned.
    fn run(&self, measurement: &Measurement, args: &[String]) -> Result<Record> {
        let command = format!("rosetta-loadtest {}", args.join(" "));
        eprintln!("{command}");
        let reports = std::path::absolute(self.folder.join(measurement.name))?;
        fs::create_dir_all(&reports)
            .with_context(|| format!("cannot make {}", reports.display()))?;
        let list = || fs::read_dir(&reports).map(|files| files.flatten().map(|file| file.path()));
        let earlier: Vec<_> = list()?.collect();

        let line: Vec<_> =
            measurement.under.iter().map(OsStr::new).chain([self.program.as_os_str()]).collect();
        let status = Command::new(line[0])
            .args(&line[1..])
            .arg("--output")
            .arg(&reports)
            .args(args)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .status()
            .with_context(|| format!("cannot start {}", line[0].display()))?;

        let is_new_json =
            |path: &PathBuf| path.extension() == Some("json".as_ref()) && !earlier.contains(path);
        let json =
            list()?.find(is_new_json).with_context(|| format!("it saved nothing ({status})"))?;
        let record = Record::load(&json)?;
        ensure!(record.planned_runs == Some(record.body.len()), "it ended early ({status})");
        Ok(Record { command: Some(command), ..record })
    }
}

#[cfg(test)]
mod tests;
