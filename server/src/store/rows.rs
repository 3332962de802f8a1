//! Rows to models.

use sqlite_strategies::Value;

use super::{StoreError, StoredBlock};
use crate::ledger::{Block, Kind, Subaccount, Transaction};

/// An account as it is stored and served: the principal as text, the subaccount always in full.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredAccount {
    pub principal: String,
    pub subaccount: Subaccount,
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
        transaction: Transaction {
            kind: columns.take()?,
            from: columns.account()?,
            to: columns.account()?,
            spender: columns.account()?,
            amount: columns.take()?,
            fee: columns.take()?,
            memo: columns.take()?,
            created_at_ns: columns.take()?,
            expected_allowance: columns.take()?,
            expires_at_ns: columns.take()?,
        },
    })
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
column!(u128, "an amount", Value::Text(digits) => digits.parse().ok());
column!(String, "text", Value::Text(text) => Some(text));
column!(Vec<u8>, "bytes", Value::Blob(bytes) => Some(bytes));
column!([u8; 32], "32 bytes", Value::Blob(bytes) => bytes.try_into().ok());
column!(Kind, "a kind of transaction", Value::Integer(code) => {
    Kind::ALL.into_iter().find(|kind| *kind as i64 == code)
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
