//! The settings that decide a ledger's fees and timestamps.

use std::fmt;

use super::{Account, DEFAULT_FEE};

/// The rules shape a chain, together with its seed and accounts. They are fixed when a store is
/// created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub fee: u128,
    /// Without a collector, fees are burned.
    pub fee_collector: Option<Account>,
    pub uses_wall_clock: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { fee: DEFAULT_FEE.into(), fee_collector: None, uses_wall_clock: false }
    }
}

/// Writes the flags that give these rules. A store keeps this text, so it must never change.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = if self.uses_wall_clock { "now" } else { "fixed" };
        write!(f, "--fee {} --chain-time {time}", self.fee)?;
        match self.fee_collector {
            Some(account) => write!(f, " --fee-collector {account}"),
            None => write!(f, " and no --fee-collector"),
        }
    }
}
