//! One run's Job, from its creation to its removal.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::kubectl::Kubectl;
use super::manifest::{CONTAINER, RUN_LABEL, START_ANNOTATION};
use super::pod::{self, Pod, State};
use crate::interrupt;
use crate::record::Record;
use crate::run::shard;

pub const START_DEADLINE: Duration = Duration::from_secs(300);
/// The start time needs this long to reach every pod.
const START_LEAD: Duration = Duration::from_secs(4);
/// kubectl annotates the pods one after another, and limits its own rate.
const START_LEAD_PER_POD: Duration = Duration::from_millis(300);
const POLL: Duration = Duration::from_secs(1);
/// After this long without all its pods, the Job's events are asked why.
const CREATION_TIME: Duration = Duration::from_secs(10);
/// The API server may be away for this many polls in a row.
const MAX_FAILED_POLLS: u32 = 3;

/// A Job in the cluster. Dropping it deletes its objects.
pub struct Job {
    kubectl: Kubectl,
    name: String,
    /// The objects that were created, each as `kind/name`.
    objects: Vec<String>,
}

impl Job {
    pub fn new(kubectl: Kubectl, name: String) -> Self {
        Self { kubectl, name, objects: Vec::new() }
    }

    /// Returns the new object's uid.
    pub fn create(&mut self, object: &Value) -> Result<String> {
        // Listed first, since it may exist even if kubectl fails.
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        self.objects.push(format!("{kind}/{}", self.name));
        // `apply` would copy the object into an annotation, which holds only 256 KiB.
        let created = self.kubectl.json(&["create", "--filename=-"], Some(object))?;
        Ok(created["metadata"]["uid"].as_str().context("kubectl create gave no uid")?.to_owned())
    }

    /// Shows the pods to `look` until it has an answer. `None` once the deadline has passed.
    fn watch<T>(
        &self,
        deadline: Instant,
        mut look: impl FnMut(Vec<Pod>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let selector = format!("--selector={RUN_LABEL}={}", self.name);
        let mut failures = 0;
        while Instant::now() < deadline {
            interrupt::sleep_until(Instant::now() + POLL)?;
            match self.kubectl.json(&["get", "pods", &selector], None) {
                Ok(list) => {
                    failures = 0;
                    let items = list["items"].as_array().into_iter().flatten();
                    if let Some(answer) = look(items.filter_map(Pod::parse).collect())? {
                        return Ok(Some(answer));
                    }
                }
                Err(error) if failures == MAX_FAILED_POLLS => return Err(error),
                Err(_) => failures += 1,
            }
        }
        Ok(None)
    }

    /// One pod for each index, all ready to send. Nothing is sent if one cannot start.
    pub fn ready_pods(&self, count: u32, note: &dyn Fn(&str)) -> Result<Vec<Pod>> {
        let began = Instant::now();
        let mut status = String::new();
        let ready = self.watch(began + START_DEADLINE, |pods| {
            if pods.len() < count as usize && began.elapsed() > CREATION_TIME {
                self.ensure_pods_are_allowed()?;
            }
            // An index may get two pods. The second is never told to start.
            let mut ready = BTreeMap::new();
            let mut wait = String::new();
            for pod in pods {
                match &pod.state {
                    State::Running => drop(ready.insert(pod.index, pod)),
                    State::Starting(reason) => wait = format!("; shard {}: {reason}", pod.index),
                    State::CannotStart(reason) => bail!("pod {} cannot start: {reason}", pod.name),
                    State::Ended(_) => {
                        let cause =
                            self.record(&pod)?.body.runs().last().map(|run| run.row.error.clone());
                        bail!("pod {} ended early: {}", pod.name, cause.unwrap_or_default());
                    }
                }
            }
            let now = format!("{} of {count} pods are ready{wait}", ready.len());
            if now != status {
                status = now;
                note(&status);
            }
            Ok((ready.len() == count as usize).then(|| ready.into_values().collect()))
        })?;
        ready.with_context(|| format!("after {} s, only {status}", START_DEADLINE.as_secs()))
    }

    /// A quota or an admission policy leaves no pod to ask.
    fn ensure_pods_are_allowed(&self) -> Result<()> {
        let selector =
            format!("--field-selector=involvedObject.name={},reason=FailedCreate", self.name);
        // A user who may not read events still gets the deadline.
        let events = self.kubectl.json(&["get", "events", &selector], None).unwrap_or_default();
        match events["items"].get(0) {
            Some(event) => bail!("the Job cannot create its pods: {}", pod::reason(event)),
            None => Ok(()),
        }
    }

    /// Tells the pods when to start, and returns how long that is from now.
    pub fn start(&self, pods: &[Pod]) -> Result<Duration> {
        let time = SystemTime::now() + START_LEAD + START_LEAD_PER_POD * pods.len() as u32;
        let annotation = format!("{START_ANNOTATION}={}", shard::format_time(time));
        let names: Vec<_> = pods.iter().map(|pod| pod.name.as_str()).collect();
        self.kubectl.run(&[&["annotate", "pods"], &names[..], &[&annotation]].concat(), None)?;
        Ok(time.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// Each pod's record, or why it has none. A pod's log is read as soon as it ends, since a
    /// cluster may remove its node then.
    pub fn results(
        &self,
        mut running: Vec<Pod>,
        deadline: Instant,
    ) -> Result<Vec<(Pod, Result<Record>)>> {
        let mut results = Vec::new();
        self.watch(deadline, |pods| {
            for pod in &mut running {
                let now = pods.iter().find(|listed| listed.name == pod.name);
                let gone = || State::Ended("it was deleted".to_owned());
                pod.state = now.map_or_else(gone, |listed| listed.state.clone());
            }
            for pod in running.extract_if(.., |pod| matches!(pod.state, State::Ended(_))) {
                let record = self.record(&pod);
                results.push((pod, record));
            }
            Ok(running.is_empty().then_some(()))
        })?;
        for pod in running {
            let error = anyhow::anyhow!("pod {} did not end by its deadline", pod.name);
            results.push((pod, Err(error)));
        }
        Ok(results)
    }

    fn record(&self, pod: &Pod) -> Result<Record> {
        let reason = if let State::Ended(reason) = &pod.state { reason.as_str() } else { "" };
        let log = self.kubectl.run(&["logs", &pod.name, "--container", CONTAINER], None);
        log.and_then(|log| pod::record_in(&log))
            .with_context(|| format!("pod {} ended ({reason})", pod.name))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // The deletion is in the foreground, so that no pod still sends load once this returns.
        let mut arguments = vec!["delete", "--ignore-not-found", "--cascade=foreground"];
        arguments.extend(self.objects.iter().map(String::as_str));
        if let Err(error) = self.kubectl.run(&arguments, None) {
            eprintln!("These may be left in the cluster: {} ({error:#})", self.objects.join(" "));
        }
    }
}
