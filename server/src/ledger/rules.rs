//! Decides whether the simulated ledger accepts a transaction that a client has submitted.

use super::generate::SECOND_NS;
use super::{Account, AccountId, Hash, Kind, Rules, Transaction};

/// The values of DFINITY's ICRC-1 ledger.
const MAX_AGE_NS: u64 = 24 * 3600 * SECOND_NS;
const MAX_DRIFT_NS: u64 = 60 * SECOND_NS;

/// A transaction that the ledger has accepted.
#[derive(Clone, Debug)]
pub struct Submitted {
    /// The numbers count up from 1, in the order of acceptance.
    pub number: u64,
    pub transaction: Transaction<AccountId>,
    /// The hash covers the accounts as the caller spelled them, which their ids do not tell.
    pub transaction_hash: Hash,
    pub effective_fee: Option<u128>,
}

impl Submitted {
    /// The account's balance after this transaction.
    pub fn apply(&self, account: AccountId, balance: u128, collector: Option<AccountId>) -> u128 {
        let Self { transaction, effective_fee, .. } = self;
        let fee = effective_fee.or(transaction.fee).unwrap_or(0);
        let amount_if_party = |role, amount| if role == Some(account) { amount } else { 0 };
        let credit = amount_if_party(transaction.to, transaction.moved())
            + amount_if_party(collector, transaction.collected(*effective_fee).unwrap_or(0));
        (balance + credit)
            .saturating_sub(amount_if_party(transaction.from, transaction.moved() + fee))
    }
}

/// A submitted transaction with the index of its block.
#[derive(Clone, Debug)]
pub struct PendingBlock {
    pub index: u64,
    pub submitted: Submitted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    pub amount: u128,
    pub expires_at_ns: Option<u64>,
}

/// What the ledger knows that bears on one transaction.
#[derive(Clone, Copy, Debug, Default)]
pub struct SenderState {
    pub is_duplicate: bool,
    /// The sender's balance.
    pub balance: u128,
    /// The allowance that the sender has given the spender.
    pub allowance: Allowance,
}

/// The ledger's reasons to refuse a transaction, under the names of ICRC-1 and ICRC-2.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The network has passed this request on before, and the ledger refused it then.
    KnownRequest,
    BadFee {
        expected_fee: u128,
    },
    TooOld,
    CreatedInFuture,
    Duplicate,
    InsufficientAllowance {
        allowance: u128,
    },
    InsufficientFunds {
        balance: u128,
    },
    Expired,
    AllowanceChanged {
        current_allowance: u128,
    },
}

/// Checks in the real ledger's order. Gives the new allowance, if the transaction changes it.
pub fn validate(
    rules: &Rules,
    transaction: &Transaction<Account>,
    sender_state: SenderState,
    now_ns: u64,
) -> Result<Option<Allowance>, Refusal> {
    let require = |holds: bool, refusal| holds.then_some(()).ok_or(refusal);
    let has_expired = |time_ns: Option<u64>| time_ns.is_some_and(|time_ns| time_ns <= now_ns);
    let SenderState { is_duplicate, balance, allowance: stored } = sender_state;
    let allowance = if has_expired(stored.expires_at_ns) { 0 } else { stored.amount };
    let created_at_ns = transaction.created_at_ns.unwrap_or(now_ns);
    let cost = transaction.moved().saturating_add(rules.fee);

    let expected_fee = rules.fee;
    require(transaction.fee.is_none_or(|fee| fee == rules.fee), Refusal::BadFee { expected_fee })?;
    require(created_at_ns >= now_ns.saturating_sub(MAX_AGE_NS), Refusal::TooOld)?;
    require(created_at_ns <= now_ns + MAX_DRIFT_NS, Refusal::CreatedInFuture)?;
    require(!is_duplicate, Refusal::Duplicate)?;
    let spends_allowance = transaction.kind == Kind::Transfer
        && transaction.from.zip(transaction.spender).is_some_and(|(from, spender)| from != spender);
    require(!spends_allowance || allowance >= cost, Refusal::InsufficientAllowance { allowance })?;
    require(balance >= cost, Refusal::InsufficientFunds { balance })?;
    if transaction.kind != Kind::Approve {
        return Ok(spends_allowance.then(|| Allowance { amount: allowance - cost, ..stored }));
    }
    require(!has_expired(transaction.expires_at_ns), Refusal::Expired)?;
    let is_as_expected = transaction.expected_allowance.is_none_or(|amount| amount == allowance);
    require(is_as_expected, Refusal::AllowanceChanged { current_allowance: allowance })?;
    Ok(Some(Allowance { amount: transaction.amount, expires_at_ns: transaction.expires_at_ns }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_ends_at_its_expiry_and_covers_the_fee() {
        let [from, to, spender] = [0, 1, 2].map(|id| Some(crate::ledger::population(1, 3)[id]));
        let transfer = Transaction { from, to, spender, ..Transaction::new(Kind::Transfer, 90) };
        let validate = |amount, now_ns| {
            let allowance = Allowance { amount, expires_at_ns: Some(50) };
            let sender_state = SenderState { balance: 100, allowance, is_duplicate: false };
            validate(&Rules::default(), &transfer, sender_state, now_ns)
        };
        assert_eq!(validate(100, 49), Ok(Some(Allowance { amount: 0, expires_at_ns: Some(50) })));
        assert_eq!(validate(99, 49), Err(Refusal::InsufficientAllowance { allowance: 99 }));
        assert_eq!(validate(100, 50), Err(Refusal::InsufficientAllowance { allowance: 0 }));
    }
}
