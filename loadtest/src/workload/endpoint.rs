//! The kinds of request, all of them reads, and their shares of a load.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Endpoint {
    Balance,
    Block,
    Transaction,
    Search,
    Status,
    /// A search for an account that has no transaction: without an index, it reads every block.
    Scan,
    Health,
}

impl Endpoint {
    pub const ALL: [Self; 7] = [
        Self::Balance,
        Self::Block,
        Self::Transaction,
        Self::Search,
        Self::Status,
        Self::Scan,
        Self::Health,
    ];

    fn name_and_path(self) -> (&'static str, &'static str) {
        match self {
            Self::Balance => ("balance", "/account/balance"),
            Self::Block => ("block", "/block"),
            Self::Transaction => ("transaction", "/block/transaction"),
            Self::Search => ("search", "/search/transactions"),
            Self::Status => ("status", "/network/status"),
            Self::Scan => ("scan", "/search/transactions"),
            Self::Health => ("health", "/health"),
        }
    }

    pub fn name(self) -> &'static str {
        self.name_and_path().0
    }

    pub fn path(self) -> &'static str {
        self.name_and_path().1
    }

    pub fn has_body(self) -> bool {
        self != Self::Health
    }
}

/// Endpoints with their weights, each above 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mix(Vec<(Endpoint, u32)>);

impl Mix {
    pub fn endpoints(&self) -> impl ExactSizeIterator<Item = Endpoint> {
        self.0.iter().map(|&(endpoint, _)| endpoint)
    }

    /// Whole shares that add up to `total`, by largest remainder.
    pub fn shares(&self, total: u32) -> Vec<(Endpoint, u32)> {
        let weights: u64 = self.0.iter().map(|&(_, weight)| u64::from(weight)).sum();
        let scaled = |position: usize| u64::from(self.0[position].1) * u64::from(total);
        let mut shares: Vec<_> = self
            .endpoints()
            .enumerate()
            .map(|(i, endpoint)| (endpoint, (scaled(i) / weights) as u32))
            .collect();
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
            let Some(endpoint) = Endpoint::ALL.into_iter().find(|known| known.name() == name)
            else {
                let names = Endpoint::ALL.map(Endpoint::name).join(", ");
                return Err(format!("unknown endpoint {name:?}: choose from {names}"));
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
        Ok(Self(mix))
    }
}

/// Without commas, so that it needs no quotes in a CSV.
impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [(only, _)] = self.0[..] {
            return f.write_str(only.name());
        }
        let parts = self.0.iter().map(|(endpoint, weight)| format!("{}={weight}", endpoint.name()));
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
