//! The simulated chain. The module uses neither I/O nor Tokio.
//!
//! What a seed generates is part of the storage format: a store resumes from its tip alone.

mod balances;
mod block;
mod generate;
mod icrc3;
mod rules;

pub use balances::{Balances, Overdraft};
pub use block::{Block, Hash, Kind, Transaction};
pub(crate) use generate::SECOND_NS;
pub use generate::{Ledger, Tip};
pub(crate) use icrc3::transaction_hash;
pub use rosetta_protocol::ledger::{
    Account, AccountId, MAX_BLOCKS, Rules, Subaccount, Token, population,
};
pub(crate) use rules::{Allowance, PendingBlock, Refusal, SenderState, Submitted, validate};
