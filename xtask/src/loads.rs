//! The measurements that `docs/results.md` shows.

use crate::measurement::{Measurement, Probe, measurement};

pub const DEFAULT: Measurement =
    measurement("default", "run --strategies all --duration 5 --repeats 3");
/// This measurement compares SQL on the workers, one connection, and the three that do best.
pub const PRODUCTION: Measurement = measurement(
    "production",
    "run --scenario production --strategies direct,tokio_rusqlite,sqlx,deadpool,split \
     --repeats 3",
);
/// `production` without the disk model: real ext4, on an emulated device with the same limits.
pub const REAL_DISK: Measurement = Measurement {
    under: &["scripts/slow-disk/with-slow-disk", "scripts/slow-disk/loadtest"],
    ..measurement(
        "real-disk",
        "run --scenario production --disk none --strategies sqlx,deadpool,split --repeats 3",
    )
};
pub const ICRC: Measurement = measurement(
    "icrc",
    "run --scenario icrc --strategies direct,tokio_rusqlite,r2d2,split --duration 5 --repeats 3",
);
pub const CATCH_UP_LOAD: Measurement = measurement(
    "catch-up",
    "run --scenario catch-up --strategies direct,tokio_rusqlite,r2d2,split --duration 5 \
     --repeats 3",
);
pub const NOISY_NEIGHBOUR: Measurement = measurement(
    "noisy-neighbour",
    "run --scenario noisy-neighbour --flood 32 --strategies direct,tokio_rusqlite,r2d2,split \
     --duration 5 --repeats 3",
);
pub const SPLIT_1000_AGED: Measurement = measurement(
    "split-1000-aged",
    "run --scenario scale --strategies r2d2,split --dbs 1000 --duration 40 --repeats 3",
);
pub const SHORT_CYCLE_1000: Measurement = measurement(
    "short-cycle-1000",
    "run --scenario scale --strategies r2d2,split --dbs 1000 --duration 15 --repeats 3 -- \
     --pragma wal_autocheckpoint=96",
);
pub const STARVATION_1S: Measurement = measurement(
    "starvation-1s",
    "run --scenario starvation --strategies direct,spawn_blocking,fair_blocking,tokio_rusqlite \
     --write-delays 1s --duration 10",
);
pub const POOL: Measurement =
    measurement("pool", "run --scenario pool --duration 4 --warmup 1 --start fresh --repeats 3");
/// Of the other strategies, `r2d2_inline` is the fastest with many writers.
pub const INSERT_LOAD: Measurement = measurement(
    "inserts",
    "sql inserts -c 1,3,100 -i 100000 --strategies tokio_rusqlite,r2d2_inline,sqlx,split \
     --repeats 3",
);
pub const PRAGMAS: Measurement =
    measurement("pragmas", "sql pragmas --pragmas canister --repeats 3");
pub const COLD_START: Measurement = Measurement {
    needs_bulk: true,
    ..measurement(
        "cold-start",
        "run --scenario production --warmup 0 --duration 20 \
         --strategies pool_writer,deadpool,split --repeats 3",
    )
};
pub const SPLIT_INSERTS: Measurement = measurement(
    "split-inserts",
    "sql inserts -c 100 -i 100000 \
     --strategies async_mutex,tokio_rusqlite,r2d2_inline,pool_writer,split --repeats 5",
);
/// Each token gets a block every 30 s.
pub const SPLIT_10000: Measurement = measurement(
    "split-10000",
    "run --scenario scale --strategies split --dbs 10000 --skew 1 --duration 30 --repeats 3 -- \
     --block-rate 0.0333 --initial-blocks 100",
);
/// A tenth of the tokens make the same number of commits a second.
pub const SPLIT_1000: Measurement = measurement(
    "split-1000",
    "run --scenario scale --strategies split --dbs 1000 --skew 1 --duration 15 --repeats 3 -- \
     --block-rate 0.333 --initial-blocks 100",
);
pub const OVERLOAD_CAPACITY: Measurement = measurement(
    "overload-capacity",
    "run --strategies r2d2,split --dbs 1 --write-delays 0 --generator builtin --working-set all \
     --mix block --disk cloud,read=2ms,cache=1 --connections 100 --duration 4 --warmup 1 \
     --repeats 3 -- --initial-blocks 300000",
);
pub const OVERLOAD: Measurement = Measurement {
    needs_bulk: true,
    probe: Some(Probe {
        times: 4.0,
        args: "run --strategies split --dbs 1 --write-delays 0 --generator builtin \
               --working-set all --mix block --disk cloud,read=2ms,cache=1 --connections 100 \
               --duration 4 --warmup 1 -- --initial-blocks 300000",
    }),
    ..measurement(
        "overload",
        "run --strategies r2d2,split --dbs 1 --write-delays 0 --generator builtin \
         --working-set all --mix block --disk cloud,read=2ms,cache=1 --rate {rate} --duration 6 \
         --warmup 1 --repeats 3 -- --initial-blocks 300000",
    )
};
pub const FLAT_OUT: Measurement = measurement(
    "flat-out",
    "run --strategies direct,split --write-delays 0 --workers 1 --server-cores 1 \
     --connections 100 --mix balance --duration 4 --warmup 1 --repeats 5",
);
