//! Keeps each account's balance up to date as blocks are added.

use super::{AccountId, Block};

#[derive(Debug, thiserror::Error)]
#[error("block {0} overdraws an account")]
pub struct Overdraft(u64);

#[derive(Debug)]
pub struct Balances(Vec<u128>);

impl Balances {
    /// `known` holds the balances of the first accounts; the others are empty.
    pub fn new(mut known: Vec<u128>, account_count: usize) -> Self {
        known.resize(account_count, 0);
        Self(known)
    }

    /// Applies the block, and gives the new balance of each account that it names, once.
    pub fn apply(
        &mut self,
        block: &Block<AccountId>,
        collector: Option<AccountId>,
    ) -> Result<Vec<(AccountId, u128)>, Overdraft> {
        let transaction = &block.transaction;
        let moved = transaction.moved();
        let collected = transaction.collected(block.effective_fee);
        let collector = collector.filter(|_| collected.is_some());
        let named = [transaction.from, transaction.to, transaction.spender, collector];
        // A submitted transaction can name an account for the first time.
        let count = named.into_iter().flatten().map(|id| id as usize + 1).max().unwrap_or(0);
        self.0.resize(count.max(self.0.len()), 0);
        for (account, credit) in [(transaction.to, moved), (collector, collected.unwrap_or(0))] {
            if let Some(account) = account {
                self.0[account as usize] += credit;
            }
        }
        let fee = block.effective_fee.or(transaction.fee).unwrap_or(0);
        // The receiver pays the fee of a mint.
        let fee_payer = transaction.from.or(transaction.to);
        for (account, debit) in [(transaction.from, moved), (fee_payer, fee)] {
            if let Some(account) = account {
                let balance = &mut self.0[account as usize];
                *balance = balance.checked_sub(debit).ok_or(Overdraft(block.index))?;
            }
        }
        let mut balances: Vec<_> =
            named.into_iter().flatten().map(|id| (id, self.0[id as usize])).collect();
        balances.sort_unstable();
        balances.dedup();
        Ok(balances)
    }
}
