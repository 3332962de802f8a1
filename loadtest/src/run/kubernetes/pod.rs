//! A pod's state, from what the API says of it and from its log. Pure.

use anyhow::{Context, Result};
use serde_json::Value;

use super::manifest::CONTAINER;
use crate::record::Record;
use crate::text::excerpt;

/// Starts the line of a pod's log that holds its record.
pub const RECORD_MARKER: &str = "shard-record: ";
const INDEX_ANNOTATION: &str = "batch.kubernetes.io/job-completion-index";
/// Any other reason for which a container waits is a fault, such as `ErrImagePull`.
const NORMAL_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];
const MAX_REASON_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// The text says what the pod waits for.
    Starting(String),
    /// The pod waits for the start time, or is sending.
    Running,
    CannotStart(String),
    /// The text is the reason, such as `OOMKilled, exit code 137`.
    Ended(String),
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub name: String,
    pub index: u32,
    pub state: State,
}

impl Pod {
    pub fn parse(pod: &Value) -> Option<Self> {
        let metadata = &pod["metadata"];
        Some(Self {
            name: metadata["name"].as_str()?.to_owned(),
            index: metadata["annotations"][INDEX_ANNOTATION].as_str()?.parse().ok()?,
            state: state(pod),
        })
    }
}

fn state(pod: &Value) -> State {
    let status = &pod["status"];
    // A service mesh may add containers of its own, before ours.
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    let container = containers.find(|each| each["name"] == CONTAINER).unwrap_or(&Value::Null);
    let waiting = &container["state"]["waiting"];
    let terminated = &container["state"]["terminated"];
    let condition = |kind: &str, truth: &str| {
        let mut conditions = status["conditions"].as_array()?.iter();
        conditions.find(|condition| condition["type"] == kind && condition["status"] == truth)
    };
    if let Some(disruption) = condition("DisruptionTarget", "True") {
        State::Ended(reason(disruption))
    } else if pod["metadata"]["deletionTimestamp"].is_string() {
        State::Ended("it was deleted".to_owned())
    } else if status["phase"] == "Failed" && status["reason"].is_string() {
        State::Ended(reason(status))
    } else if terminated.is_object() {
        State::Ended(format!("{}, exit code {}", reason(terminated), terminated["exitCode"]))
    } else if waiting["reason"].as_str().is_some_and(|reason| !NORMAL_WAITS.contains(&reason)) {
        State::CannotStart(reason(waiting))
    } else if container["started"] == true {
        State::Running
    } else if let Some(unscheduled) = condition("PodScheduled", "False") {
        // A cluster that scales itself may yet add a node.
        State::Starting(reason(unscheduled))
    } else if container["state"]["running"].is_object() {
        State::Starting("preparing its requests".to_owned())
    } else {
        State::Starting("creating its container".to_owned())
    }
}

/// Quotes any API object that has a `reason` and a `message`.
pub fn reason(object: &Value) -> String {
    let words = ["reason", "message"].iter().filter_map(|key| object[key].as_str());
    excerpt(&words.collect::<Vec<_>>().join(": "), MAX_REASON_CHARS)
}

/// The error quotes the log's own error, if it has one.
pub fn record_in(log: &str) -> Result<Record> {
    let json = log.lines().find_map(|line| line.strip_prefix(RECORD_MARKER));
    let json =
        json.with_context(|| match log.lines().find(|line| line.starts_with("error: ")) {
            Some(line) => excerpt(line, MAX_REASON_CHARS),
            None => "its log holds no result".to_owned(),
        })?;
    serde_json::from_str(json).context("the result in its log is cut off, or of another version")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_state_has_its_reason() {
        let sidecar = json!({ "name": "istio-proxy", "started": true, "state": { "running": {} } });
        let of = |mut container: Value| {
            container["name"] = CONTAINER.into();
            state(&json!({ "status": { "containerStatuses": [sidecar, container] } }))
        };
        let waiting = |reason| json!({ "state": { "waiting": { "reason": reason } } });
        assert!(matches!(of(waiting("ContainerCreating")), State::Starting(_)));
        assert_eq!(of(waiting("ErrImagePull")), State::CannotStart("ErrImagePull".to_owned()));
        assert_eq!(of(json!({ "started": true, "state": { "running": {} } })), State::Running);
        assert_eq!(
            of(json!({ "state": { "terminated": { "reason": "OOMKilled", "exitCode": 137 } } })),
            State::Ended("OOMKilled, exit code 137".to_owned())
        );
        let evicted = json!({ "phase": "Failed", "reason": "Evicted", "message": "low\nmemory" });
        assert_eq!(
            state(&json!({ "status": evicted })),
            State::Ended("Evicted: low memory".into())
        );
        let full = json!({ "type": "PodScheduled", "status": "False", "message": "no cpu" });
        let unscheduled = state(&json!({ "status": { "conditions": [full] } }));
        assert_eq!(unscheduled, State::Starting("no cpu".to_owned()));
    }

    #[test]
    fn a_log_without_a_whole_record_is_an_error() {
        let cause = |log| record_in(log).unwrap_err().to_string();
        assert_eq!(cause("1 run(s)\nerror: no route\n"), "error: no route");
        assert!(cause("shard-record: {\"runs\":[").contains("cut off"));
    }
}
