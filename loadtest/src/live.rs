//! The line that shows each second of a run on a terminal. Pure.

use std::collections::VecDeque;
use std::time::Duration;

use rosetta_generator::SecondTally;

use crate::analysis::format;
use crate::record::Ms;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// With this many seconds in its sparkline, the line fits 80 columns.
const SHOWN_SECONDS: usize = 20;

#[derive(Default)]
pub struct LiveLine {
    p99s_ms: VecDeque<Option<Ms>>,
}

impl LiveLine {
    /// `second` has the requests that ended in the last `elapsed`.
    pub fn next(&mut self, second: &SecondTally, elapsed: Duration) -> String {
        if self.p99s_ms.len() == SHOWN_SECONDS {
            self.p99s_ms.pop_front();
        }
        self.p99s_ms.push_back(second.p99_ms);
        let time = |ms: Option<Ms>| match ms {
            Some(Ms(ms)) if ms.is_finite() => format!("{} ms", format::number(ms)),
            Some(_) => "missed".to_owned(),
            None => "-".to_owned(),
        };
        format!(
            "{:>7}/s  errors {:<5} p50 {:<9} p99 {:<9} {}",
            format::count(second.completed as f64 / elapsed.as_secs_f64()),
            format::count(second.missed as f64),
            time(second.p50_ms),
            time(second.p99_ms),
            self.sparkline()
        )
    }

    /// The bars run from 0 to the highest p99 in view. A second in which nothing ended is a gap.
    fn sparkline(&self) -> String {
        let finite = self.p99s_ms.iter().flatten().map(|ms| ms.0).filter(|ms| ms.is_finite());
        let highest_ms = finite.fold(f64::MIN_POSITIVE, f64::max);
        let bar = |ms: &Option<Ms>| match *ms {
            Some(Ms(ms)) if ms.is_finite() => BARS[(ms / highest_ms * 7.0).round() as usize],
            Some(_) => '!',
            None => ' ',
        };
        self.p99s_ms.iter().map(bar).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sparkline_tells_slow_seconds_from_missed_and_empty_ones_and_keeps_its_width() {
        let mut live = LiveLine::default();
        let mut show = |p99_ms: Option<f64>| {
            let p99_ms = p99_ms.map(Ms);
            let second = SecondTally {
                completed: 600,
                missed: 3,
                p50_ms: None,
                p99_ms,
                latency_us: Vec::new(),
            };
            live.next(&second, Duration::from_millis(500))
        };
        let lines = [Some(1.0), Some(210.0), None, Some(f64::INFINITY), Some(90.0)].map(&mut show);
        assert_eq!(lines[4], "  1,200/s  errors 3     p50 -         p99 90.0 ms   ▁█ !▄");
        assert!((0..50).all(|_| show(Some(1.0)).chars().count() < 78));
    }
}
