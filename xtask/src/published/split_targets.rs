//! The speed targets of `split`, which `make bench-split` prints too.

use crate::experiment::{Experiment, experiment};
use crate::loads::*;
use crate::metrics::*;
use crate::results::Results;
use crate::target::Bound::{AtLeast, AtMost};
use crate::target::Targets;

pub const EXPERIMENT: Experiment = experiment(
    "split-targets",
    &[
        PRODUCTION,
        REAL_DISK,
        COLD_START,
        SPLIT_INSERTS,
        SPLIT_10000,
        SPLIT_1000,
        OVERLOAD,
        OVERLOAD_CAPACITY,
        CATCH_UP_LOAD,
        DEFAULT,
        FLAT_OUT,
    ],
    targets,
);

fn targets(results: &Results) -> Vec<String> {
    let of = |strategy, measurement, metric| results.rows(measurement).of(strategy).figure(metric);
    let split = |measurement, metric| of("split", measurement, metric);
    let over_peers = |measurement, metric| results.rows(measurement).split_over_best_peer(metric);
    let mut targets = Targets::default();

    targets.case("production, disk model");
    targets.add("p99 over the best peer's", AtMost(0.15), over_peers(&PRODUCTION, &P99));
    let catch_up = over_peers(&PRODUCTION, &SYNCED_BLOCKS);
    targets.add("catch-up over the fastest peer's", AtLeast(0.85), catch_up);

    targets.case("production, real kernel");
    targets.add("p99 over the best peer's", AtMost(0.33), over_peers(&REAL_DISK, &P99));
    let catch_up = over_peers(&REAL_DISK, &SYNCED_BLOCKS);
    targets.add("catch-up over the fastest peer's", AtLeast(0.85), catch_up);

    targets.case("cold start");
    let cleared = over_peers(&COLD_START, &QUEUE_CLEARED);
    targets.add("time until the queue clears, over the best peer's", AtMost(1.0), cleared);

    targets.case("100 writers");
    let inserts = results.rows(&SPLIT_INSERTS);
    let rate = inserts.split_over_best_peer(&INSERT_RATE);
    targets.add("inserts a second over the best peer's", AtLeast(2.2), rate);
    let p99 = inserts.split_over_best_peer(&INSERT_P99);
    targets.add("p99 over the best peer's", AtMost(0.25), p99);

    targets.case("10,000 DBs");
    let worst = split(&SPLIT_10000, &P99).reduced_to(|p99| p99.high);
    let usual = split(&SPLIT_1000, &P99).reduced_to(|p99| p99.median);
    targets.add("worst p99 over the median at 1,000 DBs", AtMost(10.0), worst.over(usual));
    targets.add("threads", AtMost(64.0), split(&SPLIT_10000, &THREADS));
    targets.add("memory, MB", AtMost(600.0), split(&SPLIT_10000, &MEMORY));

    targets.case("four times capacity");
    let served = split(&OVERLOAD, &THROUGHPUT).over(split(&OVERLOAD_CAPACITY, &THROUGHPUT));
    targets.add("rate served, over capacity", AtLeast(0.8), served);
    targets.add("slowest answer, ms", AtMost(10_000.0), split(&OVERLOAD, &SLOWEST_ANSWER));

    targets.case("catch-up");
    let over_r2d2 = |metric| split(&CATCH_UP_LOAD, metric).over(of("r2d2", &CATCH_UP_LOAD, metric));
    targets.add("p99 over that of r2d2", AtMost(0.125), over_r2d2(&P99));
    targets.add("blocks a second over those of r2d2", AtLeast(0.9), over_r2d2(&SYNCED_BLOCKS));

    targets.case("default load");
    targets.add("p99 over the best peer's", AtMost(1.0), over_peers(&DEFAULT, &P99));

    targets.case("flat out, one core");
    let rate = split(&FLAT_OUT, &THROUGHPUT).over(of("direct", &FLAT_OUT, &THROUGHPUT));
    targets.add("rate over that of direct", AtLeast(0.9), rate);
    vec![targets.render()]
}
