//! The flags that set up the ledger for a Rosetta client.

use std::str::FromStr;

use clap::ValueEnum;

use super::Options;
use crate::ledger::{Account, Rules};

/// The default is below 2^53, so that even a client that reads amounts as floats gets it right.
const DEFAULT_FUNDING: u128 = 10_u128.pow(12);
/// Millions of such amounts still add up within 128 bits.
const MAX_FUNDING: u128 = 10_u128.pow(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ChainTime {
    /// A block a second from 1 January 2024, so that equal flags give equal hashes
    Fixed,
    /// The wall clock; the initial blocks lead up to the start, a second apart
    Now,
}

/// One value of `--fund`, written as `ACCOUNT[=AMOUNT]`.
#[derive(Clone, Copy, Debug)]
pub struct Funding {
    pub account: Account,
    pub amount: u128,
}

impl FromStr for Funding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((account, amount)) = text.split_once('=') else {
            return Ok(Self { account: parse_account(text)?, amount: DEFAULT_FUNDING });
        };
        let parsed = amount.trim().replace('_', "").parse().ok();
        let amount =
            parsed.filter(|amount| (1..=MAX_FUNDING).contains(amount)).ok_or_else(|| {
                format!("expected a whole number of the smallest unit, 1 to 10^30, not {amount:?}")
            })?;
        Ok(Self { account: parse_account(account)?, amount })
    }
}

/// A principal, or ICRC-1's text for an account with a subaccount.
pub fn parse_account(text: &str) -> Result<Account, String> {
    text.trim().to_ascii_lowercase().parse().map_err(|error| {
        format!("expected a principal, such as 2vxsx-fae, or an ICRC-1 account: {error}")
    })
}

impl Options {
    pub fn rules(&self) -> Rules {
        let uses_wall_clock = self.chain_time == ChainTime::Now;
        Rules { fee: self.fee.into(), fee_collector: self.fee_collector, uses_wall_clock }
    }

    pub(super) fn check_funds(&self) -> Result<(), String> {
        let mut seen = std::collections::HashSet::new();
        match self.funds.iter().map(|fund| fund.account).find(|&account| !seen.insert(account)) {
            Some(twice) => Err(format!("--fund names {twice} twice")),
            None => Ok(()),
        }
    }
}
