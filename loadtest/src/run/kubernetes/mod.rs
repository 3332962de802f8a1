//! Runs a case's shards as an Indexed Job, and merges their results.

mod job;
mod kubectl;
mod manifest;
mod pod;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use job::{Job, START_DEADLINE};
use kubectl::Kubectl;
pub use manifest::{READY_FILE, START_FILE, Store};
pub use pod::RECORD_MARKER;
use rosetta_results::settings::LOAD_SETTINGS;
use serde_json::{Value, json};

use crate::plan::{Case, Load, Plan, Subject, Timing};
use crate::progress::whole_seconds;
use crate::run::blank::load_columns;
use crate::run::shard;
use crate::run::shard::merge::{Input, Merged, merge};

/// A result travels in its pod's log, of which the kubelet keeps 10 MiB. A second of an overloaded
/// run takes up to 15 kB.
const MAX_DURATION: Duration = Duration::from_secs(600);
/// A ConfigMap or a Secret holds no more.
const MAX_STORE_BYTES: usize = 1 << 20;
/// A write delay may lengthen the warm-up, and oha needs time to write out its results.
const END_MARGIN: Duration = Duration::from_secs(300);

/// A file that every pod gets.
pub struct PodFile {
    pub store: Store,
    pub name: String,
    pub text: String,
}

impl PodFile {
    /// Returns the file's path in a pod.
    pub fn path(&self) -> String {
        format!("{}/{}", self.store.folder(), self.name)
    }
}

pub struct Cluster {
    pub pod_count: u32,
    pub image: String,
    /// The flags that name the server and the files.
    pub flags: Vec<String>,
    pub files: Vec<PodFile>,
}

impl Cluster {
    pub fn check(&self, case: &Case) -> Result<()> {
        ensure!(
            case.timing.duration <= MAX_DURATION,
            "a pod's log holds the result of at most {}: lower --duration, and use --repeats",
            whole_seconds(MAX_DURATION)
        );
        for store in Store::ALL {
            let files = self.files.iter().filter(|file| file.store == store);
            ensure!(
                files.map(|file| file.name.len() + file.text.len()).sum::<usize>()
                    <= MAX_STORE_BYTES,
                "the pods' files are over the 1 MiB that a {} holds",
                store.kind()
            );
        }
        shard::check_division(case, self.pod_count)
    }

    fn stores(&self) -> impl Iterator<Item = Store> {
        Store::ALL.into_iter().filter(|&store| self.files.iter().any(|file| file.store == store))
    }

    fn job(&self, name: &str, plan: &Plan, case: &Case) -> Value {
        let flags = [self.flags.clone(), load_flags(plan, case)].concat();
        manifest::job(self, name, &flags, START_DEADLINE + run_deadline(case))
    }

    /// What [`Self::measure`] would create for each case, with the secrets left out.
    pub fn manifests(&self, plan: &Plan) -> Result<String> {
        let mut items = Vec::new();
        for case in plan.cases() {
            let name = new_name();
            items.push(self.job(&name, plan, case));
            items.extend(self.stores().map(|store| store.object(&name, &self.files, None)));
        }
        let list = json!({ "apiVersion": "v1", "kind": "List", "items": items });
        Ok(serde_json::to_string_pretty(&list)? + "\n")
    }

    /// `note` gets a line whenever there is progress.
    pub fn measure(&self, plan: &Plan, case: &Case, note: &dyn Fn(&str)) -> Result<Merged> {
        // A capacity search comes to rates that no plan has checked.
        self.check(case)?;
        let name = new_name();
        let mut job = Job::new(Kubectl::find()?, name.clone());
        let uid = job.create(&self.job(&name, plan, case))?;
        for store in self.stores() {
            job.create(&store.object(&name, &self.files, Some(&uid)))?;
        }
        note(&format!("Created the Job {name}"));
        let pods = job.ready_pods(self.pod_count, note)?;
        note(&format!("The load starts in {}", whole_seconds(job.start(&pods)?)));
        let mut inputs = Vec::new();
        let mut absences = BTreeMap::new();
        for (pod, record) in job.results(pods, Instant::now() + run_deadline(case))? {
            match record {
                Ok(record) => inputs.push(Input { name: format!("pod {}", pod.name), record }),
                Err(error) => drop(absences.insert(pod.index, format!("{error:#}"))),
            }
        }
        merge(&inputs, absences)
    }
}

/// A pod does one run of one case. Repeats and targets stay here, with the merged figures.
fn load_flags(plan: &Plan, case: &Case) -> Vec<String> {
    // The fields are spelled out, so that a new field cannot be forgotten.
    let Case {
        generator,
        load,
        rate_connections,
        mix,
        recovery_after,
        timing,
        server: _,
        service: _,
        replay: _,
        settings: _,
        placement: _,
    } = case;
    let Timing { duration, warmup, timeout, speed: _ } = *timing;
    let mut flags = vec![match load {
        Load::RatePerSec(total) => format!("--rate={total}"),
        Load::Connections(total) => format!("--connections={total}"),
        Load::ReadersPerDb(total) => format!("--readers={total}"),
    }];
    if let Subject::Rosetta { is_mix_chosen, .. } = plan.subject {
        flags.extend(is_mix_chosen.then(|| format!("--mix={mix}")));
    }
    let columns = load_columns(case, &plan.subject);
    for setting in LOAD_SETTINGS {
        flags.extend((setting.value)(&columns).map(|value| format!("{}={value}", setting.flag())));
    }
    if !matches!(plan.subject, Subject::Service { is_seed_chosen: false, .. }) {
        flags.push(format!("--seed={}", plan.sampling.seed));
    }
    flags.push(format!("--generator={generator}"));
    flags.extend(rate_connections.map(|count| format!("--rate-connections={count}")));
    for (flag, time) in [
        ("duration", Some(duration)),
        ("warmup", warmup),
        ("timeout", timeout),
        ("recovery-after", *recovery_after),
    ] {
        flags.extend(time.map(|time| format!("--{flag}={}", time.as_secs_f64())));
    }
    flags
}

fn run_deadline(case: &Case) -> Duration {
    case.planned_time() + 2 * case.timing.timeout(Duration::ZERO) + END_MARGIN
}

fn new_name() -> String {
    format!("rosetta-loadtest-{:012x}", RandomState::new().hash_one(()) >> 16)
}
