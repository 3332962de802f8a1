//! The `run` and `capacity` commands.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, Args};
use rosetta_results::report::Output;

use super::given::{Given, key};
use super::hosts::HostArgs;
use super::own::OwnArgs;
use super::recording::RecordingArgs;
use super::scenario::Scenario;
use super::{BAD_SETTINGS, conclude, exit_status, print};
use crate::analysis::Outcome;
use crate::analysis::compare::{MAX_ROUNDS, MIN_ROUNDS, gate};
use crate::plan::settings::{
    RECORDING_DEFAULTS, SEVERAL_SERVICES_DEFAULTS, SQL_DEFAULTS, ServerFlags, URL_DEFAULTS,
};
use crate::plan::{
    BaseUrl, LoadSettings, Plan, Position, Remote, RunSettings, Sweeps, Topology, generator,
};
use crate::process;
use crate::record::{MAX_RUNS, Record};
use crate::run::kubernetes::RECORD_MARKER;
use crate::run::{Hosts, Runner, capacity, dry_run, export, find_oha};
use crate::values::Count;

/// The flags that `-h` shows. `key!` refuses to compile if one is renamed.
const COMMON_FLAGS: &[&str] = &[
    key!(RunArgs::scenario),
    key!(RunArgs::quick),
    key!(RunArgs::dry_run),
    key!(RunArgs::url),
    key!(OwnArgs::sql),
    key!(OwnArgs::service),
    key!(OwnArgs::requests),
    key!(OwnArgs::replay),
    key!(RecordingArgs::recording),
    key!(ServerFlags::strategies),
    key!(Sweeps::dbs),
    key!(Sweeps::write_delays),
    key!(Sweeps::disk),
    key!(RunSettings::rate),
    key!(RunSettings::duration),
    key!(RunSettings::repeats),
    key!(RunSettings::slo_p99),
];

fn hidden_unless_common(flag: Arg) -> Arg {
    let is_common = COMMON_FLAGS.contains(&flag.get_id().as_str());
    flag.hide_short_help(!is_common)
}

#[derive(Args)]
#[command(mut_args = hidden_unless_common)]
pub struct RunArgs {
    /// A built-in scenario or a TOML file; flags override it
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<String>,
    /// The scenario's short form
    #[arg(long)]
    quick: bool,
    /// Check the settings, print the cases and their time, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Name the built-in scenarios
    #[arg(long)]
    pub list_scenarios: bool,
    /// Measure this running server; without --requests or --replay, only read routes are called
    #[arg(long, group = "target", help_heading = "Another server")]
    url: Option<BaseUrl>,
    /// Its --admin-port, for the server-side figures
    #[arg(long, value_name = "URL", requires = "url", help_heading = "Another server")]
    admin_url: Option<BaseUrl>,
    /// Send exported requests instead of discovering them
    #[arg(long, value_name = "DIR", requires = "url", help_heading = "Another server")]
    workload: Option<PathBuf>,
    /// Write the request bodies and oha commands, and measure nothing
    #[arg(long, value_name = "DIR", help_heading = "Another server")]
    export_workload: Option<PathBuf>,
    #[command(flatten)]
    hosts: HostArgs,
    #[command(flatten)]
    own: OwnArgs,
    #[command(flatten)]
    settings: Given,
    #[arg(help = format!(
        "Exit with status 3 if a --service is worse than the first, and with 1 if the runs cannot \
         tell; takes {MIN_ROUNDS} to {MAX_ROUNDS} repeats, as many as it needs"
    ))]
    #[arg(long, help_heading = "Target")]
    fail_on_regression: bool,
}

pub fn measure(args: RunArgs, folder: &Path, is_search: bool) -> Result<ExitCode> {
    let topology = Topology::of_this_process();
    let planned = plan(&args, &topology, is_search)
        .and_then(|plan| Ok((args.hosts.hosts(&plan, &args.own, is_search)?, plan)));
    let (hosts, plan) = match planned {
        Ok(planned) => planned,
        Err(error) => {
            crate::interrupt::check()?;
            eprintln!("error: {error:#}");
            return Ok(BAD_SETTINGS.into());
        }
    };
    warn_of_placement(&plan, &topology);
    plan.skipped.iter().for_each(|reason| eprintln!("Left out, since {reason}"));
    if args.dry_run {
        let runs_per_case = if is_search { capacity::TYPICAL_RUNS } else { plan.repeats };
        let cases = dry_run::describe(&plan, runs_per_case)?;
        if let Hosts::Pods(cluster) = &hosts {
            eprint!("{cases}");
            print(&cluster.manifests(&plan)?);
        } else {
            print(&cases);
        }
        if args.fail_on_regression && plan.repeats < MAX_ROUNDS {
            print(&format!(
                "While the gate is undecided, each case gets up to {MAX_ROUNDS} runs.\n"
            ));
        }
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(folder) = args.export_workload {
        export::export(&plan, &folder)?;
        eprintln!("Wrote the requests and replay.sh to {}", folder.display());
        return Ok(ExitCode::SUCCESS);
    }
    let oha = find_oha(&plan, &hosts)?;
    let output = Output::create(folder)?;
    let save = |record: &Record| output.save(record);
    let mut runner = Runner::new(&plan, hosts, oha, &save)?;
    let result = match (is_search, args.fail_on_regression) {
        (true, _) => capacity::search(&mut runner),
        (false, true) => runner.sweep_until_decided(),
        (false, false) => runner.sweep(),
    };
    if args.hosts.in_pod && result.is_ok() {
        // Nothing else is printed, since standard error could break into this line of the log.
        print(&format!("{RECORD_MARKER}{}\n", serde_json::to_string(&runner.record)?));
        return Ok(ExitCode::SUCCESS);
    }
    let verdict = (args.fail_on_regression && result.is_ok())
        .then(|| gate(&runner.record).unwrap_or(Outcome::Inconclusive));
    let status = conclude(&output, &runner.record, result);
    if status.is_ok() {
        print(&args.own.recording.next_step(&runner.record)?);
    }
    match (verdict, status) {
        // As for `compare`, a later service that has died has regressed.
        (Some(Outcome::Fail), _) => Ok(exit_status(Outcome::Fail)),
        (Some(verdict), Ok(ExitCode::SUCCESS)) => Ok(exit_status(verdict)),
        (_, status) => status,
    }
}

fn warn_of_placement(plan: &Plan, topology: &Topology) {
    let placements = || plan.cases().map(|case| &case.placement).filter(|it| !it.server.is_empty());
    if !process::CAN_PIN && placements().any(|placement| !placement.is_shared()) {
        eprintln!("This system cannot pin processes: the cores in the report are not kept apart.");
    } else if placements().any(|placement| placement.is_on_sibling_threads(topology)) {
        eprintln!("The server and the generator are on threads of one core, and slow each other.");
    }
}

/// The flags over the scenario, over the defaults that depend on what is measured.
fn scenario(args: &RunArgs, is_search: bool) -> Result<Scenario> {
    let mut scenario = match (&args.scenario, &args.url) {
        (None, _) if let Some(name) = args.own.name() => Scenario::parse(&name, "")?,
        (None, _) if args.own.recording.recording.is_some() => Scenario::parse("recording", "")?,
        (None, Some(_)) if args.workload.is_none() => Scenario::parse("url", URL_DEFAULTS)?,
        (None, Some(_)) => Scenario::parse("url", "")?,
        (name, _) => Scenario::find(name.as_deref().unwrap_or("default"))?,
    };
    for (applies, defaults) in [
        (args.own.sql.is_some(), SQL_DEFAULTS),
        (args.own.recording.recording.is_some() && !is_search, RECORDING_DEFAULTS),
        (args.own.service.len() > 1, SEVERAL_SERVICES_DEFAULTS),
    ] {
        if applies {
            scenario.given = scenario.given.over(Scenario::parse("", defaults)?.given);
        }
    }
    scenario.with_flags(args.settings.clone(), args.quick)
}

/// Turns the text of flags and files into a plan, and refuses what cannot run.
fn plan(args: &RunArgs, topology: &Topology, is_search: bool) -> Result<Plan> {
    let Scenario { name, mut description, given, .. } = scenario(args, is_search)?;
    let mut settings = given.settings()?;
    if args.url.is_some() {
        check_remote(args, &given, &settings)?;
    }
    if !args.own.service.is_empty() {
        check_services(&given, &settings)?;
    }
    if let Some(Position { index, count }) = args.hosts.shard {
        // A shard's start is agreed with the other shards, so it cannot run again.
        settings.reruns = Count(0);
        description = format!("Only shard {index} of {count}");
    }
    if args.fail_on_regression {
        ensure!(
            args.own.service.len() > 1 && !is_search,
            "--fail-on-regression needs `run` with --service twice, the baseline first; for saved \
             results use `compare`"
        );
        settings.repeats.0 = settings.repeats.0.max(MIN_ROUNDS);
    }
    let remote = args.url.clone().map(|url| Remote { url, admin_url: args.admin_url.clone() });
    let subject = args.own.subject(remote, args.workload.clone(), &given, &mut settings)?;
    let plan = Plan::new(name, description, subject, &settings, topology)?;
    ensure!(
        !args.fail_on_regression || plan.cases().count() * MAX_ROUNDS as usize <= MAX_RUNS,
        "in {MAX_ROUNDS} rounds, the sweep could have more than {MAX_RUNS} runs"
    );
    if args.export_workload.is_some() {
        ensure!(plan.comparisons.len() == 1, "--export-workload takes one case, not a sweep");
        generator::check_listable(&plan.subject)
            .context("--export-workload writes lists for oha")?;
    }
    if is_search {
        ensure!(
            args.own.replay.is_none(),
            "capacity chooses the load, and a log has its own: use run with --speed"
        );
        ensure!(args.own.speed.is_none(), "capacity chooses the speed: drop --speed");
        capacity::check(&plan)?;
    }
    args.own.recording.check(&plan, is_search)?;
    Ok(plan)
}

fn check_remote(args: &RunArgs, given: &Given, settings: &RunSettings) -> Result<()> {
    if let Some(flag) = given.server_flag(&[]) {
        bail!("--url measures a server as it is, so {flag} cannot apply");
    }
    let is_sampled =
        given.has(key!(LoadSettings::skew)) || given.has(key!(LoadSettings::working_set));
    ensure!(
        args.workload.is_none() || !is_sampled,
        "--workload sends its files as they are: give --skew and --working-set to --export-workload"
    );
    ensure!(
        !args.admin_url.as_ref().is_some_and(BaseUrl::is_https),
        "--admin-url is read over plain HTTP, not https"
    );
    ensure!(
        args.admin_url.is_some() || !settings.limits_lag(),
        "--slo-lag needs the server's own figures: give --admin-url"
    );
    ensure!(
        args.hosts.kubernetes.is_none() || settings.load_cpus.is_none(),
        "Kubernetes places the pods: drop --load-cpus"
    );
    Ok(())
}

fn check_services(given: &Given, settings: &RunSettings) -> Result<()> {
    let pinning = [key!(ServerFlags::server_cores), key!(ServerFlags::server_cpus)];
    if let Some(flag) = given.server_flag(&pinning) {
        bail!(
            "{flag} cannot apply to --service: put the service's own flags in its quoted command"
        );
    }
    ensure!(!settings.limits_lag(), "--slo-lag cannot apply to --service: there is no sync");
    Ok(())
}

/// The number of runs, and the time that they need.
pub fn estimate(args: &RunArgs) -> Result<(usize, Duration)> {
    let plan = plan(args, &Topology::of_this_process(), false)?;
    Ok((plan.runs().count(), plan.planned_time()))
}
