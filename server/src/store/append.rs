//! New blocks to statements.

use sqlite_strategies::{Rows, Statement};

use super::rows::Columns;
use super::{StoreError, integer, sql};
use crate::ledger::{AccountId, Balances, Block, Ledger, Tip};

/// Where a chain's one writer stands. After a batch that may not have committed, read it anew.
#[derive(Debug)]
pub struct Cursor {
    tip: Tip,
    balances: Balances,
}

impl Cursor {
    pub(super) fn decode(rows: Rows, ledger: &Ledger) -> Result<Self, StoreError> {
        let mut tip = Tip::default();
        let mut balances = Vec::with_capacity(rows.len());
        for row in rows {
            let mut columns = Columns::new(row);
            tip = Tip { block_count: columns.take::<u64>()? + 1, hash: Some(columns.take()?) };
            balances.push(columns.take()?);
        }
        Ok(Self { tip, balances: Balances::new(balances, ledger.accounts().len()) })
    }

    pub fn block_count(&self) -> u64 {
        self.tip.block_count
    }

    /// The transaction that stores the next `count` blocks with their balance history.
    pub fn advance(&mut self, ledger: &Ledger, count: u64) -> Result<Vec<Statement>, StoreError> {
        let mut batch =
            vec![Statement::new(sql::CHECK_LINK, [self.tip.hash.map(Vec::from).into()])];
        for _ in 0..count {
            let block = ledger.next_block(self.tip);
            self.tip = Tip::from(&block);
            let index = integer(block.index);
            if let Some(account) = ledger.funded_by(block.index) {
                let subaccount = account.subaccount.unwrap_or_default().to_vec();
                let params = [index.into(), account.owner.to_text().into(), subaccount.into()];
                batch.push(Statement::new(sql::INSERT_ACCOUNT, params));
            }
            for (account, balance) in self.balances.apply(&block)? {
                let params = [account.into(), index.into(), balance.to_string().into()];
                batch.push(Statement::new(sql::INSERT_BALANCE, params));
            }
            batch.push(insert_block(block));
        }
        Ok(batch)
    }
}

fn insert_block(block: Block<AccountId>) -> Statement {
    let amount = |amount: Option<u128>| amount.map(|amount| amount.to_string()).into();
    let transaction = block.transaction;
    let params = [
        integer(block.index).into(),
        block.hash.to_vec().into(),
        block.parent_hash.map(Vec::from).into(),
        integer(block.timestamp_ns).into(),
        amount(block.effective_fee),
        block.transaction_hash.to_vec().into(),
        (transaction.kind as i64).into(),
        transaction.from.into(),
        transaction.to.into(),
        transaction.spender.into(),
        amount(Some(transaction.amount)),
        amount(transaction.fee),
        transaction.memo.into(),
        transaction.created_at_ns.map(integer).into(),
        amount(transaction.expected_allowance),
        transaction.expires_at_ns.map(integer).into(),
    ];
    Statement::new(sql::INSERT_BLOCK, params)
}
