//! Judges a figure by its ratios within rounds, with a t-test on their logarithms.
//!
//! A figure is settled once it is shown to be worse, or shown to be less than a stated factor
//! worse. Until then it is undecided, and more rounds are measured.

use std::f64::consts::PI;

use super::noise::{CLEAR_FACTOR, LARGE_FACTOR};
use super::pair::{Change, Pair, Pairing};
use super::{Evidence, MAX_ROUNDS, MIN_ROUNDS};
use crate::analysis::metric::Metric;

/// The chance that equal services fail. It is shared among all figures and all looks at them.
const FALSE_FAILURE_CHANCE: f64 = 0.025;
/// The chance that a figure which is worse by `Limits::excluded` is passed in one of the looks.
const FALSE_PASS_CHANCE: f64 = 0.1;
/// The gate looks at the figures after each round from `MIN_ROUNDS` to `MAX_ROUNDS`.
const LOOKS: f64 = (MAX_ROUNDS - MIN_ROUNDS + 1) as f64;
/// A large change that chance would give less often than this deserves more rounds.
const SUSPICIOUS_CHANCE: f64 = 0.02;
/// A few rounds can agree by luck. No service repeats itself better than by this share, and no
/// change better than by this share of its size.
const MIN_DEVIATION: f64 = 0.03;
const MIN_RELATIVE_DEVIATION: f64 = 0.125;
/// A smaller change is not worth a line, however steady it is.
const MIN_LISTED: f64 = 1.1;

/// Two factors, between which the gate may decide either way.
#[derive(Clone, Copy)]
pub struct Limits {
    /// A smaller change never fails.
    counted: f64,
    /// A pass rules out a change of this size.
    excluded: f64,
}

/// The limits for a route's p50 and for throughput.
pub const TIGHT: Limits = Limits { counted: 1.25, excluded: CLEAR_FACTOR };
/// The limits for figures that rest on a few requests, such as a tail.
pub const WIDE: Limits = Limits { counted: CLEAR_FACTOR, excluded: LARGE_FACTOR };

/// Judges one figure. Gives `None` if it is shown to be about the same, or the sides have no
/// rounds.
pub fn change<R>(pair: &Pair<'_, R>, metric: &Metric<R>, limits: Limits) -> Option<Change> {
    let Pairing::InRounds { figures } = pair.pairing else { return None };
    let shift = pair.shift(metric)?;
    let ratios = pair.ratios(metric).into_iter().map(|ratio| metric.times_worse(ratio, 1.0));
    let (is_better, evidence) = judge(&ratios.collect::<Vec<_>>(), limits, figures)?;
    Some(Change { shift, is_better, evidence })
}

/// Takes how many times worse each round was. Gives whether the figure got better, and how surely.
fn judge(ratios: &[f64], limits: Limits, figures: usize) -> Option<(bool, Evidence)> {
    if ratios.len() < MIN_ROUNDS as usize {
        return Some((false, Evidence::Undecided));
    }
    let logs = Sample::of(ratios, limits);
    let is_better = logs.mean < 0.0;
    let is_large = logs.mean.abs() >= limits.counted.ln();
    let p_value = logs.p_value(logs.mean.abs());
    // The last look has half of the chance, since nothing that it misses can be found later.
    let is_last = ratios.len() >= MAX_ROUNDS as usize;
    let share = if is_last { 0.5 } else { 0.5 / (LOOKS - 1.0) };
    if is_large && p_value <= FALSE_FAILURE_CHANCE * share / figures as f64 {
        return Some((is_better, Evidence::Clear));
    }
    let is_steady = p_value <= SUSPICIOUS_CHANCE;
    if is_large && is_steady {
        return Some((is_better, Evidence::Undecided));
    }
    if !rules_out(ratios, limits) {
        // Equal but noisy services would never pass, so the last look asks for less.
        let is_tolerable = is_last && !is_large && rules_out(ratios, WIDE);
        return Some((false, if is_tolerable { Evidence::Weak } else { Evidence::Undecided }));
    }
    (is_steady && logs.mean.abs() >= MIN_LISTED.ln()).then_some((is_better, Evidence::Weak))
}

/// Whether the figure is shown to be worse by less than `limits` exclude.
pub fn rules_out(ratios: &[f64], limits: Limits) -> bool {
    let logs = Sample::of(ratios, limits);
    logs.p_value(limits.excluded.ln() - logs.mean) <= FALSE_PASS_CHANCE / LOOKS
}

/// The logarithms of two or more ratios.
struct Sample {
    count: usize,
    mean: f64,
    standard_error: f64,
}

impl Sample {
    fn of(ratios: &[f64], limits: Limits) -> Self {
        // Without a cap, one wild round would add more doubt than all the others can remove.
        let cap = 2.0 * limits.excluded.ln();
        let logs = || ratios.iter().map(|ratio| ratio.ln().clamp(-cap, cap));
        let count = ratios.len() as f64;
        let mean = logs().sum::<f64>() / count;
        let variance = logs().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let least_deviation = MIN_DEVIATION.max(MIN_RELATIVE_DEVIATION * mean.abs());
        let standard_error = variance.sqrt().max(least_deviation) / count.sqrt();
        Self { count: ratios.len(), mean, standard_error }
    }

    /// The chance that the mean of such a sample lies this far or further to one side of the truth.
    fn p_value(&self, distance: f64) -> f64 {
        upper_tail(distance / self.standard_error, self.count - 1)
    }
}

/// The chance that Student's t exceeds `t`, by its finite series for whole degrees of freedom.
fn upper_tail(t: f64, degrees: usize) -> f64 {
    let angle = (t / (degrees as f64).sqrt()).atan();
    let is_odd = degrees % 2 == 1;
    let mut term = if is_odd { angle.cos() } else { 1.0 };
    let mut sum = 0.0;
    for step in (degrees % 2 + 2..=degrees).step_by(2) {
        sum += term;
        term *= angle.cos().powi(2) * (step - 1) as f64 / step as f64;
    }
    let within = if is_odd { 2.0 / PI * (angle + angle.sin() * sum) } else { angle.sin() * sum };
    (1.0 - within) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_of_t_agrees_with_the_printed_tables() {
        let table = [
            (6.314, 1, 0.05),
            (6.965, 2, 0.01),
            (10.215, 3, 0.001),
            (2.776, 4, 0.025),
            (3.106, 11, 0.005),
            (-2.015, 5, 0.95),
        ];
        for (t, degrees, chance) in table {
            let found = upper_tail(t, degrees);
            assert!((found / chance - 1.0).abs() < 0.002, "{t} with {degrees}: {found}");
        }
    }

    #[test]
    fn a_figure_is_settled_only_as_far_as_its_rounds_agree() {
        let inf = f64::INFINITY;
        for (ratios, expected) in [
            (&[1.0, 1.0][..], Some((false, Evidence::Undecided))),
            (&[0.97, 1.04, 1.0], None),
            (&[0.7, 1.4, 1.0], Some((false, Evidence::Undecided))),
            (&[1.15, 1.16, 1.14], Some((false, Evidence::Weak))),
            (&[1.5, 1.45, 1.55], Some((false, Evidence::Undecided))),
            (&[1.5, 1.45, 1.55, 1.5, 1.4], Some((false, Evidence::Clear))),
            (&[5.0, 80.0, inf, 4.0, 5.0], Some((false, Evidence::Clear))),
            (&[0.5, 0.52, 0.49, 0.5, 0.5], Some((true, Evidence::Clear))),
            (&[3.0, 9.0, 4.0], Some((false, Evidence::Undecided))),
            (&[0.4, 2.5].repeat(5), Some((false, Evidence::Undecided))),
            (&[0.4, 2.5].repeat(6), Some((false, Evidence::Weak))),
            (&[0.02, 50.0].repeat(6), Some((false, Evidence::Undecided))),
        ] {
            assert_eq!(judge(ratios, TIGHT, 10), expected, "{ratios:?}");
        }
    }
}
