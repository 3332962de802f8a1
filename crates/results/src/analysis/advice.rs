//! What each warning means, and what this user can do about it. A remedy names only flags that the
//! command behind the record accepts.

use rosetta_protocol::options::Start;

use super::{Comparison, StrategyRuns, format, metric};
use crate::lists::{distinct, group_by};
use crate::record::{Body, EndpointFigures, Record, Run, Warning};
use crate::text::one_line;

const MAX_REPEAT_RATIO: f64 = 2.0;
const MAX_NAMED: usize = 4;

/// The kind of command that made a record.
struct Origin {
    /// We started the server, so its flags can be changed.
    is_own_server: bool,
    /// The load test started a user's service with `--service`.
    is_service: bool,
    /// The requests came from `--sql` or `--requests`.
    is_own_workload: bool,
    is_replay: bool,
    is_recording: bool,
    is_search: bool,
    is_sharded: bool,
    starts_fresh: bool,
    is_server_cpu_known: bool,
}

impl Origin {
    fn of(record: &Record) -> Self {
        let any = |has: fn(&Run) -> bool| record.body.runs().iter().any(has);
        Self {
            is_own_server: any(|run| !run.server_flags.is_empty()),
            is_service: any(|run| run.is_service && !run.server_cpus.is_empty()),
            is_own_workload: any(|run| run.is_own_workload),
            is_replay: any(|run| run.row.conditions.is_replay()),
            is_recording: any(|run| run.replay.is_some()),
            is_search: matches!(record.body, Body::Search { .. }),
            is_sharded: any(|run| run.shard.is_some() || run.row.conditions.shards > Some(1)),
            starts_fresh: any(|run| run.row.conditions.start.is(Start::Fresh)),
            is_server_cpu_known: any(|run| run.row.figures.server_cpu_pct.is_some()),
        }
    }

    fn can_repeat(&self) -> bool {
        !self.is_search && !self.is_sharded
    }
}

/// Gives a sentence on what happened, and one with the remedy.
#[rustfmt::skip]
fn explain(warning: Warning, origin: &Origin) -> [&'static str; 2] {
    match warning {
        Warning::GeneratorSaturated => [
            "The generator was saturated or late, so the server may be faster than shown.",
            if origin.is_sharded { "Divide the load among more hosts." }
            else { "Stop other programs, or give it more cores (--load-cpus)." }],
        Warning::SharedCoresFull if !origin.is_server_cpu_known => [
            "The generator's cores were full, whether with the server or with other programs, so \
             the server may be faster than shown.",
            "Stop other programs, or send the load from another machine."],
        Warning::SharedCoresFull => [
            "The server and the generator filled the cores that they share, so each slowed the \
             other.",
            if origin.is_own_server || origin.is_service { "Pin them apart (--server-cpus, --load-cpus)." }
            else { "Send the load from another machine." }],
        Warning::NeverSent => [
            "Requests queued for a connection too long, and count as missed; \
             requests/s may be late answers to earlier ones.",
            if origin.is_search { "That is usual above a server's capacity." }
            else if origin.is_replay { "Lower --speed, or raise --rate-connections." }
            else { "Lower --rate, or raise --rate-connections." }],
        Warning::ConnectionsBusy => [
            "Over 1% of requests waited for one of the generator's connections, so the server may \
             be faster than shown.",
            "Raise --rate-connections."],
        Warning::TimedOut => [
            "Some requests timed out or lost their connection, and count as missed.",
            "Raise --timeout to see how long they take."],
        Warning::FewSamples => [
            "Fewer than 1,000 requests are too few for a p99.",
            if origin.is_replay { "Replay more of a log." } else { "Raise --duration or the load." }],
        Warning::FewRounds => [
            "Fewer than 20 sync rounds were due, so write completion is coarse.",
            "Raise --duration."],
        Warning::RequestsFailed => [
            "Some requests got a status that was not expected, and count as missed.",
            "Send one by itself to see the answer."],
        Warning::SyncFailed => [
            "Sync writes failed.", "Check the disk, and run the server by itself to read its log."],
        Warning::WalGrowing => [
            "The WAL grew and no checkpoint ended in the window, so their cost is not in the \
             figures.",
            if origin.is_recording { "Record for longer." }
            else if origin.is_own_server && origin.starts_fresh { "Use --start aged, or raise --duration." }
            else if !origin.is_own_server || origin.is_own_workload { "Raise --duration." }
            else { "Raise --dbs or --duration." }],
        Warning::Unsteady => [
            "The end of the window differs from its start, so a longer run may end elsewhere.",
            "See the charts over time, and raise --warmup or --duration."],
        Warning::SampleRepeats => [
            "There were more requests than sampled blocks or rows, so they touched less \
             than the working set and caches did better than they would.",
            if origin.can_repeat() { "Lower --duration, and use --repeats." }
            else { "Lower --duration." }],
        Warning::Steal => [
            "The host took over 1% of this virtual machine's CPU time (steal), which lengthens \
             the tail.",
            "Measure again, or on dedicated cores."],
        Warning::Tmpfs => [
            "The store was on tmpfs, where fsync is free.",
            if origin.is_own_server { "Set TMPDIR to a folder on a disk." }
            else { "Give the server a folder on a disk." }],
        Warning::DebugBuild => [
            "The server is a debug build, many times slower than a release.",
            "Measure a release build."],
        Warning::ShardMissing => [
            "A shard is missing, and its requests count as unanswered. The others may have met \
             less than the whole load.",
            "Measure again."],
        Warning::ShardLate => [
            "The shards started over 0.5 s apart, so the server had less than the whole load for \
             part of the window, and may be slower than shown.",
            "Check the hosts' clocks, and agree on a later start."],
        Warning::NoRows => [
            "Over a tenth of a route's requests had no captured row and were not sent, so the load \
             was lighter than asked.",
            "Raise `before` or `weight` of the request that gives the rows."],
        Warning::Partial => [
            "The run was interrupted, so its figures are partial and pass no target or gate.",
            "Measure again."],
    }
}

fn remedy_for_status(status: u16, origin: &Origin) -> &'static str {
    let is_request_file = origin.is_own_workload && !origin.is_own_server;
    match status {
        401 | 403 if is_request_file => "Give valid credentials with --header.",
        401 | 403 | 407 => "Measure the server at an address that needs no credentials.",
        200..500 if origin.is_replay => "The log has another status, or none: start from its data.",
        200..400 if is_request_file => "If that is right, give the request the key `expect`.",
        409 if is_request_file => "If its values repeat, give it a `unique` parameter.",
        300..400 => "Redirects are not followed: use the address that it redirects to.",
        408 | 429 | 503 | 504 => "The server is refusing work: lower the load.",
        404 | 405 if is_request_file => "Check the request's method and path, and its parameters.",
        400..500 => "The server rejects the request itself: send one by itself to see why.",
        _ => "The server failed: send one by itself, or read the server's log, to see why.",
    }
}

/// Gives a sentence for each error status, with the endpoints that got it.
fn refusals(strategy: &StrategyRuns<'_>, origin: &Origin) -> Vec<String> {
    let statuses = strategy.endpoints().flat_map(|route| route.error_statuses().into_keys());
    let sentence = |status| {
        let names =
            names(strategy.endpoints().filter(|it| it.error_statuses().contains_key(&status)));
        let remedy = remedy_for_status(status, origin);
        format!("Requests to {names} got status {status}, and count as missed. {remedy}")
    };
    distinct(statuses).into_iter().map(sentence).collect()
}

fn names<'a>(routes: impl Iterator<Item = &'a EndpointFigures>) -> String {
    format::first_few(&distinct(routes.map(|route| &route.endpoint)), MAX_NAMED, ", ")
}

/// A sentence on the requests whose connection the server closed, for each way that they went on.
fn closed_connections(strategy: &StrategyRuns<'_>) -> impl Iterator<Item = String> {
    let sentence = |count: fn(&EndpointFigures) -> u64, sequel: &str| {
        let affected = || strategy.endpoints().filter(|route| count(route) > 0);
        let total = affected().map(|route| count(route) as f64).reduce(|a, b| a + b)?;
        Some(format!(
            "{} request(s) to {} met a connection that the server was closing, as at the end of \
             its keep-alive. {sequel}",
            format::count(total),
            names(affected())
        ))
    };
    let resent = sentence(|route| route.resent, "They were sent again, and both tries are timed.");
    let dropped = sentence(
        |route| route.dropped,
        "They were not sent again, and count as missed. Lengthen the server's keep-alive, or see \
         whether its log shows a crash.",
    );
    resent.into_iter().chain(dropped)
}

/// Lists the remarks on one strategy in one case.
fn remarks(strategy: &StrategyRuns<'_>, origin: &Origin) -> Vec<String> {
    let mut texts = refusals(strategy, origin);
    let has_statuses = !texts.is_empty();
    texts.extend(closed_connections(strategy));
    texts.extend(strategy.runs.iter().flat_map(|run| &run.notes).map(|note| one_line(note)));
    let warnings = strategy.runs.iter().flat_map(|run| &run.row.warnings.0);
    let warnings = warnings.filter(|&&it| !(has_statuses && it == Warning::RequestsFailed));
    texts.extend(warnings.map(|&warning| explain(warning, origin).join(" ")));

    let spreads = [metric::P99, metric::THROUGHPUT].map(|metric| metric.spread(&strategy.runs));
    if spreads.iter().flatten().any(|spread| spread.high > MAX_REPEAT_RATIO * spread.low) {
        let more = if origin.can_repeat() { " and --repeats" } else { "" };
        texts.push(format!(
            "Repeats disagree by more than 2x. Quiet the machine, or raise --duration{more}."
        ));
    }
    let is_uncounted =
        |run: &&Run| !run.row.has_failed() && run.row.figures.requests_scheduled.is_none();
    if strategy.runs.iter().any(is_uncounted) {
        let text = "The source does not count unanswered requests, so its latencies may leave out \
                    the longest waits.";
        texts.push(text.to_owned());
    }
    distinct(texts)
}

/// Words the warnings of a report: each failed run, each rerun, and then each remark once, with the
/// runs that it concerns. The second list has the warnings on strategies that `have_lost` anyway.
pub fn sentences(
    record: &Record,
    comparisons: &[Comparison<'_>],
    have_lost: impl Fn(&StrategyRuns<'_>) -> bool,
) -> [Vec<String>; 2] {
    let origin = Origin::of(record);
    let mut lists = [Vec::new(), Vec::new()];
    let mut concerns = Vec::new();
    let mut count = 0;
    for case in comparisons {
        for strategy in &case.strategies {
            let name = case.name_of(strategy.name);
            let has_lost = have_lost(strategy);
            for run in &strategy.runs {
                let failure = || format!("A run of {name} failed: {}", run.row.error);
                lists[0].extend(run.row.has_failed().then(failure));
                lists[usize::from(has_lost)].extend(rerun_sentence(run, &name));
            }
            let remarks = remarks(strategy, &origin).into_iter();
            concerns.extend(remarks.map(|text| (text, name.clone(), has_lost)));
            count += 1;
        }
    }
    for (text, concerned) in group_by(&concerns, |(text, ..)| text) {
        let names: Vec<_> = concerned.iter().map(|(_, name, _)| name).collect();
        let names = if names.len() == count {
            "All runs".into()
        } else {
            format::first_few(&names, MAX_NAMED, "; ")
        };
        let is_lesser = concerned.iter().all(|(.., has_lost)| *has_lost);
        lists[usize::from(is_lesser)].push(format!("{text} ({names}.)"));
    }
    lists.map(distinct)
}

fn rerun_sentence(run: &Run, name: &str) -> Option<String> {
    let attempts = run.disturbed_attempts.iter().map(|attempt| {
        let p99 = attempt.row.figures.p99_read_latency_ms.map(|ms| metric::P99.with_unit(ms.0));
        format!("{} (p99: {})", attempt.cause, p99.as_deref().unwrap_or(format::NOT_MEASURED))
    });
    let causes = attempts.reduce(|first, second| format!("{first}, and then {second}"))?;
    let last = match super::disturbance(run) {
        Some(cause) => format!("The last attempt counts, though {cause}."),
        None => "Only the last attempt counts.".to_owned(),
    };
    let repeat = run.row.repeat.unwrap_or(1);
    Some(format!("Repeat {repeat} of {name} was run again, since {causes}. {last}"))
}
