//! The simulated chain. Pure: no I/O, no Tokio.
//!
//! What a seed generates is part of the storage format: a store resumes from its tip alone.

mod account;
mod balances;
mod block;
mod generate;
mod icrc3;
mod rules;
mod token;

pub use account::{Account, AccountId, Subaccount};
pub use balances::{Balances, Overdraft};
pub use block::{Block, Hash, Kind, Transaction};
pub(crate) use generate::{DEFAULT_FEE, MAX_FEE, SECOND_NS};
pub use generate::{Ledger, MAX_BLOCKS, Tip};
pub(crate) use icrc3::transaction_hash;
pub(crate) use rules::{Allowance, Placed, Refusal, Rules, Standing, Submitted};
pub use token::Token;
