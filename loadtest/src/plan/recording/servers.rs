//! The cases of a prediction: the control, and each change at each speed and disk.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use own_workload::recording::RecordedStrategy;
use rosetta_protocol::{Limits, Strategy};

use super::changes::{self, Remedy};
use super::{RecordedLoad, p99_ms};
use crate::lists::distinct;
use crate::plan::settings::{MAX_RATE_PER_SEC, REPLAY_CONNECTIONS, ServerFlags};
use crate::plan::{Case, Load, ServerPlan, Sweeps, Timing, cross, servers};
use crate::record::{Control, Edit, Replay};
use crate::values::{self, Words};

/// A shorter window has too few samples of the server.
const MIN_WINDOW: Duration = Duration::from_secs(1);
const MAX_WINDOW: Duration = Duration::from_secs(3600);
const MAX_CHANGES: usize = 100;
const AWAITS_OUTSIDE: &str = "--awaits-outside";

/// The flags of a replay, other than its sweeps.
pub struct ReplayFlags {
    pub speed: f64,
    pub recorded_strategy: Option<Strategy>,
    pub recorded_pool_size: Option<u32>,
    pub setup_sql: Option<String>,
    pub has_strategies: bool,
    pub has_workers: bool,
}

pub struct Prediction {
    pub load: Arc<RecordedLoad>,
    given: ReplayFlags,
    /// The first change is empty, and stands for the service as it was recorded.
    changes: Vec<Vec<Edit>>,
    control: Control,
    recorded: RecordedStrategy,
}

impl Prediction {
    pub fn new(load: RecordedLoad, given: ReplayFlags, server: &ServerFlags) -> Result<Self> {
        let mut recorded =
            load.recording.strategy.clone().context("no request of the recording ran SQL")?;
        recorded.strategy = given.recorded_strategy.unwrap_or(recorded.strategy);
        recorded.pool_size = given.recorded_pool_size.unwrap_or(recorded.pool_size);
        let RecordedStrategy { evidence, strategy, .. } = &recorded;
        let named = if given.recorded_strategy.is_some() { ", as you named it" } else { "" };
        let findings = load.findings()?;
        let remedies = findings.iter().map(|finding| Remedy::of(finding, &load));
        let remedies = remedies.collect::<Result<Vec<_>>>()?;
        let changes = choose_changes(&given, server, &remedies, *strategy)?.into_iter();
        let changes = changes.map(|(edits, strategy)| change(&load, &recorded, edits, strategy));
        let changes = distinct([Vec::new()].into_iter().chain(changes));
        ensure!(changes.len() <= MAX_CHANGES, "a prediction tries at most {MAX_CHANGES} changes");
        let untried =
            findings.iter().zip(remedies).filter(|(_, remedy)| !remedy.is_tried(&changes));
        let control = Control {
            origin: format!(
                "The recording shows {evidence}, and is replayed under {strategy}{named}."
            ),
            recorded_p99_ms: p99_ms(load.judged().collect()),
            recorded_p99_ms_by_route: load.p99_ms_by_route(),
            cause: findings.first().cloned(),
            untried: untried.map(|(finding, _)| finding.clone()).collect(),
        };
        Ok(Self { load: Arc::new(load), given, changes, control, recorded })
    }

    /// Returns the cases at each speed and disk, which begin with the control.
    pub fn comparisons(&self, server: &ServerFlags, traffic: &[Case]) -> Result<Vec<Vec<Case>>> {
        let [traffic] = traffic else { anyhow::bail!("--recording takes one --server-cores") };
        servers::check_reserved(server, &server.sweeps)?;
        let Sweeps { disk, workers, .. } = &server.sweeps;
        let disks = distinct(disk.iter().flat_map(Words::words).map(|it| format!("--disk={it}")));
        let workers = distinct(workers.iter().map(|count| count.0));
        let recorded_workers = self.load.recording.workers.unwrap_or(workers[0]);
        let recorded = ["--disk=none".to_owned(), format!("--workers={recorded_workers}")];
        let workers = if self.given.has_workers { workers } else { vec![recorded_workers] };
        let mut comparisons = Vec::new();
        for (disk, workers) in cross(disks, workers)? {
            let conditions = [disk, format!("--workers={workers}")];
            let speed = self.given.speed;
            let is_as_recorded = conditions == recorded && speed == 1.0;
            let cases = self.changes.iter().map(|change| {
                self.case(traffic, change, &conditions, speed, is_as_recorded && change.is_empty())
            });
            comparisons.push(cases.collect::<Result<Vec<_>>>()?);
        }
        match comparisons.iter().position(|cases| cases[0].is_control()) {
            Some(position) => comparisons[..=position].rotate_right(1),
            None => comparisons.insert(0, vec![self.case(traffic, &[], &recorded, 1.0, true)?]),
        }
        Ok(comparisons)
    }

    fn case(
        &self,
        traffic: &Case,
        change: &[Edit],
        conditions: &[String],
        speed: f64,
        is_control: bool,
    ) -> Result<Case> {
        let recording = &self.load.recording;
        let mut strategy = self.recorded.strategy.to_string();
        let mut pool_size = self.recorded.pool_size;
        let mut fixed = vec![format!("--recording={}", recording.path.display())];
        if let Some(Edit::Strategy(other)) = change.last() {
            strategy.clone_from(other);
            pool_size = pool_size.max(Limits::default().pool_size);
        } else if self.recorded.has_jobs_apart {
            fixed.push("--jobs-apart".to_owned());
        }
        let mut swept = [conditions, &[format!("--pool-size={pool_size}")]].concat();
        swept.extend(change.iter().flat_map(flags));
        let mut server = ServerPlan::new(&strategy, &swept, &fixed)?;
        let adopted = server.options.adopt_recording(recording.databases.len(), &recording.pragmas);
        adopted.map_err(|reason| anyhow!("rosetta-mock would refuse: {reason}"))?;
        let control = is_control.then(|| self.control.clone());
        let replay = Replay { change: change.to_vec(), speed: 1.0, control, ..Replay::default() };
        let case = Case { server: Some(server), replay: Some(replay), ..traffic.clone() };
        let case = self.at_speed(&case, speed);
        ensure!(case.timing.duration <= MAX_WINDOW, "a run takes at most an hour: raise --speed");
        let rate = case.load.rate_per_sec().unwrap_or_default();
        ensure!(rate <= MAX_RATE_PER_SEC, "that is {rate} requests a second: lower --speed");
        Ok(case)
    }

    /// The case must be at the recorded speed. Its rate is the window's mean, rounded up.
    pub fn at_speed(&self, case: &Case, speed: f64) -> Case {
        let whole_ms =
            |time: Duration| Duration::from_millis(time.div_f64(speed).as_millis() as u64);
        let mut case = Case {
            load: Load::RatePerSec((self.load.rate_per_sec() * speed).ceil() as u32),
            rate_connections: case.rate_connections.or(Some(REPLAY_CONNECTIONS)),
            timing: Timing {
                duration: whole_ms(self.load.length() + Duration::from_micros(999)).max(MIN_WINDOW),
                warmup: Some(self.load.window.start.div_f64(speed)),
                speed,
                ..case.timing
            },
            ..case.clone()
        };
        if let Some((server, replay)) = case.server.as_mut().zip(case.replay.as_mut())
            && speed != 1.0
        {
            server.flags.push(format!("--speed={speed}"));
            server.other_settings =
                format!("{} speed={speed}", server.other_settings).trim().into();
            replay.speed = speed;
            replay.control = None;
        }
        case
    }

    /// Returns the rate at which the window is as short as it may be.
    pub fn max_rate_per_sec(&self) -> u32 {
        let speed = self.load.length().div_duration_f64(MIN_WINDOW).max(1.0);
        ((self.load.rate_per_sec() * speed).ceil() as u32).min(MAX_RATE_PER_SEC)
    }
}

/// Returns the edits and the strategy of each change. The user's edits take the place of the
/// suggested ones, and so do their strategies.
fn choose_changes(
    given: &ReplayFlags,
    server: &ServerFlags,
    remedies: &[Remedy],
    recorded: Strategy,
) -> Result<Vec<(Vec<Edit>, Strategy)>> {
    let mut alone = given_edits(given, server)?;
    if given.has_strategies {
        return cross(alone, values::strategies(&server.strategies));
    }
    let mut with_strategy = [vec![Vec::new()], alone.clone()].concat();
    if alone.iter().all(Vec::is_empty) {
        alone = changes::edits(remedies);
        with_strategy.extend(alone.last().cloned());
    }
    Ok([cross(alone, vec![recorded])?, cross(with_strategy, changes::strategies(remedies))?]
        .concat())
}

fn change(
    load: &RecordedLoad,
    recorded: &RecordedStrategy,
    mut edits: Vec<Edit>,
    strategy: Strategy,
) -> Vec<Edit> {
    let is_kept = strategy == recorded.strategy;
    edits.retain(|edit| match edit {
        Edit::PoolSize(size) => {
            strategy.max_connections(2) > 1 && !(is_kept && *size == recorded.pool_size)
        }
        _ => true,
    });
    if !is_kept {
        // A writer beside readers needs WAL mode.
        let needs_wal = matches!(strategy, Strategy::Split | Strategy::PoolWriter);
        edits.extend(changes::wal(load).filter(|_| needs_wal));
        edits.push(Edit::Strategy(strategy.to_string()));
    }
    distinct(edits)
}

/// Returns each combination of the edits that the flags ask for.
fn given_edits(given: &ReplayFlags, server: &ServerFlags) -> Result<Vec<Vec<Edit>>> {
    let mut flags = server.server_flags.clone();
    let moved = flags.extract_if(.., |flag| flag == AWAITS_OUTSIDE).map(|_| Edit::AwaitsOutside);
    let mut always = Vec::from_iter(moved.chain(given.setup_sql.clone().map(Edit::SetupSql)));
    always.extend((!flags.is_empty()).then_some(Edit::ServerFlags(flags)));
    let mut all = vec![always];
    let chunks = server.sweeps.chunks.iter().map(|chunk| chunk.repeats().map(Edit::Chunks));
    let pool_sizes = server.sweeps.pool_sizes.iter().map(|size| Some(Edit::PoolSize(size.0)));
    for values in [Vec::from_iter(chunks), Vec::from_iter(pool_sizes)] {
        if !values.is_empty() {
            let add = |(edits, edit): (Vec<_>, Option<_>)| edits.into_iter().chain(edit).collect();
            all = cross(all, values)?.into_iter().map(add).collect();
        }
    }
    Ok(all)
}

fn flags(edit: &Edit) -> Vec<String> {
    vec![match edit {
        Edit::Pragma(pragma) => format!("--pragma={pragma}"),
        Edit::SetupSql(sql) => format!("--setup-sql={sql}"),
        Edit::PoolSize(size) => format!("--pool-size={size}"),
        Edit::Chunks(size) => format!("--chunks={size}"),
        Edit::AwaitsOutside => AWAITS_OUTSIDE.to_owned(),
        Edit::ServerFlags(flags) => return flags.clone(),
        Edit::Strategy(_) => return Vec::new(),
    }]
}
