//! The shards of one run as one ordinary run. Pure.

mod check;
mod sum;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use crate::analysis::{tail, warnings};
use crate::plan::Position;
use crate::record::{Body, ClockOffset, Record, Run, ShardData, Warning, Warnings};

/// Load goes on for this long after a window. Shards further apart measure under part of the load.
const MAX_SPREAD_SECS: f64 = 0.5;
/// Starting the oha processes takes less than this.
const NOTABLE_LATE_SECS: f64 = 0.1;

/// A shard's result.
pub struct Input {
    /// Where it came from, for messages.
    pub name: String,
    pub record: Record,
}

pub struct Merged {
    pub run: Run,
    /// The record of the first shard that was measured, without its run.
    pub origin: Record,
    /// A sentence for each shard that is missing, started late or has a wrong clock.
    pub notes: Vec<String>,
}

/// An input that is known to hold one shard.
#[derive(Clone, Copy)]
struct Part<'a> {
    name: &'a str,
    record: &'a Record,
    run: &'a Run,
    data: &'a ShardData,
}

/// `absences` gives the reason, by index, why a shard has no input.
pub fn merge(inputs: &[Input], mut absences: BTreeMap<u32, String>) -> Result<Merged> {
    let mut parts = inputs.iter().map(check::part).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|part| part.data.index);
    check::same_run(&parts)?;
    for failed in parts.extract_if(.., |part| part.run.row.has_failed()) {
        absences.insert(failed.data.index, crate::text::one_line(&failed.run.row.error));
    }
    let Some(first) = parts.first() else {
        let reasons = absences.iter().map(|(index, reason)| format!("shard {index}: {reason}"));
        bail!("no shard was measured: {}", reasons.collect::<Vec<_>>().join("; "));
    };
    let count = first.data.count;
    let is_absent = |&index: &u32| parts.iter().all(|part| part.data.index != index);
    let missing: Vec<_> = (0..count).filter(is_absent).collect();
    let mut notes: Vec<_> = missing
        .iter()
        .map(|index| match absences.get(index) {
            Some(reason) => format!("Shard {index} is missing: {}.", reason.trim_end_matches('.')),
            None => format!("Shard {index} is missing."),
        })
        .collect();
    let rate_of = |&index| Some(Position { index, count }.part_of(first.data.whole.rate_per_sec?));
    let missing_per_sec = missing.iter().map(rate_of).sum::<Option<u32>>().with_context(|| {
        format!("{} A closed loop has no schedule to count its requests by", notes.join(" "))
    })?;
    let mut run = sum::sum(&parts, missing_per_sec);
    ensure!(run.row.figures.requests_scheduled > Some(0), "the shards hold no request");

    let is_apart = start_spread_secs(&parts, &mut notes) > MAX_SPREAD_SECS;
    run.row.warnings = Warnings::matching(|warning| match warning {
        Warning::ShardMissing => !missing.is_empty(),
        Warning::ShardLate => is_apart,
        Warning::NoRows => run.endpoints.iter().any(|own| own.lacks_rows()),
        Warning::FewSamples => warnings::has_few_samples(&run.row),
        _ => parts.iter().any(|part| part.run.row.warnings.has(warning)),
    });
    tail::conclude(&mut run);
    let origin = Record { body: Body::default(), ..first.record.clone() };
    Ok(Merged { run, origin, notes })
}

/// Returns the time from the first start to the last. Where the shards' clocks differ, the
/// server's decides.
fn start_spread_secs(parts: &[Part<'_>], notes: &mut Vec<String>) -> f64 {
    for Part { data, .. } in parts {
        if data.late_secs > NOTABLE_LATE_SECS {
            notes.push(format!("Shard {} started {:.1} s late.", data.index, data.late_secs));
        }
    }
    if parts.len() > 1 && parts.iter().any(|part| part.data.clock_offset.is_none()) {
        notes.push(
            "Not every shard learned the server's time, so a wrong clock may be missed.".into(),
        );
    }
    let mut known = parts.iter().filter_map(|part| part.data.clock_offset);
    let first = known.next();
    let do_clocks_differ =
        first.is_some_and(|one| known.try_fold(one, ClockOffset::overlap).is_none());
    let mut starts_secs = Vec::new();
    for Part { data, .. } in parts {
        let ahead_secs = match data.clock_offset.zip(first).filter(|_| do_clocks_differ) {
            Some((own, first)) => first.middle_secs() - own.middle_secs(),
            None => 0.0,
        };
        if ahead_secs.abs() > NOTABLE_LATE_SECS {
            let index = data.index;
            notes.push(format!(
                "The clock of shard {index} is {ahead_secs:+.1} s from the first's."
            ));
        }
        starts_secs.push(data.late_secs - ahead_secs);
    }
    starts_secs.sort_by(f64::total_cmp);
    starts_secs[parts.len() - 1] - starts_secs[0]
}

#[cfg(test)]
mod tests;
