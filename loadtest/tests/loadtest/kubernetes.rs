//! `--kubernetes` without a cluster. `make kubernetes-test` has the rest.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Files, Invocation, wait_for};

/// No test here starts a pod, so nothing is sent to this URL.
const ON_PODS: &str = "run --url http://mock.invalid/$(HOME) --kubernetes 2 --image bench:1";

/// A kubectl that lists one pod, whose container waits for `reason`, and logs its calls.
struct ScriptedKubectl(TempDir);

impl ScriptedKubectl {
    fn with_pod_waiting_for(reason: &str) -> Self {
        let pods = json!({ "items": [{
            "metadata": {
                "name": "first",
                "annotations": { "batch.kubernetes.io/job-completion-index": "0" },
            },
            "status": { "containerStatuses": [
                { "name": "istio-proxy", "started": true, "state": { "running": {} } },
                { "name": "shard", "state": { "waiting": { "reason": reason } } },
            ] },
        }] });
        let folder = TempDir::new().unwrap();
        let script = format!(
            "#!/bin/sh\necho \"$*\" >>\"$0.calls\"\ncase \"$1 $2\" in\n\
             create*) echo '{{\"metadata\": {{\"uid\": \"u\"}}}}';;\n\
             'get pods') echo '{pods}';;\nesac\n"
        );
        fs::write(folder.path().join("kubectl"), script).unwrap();
        fs::set_permissions(folder.path().join("kubectl"), PermissionsExt::from_mode(0o755))
            .unwrap();
        Self(folder)
    }

    fn spawn(&self, flags: &str) -> Invocation {
        let path = self.0.path().to_str().unwrap();
        Invocation::spawn(&format!("{ON_PODS} {flags}"), &[("PATH", path)])
    }

    #[track_caller]
    fn assert_deleted_and_never_started(&self) {
        let calls = fs::read_to_string(self.0.path().join("kubectl.calls")).unwrap();
        let last = calls.lines().last().unwrap();
        assert!(last.starts_with("delete ") && last.contains(" job/rosetta-loadtest-"), "{calls}");
        assert!(!calls.contains("annotate"), "{calls}");
    }
}

fn manifests(flags: &str) -> Vec<Value> {
    let kubectl = ScriptedKubectl::with_pod_waiting_for("nothing");
    let printed = kubectl.spawn(&format!("--dry-run {flags}")).ends_with(0).text("stdout");
    assert!(!kubectl.0.path().join("kubectl.calls").exists());
    serde_json::from_str::<Value>(&printed).unwrap()["items"].as_array().unwrap().clone()
}

fn arguments(job: &Value) -> Vec<&str> {
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    container["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

#[test]
fn each_case_is_a_job_whose_pods_get_only_that_case() {
    let jobs = manifests("--rate 200,400 --mix balance --mix block --repeats 3 --slo-p99 50 -d 7");
    assert_eq!(jobs.len(), 4);
    assert_eq!(
        arguments(&jobs[3])[3..],
        [
            "--shard=$(JOB_COMPLETION_INDEX)/2",
            "--url=http://mock.invalid/$$(HOME)",
            "--rate=400",
            "--mix=block",
            "--skew=0",
            "--burst=1",
            "--working-set=1000",
            "--seed=1",
            "--generator=oha",
            "--duration=7"
        ]
    );
    let spec = &jobs[0]["spec"];
    assert_eq!([&spec["completions"], &spec["backoffLimitPerIndex"]], [2, 0]);
    assert_eq!(spec["template"]["spec"]["securityContext"]["runAsNonRoot"], true);
}

#[test]
fn requests_go_in_a_config_map_and_header_values_are_not_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "[[request]]\nname = \"home\"\npath = \"/\"\n";
    fs::write(&file, text).unwrap();
    let objects = manifests(&format!("--requests {} -H X-Key:hunter2", file.path().display()));
    let [job, config_map, secret] = &objects[..] else { panic!("{objects:?}") };
    assert_eq!(
        arguments(job)[5..7],
        ["--requests=/run/configmap/requests.toml", "--header=@/run/secret/headers"]
    );
    assert_eq!(config_map["data"], json!({ "requests.toml": text }));
    assert_eq!(secret["stringData"], json!({ "headers": "(hidden)" }));
    assert!(!format!("{objects:?}").contains("hunter2"));
}

#[test]
fn rows_and_a_file_with_headers_go_in_the_secret() {
    let request =
        "[[request]]\nname = 'a'\npath = '/{id}'\nrows = 'ids.csv'\nheaders.K = 'hunter2'";
    let files = Files::new(&[("r.toml", request), ("ids.csv", "id\nhunter3")]);
    let objects = manifests(&format!("--requests {files}/r.toml --skew 1"));
    let [job, secret] = &objects[..] else { panic!("{objects:?}") };
    let words = arguments(job);
    assert!(words.contains(&"--requests=/run/secret/requests.toml") && words.contains(&"--skew=1"));
    assert_eq!(secret["stringData"], json!({ "a.csv": "(hidden)", "requests.toml": "(hidden)" }));
    assert!(!format!("{objects:?}").contains("hunter"));
}

#[test]
fn a_pod_that_cannot_start_fails_the_run_with_its_reason() {
    let kubectl = ScriptedKubectl::with_pod_waiting_for("ErrImagePull");
    let row = kubectl.spawn("--slo-p99 1s").ends_with(1).rows().remove(0);
    assert_eq!(row.0["error"], "pod first cannot start: ErrImagePull");
    kubectl.assert_deleted_and_never_started();
}

#[test]
fn ctrl_c_deletes_the_job() {
    let kubectl = ScriptedKubectl::with_pod_waiting_for("ContainerCreating");
    let run = kubectl.spawn("");
    wait_for("progress", || {
        run.assert_running();
        run.text("stderr").contains("0 of 2 pods are ready").then_some(())
    });
    let pid = rustix::process::Pid::from_child(&run.child);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    run.ends_with(130);
    kubectl.assert_deleted_and_never_started();
}

#[test]
fn what_pods_cannot_do_is_refused() {
    let kubectl = ScriptedKubectl::with_pod_waiting_for("nothing");
    for (flags, cause) in [
        ("--admin-url 127.0.0.1:9090", "is the pod itself"),
        ("--duration 11m", "lower --duration"),
        ("--rate 9", "divided among 2 shards"),
    ] {
        let message = kubectl.spawn(&format!("--dry-run {flags}")).ends_with(2).text("stderr");
        assert!(message.contains(cause), "{message}");
    }
}
