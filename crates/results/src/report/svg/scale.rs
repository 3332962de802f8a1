//! The value axis: linear from 0 or logarithmic, with a band beyond all values for misses.

use crate::analysis::format;
use crate::report::document::Chart;

/// The share of the axis that the band takes.
const BAND: f64 = 0.15;
/// Values beyond these are drawn at them, which bounds the number of ticks.
const LEAST: f64 = 1e-3;
const MOST: f64 = 1e12;
const MAX_TICKS: usize = 7;

pub struct Scale {
    is_log: bool,
    low: f64,
    high: f64,
    pub ticks: Vec<f64>,
    /// Where along the axis the band starts, if the chart has a miss.
    pub band_start: Option<f64>,
}

impl Scale {
    pub fn of(chart: &Chart) -> Self {
        let points = chart.series.iter().flat_map(|series| &series.points);
        let all = || points.clone().flat_map(|point| [point.y, point.low, point.high]);
        let values = || all().chain(chart.target).filter(|value| value.is_finite() && *value > 0.0);
        let [least, most] = [f64::min, f64::max]
            .map(|pick| values().reduce(pick).unwrap_or(1.0).clamp(LEAST, MOST));
        let ticks = if chart.is_log {
            let low = round_numbers().take_while(|&tick| tick < least / 1.05).last();
            let low = low.unwrap_or(LEAST);
            let high = round_up(most * 1.05);
            round_numbers().skip_while(|&tick| tick < low).take_while(|&t| t <= high).collect()
        } else {
            let is_whole = values().all(|value| value.fract() == 0.0);
            let step = round_up(most / 5.0).max(if is_whole { 1.0 } else { 0.0 });
            let steps = (most / step).ceil() as u32;
            (0..=steps).map(|count| f64::from(count) * step).collect::<Vec<_>>()
        };
        let low = ticks[0];
        let high = ticks[ticks.len() - 1];
        let band_start = all().any(|value| value == f64::INFINITY).then_some(1.0 - BAND);
        Self { is_log: chart.is_log, low, high, ticks: thinned(ticks), band_start }
    }

    /// Where a value lies along the axis, from 0 to 1. A miss lies `in_band` of the way through
    /// the band.
    pub fn share(&self, value: f64, in_band: f64) -> f64 {
        if value == f64::INFINITY {
            return 1.0 - BAND * (1.0 - in_band);
        }
        let value = value.clamp(self.low, self.high);
        let share = if self.is_log {
            (value / self.low).ln() / (self.high / self.low).ln()
        } else {
            value / self.high
        };
        // A gap keeps the last tick's label clear of the band's.
        share * self.band_start.map_or(1.0, |start| start - 0.04)
    }
}

/// 1, 2 and 5 times each power of ten.
fn round_numbers() -> impl Iterator<Item = f64> {
    (-4..=13).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)))
}

pub fn round_up(value: f64) -> f64 {
    round_numbers().find(|&round| round >= value).unwrap_or(MOST)
}

/// Keeps only the powers of ten if a logarithmic scale has too many ticks.
fn thinned(mut ticks: Vec<f64>) -> Vec<f64> {
    if ticks.len() > MAX_TICKS {
        ticks.retain(|tick| (tick.log10() - tick.log10().round()).abs() < 1e-9);
    }
    let stride = ticks.len().div_ceil(MAX_TICKS).max(1);
    ticks.into_iter().step_by(stride).collect()
}

pub fn label(value: f64) -> String {
    if value >= 1000.0 { format::count(value) } else { format::setting(value) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::document::{Point, Series};

    fn scale(is_log: bool, values: &[f64], target: Option<f64>) -> Scale {
        let point = |&y: &f64| Point { x: String::new(), y, low: y, high: y, text: String::new() };
        let series = Series { name: String::new(), points: values.iter().map(point).collect() };
        Scale::of(&Chart { is_log, target, series: vec![series], ..Chart::default() })
    }

    #[test]
    fn the_axis_holds_every_value_and_the_target_and_misses_lie_beyond_them() {
        let log = scale(true, &[0.7, 12.0, f64::INFINITY], Some(900.0));
        assert_eq!(log.ticks, [1.0, 10.0, 100.0, 1000.0]);
        let shares = [0.7, 7.0, 70.0, 900.0, f64::INFINITY].map(|value| log.share(value, 0.5));
        assert!(shares.is_sorted() && shares[0] > 0.0 && shares[3] < 1.0 - BAND, "{shares:?}");
        assert!((shares[2] - 2.0 * shares[1] + shares[0]).abs() < 1e-9 && shares[4] > 1.0 - BAND);

        let linear = scale(false, &[27.0, 6.0], None);
        assert_eq!((linear.share(15.0, 0.0), linear.ticks), (0.5, vec![0.0, 10.0, 20.0, 30.0]));
    }

    #[test]
    fn odd_values_still_give_an_axis() {
        for values in [&[][..], &[0.0], &[f64::INFINITY], &[-5.0, 1e-300, 1e300], &[1e-9]] {
            for is_log in [false, true] {
                let scale = scale(is_log, values, None);
                assert!((1..=MAX_TICKS).contains(&scale.ticks.len()), "{values:?}");
                assert!(values.iter().all(|&value| (0.0..=1.0).contains(&scale.share(value, 0.5))));
            }
        }
    }
}
