//! The project's own targets and comparisons, which the docs do not show.

mod generators;
mod parts;
mod size;
mod soak;

use crate::experiment::{Experiment, experiment};
use crate::loads::REAL_DISK;
use crate::metrics::*;
use crate::published::plain;

pub const EXPERIMENTS: &[Experiment] = &[
    parts::EXPERIMENT,
    size::EXPERIMENT,
    soak::EXPERIMENT,
    generators::EXPERIMENT,
    experiment("real-disk", &[REAL_DISK], |results| {
        plain(results, &REAL_DISK, &[ANSWERED, P50, P99, HEALTH_P99, SYNCED_BLOCKS])
    }),
];
