//! The endpoints' shares of a load.

use std::fmt;
use std::str::FromStr;

use super::endpoint::{ENDPOINTS, endpoint_names};

/// The names of endpoints with their weights, each above 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mix(Vec<(String, u32)>);

impl Mix {
    pub(super) fn of(weights: impl Iterator<Item = (String, u32)>) -> Self {
        Self(weights.collect())
    }

    pub fn endpoints(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|(endpoint, _)| endpoint.as_str())
    }

    /// Returns `None` if no endpoint is left.
    pub fn retain(mut self, mut keep: impl FnMut(&str) -> bool) -> Option<Self> {
        self.0.retain(|(endpoint, _)| keep(endpoint));
        (!self.0.is_empty()).then_some(self)
    }

    /// The busiest endpoint's part of the whole.
    pub fn largest_share(&self) -> f64 {
        let weights = || self.0.iter().map(|&(_, weight)| f64::from(weight));
        weights().fold(0.0, f64::max) / weights().sum::<f64>()
    }

    /// Each endpoint's part of `total`, with its fraction.
    pub fn exact_shares(&self, total: u32) -> impl Iterator<Item = (&str, f64)> {
        let weights: f64 = self.0.iter().map(|&(_, weight)| f64::from(weight)).sum();
        let share = move |weight| f64::from(weight) * f64::from(total) / weights;
        self.0.iter().map(move |(endpoint, weight)| (endpoint.as_str(), share(*weight)))
    }

    /// Whole shares that add up to `total`, by largest remainder.
    pub fn shares(&self, total: u32) -> Vec<(&str, u32)> {
        let weights: u64 = self.0.iter().map(|&(_, weight)| u64::from(weight)).sum();
        let scaled = |position: usize| u64::from(self.0[position].1) * u64::from(total);
        let whole = |(position, endpoint)| (endpoint, (scaled(position) / weights) as u32);
        let mut shares: Vec<_> = self.endpoints().enumerate().map(whole).collect();
        let mut by_remainder: Vec<_> = (0..shares.len()).collect();
        by_remainder.sort_by_key(|&position| std::cmp::Reverse(scaled(position) % weights));
        let left_over = total - shares.iter().map(|(_, share)| share).sum::<u32>();
        for position in by_remainder.into_iter().take(left_over as usize) {
            shares[position].1 += 1;
        }
        shares
    }
}

/// Reads `balance=50,block=20`. A name alone has weight 1.
impl FromStr for Mix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=").to_lowercase();
        let mut mix = Vec::new();
        for part in text.split([',', ' ']).filter(|part| !part.is_empty()) {
            let (name, weight) = part.split_once('=').unwrap_or((part, "1"));
            let Some(endpoint) = ENDPOINTS.iter().position(|known| known.name == name) else {
                return Err(format!("unknown endpoint {name:?}: choose from {}", endpoint_names()));
            };
            let weight =
                weight.parse().map_err(|_| format!("{name} needs a whole number as its weight"))?;
            if mix.iter().any(|&(earlier, _)| earlier == endpoint) {
                return Err(format!("{name} is in the mix twice"));
            }
            mix.push((endpoint, weight));
        }
        mix.retain(|&(_, weight)| weight > 0);
        mix.sort_unstable();
        if mix.is_empty() {
            return Err("expected at least one endpoint, as in balance=50,block=20".to_owned());
        }
        let named = |(position, weight): (usize, _)| (ENDPOINTS[position].name.to_owned(), weight);
        Ok(Self(mix.into_iter().map(named).collect()))
    }
}

/// The text has no commas, so that it needs no quotes in a CSV.
impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [(only, _)] = &self.0[..] {
            return f.write_str(only);
        }
        let parts = self.0.iter().map(|(endpoint, weight)| format!("{endpoint}={weight}"));
        f.write_str(&parts.collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_add_up_and_stay_within_one_of_their_weight() {
        let mix: Mix = "balance=50, block = 20,search=7,status,health=0".parse().unwrap();
        assert_eq!(mix.to_string().parse(), Ok(mix.clone()));
        for total in 0..2000 {
            let shares = mix.shares(total);
            assert_eq!(shares.iter().map(|(_, share)| share).sum::<u32>(), total);
            for ((_, share), weight) in shares.into_iter().zip([50.0, 20.0, 7.0, 1.0]) {
                assert!((f64::from(share) - f64::from(total) * weight / 78.0).abs() < 1.0);
            }
        }
    }
}
