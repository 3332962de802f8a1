//! The flags that send a run's load from several hosts.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use clap::Args;
use own_workload::{RequestFile, RowSource};

use super::own::OwnArgs;
use crate::plan::{MAX_SHARDS, Plan, Position, Subject};
use crate::run::Hosts;
use crate::run::kubernetes::{Cluster, PodFile, Store};
use crate::run::shard::{self, Shard, parse_start_time};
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
        let Some(remote) = plan.subject.remote() else { return Ok(Hosts::Here(None)) };
        if let Some(position) = self.shard {
            ensure!(
                !is_search && plan.runs().count() == 1,
                "--start-at times one run: give --shard to `run`, without a sweep or --repeats"
            );
            plan.cases().try_for_each(|case| shard::check_division(case, position.count))?;
            let url = remote.url.to_string();
            return Ok(Hosts::Here(Some(Shard { position, start_at: self.start_at, url })));
        }
        let Some(Count(pod_count)) = self.kubernetes else { return Ok(Hosts::Here(None)) };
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
        let files = pod_files(plan, own, &mut flags)?;
        let cluster = Cluster { pod_count, image, flags, files };
        plan.cases().try_for_each(|case| cluster.check(case))?;
        Ok(Hosts::Pods(cluster))
    }
}

/// Returns the files that pods need, and adds the flags that name them.
fn pod_files(plan: &Plan, own: &OwnArgs, flags: &mut Vec<String>) -> Result<Vec<PodFile>> {
    let mut files = Vec::new();
    let (Subject::Service { file, access, .. }, Some(path)) = (&plan.subject, &own.requests) else {
        return Ok(files);
    };
    let has_headers = file.requests.iter().any(|request| !request.headers.is_empty());
    let store = if has_headers { Store::Secret } else { Store::ConfigMap };
    let requests = for_pods(path, file, &mut files)?;
    let mut pass = |flag: &str, store, name, text| {
        flags.push(flag.to_owned() + &add(&mut files, store, name, text))
    };
    pass("--requests=", store, "requests.toml", requests);
    if let Some(path) = &access.cacert {
        pass("--cacert=", Store::ConfigMap, "ca.pem", text::read(path)?);
    }
    if !access.headers.is_empty() {
        pass("--header=@", Store::Secret, "headers", access.header_lines());
    }
    flags.extend(access.is_insecure.then(|| "--insecure".to_owned()));
    Ok(files)
}

/// Adds a file unless an equal one is there, and returns its path in a pod.
fn add(files: &mut Vec<PodFile>, store: Store, name: &str, text: String) -> String {
    let file = PodFile { store, name: name.to_owned(), text };
    if let Some(same) = files.iter().find(|it| it.store == store && it.text == file.text) {
        return same.path();
    }
    let path = file.path();
    files.push(file);
    path
}

/// Returns the request file with the paths that its data files, which may hold secrets, have in a pod.
fn for_pods(path: &Path, file: &RequestFile, files: &mut Vec<PodFile>) -> Result<String> {
    let text = text::read(path)?;
    let mut table: toml::Table = text.parse()?;
    let typed = table.get_mut("request").and_then(toml::Value::as_array_mut).into_iter().flatten();
    for (typed, request) in typed.zip(&file.requests) {
        let name = &request.entry.name;
        if let Some(RowSource::File(path)) = &request.entry.row_source {
            typed["rows"] =
                add(files, Store::Secret, &format!("{name}.csv"), text::read(path)?).into();
        }
        if let Some(path) = &request.body_file {
            let body = std::fs::read_to_string(path)
                .with_context(|| format!("pods get only text, and not {}", path.display()))?;
            typed["body_file"] = add(files, Store::Secret, &format!("{name}.body"), body).into();
        }
    }
    Ok(if files.is_empty() { text } else { table.to_string() })
}
