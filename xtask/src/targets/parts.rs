//! What each part of `split` earns: it is switched off in the load that it is there for.

use rosetta_results::record::Run;

use crate::experiment::{Experiment, experiment};
use crate::measurement::{Measurement, measurement};
use crate::metrics::*;
use crate::results::Results;
use crate::table::{by, titled};

const PARTS_PRODUCTION: Measurement = measurement(
    "parts-production",
    "run --scenario production --strategies split --repeats 3 --split-without none \
     --split-without pacing",
);
/// In production a few tokens get most reads, and those soon move to threads in any case.
const PARTS_COLD: Measurement = measurement(
    "parts-cold",
    "run --strategies split --dbs 200 --write-delays 0 --working-set all --disk cloud,cache=40 \
     --duration 4 --warmup 1 --repeats 3 --split-without none --split-without cold_reads",
);
const PARTS_FLAT_OUT: Measurement = measurement(
    "parts-flat-out",
    "run --strategies split --write-delays 0 --workers 1 --server-cores 1 --connections 100 \
     --mix balance --duration 4 --warmup 1 --repeats 3 --split-without none \
     --split-without inline",
);
const PARTS_DISK: Measurement = measurement(
    "parts-disk",
    "run --strategies split --write-delays 0 --disk cloud --duration 8 --repeats 3 \
     --split-without none --split-without checkpointer",
);
const PARTS_WRITERS: Measurement = measurement(
    "parts-writers",
    "run --sql examples/shop/orders.toml --dbs 1 --pragmas durable --disk cloud \
     --connections 100 --duration 4 --warmup 1 --repeats 3 --strategies split \
     --split-without none --split-without group_commit",
);

pub const EXPERIMENT: Experiment = experiment(
    "split-parts",
    &[PARTS_PRODUCTION, PARTS_COLD, PARTS_FLAT_OUT, PARTS_DISK, PARTS_WRITERS],
    tables,
);

fn tables(results: &Results) -> Vec<String> {
    let table = |title, measurement, metrics: &[Metric]| {
        let table = by(&results.rows(measurement), "split without", part_left_out, metrics);
        titled(&format!("**{title}**"), table)
    };
    vec![
        table("`pacing`: production", &PARTS_PRODUCTION, &[P50, P99, HEALTH_P99, SYNCED_BLOCKS]),
        table(
            "`cold_reads`: 200 equally busy databases on a busy disk",
            &PARTS_COLD,
            &[P50, P99, HEALTH_P99],
        ),
        table(
            "`inline`: reads, flat out on one core",
            &PARTS_FLAT_OUT,
            &[THROUGHPUT, P99, WRITE_P99],
        ),
        table("`checkpointer`: a cloud disk", &PARTS_DISK, &[P99, WRITE_P99, CHECKPOINTS]),
        table(
            "`group_commit`: 100 writers, each commit synced to a cloud disk",
            &PARTS_WRITERS,
            &[THROUGHPUT, P99],
        ),
    ]
}

fn part_left_out(run: &Run) -> String {
    let part = run.row.conditions.split_without.as_str();
    if part.is_empty() { "none".to_owned() } else { part.to_owned() }
}
