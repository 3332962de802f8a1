//! The flags that send a run's load from several hosts.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::own::OwnArgs;
use crate::plan::{MAX_SHARDS, Plan, Position, Subject};
use crate::run::Hosts;
use crate::run::kubernetes::{self, Cluster, PodFile, Store};
use crate::run::shard::{self, Shard, Start, parse_start_time};
use crate::text;
use crate::values::Count;

const HEADING: &str = "Several hosts";

#[derive(Args)]
pub struct HostArgs {
    /// Send one Nth of the load, as shard I from 0; `merge` adds up the results
    #[arg(long, value_name = "I/N", help_heading = HEADING)]
    #[arg(requires = "url", requires = "shard_start", conflicts_with = "export_workload")]
    pub shard: Option<Position>,
    /// When all shards start, such as 2026-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_start_time, help_heading = HEADING)]
    #[arg(requires = "shard", group = "shard_start")]
    start_at: Option<SystemTime>,
    /// Take the start time from the pod's annotation, and print the record
    #[arg(long, hide = true, requires = "shard", group = "shard_start")]
    pub in_pod: bool,
    /// Send the load from N pods, through kubectl's current context; --dry-run prints the manifests
    #[arg(long, value_name = "N", help_heading = HEADING, requires = "url", requires = "image")]
    #[arg(conflicts_with_all = ["shard", "workload", "export_workload"])]
    pub kubernetes: Option<Count<1, MAX_SHARDS>>,
    /// The pods' image, built from this project's Dockerfile
    #[arg(long, requires = "kubernetes", help_heading = HEADING)]
    image: Option<String>,
}

impl HostArgs {
    pub fn hosts(&self, plan: &Plan, own: &OwnArgs, is_search: bool) -> Result<Hosts> {
        let Some(remote) = plan.subject.remote() else { return Ok(Hosts::This) };
        if let Some(position) = self.shard {
            ensure!(
                !is_search && plan.runs().count() == 1,
                "--start-at times one run: give --shard to `run`, without a sweep or --repeats"
            );
            plan.cases().try_for_each(|case| shard::check_division(case, position.count))?;
            let start = self.start_at.map_or_else(announced_start, Start::At);
            return Ok(Hosts::Shard(Shard { position, start, url: remote.url.to_string() }));
        }
        let Some(Count(pod_count)) = self.kubernetes else { return Ok(Hosts::This) };
        let image = self.image.as_deref().map(str::trim).filter(|image| !image.is_empty());
        let image = image.context("--image is empty")?.to_owned();
        let mut flags = Vec::new();
        for (flag, url) in
            [("--url", Some(&remote.url)), ("--admin-url", remote.admin_url.as_ref())]
        {
            let Some(url) = url else { continue };
            ensure!(!url.is_loopback(), "in a pod, {url} is the pod itself: give {flag} a Service");
            flags.push(format!("{flag}={url}"));
        }
        let mut files = Vec::new();
        for (flag, file) in pod_files(plan, own)? {
            flags.push(format!("{flag}{}", file.path()));
            files.push(file);
        }
        let cluster = Cluster { pod_count, image, flags, files };
        plan.cases().try_for_each(|case| cluster.check(case))?;
        Ok(Hosts::Pods(cluster))
    }
}

/// Each with the start of the flag that names it.
fn pod_files(plan: &Plan, own: &OwnArgs) -> Result<Vec<(&'static str, PodFile)>> {
    let file = |store, name: &str, text| PodFile { store, name: name.to_owned(), text };
    let mut files = Vec::new();
    for (flag, name, path) in
        [("--requests=", "requests.toml", &own.requests), ("--cacert=", "ca.pem", &own.cacert)]
    {
        if let Some(path) = path {
            files.push((flag, file(Store::ConfigMap, name, text::read(path)?)));
        }
    }
    if let Subject::Service { access, .. } = &plan.subject
        && !own.headers.is_empty()
    {
        files.push(("--header=@", file(Store::Secret, "headers", access.headers.join("\n"))));
    }
    Ok(files)
}

fn announced_start() -> Start {
    let [ready_file, time_file] = [kubernetes::READY_FILE, kubernetes::START_FILE].map(Into::into);
    Start::Announced { ready_file, time_file }
}
