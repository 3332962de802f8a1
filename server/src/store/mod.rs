//! Reads and writes one token's chain in SQLite. The module has the schema and the SQL, and leaves
//! the choice of a thread to the strategy.

mod append;
mod fill;
mod folder;
mod format;
mod inbox;
mod inspect;
mod rows;
pub mod sql;

pub use append::Cursor;
pub use fill::prepare;
pub(crate) use fill::{estimated_journal_bytes, genesis_hash, rewind};
pub(crate) use folder::Folder;
pub(crate) use format::is_extended;
pub(crate) use inbox::{Inbox, IngressMessage, accept};
pub(crate) use inspect::{Contents, examine};
pub use rows::StoredAccount;
use sqlite_strategies::{Db, DbError, Statement, Value};

use self::rows::Columns;
use crate::ledger::{Block, Hash, Kind, Ledger, Overdraft};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Db(#[from] DbError),
    #[error("the store is damaged: a stored value is not {0}")]
    Damaged(&'static str),
    #[error("the store is damaged: {0}")]
    Overdraft(#[from] Overdraft),
}

pub type StoredBlock = Block<StoredAccount>;

/// Selects a block by index if there is one, else by hash. With neither, it selects the tip.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockSelector {
    pub index: Option<u64>,
    pub hash: Option<Hash>,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockId {
    pub index: u64,
    pub hash: Hash,
}

#[derive(Debug)]
pub struct Status {
    pub tip: BlockId,
    pub timestamp_ns: u64,
    pub genesis_hash: Hash,
}

/// Filters combine with AND.
#[derive(Debug)]
pub struct Search {
    /// The highest block to search. The default is the tip.
    pub max_block: Option<u64>,
    /// The offset counts blocks back from `max_block`.
    pub offset: u64,
    pub limit: u64,
    pub transaction_hash: Option<Hash>,
    pub kind: Option<Kind>,
    pub account: Option<StoredAccount>,
}

/// The blocks that a query found. They are decoded one by one, so a caller can yield in between.
pub struct Page {
    pub rows: std::vec::IntoIter<Vec<Value>>,
    /// The tip of the snapshot and the index of the last block, unless the page is empty.
    pub bounds: Option<(u64, u64)>,
}

impl Page {
    fn new(rows: Vec<Vec<Value>>) -> Result<Self, StoreError> {
        let bounds = rows.last().map(|row| {
            let mut columns = Columns::new(row.iter().take(2).cloned().collect());
            Ok::<_, StoreError>((columns.take()?, columns.take()?))
        });
        Ok(Self { bounds: bounds.transpose()?, rows: rows.into_iter() })
    }
}

impl Iterator for Page {
    type Item = Result<StoredBlock, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rows.next().map(rows::block)
    }
}

/// One token's chain. Every read is one statement.
pub struct Store {
    pub(crate) db: Db,
    use_account_index: bool,
}

impl Store {
    pub fn new(db: Db, use_account_index: bool) -> Self {
        Self { db, use_account_index }
    }

    /// Returns the tip and the genesis hash, or `None` for an empty chain.
    pub async fn status(&self) -> Result<Option<Status>, StoreError> {
        let Some(row) = self.db.read(Statement::new(sql::STATUS, [])).await?.pop() else {
            return Ok(None);
        };
        let mut columns = Columns::new(row);
        let tip = BlockId { index: columns.take()?, hash: columns.take()? };
        Ok(Some(Status { tip, timestamp_ns: columns.take()?, genesis_hash: columns.take()? }))
    }

    pub async fn block(&self, at: BlockSelector) -> Result<Option<StoredBlock>, StoreError> {
        let params = [at.index.map(integer).into(), at.hash.map(Vec::from).into()];
        self.db.read(Statement::new(sql::BLOCK, params)).await?.pop().map(rows::block).transpose()
    }

    /// Sums all of the principal's subaccounts if none is given. Returns `None` if there is no such
    /// block.
    pub async fn balance(
        &self,
        at: BlockSelector,
        principal: String,
        subaccount: Option<[u8; 32]>,
    ) -> Result<Option<(BlockId, u128)>, StoreError> {
        let statement = match (at.index, at.hash, subaccount.map(Vec::from)) {
            (None, None, Some(subaccount)) => {
                Statement::new(sql::LATEST_BALANCE, [principal.into(), subaccount.into()])
            }
            (index, hash, subaccount) => {
                let index = index.map(integer).into();
                let hash = hash.map(Vec::from).into();
                Statement::new(sql::BALANCE, [index, hash, principal.into(), subaccount.into()])
            }
        };
        let mut block = None;
        let mut sum = 0_u128;
        for row in self.db.read(statement).await? {
            let mut columns = Columns::new(row);
            block = Some(BlockId { index: columns.take()?, hash: columns.take()? });
            let amount = columns.take::<Option<u128>>()?.unwrap_or(0);
            sum = sum.checked_add(amount).ok_or(StoreError::Damaged("a possible balance"))?;
        }
        Ok(block.map(|block| (block, sum)))
    }

    /// Returns the matching blocks, newest first.
    pub async fn search(&self, search: Search) -> Result<Page, StoreError> {
        let sql = match &search {
            Search { transaction_hash: Some(_), .. } => sql::SEARCH_BY_HASH,
            Search { account: Some(_), .. } if self.use_account_index => sql::SEARCH_BY_ACCOUNT,
            Search { account: None, kind: Some(_), .. } => sql::SEARCH_BY_KIND,
            _ => sql::SEARCH_BY_SCAN,
        };
        let (principal, subaccount) =
            search.account.map(|account| (account.principal, account.subaccount.to_vec())).unzip();
        let params = [
            search.max_block.map(integer).into(),
            integer(search.offset).into(),
            integer(search.limit).into(),
            search.transaction_hash.map(Vec::from).into(),
            search.kind.map(|kind| kind as i64).into(),
            principal.into(),
            subaccount.into(),
        ];
        Page::new(self.db.read(Statement::new(sql, params)).await?)
    }

    /// The `count` indexes that end at `highest`, oldest first, without those not stored yet.
    pub async fn block_range(&self, highest: u64, count: u64) -> Result<Page, StoreError> {
        let params = [integer(highest).into(), integer(count).into()];
        Page::new(self.db.read(Statement::new(sql::BLOCK_RANGE, params)).await?)
    }

    pub async fn cursor(&self, ledger: &Ledger) -> Result<Cursor, StoreError> {
        Cursor::decode(self.db.read(Statement::new(sql::CURSOR, [])).await?, ledger)
    }

    /// Commits what [`Cursor::advance`] made, to files that the next start will find.
    pub async fn append(&self, batch: Vec<Statement>) -> Result<(), StoreError> {
        self.db.write(batch).await?;
        Ok(self.db.check_files()?)
    }
}

/// The store keeps no statistics, so an empty database gives the same plan as a full one.
pub(crate) fn query_plan(sql: &str) -> rusqlite::Result<String> {
    let empty = rusqlite::Connection::open_in_memory()?;
    empty.execute_batch(include_str!("schema.sql"))?;
    own_workload::database::query_plan(&empty, sql)
}

/// Converts a number for SQLite. Nothing stored comes near `i64::MAX`, so a larger one is clamped.
fn integer(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
