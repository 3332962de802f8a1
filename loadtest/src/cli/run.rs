//! The `run` and `capacity` commands.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::hosts::HostArgs;
use super::own::OwnArgs;
use super::{BAD_SETTINGS, conclude, print};
use crate::client::BaseUrl;
use crate::kubernetes::RECORD_MARKER;
use crate::process;
use crate::runner::{Hosts, Remote, Runner, Source, capacity, dry_run, export};
use crate::scenario::values::LagLimit;
use crate::scenario::{Case, Given, Plan, Scenario, Topology};

#[derive(Args)]
pub struct RunArgs {
    /// A built-in scenario or a TOML file; flags override it
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<String>,
    /// The scenario's short form
    #[arg(long)]
    quick: bool,
    /// Check the settings, print the cases and the time that they need, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Name the built-in scenarios
    #[arg(long)]
    pub list_scenarios: bool,
    /// Measure this running server; without --requests, only read routes are called
    #[arg(long, help_heading = "Another server")]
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
}

pub fn measure(args: RunArgs, folder: &Path, is_search: bool) -> Result<ExitCode> {
    let topology = Topology::of_this_process();
    let (admin_url, workload_folder) = (args.admin_url.clone(), args.workload.clone());
    let shard_count = args.hosts.shard.map_or(1, |position| position.count);
    let remote =
        args.url.clone().map(|url| Remote { url, admin_url, workload_folder, shard_count });
    let planned = plan(&args, &topology, is_search).and_then(|plan| {
        Ok((args.hosts.hosts(&plan, &args.own, remote.as_ref(), is_search)?, plan))
    });
    let (hosts, mut plan) = match planned {
        Ok(planned) => planned,
        Err(error) => {
            eprintln!("error: {error:#}");
            return Ok(BAD_SETTINGS.into());
        }
    };
    let placements =
        || plan.cases().filter(|case| case.server.is_some()).map(|case| &case.placement);
    if !process::CAN_PIN && placements().any(|placement| !placement.is_shared()) {
        eprintln!("This system cannot pin processes: the cores in the report are not kept apart.");
    } else if placements().any(|placement| placement.is_on_sibling_threads(&topology)) {
        eprintln!("The server and the generator are on threads of one core, and slow each other.");
    }
    plan.skipped.iter().for_each(|reason| eprintln!("Left out, since {reason}"));
    if args.dry_run {
        let cases = dry_run::describe(&plan, runs_per_case(&plan, is_search))?;
        if let Hosts::Pods(cluster) = &hosts {
            eprint!("{cases}");
            print(&cluster.manifests(plan.cases())?);
        } else {
            print(&cases);
        }
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(folder) = args.export_workload {
        plan.comparisons[0].truncate(1);
        export::export(&Source::new(&mut plan, remote)?, &plan.comparisons[0][0], &folder)?;
        eprintln!("Wrote the requests and replay.sh to {}", folder.display());
        return Ok(ExitCode::SUCCESS);
    }
    let mut runner = Runner::new(&mut plan, remote, hosts, folder)?;
    let result = if is_search { capacity::search(&mut runner) } else { runner.sweep() };
    if args.hosts.in_pod && result.is_ok() {
        // Nothing else is printed, since standard error could break into this line of the log.
        print(&format!("{RECORD_MARKER}{}\n", serde_json::to_string(&runner.output.record)?));
        return Ok(ExitCode::SUCCESS);
    }
    conclude(&runner.output, result)
}

fn plan(args: &RunArgs, topology: &Topology, is_search: bool) -> Result<Plan> {
    let scenario = match (&args.scenario, &args.url) {
        (None, _) if let Some(name) = args.own.name() => Scenario::parse(&name, "")?,
        // Fewer blocks than from a server of our own: this one may be far away, and in use.
        (None, Some(_)) if args.workload.is_none() => Scenario::parse("url", "working_set = 1000")?,
        (None, Some(_)) => Scenario::parse("url", "")?,
        (name, _) => Scenario::find(name.as_deref().unwrap_or("default"))?,
    };
    let mut scenario = scenario.with_flags(args.settings.clone(), args.quick)?;
    if let Some(setting) = scenario.given.server_setting().filter(|_| args.url.is_some()) {
        bail!("--url measures a server as it is, so {setting} cannot apply");
    }
    ensure!(
        args.workload.is_none()
            || !(scenario.given.has("skew") || scenario.given.has("working_set")),
        "--workload sends its files as they are: give --skew and --working-set to --export-workload"
    );
    ensure!(
        !args.admin_url.as_ref().is_some_and(BaseUrl::is_https),
        "--admin-url is read over plain HTTP, not https"
    );
    scenario.own = args.own.load(args.url.as_ref(), &scenario.given)?;
    let mut plan = Plan::new(scenario, topology, args.url.is_none())?;
    plan.is_discovered &= args.workload.is_none();
    ensure!(
        args.url.is_none()
            || args.admin_url.is_some()
            || plan.slo_lag.is_none_or(|lag| lag == LagLimit::Off),
        "--slo-lag needs the server's own figures: give --admin-url"
    );
    ensure!(
        args.export_workload.is_none() || plan.comparisons.len() == 1,
        "--export-workload takes one case, not a sweep"
    );
    if is_search {
        capacity::check(&plan)?;
    }
    Ok(plan)
}

/// The number of runs, and the time that they need.
pub fn estimate(args: &RunArgs, is_search: bool) -> Result<(usize, Duration)> {
    let plan = plan(args, &Topology::of_this_process(), is_search)?;
    let (runs, time) = (runs_per_case(&plan, is_search), plan.cases().map(Case::planned_time));
    Ok((plan.cases().count() * runs as usize, time.sum::<Duration>() * runs))
}

fn runs_per_case(plan: &Plan, is_search: bool) -> u32 {
    if is_search { capacity::TYPICAL_RUNS } else { plan.repeats }
}
