//! `sql pragmas`: the cost of each step under each pragma profile.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use rosetta_protocol::sql_benchmark::{Benchmark, BenchmarkRequest, STEP_COUNT, StepFigures};
use rosetta_protocol::{Disk, Profile};

use crate::analysis::format;
use crate::lists::distinct;
use crate::progress::Progress;
use crate::record::{Body, Record, StepRow};
use crate::run::Save;
use crate::values::Count;

const FULL_SIZE_USERS: f64 = 100_000.0;
const GUESSED_FULL_SIZE_TIME: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct PragmaFlags {
    /// Profiles to compare
    #[arg(long, value_name = "A,B", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "wal,durable,icrc,canister")]
    pragmas: Vec<Profile>,
    /// 1 is 100,000 users and 1,000,000 orders
    #[arg(long, default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// Runs of each profile, interleaved
    #[arg(long, value_name = "N", default_value = "1")]
    repeats: Count<1, 100>,
    /// A modelled disk: none, ssd, cloud, or K=V,... with the keys fsync, read, iops, mbps, cache
    #[arg(long, default_value = "none")]
    disk: Disk,
}

impl PragmaFlags {
    /// The number of runs, and a guess at their time.
    pub fn planned(&self) -> (usize, Duration) {
        let runs = distinct(&self.pragmas).len() * self.repeats.0 as usize;
        (runs, GUESSED_FULL_SIZE_TIME.mul_f64(self.scale) * runs as u32)
    }
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.01..=10.0).contains(scale)).ok_or("expected 0.01 to 10")
}

pub fn run(flags: &PragmaFlags, record: &mut Record, save: Save<'_>) -> Result<()> {
    let (runs, planned) = flags.planned();
    let benchmark = Benchmark::Steps { users: (FULL_SIZE_USERS * flags.scale).round() as u32 };
    record.scenario = "pragmas".into();
    record.description = "Nine users-and-orders steps, each one transaction".into();
    record.planned_runs = Some(runs * STEP_COUNT);
    let mut rows = Vec::new();
    let mut progress = Progress::new(runs, planned);
    for repeat in 1..=flags.repeats.0 {
        for profile in distinct(flags.pragmas.clone()) {
            progress.start_run(&format!("profile {profile}"), planned / runs as u32);
            let task = BenchmarkRequest { profile, disk: flags.disk, benchmark };
            let steps: Vec<StepFigures> = super::measure(&task).context(profile)?;
            let wall_ms = steps.iter().map(|step| step.wall_ms).sum();
            progress.finish_run(&format!("{} ms", format::count(wall_ms)));
            rows.extend(steps.into_iter().map(|figures| StepRow {
                pragmas: profile.to_string(),
                repeat,
                scale: flags.scale,
                figures,
                disk: flags.disk.into(),
            }));
            record.body = Body::Steps(rows.clone());
            save(record)?;
        }
    }
    Ok(())
}
