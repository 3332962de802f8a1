//! The size targets of the server, for `make bench-scale`.

use rosetta_results::record::Run;

use crate::experiment::{Experiment, experiment};
use crate::measurement::{Measurement, measurement};
use crate::metrics::*;
use crate::results::Results;
use crate::target::Bound::{AtLeast, AtMost};
use crate::target::Targets;

const CHAIN_10K: Measurement = measurement(
    "chain-10k",
    "run --strategies split --dbs 1 --write-delays 0 --duration 5 --repeats 3 -- \
     --initial-blocks 10000",
);
const CHAIN_1M: Measurement = measurement(
    "chain-1m",
    "run --strategies split --dbs 1 --write-delays 0 --duration 5 --repeats 3 -- \
     --initial-blocks 1000000",
);
const SCALE: Measurement = measurement(
    "scale",
    "run --scenario scale --strategies tokio_rusqlite,r2d2,split --duration 5 --repeats 5",
);
const SYNC: Measurement = measurement(
    "sync",
    "run --strategies split --dbs 1 --write-delays 0 --server-cores 1 --rate 10 --mix status \
     --duration 35 --warmup 0 --repeats 3 -- --backlog 100000000",
);

pub const EXPERIMENT: Experiment =
    experiment("size-targets", &[CHAIN_10K, CHAIN_1M, SYNC, SCALE], targets);

fn targets(results: &Results) -> Vec<String> {
    let mut targets = Targets::default();

    targets.case("1,000,000 blocks");
    for metric in [BLOCK_P50, BALANCE_P50, SEARCH_P50] {
        let p50 = |chain| results.rows(chain).figure(&metric);
        let says = format!("{} over that at 10,000", metric.name);
        targets.add(&says, AtMost(2.0), p50(&CHAIN_1M).over(p50(&CHAIN_10K)));
    }

    targets.case("a backlog, one core");
    let sync = results.rows(&SYNC);
    targets.add("blocks/s", AtLeast(30_000.0), sync.figure(&SYNCED_BLOCKS));
    targets.add("memory at the end over that at a third", AtMost(1.1), sync.figure(&MEMORY_GROWTH));

    targets.case("1,000 DBs");
    let split = results.rows::<Run>(&SCALE).of("split");
    let thousand = split.filter(|run| run.row.conditions.num_databases == Some(1000));
    targets.add("memory, MB", AtMost(1500.0), thousand.figure(&MEMORY));
    vec![targets.render()]
}
