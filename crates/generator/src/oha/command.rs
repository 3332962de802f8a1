//! A stream of requests as oha's arguments and input files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{BaseUrl, Listed, Pace, Stream};

/// oha sleeps from one burst to the next, and its timer makes each sleep about this much longer.
const BURST_OVERSLEEP: Duration = Duration::from_millis(1);

fn stream_flags(Stream { pace, connections, threads, length, timeout, .. }: &Stream) -> String {
    let length_ms = length.as_millis();
    let timeout_ms = timeout.as_millis();
    let pace = match *pace {
        Pace::FlatOut => String::new(),
        Pace::AtMost { rate_per_sec } => format!("-q {rate_per_sec}"),
        Pace::Even { rate_per_sec } => format!("-q {rate_per_sec} --latency-correction"),
        Pace::Bursts { size, period } => {
            let pause_us = period.saturating_sub(BURST_OVERSLEEP).as_micros();
            format!("--burst-rate {size} --burst-delay {pause_us}us --latency-correction")
        }
    };
    // -w: wait for requests in flight at the end, so that each is an answer or an error.
    format!(
        "--disable-compression -w -z {length_ms}ms -t {timeout_ms}ms --connect-timeout \
         {timeout_ms}ms -c {connections} --worker-threads {threads} {pace}"
    )
}

/// Lists the arguments but for the certificates. The files that they name start with `stem`.
pub fn arguments(stream: &Stream, base: &BaseUrl, requests: &Listed, stem: &Path) -> Vec<String> {
    let file = |extension| stem.with_extension(extension).to_string_lossy().into_owned();
    let flags = format!("--no-tui -r 0 {}", stream_flags(stream));
    let mut arguments: Vec<_> = flags.split_whitespace().map(String::from).collect();
    if requests.method != "GET" {
        arguments.extend(["-m".to_owned(), requests.method.to_string()]);
    }
    if let Some(content_type) = &requests.content_type {
        let content_type = &*String::from_utf8_lossy(content_type.as_bytes());
        arguments.extend(["-T", content_type, "-Z", &file("jsonl")].map(String::from));
    }
    match &requests.paths[..] {
        [only] => arguments.push(format!("{base}{only}")),
        _ => arguments.extend(["--urls-from-file".to_owned(), file("urls")]),
    }
    arguments
}

/// The files that [`arguments`] name, with their contents.
pub fn files(base: &BaseUrl, requests: &Listed, stem: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let Listed { paths, bodies, content_type, .. } = requests;
    let lines = || Vec::from_iter(bodies.iter().flat_map(|body| [&body[..], b"\n"])).concat();
    let bodies = content_type.as_ref().map(|_| (stem.with_extension("jsonl"), lines()));
    let urls = (paths.len() > 1).then(|| {
        let lines: String = paths.iter().map(|path| format!("{base}{path}\n")).collect();
        (stem.with_extension("urls"), lines.into())
    });
    bodies.into_iter().chain(urls).collect()
}
