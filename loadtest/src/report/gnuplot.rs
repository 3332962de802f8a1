//! `plot_*.gp`: a gnuplot script for the CSV beside it.

use sqlite_strategies::Strategy;

pub fn script(csv_name: &str) -> String {
    let list = |word: fn(Strategy) -> &'static str| {
        Strategy::all().map(word).collect::<Vec<_>>().join(" ")
    };
    include_str!("assets/plot.gp")
        .replace("@CSV@", csv_name)
        .replace("@STRATEGIES@", &list(Strategy::name))
        .replace("@COLOURS@", &list(Strategy::colour))
}
