//! The objects of one run, as JSON, in which no text of the user's can become structure. Pure.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Cluster, PodFile};

pub const START_ANNOTATION: &str = "rosetta-bench/start-at";
pub const CONTAINER: &str = "shard";
pub const RUN_LABEL: &str = "app.kubernetes.io/instance";
/// The kubelet keeps this file equal to the start annotation.
pub const START_FILE: &str = "/run/start/at";
pub const READY_FILE: &str = "/tmp/ready";
const APP: &str = "rosetta-loadtest";
/// The Dockerfile creates this user.
const USER_ID: u32 = 10_001;
/// If we are killed before we can delete the Job, the cluster does so this long after it ends.
const KEEP_SECS: u32 = 600;

/// A kind of object that carries files to the pods.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    ConfigMap,
    Secret,
}

impl Store {
    pub const ALL: [Self; 2] = [Self::ConfigMap, Self::Secret];

    pub fn kind(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }

    pub fn folder(self) -> String {
        format!("/run/{}", self.volume_name())
    }

    fn volume_name(self) -> String {
        self.kind().to_lowercase()
    }

    fn volume(self, name: &str) -> Value {
        match self {
            Self::ConfigMap => json!({ "name": self.volume_name(), "configMap": { "name": name } }),
            Self::Secret => json!({ "name": self.volume_name(), "secret": { "secretName": name } }),
        }
    }

    /// The object goes when its Job does. Without a Job it is only shown, so secrets are hidden.
    pub fn object(self, name: &str, files: &[PodFile], job_uid: Option<&str>) -> Value {
        let own = files.iter().filter(|file| file.store == self);
        let is_hidden = self == Self::Secret && job_uid.is_none();
        let text = |file: &PodFile| json!(if is_hidden { "(hidden)" } else { &file.text });
        let data: Map<_, _> = own.map(|file| (file.name.clone(), text(file))).collect();
        let mut object =
            json!({ "apiVersion": "v1", "kind": self.kind(), "metadata": metadata(name) });
        object[if self == Self::Secret { "stringData" } else { "data" }] = data.into();
        if let Some(uid) = job_uid {
            object["metadata"]["ownerReferences"] =
                json!([{ "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid }]);
        }
        object
    }
}

fn labels(name: &str) -> Value {
    json!({ "app.kubernetes.io/name": APP, RUN_LABEL: name })
}

fn metadata(name: &str) -> Value {
    json!({ "name": name, "labels": labels(name) })
}

/// `flags` are those of `run`, but for the shard.
pub fn job(cluster: &Cluster, name: &str, flags: &[String], deadline: Duration) -> Value {
    let mut volumes = vec![
        json!({ "name": "tmp", "emptyDir": {} }),
        json!({ "name": "start", "downwardAPI": { "items": [{
            "path": "at",
            "fieldRef": { "fieldPath": format!("metadata.annotations['{START_ANNOTATION}']") },
        }] } }),
    ];
    volumes.extend(cluster.stores().map(|store| store.volume(name)));
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata(name),
        "spec": {
            "completionMode": "Indexed",
            "completions": cluster.pod_count,
            "parallelism": cluster.pod_count,
            // A second try would send at the wrong time. `backoffLimit` would end the other shards.
            "backoffLimitPerIndex": 0,
            "activeDeadlineSeconds": deadline.as_secs(),
            "ttlSecondsAfterFinished": KEEP_SECS,
            "template": {
                "metadata": { "labels": labels(name) },
                "spec": {
                    "restartPolicy": "Never",
                    "terminationGracePeriodSeconds": 5,
                    "automountServiceAccountToken": false,
                    "enableServiceLinks": false,
                    "securityContext": {
                        "runAsNonRoot": true,
                        "runAsUser": USER_ID,
                        "runAsGroup": USER_ID,
                        "seccompProfile": { "type": "RuntimeDefault" },
                    },
                    "topologySpreadConstraints": [{
                        "maxSkew": 1,
                        "topologyKey": "kubernetes.io/hostname",
                        "whenUnsatisfiable": "ScheduleAnyway",
                        "labelSelector": { "matchLabels": labels(name) },
                    }],
                    "affinity": away_from_the_mock(),
                    "containers": [container(cluster, flags, deadline)],
                    "volumes": volumes,
                },
            },
        },
    })
}

fn away_from_the_mock() -> Value {
    json!({ "podAntiAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [{
        "weight": 100,
        "podAffinityTerm": {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": { "matchLabels": { "app.kubernetes.io/name": "rosetta-mock" } },
        },
    }] } })
}

/// A node would go on running the image that it has, though the tag has been pushed again. Nobody
/// can push a name without a registry or an owner: such an image was loaded into the nodes.
fn pull_policy(image: &str) -> &'static str {
    if image.contains('/') && !image.starts_with("localhost/") { "Always" } else { "IfNotPresent" }
}

fn container(cluster: &Cluster, flags: &[String], deadline: Duration) -> Value {
    let shard = format!("--shard=$(JOB_COMPLETION_INDEX)/{}", cluster.pod_count);
    let own = ["run", "--in-pod", "--output=/tmp/results", &shard].map(String::from);
    // Kubernetes expands $(NAME) in arguments, and reads $$ as $.
    let arguments: Vec<_> =
        own.into_iter().chain(flags.iter().map(|flag| flag.replace('$', "$$"))).collect();
    let mut mounts = vec![
        json!({ "name": "tmp", "mountPath": "/tmp" }),
        json!({ "name": "start", "mountPath": "/run/start" }),
    ];
    let mount = |store: Store| json!({ "name": store.volume_name(), "mountPath": store.folder() });
    mounts.extend(cluster.stores().map(mount));
    json!({
        "name": CONTAINER,
        "image": cluster.image,
        "imagePullPolicy": pull_policy(&cluster.image),
        "command": [APP],
        "args": arguments,
        // No CPU limit: throttling would show as the server's latency.
        "resources": { "requests": { "cpu": "500m", "memory": "256Mi" } },
        // Unlike a readiness probe, this one stops before the measurement.
        "startupProbe": {
            "exec": { "command": ["test", "-e", READY_FILE] },
            "periodSeconds": 1,
            "timeoutSeconds": 5,
            "failureThreshold": deadline.as_secs(),
        },
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
        "volumeMounts": mounts,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_image_is_pulled_again_if_it_has_a_registry() {
        let pushed = ["registry.example.com/bench:1", "me/bench:1", "localhost:5000/bench:1"];
        assert_eq!(pushed.map(super::pull_policy), ["Always"; 3]);
        assert_eq!(["bench:1", "localhost/bench:1"].map(super::pull_policy), ["IfNotPresent"; 2]);
    }
}
