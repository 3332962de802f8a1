//! Stores the transactions that clients submit, from their acceptance until sync writes their
//! blocks.

use sqlite_strategies::{Rows, Statement, Value};

use super::rows::{self, Columns};
use super::{Store, StoreError, StoredAccount, integer};
use crate::ledger::{
    Account, AccountId, Allowance, Hash, Ledger, PendingBlock, SenderState, Submitted, Transaction,
    transaction_hash,
};

macro_rules! id_of {
    ($principal:literal, $subaccount:literal) => {
        concat!(
            "(SELECT id FROM accounts WHERE principal = ",
            $principal,
            " AND subaccount = ",
            $subaccount,
            ")"
        )
    };
}

/// ?3 is the size of the generated population, whose ids are reserved.
const ADD_ACCOUNT: &str =
    "INSERT OR IGNORE INTO accounts SELECT max(coalesce(max(id) + 1, 0), ?3), ?1, ?2 FROM accounts";

#[rustfmt::skip]
const ADD_SUBMITTED: &str = concat!(
    "INSERT INTO submitted VALUES (NULL, ?1, NULL, ?2, ?3, ?4, ",
    id_of!("?5", "?6"), ", ", id_of!("?7", "?8"), ", ", id_of!("?9", "?10"),
    ", ?11, ?12, ?13, ?14, ?15, ?16)"
);

#[rustfmt::skip]
const SET_ALLOWANCE: &str = concat!(
    "INSERT OR REPLACE INTO allowances VALUES (",
    id_of!("?1", "?2"), ", ", id_of!("?3", "?4"), ", ?5, ?6)"
);

/// The query returns one row. ?1 is the deduplication key, ?2 and ?3 are the sender, and ?4 and ?5
/// the spender.
#[rustfmt::skip]
const SENDER_STATE: &str = concat!(
    "SELECT (SELECT count(*) FROM submitted WHERE dedup_key = ?1),
        (SELECT max(idx) FROM blocks), sender.id,
        (SELECT amount FROM balances WHERE account_id = sender.id ORDER BY block_idx DESC LIMIT 1),
        l.amount, l.expires_at_ns
     FROM (SELECT ", id_of!("?2", "?3"), " AS id) sender
     LEFT JOIN allowances l ON l.owner_id = sender.id AND l.spender_id = ", id_of!("?4", "?5")
);

const UNSTORED: &str = "SELECT number, effective_fee, tx_hash, kind, from_id, to_id, spender_id,
        amount, fee, memo, created_at_ns, expected_allowance, expires_at_ns
    FROM submitted WHERE number > ?1 AND block_idx IS NULL ORDER BY number";

/// No chain depends on this table, so it is part of no format: each start adds it if it is missing.
pub const CREATE_REFUSED: &str = "CREATE TABLE IF NOT EXISTS refused (
    expiry_ns INTEGER, request_id BLOB, PRIMARY KEY (expiry_ns, request_id)) STRICT, WITHOUT ROWID";
const IS_REFUSED: &str = "SELECT 1 FROM refused WHERE expiry_ns = ?1 AND request_id = ?2";
const ADD_REFUSED: &str = "INSERT INTO refused VALUES (?1, ?2)";
const FORGET_REFUSED: &str = "DELETE FROM refused WHERE expiry_ns < ?1";

pub const MARK_STORED: &str = "UPDATE submitted SET block_idx = ?2 WHERE number = ?1";

/// A signed call, as the network knows it until it expires.
#[derive(Clone, Copy)]
pub struct IngressMessage {
    pub id: Hash,
    pub expiry_ns: u64,
}

impl IngressMessage {
    fn statement(self, sql: &'static str) -> Statement {
        Statement::new(sql, [integer(self.expiry_ns).into(), self.id.to_vec().into()])
    }
}

/// A reader of one store's submitted transactions.
pub struct Inbox {
    /// A store of format 1 has no such tables. In it, no account that can sign has funds.
    has_tables: bool,
    last_number: u64,
}

impl Inbox {
    pub fn new(has_tables: bool) -> Self {
        Self { has_tables, last_number: 0 }
    }

    /// The accepted transactions that are not stored as blocks, and that no earlier call gave.
    pub async fn take_new(&mut self, store: &Store) -> Result<Vec<Submitted>, StoreError> {
        if !self.has_tables {
            return Ok(Vec::new());
        }
        let new = decode(store.db.read(unstored_after(self.last_number)).await?)?;
        self.last_number = new.last().map_or(self.last_number, |last| last.number);
        Ok(new)
    }

    pub async fn was_refused(
        &self,
        store: &Store,
        request: IngressMessage,
    ) -> Result<bool, StoreError> {
        Ok(self.has_tables && !store.db.read(request.statement(IS_REFUSED)).await?.is_empty())
    }

    /// Records a refused request, and forgets the requests that have expired, which can no longer
    /// be sent.
    pub async fn refuse(
        &self,
        store: &Store,
        request: IngressMessage,
        now_ns: u64,
    ) -> Result<(), StoreError> {
        if !self.has_tables {
            return Ok(());
        }
        let forget = Statement::new(FORGET_REFUSED, [integer(now_ns).into()]);
        store.append(vec![forget, request.statement(ADD_REFUSED)]).await
    }

    /// Reads what decides whether `transaction` is valid. The caller must copy `waiting` before
    /// this call: sync may store some of it meanwhile, and the tip of the snapshot tells which.
    pub async fn sender_state(
        &self,
        store: &Store,
        ledger: &Ledger,
        transaction: &Transaction<Account>,
        dedup_key: Hash,
        waiting: &[PendingBlock],
    ) -> Result<SenderState, StoreError> {
        if !self.has_tables {
            return Ok(SenderState::default());
        }
        let mut params = vec![dedup_key.to_vec().into()];
        params.extend([transaction.from, transaction.spender].into_iter().flat_map(account_params));
        let row = store.db.read(Statement::new(SENDER_STATE, params)).await?.pop();
        let mut columns = Columns::new(row.unwrap_or_default());
        let is_duplicate = columns.take::<u64>()? > 0;
        let tip: Option<u64> = columns.take()?;
        let sender: Option<AccountId> = columns.take()?;
        let mut balance = columns.take::<Option<u128>>()?.unwrap_or(0);
        let amount = columns.take::<Option<u128>>()?.unwrap_or(0);
        if let Some(sender) = sender {
            for pending in waiting.iter().filter(|pending| Some(pending.index) > tip) {
                balance = pending.submitted.apply(sender, balance, ledger.collector_id);
            }
        }
        let allowance = Allowance { amount, expires_at_ns: columns.expiry()? };
        Ok(SenderState { is_duplicate, balance, allowance })
    }
}

/// The database transaction that accepts a ledger transaction.
pub fn accept(
    ledger: &Ledger,
    transaction: &Transaction<Account>,
    dedup_key: Hash,
    allowance: Option<Allowance>,
) -> Vec<Statement> {
    let Transaction { from, to, spender, .. } = *transaction;
    let population = Value::from(integer(ledger.accounts.len() as u64));
    let add = |account| {
        Statement::new(
            ADD_ACCOUNT,
            [&account_params(Some(account))[..], std::slice::from_ref(&population)].concat(),
        )
    };
    let mut statements: Vec<_> = [from, to, spender].into_iter().flatten().map(add).collect();

    // A mint has no sender, and is free.
    let effective_fee = (from.is_some() && transaction.fee.is_none()).then_some(ledger.rules.fee);
    let mut params = vec![
        dedup_key.to_vec().into(),
        rows::amount(effective_fee),
        transaction_hash(transaction).to_vec().into(),
        (transaction.kind as i64).into(),
    ];
    params.extend([from, to, spender].into_iter().flat_map(account_params));
    params.extend(rows::terms(transaction.clone()));
    statements.push(Statement::new(ADD_SUBMITTED, params));

    statements.extend(allowance.map(|Allowance { amount, expires_at_ns }| {
        let terms = [rows::amount(Some(amount)), rows::expiry(expires_at_ns)];
        Statement::new(
            SET_ALLOWANCE,
            [account_params(from), account_params(spender), terms].concat(),
        )
    }));
    statements
}

pub(super) fn unstored_after(number: u64) -> Statement {
    Statement::new(UNSTORED, [integer(number).into()])
}

pub(super) fn decode(rows: Rows) -> Result<Vec<Submitted>, StoreError> {
    let decode = |row| {
        let mut columns = Columns::new(row);
        Ok(Submitted {
            number: columns.take()?,
            effective_fee: columns.take()?,
            transaction_hash: columns.take()?,
            transaction: columns.transaction(Columns::take)?,
        })
    };
    rows.into_iter().map(decode).collect()
}

/// Returns an account's principal and subaccount as SQL parameters.
fn account_params(account: Option<Account>) -> [Value; 2] {
    let Some(account) = account.map(StoredAccount::from) else { return [Value::Null, Value::Null] };
    [account.principal.into(), account.subaccount.to_vec().into()]
}
