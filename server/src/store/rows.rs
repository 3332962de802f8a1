//! Converts between SQLite's rows and the ledger's blocks and transactions.

use sqlite_strategies::Value;

use super::{StoreError, StoredBlock, integer};
use crate::ledger::{Account, Block, Kind, Subaccount, Transaction};

/// An account as it is stored and served: the principal as text, the subaccount always in full.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredAccount {
    pub principal: String,
    pub subaccount: Subaccount,
}

impl From<Account> for StoredAccount {
    fn from(Account { owner, subaccount }: Account) -> Self {
        Self { principal: owner.to_text(), subaccount: subaccount.unwrap_or_default() }
    }
}

/// A row, read from left to right.
pub struct Columns(std::vec::IntoIter<Value>);

impl Columns {
    pub fn new(row: Vec<Value>) -> Self {
        Self(row.into_iter())
    }

    pub fn take<T: Column>(&mut self) -> Result<T, StoreError> {
        self.0.next().and_then(T::decode).ok_or(StoreError::Damaged(T::EXPECTED))
    }

    pub fn expiry(&mut self) -> Result<Option<u64>, StoreError> {
        Ok(self.take::<Option<i64>>()?.map(i64::cast_unsigned))
    }

    pub fn transaction<A>(
        &mut self,
        account: impl Fn(&mut Self) -> Result<Option<A>, StoreError>,
    ) -> Result<Transaction<A>, StoreError> {
        Ok(Transaction {
            kind: self.take()?,
            from: account(self)?,
            to: account(self)?,
            spender: account(self)?,
            amount: self.take()?,
            fee: self.take()?,
            memo: self.take()?,
            created_at_ns: self.take()?,
            expected_allowance: self.take()?,
            expires_at_ns: self.expiry()?,
        })
    }

    fn account(&mut self) -> Result<Option<StoredAccount>, StoreError> {
        let parts = self.take::<Option<_>>()?.zip(self.take()?);
        Ok(parts.map(|(principal, subaccount)| StoredAccount { principal, subaccount }))
    }
}

pub fn block(row: Vec<Value>) -> Result<StoredBlock, StoreError> {
    let mut columns = Columns::new(row);
    let _tip: u64 = columns.take()?;
    Ok(Block {
        index: columns.take()?,
        hash: columns.take()?,
        parent_hash: columns.take()?,
        timestamp_ns: columns.take()?,
        effective_fee: columns.take()?,
        transaction_hash: columns.take()?,
        transaction: columns.transaction(Columns::account)?,
    })
}

pub fn amount(amount: Option<u128>) -> Value {
    amount.map(|amount| amount.to_string()).into()
}

/// A client may choose any 64-bit expiry, so those from 2^63 on are stored as negative numbers.
pub fn expiry(time_ns: Option<u64>) -> Value {
    time_ns.map(u64::cast_signed).into()
}

/// The columns of a transaction that follow its accounts.
pub fn terms<A>(transaction: Transaction<A>) -> [Value; 6] {
    [
        amount(Some(transaction.amount)),
        amount(transaction.fee),
        transaction.memo.into(),
        transaction.created_at_ns.map(integer).into(),
        amount(transaction.expected_allowance),
        expiry(transaction.expires_at_ns),
    ]
}

pub trait Column: Sized {
    const EXPECTED: &'static str;

    fn decode(value: Value) -> Option<Self>;
}

macro_rules! column {
    ($type:ty, $expected:literal, $pattern:pat => $decoded:expr) => {
        impl Column for $type {
            const EXPECTED: &'static str = $expected;

            fn decode(value: Value) -> Option<Self> {
                if let $pattern = value { $decoded } else { None }
            }
        }
    };
}

column!(u64, "a whole number", Value::Integer(number) => number.try_into().ok());
column!(i64, "a whole number", Value::Integer(number) => Some(number));
column!(u32, "an account id", Value::Integer(number) => number.try_into().ok());
column!(u128, "an amount", Value::Text(digits) => digits.parse().ok());
column!(String, "text", Value::Text(text) => Some(text));
column!(Vec<u8>, "bytes", Value::Blob(bytes) => Some(bytes));
column!([u8; 32], "32 bytes", Value::Blob(bytes) => bytes.try_into().ok());
column!(Kind, "a kind of transaction", Value::Integer(code) => {
    Kind::from_repr(code.try_into().ok()?)
});

impl<T: Column> Column for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn decode(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::decode(value).map(Some),
        }
    }
}
