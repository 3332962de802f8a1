//! Ranks contenders by one figure, compared within each round of an interleaved run. A slow
//! spell of the machine hits a whole round, so it widens the ranges but not the ratios.

use super::metric::Metric;
use super::{Spread, format};

/// Figures are shown to be close if they are within this factor in each of [`MIN_ROUNDS`] or more.
const CLOSE: f64 = 1.1;
const MIN_ROUNDS: usize = 3;
/// The same run can vary by this factor.
const NOISE: f64 = 2.0;
/// The chance that a coin wins as many rounds: 5 of 5 is clear, and 3 of 3 is likely.
const CLEAR_CHANCE: f64 = 0.05;
const LIKELY_CHANCE: f64 = 0.125;

/// A contender's figure in one round.
#[derive(Clone, Copy)]
pub struct Round {
    pub value: f64,
    /// What the figure might have been without a disturbance.
    pub at_best: f64,
}

impl From<f64> for Round {
    fn from(value: f64) -> Self {
        Self { value, at_best: value }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    #[strum(to_string = "not sure")]
    NotSure,
    Likely,
    Clear,
}

struct Contender<'a> {
    name: &'a str,
    rounds: Vec<Round>,
    median: f64,
    /// How the contender did against the leader.
    duel: Duel,
}

/// How many times worse a rival was than the leader, in each round that counts.
#[derive(Default)]
struct Duel {
    ratios: Vec<f64>,
    /// Rounds that say nothing, since a disturbance may have cost the loser the round.
    left_out: usize,
}

impl Duel {
    fn of<R>(leader: &Contender<'_>, rival: &Contender<'_>, metric: &Metric<R>) -> Self {
        let pairs = leader.rounds.iter().zip(&rival.rounds);
        let counted = pairs.clone().filter_map(|(own, other)| {
            let ratio = metric.times_worse(other.value, own.value);
            let (winner, loser) = if ratio > 1.0 { (own, other) } else { (other, own) };
            (metric.times_worse(loser.at_best, winner.value) >= 1.0).then_some(ratio)
        });
        let ratios: Vec<_> = counted.collect();
        Self { left_out: pairs.len() - ratios.len(), ratios }
    }

    fn wins(&self) -> usize {
        self.ratios.iter().filter(|&&ratio| ratio > 1.0).count()
    }

    fn is_lost(&self) -> bool {
        self.ratios.iter().filter(|&&ratio| ratio < 1.0).count() > self.wins()
    }

    fn is_close(&self) -> bool {
        self.ratios.len() >= MIN_ROUNDS
            && self.ratios.iter().all(|ratio| (1.0 / CLOSE..=CLOSE).contains(ratio))
    }

    fn confidence(&self) -> Confidence {
        let rounds = self.ratios.len();
        let is_wide = rounds > 0 && self.ratios.iter().all(|&ratio| ratio >= NOISE);
        match sign_test(self.wins(), rounds) {
            chance if chance <= CLEAR_CHANCE || (is_wide && rounds >= MIN_ROUNDS) => {
                Confidence::Clear
            }
            chance if chance <= LIKELY_CHANCE || is_wide => Confidence::Likely,
            _ => Confidence::NotSure,
        }
    }

    /// Words the duel, as in "a beat b in 5 of 5 rounds, by 1.50x (1.20x–1.90x)".
    fn text(&self, leader: &str, rival: &str) -> String {
        let Some(ratios) = Spread::of(self.ratios.iter().copied(), true) else {
            return "every round was disturbed".to_owned();
        };
        let rounds = match (self.wins(), ratios.repeats) {
            (1, 1) => "a single round".to_owned(),
            (wins, rounds) => format!("{wins} of {rounds} rounds"),
        };
        let mut text = format!("{leader} beat {rival} in {rounds}");
        if ratios.median.is_finite() {
            text += &format!(", by {}", ratios.in_line(format::ratio));
        }
        if self.left_out > 0 {
            text += &format!(", leaving out {} disturbed", self.left_out);
        }
        text
    }
}

/// The p-value of the sign test: the chance of at least `wins` heads in `rounds` tosses of a coin.
fn sign_test(wins: usize, rounds: usize) -> f64 {
    // The terms are kept as logarithms, since 2 to the power of many rounds is out of range.
    let mut log_chance = rounds as f64 * 0.5_f64.ln();
    let mut total = 0.0;
    for losses in 0..=rounds - wins {
        total += log_chance.exp();
        log_chance += ((rounds - losses) as f64 / (losses + 1) as f64).ln();
    }
    total - 1e-12
}

pub struct Ranking<'a> {
    metric: Metric<()>,
    leader: Contender<'a>,
    /// The strategies that are shown to be close to the leader.
    close: Vec<Contender<'a>>,
    /// The other strategies. The one over which the lead is least sure comes first.
    behind: Vec<Contender<'a>>,
}

impl<'a> Ranking<'a> {
    /// Ranks contenders whose rounds are in their order. Gives `None` if no contender has a round.
    pub fn of<R>(
        contenders: impl IntoIterator<Item = (&'a str, Vec<Round>)>,
        metric: &Metric<R>,
    ) -> Option<Self> {
        let contender = |(name, rounds): (_, Vec<Round>)| {
            let spread = Spread::of(rounds.iter().map(|it| it.value), metric.higher_is_better)?;
            Some(Contender { name, rounds, median: spread.median, duel: Duel::default() })
        };
        let mut all: Vec<_> = contenders.into_iter().filter_map(contender).collect();
        let sign = if metric.higher_is_better { -1.0 } else { 1.0 };
        all.sort_by(|a, b| (sign * a.median).total_cmp(&(sign * b.median)));
        let first = (0..all.len())
            .reduce(|a, b| if Duel::of(&all[a], &all[b], metric).is_lost() { b } else { a })?;
        let leader = all.remove(first);
        all.iter_mut().for_each(|rival| rival.duel = Duel::of(&leader, rival, metric));
        let (close, mut behind): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.duel.is_close());
        behind.sort_by_cached_key(|rival| rival.duel.confidence());
        Some(Self { metric: metric.description(), leader, close, behind })
    }

    /// Names the contender that won its rounds, and then the ones that are shown to be close to it.
    pub fn leaders(&self) -> Vec<&'a str> {
        [&self.leader].into_iter().chain(&self.close).map(|it| it.name).collect()
    }

    /// The leaders, or none if their lead is not sure and another has the best median.
    pub fn measured_best(&self) -> Vec<&'a str> {
        let leaders = self.leaders();
        let is_disputed = self.rival_with_best_median().is_some_and(|it| !leaders.contains(&it));
        if is_disputed && !self.is_decided() { Vec::new() } else { leaders }
    }

    fn rival_with_best_median(&self) -> Option<&'a str> {
        let lead = |it: &Contender<'_>| self.metric.times_worse(self.leader.median, it.median);
        let better = self.close.iter().chain(&self.behind).filter(|it| lead(it) > 1.0);
        better.max_by(|a, b| lead(a).total_cmp(&lead(b))).map(|it| it.name)
    }

    pub fn next(&self) -> Option<&'a str> {
        Some(self.behind.first()?.name)
    }

    /// Names the strategies that may be as good as the leader, or better.
    pub fn undecided(&self) -> impl Iterator<Item = &'a str> {
        let open = self.behind.iter().take_while(|it| it.duel.confidence() == Confidence::NotSure);
        open.map(|rival| rival.name)
    }

    /// How sure it is that the leaders are better than all the others.
    pub fn confidence(&self) -> Confidence {
        self.behind.first().map_or(Confidence::Clear, |rival| rival.duel.confidence())
    }

    pub fn is_decided(&self) -> bool {
        self.confidence() > Confidence::NotSure
    }

    /// The leader's figure, such as "p99: 1.20 ms".
    pub fn figure(&self) -> String {
        format!("{}: {}", self.metric.name, self.metric.with_unit(self.leader.median))
    }

    /// Who measured best, by how much, and how sure that is.
    pub fn sentence(&self) -> String {
        let with_figure =
            |it: &Contender<'_>| format!("{} ({})", it.name, self.metric.with_unit(it.median));
        let has_rival = !self.behind.is_empty() || !self.close.is_empty();
        let leader = self.leader.name;
        let figure = self.figure();
        let mut text = match self.rival_with_best_median() {
            Some(rival) => {
                format!("{leader} led round by round ({figure}), but {rival} has the best median.")
            }
            None if has_rival => format!("{leader} measured best ({figure})."),
            None => format!("{leader} ({figure})."),
        };
        if !self.close.is_empty() {
            let close =
                format::list(&self.close.iter().map(with_figure).collect::<Vec<_>>(), "and");
            text += &format!(" {close} came within {:.0}% in every round.", 100.0 * (CLOSE - 1.0));
        }
        if let Some(next) = self.behind.first() {
            let confidence = next.duel.confidence();
            let rounds = next.duel.text(leader, next.name);
            text += &format!(" Next is {}. The lead is {confidence}: {rounds}.", with_figure(next));
        }
        let undecided_count = self.undecided().count();
        if let Some(beaten) = self.behind.get(undecided_count).filter(|_| undecided_count > 0) {
            text += &format!(" Further back is {}.", with_figure(beaten));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_test_gives_the_chances_of_a_coin() {
        for (wins, rounds, chance) in [(5, 5, 0.03125), (4, 5, 0.1875), (0, 0, 1.0), (1, 2, 0.75)] {
            assert!((sign_test(wins, rounds) - chance).abs() < 1e-9, "{wins} of {rounds}");
        }
        assert!((0.5..0.51).contains(&sign_test(5000, 10_000)));
    }
}
