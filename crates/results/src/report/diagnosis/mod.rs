//! The diagnosis of a recording: a report of its own, or a part of the report of a run.

mod figures;
#[cfg(test)]
mod tests;
pub(super) mod wording;

use super::document::{Document, Explanation, Section};
use crate::analysis::format::{count, number};
use crate::analysis::tail::{p99_ms, share};
use crate::analysis::{Comparison, comparisons, disturbance};
use crate::diagnosis::{Diagnosis, Kind};
use crate::record::{Record, Run};
use crate::text::excerpt;

const MAX_LISTED_SQL_CHARS: usize = 400;
/// A smaller share of the time is not worth a sentence.
const MIN_SAID_SHARE: f64 = 0.2;
/// The service has missed a part of the tail if the client's p99 is this many times its own.
const UNSEEN_RATIO: f64 = 3.0;
/// The network and the generator alone may add this much.
const MIN_UNSEEN_MS: f64 = 10.0;

/// The report of `diagnose`.
pub fn document(diagnosis: &Diagnosis) -> Document {
    let requests = count(diagnosis.requests as f64);
    let size = format!("{requests} requests in {} s", number(diagnosis.duration_secs));
    Document {
        title: "rosetta-bench: diagnosis".to_owned(),
        verdict: vec![headline(diagnosis)],
        explanation: Some(Explanation {
            text: latency(diagnosis),
            listings: listings(diagnosis),
            chart: figures::causes(&[("the service", diagnosis)]),
        }),
        warnings: diagnosis.blind_spots.clone(),
        sections: vec![section("", diagnosis)],
        facts: vec![("Recording", size)],
        ..Document::default()
    }
}

/// Adds one diagnosis for each service that was recorded. A diagnosis says more than the client can
/// see, so it takes the place of any other explanation.
pub fn add_to(document: &mut Document, record: &Record) {
    let runs = diagnosed_runs(&comparisons(record.body.runs()));
    let mut listings = Vec::new();
    for (name, run, diagnosis) in &runs {
        let unseen = unseen_tail(run, diagnosis).unwrap_or_default();
        let headline = doubted_headline(run, diagnosis).unwrap_or_else(|| headline(diagnosis));
        let opening = format!("{name}: {headline} {} {unseen}", latency(diagnosis));
        listings.push((opening.trim_end().to_owned(), String::new()));
        listings.extend(self::listings(diagnosis));
        let mut section = section(&format!("Inside {name}"), diagnosis);
        // A terminal shows no title of a section.
        section.tables.iter_mut().for_each(|table| table.title += &format!(", in {name}"));
        document.sections.push(section);
        document.warnings.extend(diagnosis.blind_spots.iter().map(|it| format!("{name}: {it}")));
    }
    if !listings.is_empty() {
        let (text, _) = listings.remove(0);
        let bars: Vec<_> = runs.iter().map(|(name, _, it)| (name.as_str(), *it)).collect();
        document.explanation = Some(Explanation { text, listings, chart: figures::causes(&bars) });
    }
}

/// Chooses the median run of each service's slowest case.
fn diagnosed_runs<'a>(cases: &[Comparison<'a>]) -> Vec<(String, &'a Run, &'a Diagnosis)> {
    let typical = cases.iter().flat_map(|case| {
        let runs = case.strategies.iter();
        let runs = runs.filter_map(|service| service.median_run(|run| run.diagnosis.is_some()));
        runs.map(move |run| (run, case))
    });
    let services = crate::lists::group_by(typical, |(run, _)| &run.row.conditions.approach);
    let slowest = services.into_iter().filter_map(|(service, runs)| {
        let (run, case) = runs.into_iter().max_by(|a, b| p99_ms(a.0).total_cmp(&p99_ms(b.0)))?;
        Some((case.name_of(service), run, run.diagnosis.as_ref()?))
    });
    slowest.collect()
}

fn unseen_tail(run: &Run, diagnosis: &Diagnosis) -> Option<String> {
    let client_ms = p99_ms(run);
    let seen_ms = diagnosis.p99_ms?;
    if client_ms.is_infinite() {
        return Some("Over 1 request in 100 got no good answer at the client.".to_owned());
    }
    (client_ms > MIN_UNSEEN_MS.max(UNSEEN_RATIO * seen_ms)).then(|| {
        let client = number(client_ms);
        format!("The client measured {client} ms, so most passed where the recording cannot see.")
    })
}

fn headline(diagnosis: &Diagnosis) -> String {
    match diagnosis.findings.first() {
        Some(finding) => format!("The tail comes from {}.", wording::of(finding).headline),
        None if diagnosis.requests == 0 => "The recording has no request to diagnose.".to_owned(),
        None if diagnosis.is_calm => "The recording shows no tail of note.".to_owned(),
        None => "The recording shows no culprit for the tail.".to_owned(),
    }
}

/// A busy machine stretches a short transaction until, from inside, it looks like a long one.
fn doubted_headline(run: &Run, diagnosis: &Diagnosis) -> Option<String> {
    let finding = diagnosis.findings.first().filter(|it| it.kind != Kind::BusyMachine)?;
    Some(format!(
        "The tail may be this machine's, since {}. Measure on a quiet one before you act on the \
         recording, which points to {}.",
        disturbance(run)?,
        wording::of(finding).headline
    ))
}

fn latency(diagnosis: &Diagnosis) -> String {
    let [Some(p50), Some(p99)] = [diagnosis.p50_ms, diagnosis.p99_ms].map(|ms| ms.map(number))
    else {
        return String::new();
    };
    format!(
        "Inside the service, 1 request in 100 takes {p99} ms or more, and the typical one {p50} ms."
    )
}

/// Each finding with its statement and its remedy, and then the doubts.
fn listings(diagnosis: &Diagnosis) -> Vec<(String, String)> {
    let sentence = |text: String| (text, String::new());
    let mut listings = Vec::new();
    for finding in &diagnosis.findings {
        let wording = wording::of(finding);
        let activity = format!("{} of that time, {}", share(finding.share, 1.0), wording.activity);
        listings.push(match &finding.sql {
            Some(sql) => {
                let sql = excerpt(sql, MAX_LISTED_SQL_CHARS);
                (format!("{activity}:"), format!("{sql}\n{}", wording::figures(finding)))
            }
            None => sentence(format!("{activity}.")),
        });
        listings.push(sentence(wording.remedy));
    }
    let tail_ms = diagnosis.tail_ms();
    let doubts = [
        (diagnosis.unexplained_ms, "unexplained"),
        (diagnosis.unread_ms, "estimated: no worker was free to see them arrive"),
    ];
    for (ms, doubt) in doubts {
        if !diagnosis.is_calm && ms > MIN_SAID_SHARE * tail_ms {
            listings.push(sentence(format!("{} of that time is {doubt}.", share(ms, tail_ms))));
        }
    }
    listings
}

fn section(title: &str, diagnosis: &Diagnosis) -> Section {
    let statements = figures::statements(diagnosis).in_terminal(!diagnosis.is_calm);
    Section::new(title, vec![statements], figures::timeline(diagnosis))
}
