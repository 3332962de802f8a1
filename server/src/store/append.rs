//! Turns a chain's next blocks into the SQL statements that store them.

use sqlite_strategies::{Rows, Statement};

use super::rows::{self, Columns};
use super::{StoreError, StoredAccount, inbox, integer, sql};
use crate::ledger::{Account, AccountId, Balances, Block, Ledger, PendingBlock, SECOND_NS, Tip};

/// The tip and the balances from which a chain's one writer continues. After a batch that may not
/// have committed, the writer must read a new cursor from the store.
#[derive(Debug)]
pub struct Cursor {
    tip: Tip,
    balances: Balances,
    /// Under the wall clock, the blocks below this index are dated back, a second apart.
    pub(super) history_blocks: u64,
}

impl Cursor {
    pub(super) fn decode(rows: Rows, ledger: &Ledger) -> Result<Self, StoreError> {
        let mut tip = Tip::default();
        let mut balances = Vec::with_capacity(rows.len());
        for row in rows {
            let mut columns = Columns::new(row);
            tip = Tip { block_count: columns.take::<u64>()? + 1, hash: Some(columns.take()?) };
            let balance: Option<u128> = columns.take()?;
            // Ids leave a gap only while the fee collector exists before the whole population.
            balances.resize(columns.take::<AccountId>()? as usize, 0);
            balances.push(balance.unwrap_or(0));
        }
        let count = balances.len().max(ledger.accounts.len());
        Ok(Self { tip, balances: Balances::new(balances, count), history_blocks: 0 })
    }

    pub fn block_count(&self) -> u64 {
        self.tip.block_count
    }

    /// The transaction that stores the next `count` blocks with their balance history.
    pub fn advance(&mut self, ledger: &Ledger, count: u64) -> Result<Vec<Statement>, StoreError> {
        self.advance_with(ledger, count, &[])
    }

    /// Works like [`Self::advance`], but the blocks in `submitted`, which must be in order, take
    /// the place of generated ones.
    pub(crate) fn advance_with(
        &mut self,
        ledger: &Ledger,
        count: u64,
        submitted: &[PendingBlock],
    ) -> Result<Vec<Statement>, StoreError> {
        let mut batch =
            vec![Statement::new(sql::CHECK_LINK, [self.tip.hash.map(Vec::from).into()])];
        let mut submitted = submitted.iter().peekable();
        let collector = ledger.collector_id;
        for index in self.tip.block_count..self.tip.block_count + count {
            let age_ns = self.history_blocks.saturating_sub(index + 1) * SECOND_NS;
            let time_ns = ledger
                .rules
                .uses_wall_clock
                .then(|| rosetta_protocol::os::wall_clock_ns().saturating_sub(age_ns));
            let block = match submitted.next_if(|pending| pending.index == index) {
                None => ledger.generated_block(self.tip, time_ns),
                Some(PendingBlock { submitted, .. }) => {
                    let params = [integer(submitted.number).into(), integer(index).into()];
                    batch.push(Statement::new(inbox::MARK_STORED, params));
                    ledger.submitted_block(self.tip, time_ns, submitted)
                }
            };
            self.tip = Tip::from(&block);
            // The fee collector is there from the start.
            if let Some(&account) = ledger.funded_by(index)
                && collector != Some(index as AccountId)
            {
                batch.push(insert_account(index as AccountId, account));
            }
            for (account, balance) in self.balances.apply(&block, collector)? {
                let params = [account.into(), integer(index).into(), balance.to_string().into()];
                batch.push(Statement::new(sql::INSERT_BALANCE, params));
            }
            batch.push(insert_block(block));
        }
        Ok(batch)
    }
}

pub(super) fn insert_account(id: AccountId, account: Account) -> Statement {
    let StoredAccount { principal, subaccount } = account.into();
    Statement::new(sql::INSERT_ACCOUNT, [id.into(), principal.into(), subaccount.to_vec().into()])
}

fn insert_block(block: Block<AccountId>) -> Statement {
    let transaction = block.transaction;
    let head = [
        integer(block.index).into(),
        block.hash.to_vec().into(),
        block.parent_hash.map(Vec::from).into(),
        integer(block.timestamp_ns).into(),
        rows::amount(block.effective_fee),
        block.transaction_hash.to_vec().into(),
        (transaction.kind as i64).into(),
        transaction.from.into(),
        transaction.to.into(),
        transaction.spender.into(),
    ];
    let params: Vec<_> = head.into_iter().chain(rows::terms(transaction)).collect();
    Statement::new(sql::INSERT_BLOCK, params)
}
