//! The built-in generator beside oha.

use rosetta_results::record::Run;
use rosetta_results::settings::GeneratorKind;

use crate::experiment::{Experiment, experiment};
use crate::figure::Figure;
use crate::measurement::{Measurement, measurement};
use crate::metrics::*;
use crate::results::Results;
use crate::rows::{Row, Rows};
use crate::table::{by, titled};
use crate::target::Bound::{AtLeast, AtMost};
use crate::target::Targets;

const GENERATORS_PACED: Measurement = measurement(
    "generators-paced",
    "run --generator oha,builtin --strategies spawn_blocking,split --server-cpus 0 --load-cpus 1 \
     --duration 5 --repeats 5",
);
const GENERATORS_FLAT_OUT: Measurement = measurement(
    "generators-flat-out",
    "run --generator oha,builtin --strategies split --dbs 1 --mix health --connections 64 \
     --workers 1 --server-cpus 0 --load-cpus 1 --warmup 1 --duration 4 --repeats 5",
);

pub const EXPERIMENT: Experiment =
    experiment("generators", &[GENERATORS_PACED, GENERATORS_FLAT_OUT], targets);

fn targets(results: &Results) -> Vec<String> {
    let paced = results.rows(&GENERATORS_PACED);
    let flat_out = results.rows(&GENERATORS_FLAT_OUT);
    let mut targets = Targets::default();
    targets.case("1,000/s");
    let lateness = builtin_over_oha(&paced.of("split"), &LATENESS_P99);
    targets.add("lateness p99 over oha's", AtMost(0.25), lateness);
    targets.case("flat out, one core");
    targets.add("requests/s over oha's", AtLeast(1.0), builtin_over_oha(&flat_out, &THROUGHPUT));

    let label =
        |run: &Run| format!("{}, {}", run.strategy(), run.row.conditions.generator.as_str());
    let table = |runs, metrics: &[Metric]| by(runs, "strategy, generator", label, metrics);
    vec![
        targets.render(),
        titled(
            "The default load, with a core for the server and one for the generator:",
            table(&paced, &[ANSWERED, THROUGHPUT, P50, P99, LATENESS_P99, GENERATOR_CPU]),
        ),
        titled("`/health`, flat out:", table(&flat_out, &[THROUGHPUT, GENERATOR_CPU, SERVER_CPU])),
    ]
}

fn builtin_over_oha(runs: &Rows, metric: &Metric) -> Figure {
    let of = |generator| runs.filter(|run| run.row.conditions.generator.is(generator));
    of(GeneratorKind::Builtin).figure(metric).over(of(GeneratorKind::Oha).figure(metric))
}
