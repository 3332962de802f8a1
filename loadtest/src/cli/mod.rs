//! The command line, and its exit statuses.

mod compare;
mod diagnose;
mod given;
mod hosts;
mod merge;
mod own;
mod recording;
mod replay;
mod run;
mod scenario;
mod scenario_file;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};
use rosetta_results::report::{self, Output, terminal};

use self::run::RunArgs;
use self::scenario::Scenario;
use crate::analysis::Outcome;
use crate::interrupt::{self, Interrupted};
use crate::record::Record;
use crate::run::service::supervisor;
use crate::run::sql;

const EXAMPLES: &str = "\
Examples:
  rosetta-loadtest run --strategies spawn_blocking,split --dbs 100 --repeats 3
  rosetta-loadtest run --scenario starvation --quick
  rosetta-loadtest run --url http://127.0.0.1:8080 --rate 200 --slo-p99 50ms
  rosetta-loadtest run --strategies r2d2 --pool-sizes 2,4,8 --disk cloud --dry-run
  rosetta-loadtest run --sql examples/shop/calls.toml --slo-p99 50ms
  rosetta-loadtest run --service ./app --requests load.toml --rate 200
  rosetta-loadtest run --url http://127.0.0.1:3000 --replay access.log --speed 2
  rosetta-loadtest run --recording recorded --slo-p99 50ms
  rosetta-loadtest capacity --slo-p99 50ms
  rosetta-loadtest report --csv results/benchmark_20260101_120000.csv

Exit status: 0 done, 1 an error, a failed run or INCONCLUSIVE, 2 bad settings, 3 target missed
or requests lost under every strategy, 130 interrupted.";

const BAD_SETTINGS: u8 = 2;
const TARGET_MISSED: u8 = 3;

/// Load-tests a Rosetta server or your own service, and reports what holds a latency target.
#[derive(Parser)]
#[command(name = "rosetta-loadtest", version, after_help = EXAMPLES, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Folder for the results
    #[arg(short, long, visible_alias = "output-dir", value_name = "DIR", global = true)]
    #[arg(default_value = "results")]
    output: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Measure every combination of the given settings
    #[command(after_long_help = EXAMPLES)]
    Run(RunArgs),
    /// Find each strategy's highest rate that meets --slo-p99 while sync keeps up
    Capacity(RunArgs),
    /// Draw the reports again from a saved result
    #[command(group = clap::ArgGroup::new("source").required(true))]
    Report {
        /// A run_*.json, or a file that ends in .csv
        #[arg(group = "source")]
        record: Option<PathBuf>,
        /// Any CSV of ours, or that of rust-sqlite-async-benchmark
        #[arg(long, value_name = "FILE", group = "source")]
        csv: Option<PathBuf>,
    },
    /// Show what changed between two saved results, beyond the noise
    Compare(compare::CompareArgs),
    /// Name the cause of a service's tail, from what sqlite-record has recorded in it
    Diagnose {
        /// The folder that SQLITE_RECORD named
        #[arg(value_name = "DIR")]
        recording: PathBuf,
    },
    /// Add up the results of the shards of one run
    Merge {
        /// The run_*.json of each shard
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Experiments without HTTP
    #[command(subcommand)]
    Sql(Experiment),
    /// Run a service until standard input closes, and leave nothing of it behind
    #[command(name = supervisor::SUBCOMMAND, hide = true)]
    Supervise(supervisor::Flags),
}

#[derive(Subcommand)]
enum Experiment {
    /// Concurrent single-row inserts through each strategy
    Inserts(sql::inserts::InsertFlags),
    /// Nine users-and-orders steps under each pragma profile
    Pragmas(sql::pragmas::PragmaFlags),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    interrupt::install().map_err(Into::into).and_then(|()| dispatch(cli)).unwrap_or_else(|error| {
        if error.is::<Interrupted>() {
            eprintln!("Interrupted. Finished runs are kept.");
            return interrupt::EXIT_STATUS.into();
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn dispatch(Cli { command, output: folder }: Cli) -> Result<ExitCode> {
    match command {
        Command::Run(args) | Command::Capacity(args) if args.list_scenarios => {
            for scenario in Scenario::built_in() {
                let Scenario { name, description, .. } = scenario?;
                print(&format!("{name:16} {description}\n"));
            }
        }
        Command::Run(args) => return run::measure(args, &folder, false),
        Command::Capacity(args) => return run::measure(args, &folder, true),
        Command::Report { record, csv } => {
            let record = match csv {
                Some(path) => report::import_csv(&path)?,
                None => report::load(&record.context("name a file")?)?,
            };
            let output = Output::create(&folder)?;
            output.save(&record)?;
            show(&output, &record);
        }
        Command::Compare(args) => return compare::run(args, &folder),
        Command::Diagnose { recording } => diagnose::run(recording, &folder)?,
        Command::Merge { files } => return merge::run(&files, &folder),
        Command::Supervise(flags) => supervisor::run(&flags)?,
        Command::Sql(experiment) => {
            let output = Output::create(&folder)?;
            let save = |record: &Record| output.save(record);
            let mut record = Record::begin("", "", crate::machine::this(None));
            let result = match experiment {
                Experiment::Inserts(flags) => sql::inserts::run(&flags, &mut record, &save),
                Experiment::Pragmas(flags) => sql::pragmas::run(&flags, &mut record, &save),
            };
            return conclude(&output, &record, result);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Checks the arguments of one invocation, and gives its number of runs and their time.
pub fn estimate(args: &[String]) -> Result<(usize, Duration)> {
    let cli = Cli::try_parse_from(["rosetta-loadtest".to_owned()].iter().chain(args))?;
    match cli.command {
        Command::Run(args) => run::estimate(&args),
        Command::Sql(Experiment::Inserts(settings)) => Ok(settings.planned()),
        Command::Sql(Experiment::Pragmas(settings)) => Ok(settings.planned()),
        _ => bail!("only run and sql can be estimated"),
    }
}

/// Shows whatever has finished, also after an error.
fn conclude(output: &Output, record: &Record, result: Result<()>) -> Result<ExitCode> {
    if !record.is_empty() {
        show(output, record);
    }
    result?;
    let failed = record.body.failed_count();
    ensure!(failed == 0, "{failed} run(s) failed");
    Ok(exit_status(Outcome::of(record)))
}

fn exit_status(outcome: Outcome) -> ExitCode {
    match outcome {
        Outcome::Pass => ExitCode::SUCCESS,
        Outcome::Fail => TARGET_MISSED.into(),
        Outcome::Inconclusive => ExitCode::FAILURE,
    }
}

fn show(output: &Output, record: &Record) {
    let report = terminal::render(&report::document(record));
    print(&format!("\n{report}{}", output.whereabouts()));
}

/// A reader that has left, such as `head`, is no error: the results are in their files.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}
