//! Ten minutes at ten times the capacity. `make soak` adds the kills and the full disk.
//!
//! Cold pages on a slow disk keep the capacity low enough for one generator to offer ten times it.
//! That generator is the built-in one, since oha holds only 10 million requests.

use crate::experiment::{Experiment, experiment};
use crate::measurement::{Measurement, Probe, measurement};
use crate::metrics::*;
use crate::results::Results;
use crate::table::{by_strategy, titled};
use crate::target::Bound::{AtLeast, AtMost};
use crate::target::Targets;

const SOAK_OVERLOAD: Measurement = Measurement {
    probe: Some(Probe { times: 10.5, args: SOAK_CAPACITY.args }),
    ..measurement(
        "soak-overload",
        "run --strategies split --dbs 1 --write-delays 0 --generator builtin --working-set all \
         --mix block --disk cloud,read=2ms,cache=1 --rate {rate} --recovery-after 3 \
         --duration 600 -- --initial-blocks 300000",
    )
};
/// The probe is made once more, so that the load is held against a capacity that did not set it.
const SOAK_CAPACITY: Measurement = measurement(
    "soak-capacity",
    "run --strategies split --dbs 1 --write-delays 0 --generator builtin --working-set all \
     --mix block --disk cloud,read=2ms,cache=1 --connections 100 --duration 5 -- \
     --initial-blocks 300000",
);
/// This is the load under which recovery is measured.
const SOAK_CALM: Measurement = measurement(
    "soak-calm",
    "run --strategies split --dbs 1 --write-delays 0 --generator builtin --working-set all \
     --mix block --disk cloud,read=2ms,cache=1 --rate 500 --duration 2 --repeats 3 -- \
     --initial-blocks 300000",
);

pub const EXPERIMENT: Experiment =
    experiment("soak", &[SOAK_OVERLOAD, SOAK_CAPACITY, SOAK_CALM], targets);

fn targets(results: &Results) -> Vec<String> {
    let overload = results.rows(&SOAK_OVERLOAD);
    let mut targets = Targets::default();
    targets.case("10 minutes");
    let capacity = results.rows(&SOAK_CAPACITY).figure(&THROUGHPUT);
    let offered = overload.figure(&OFFERED_RATE).over(capacity);
    targets.add("load offered, over capacity", AtLeast(10.0), offered);
    let growth = overload.figure(&MEMORY_GROWTH);
    targets.add("memory at the end over that at a third", AtMost(1.1), growth);
    let calm = results.rows(&SOAK_CALM).figure(&P99).reduced_to(|p99| p99.low);
    let recovery = overload.figure(&RECOVERY_P99).over(calm);
    targets.add("p99 from 3 to 5 s after, over the best calm run's", AtMost(2.0), recovery);

    let metrics = [OFFERED_RATE, THROUGHPUT, HEALTH_P99, SYNC_LAG, THREADS, MEMORY];
    vec![targets.render(), titled("", by_strategy(&overload, &metrics))]
}
