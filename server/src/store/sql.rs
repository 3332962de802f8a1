//! The text of every statement, the same for all strategies.

macro_rules! tip {
    () => {
        "(SELECT max(idx) FROM blocks)"
    };
}

/// The indexes of the blocks whose `$column` is `$hash`. The `+` keeps SQLite from substituting the
/// parameter for the column in the indexed expression.
#[rustfmt::skip]
macro_rules! with_hash {
    ($column:literal, $hash:literal) => {
        concat!(
            "(WITH RECURSIVE eras (era) AS
                  (SELECT ", tip!(), " >> 15 UNION ALL SELECT era - 1 FROM eras WHERE era > 0)
              SELECT idx FROM eras CROSS JOIN blocks
              WHERE idx >> 15 = era AND substr(", $column, ", 1, 4) = substr(", $hash, ", 1, 4)
                  AND +", $column, " = ", $hash, ")"
        )
    };
}

/// The index that ?1 (an index) and ?2 (a hash) select.
#[rustfmt::skip]
macro_rules! selected {
    () => {
        concat!("coalesce(?1, iif(?2 IS NULL, ", tip!(), ", ", with_hash!("hash", "?2"), "))")
    };
}

/// The tip, then block `b` with its accounts: the columns of `rows::block`.
macro_rules! blocks {
    ($from:literal, $($rest:tt)+) => {
        concat!(
            "SELECT ", tip!(), ", b.idx, b.hash, b.parent_hash, b.timestamp_ns, b.effective_fee,
                b.tx_hash, b.kind, f.principal, f.subaccount, t.principal, t.subaccount,
                s.principal, s.subaccount, b.amount, b.fee, b.memo, b.created_at_ns,
                b.expected_allowance, b.expires_at_ns
             FROM ", $from, "
             LEFT JOIN accounts f ON f.id = b.from_id
             LEFT JOIN accounts t ON t.id = b.to_id
             LEFT JOIN accounts s ON s.id = b.spender_id ",
            $($rest)+
        )
    };
}

/// ?1 max block, ?2 offset, ?3 limit, ?4 transaction hash, ?5 kind, ?6 principal, ?7 subaccount.
/// Every filter always applies; `$access` adds the terms that let one index find the rows.
#[rustfmt::skip]
macro_rules! search {
    ($from:literal, $index:literal, $access:expr) => {
        blocks!(
            $from,
            "WHERE ", $access, " AND ", $index, " <= coalesce(?1, ", tip!(), ") - ?2
             AND (?6 IS NULL OR (SELECT id FROM accounts WHERE principal = ?6 AND subaccount = ?7)
                                IN (b.from_id, b.to_id, b.spender_id))
             AND (?4 IS NULL OR b.tx_hash = ?4)
             AND (?5 IS NULL OR b.kind = ?5)
             ORDER BY ", $index, " DESC LIMIT ?3"
        )
    };
}

pub const STATUS: &str = concat!(
    "SELECT t.idx, t.hash, t.timestamp_ns, g.hash FROM blocks t, blocks g
     WHERE g.idx = 0 AND t.idx = ",
    tip!()
);

pub const BLOCK: &str = blocks!("blocks b", "WHERE b.idx = ", selected!());

pub const BLOCK_RANGE: &str =
    blocks!("blocks b", "WHERE b.idx <= ?1 AND b.idx > ?1 - ?2 ORDER BY b.idx");

/// One row per matching subaccount, or one without an amount. ?3 principal, ?4 subaccount or NULL.
pub const BALANCE: &str = concat!(
    "SELECT b.idx, b.hash,
        (SELECT amount FROM balances WHERE account_id = a.id AND block_idx <= b.idx
         ORDER BY block_idx DESC LIMIT 1)
     FROM blocks b
     LEFT JOIN accounts a ON a.principal = ?3 AND (?4 IS NULL OR a.subaccount = ?4)
     WHERE b.idx = ",
    selected!()
);

/// The commonest case of [`BALANCE`], in fewer steps. ?1 principal, ?2 subaccount.
pub const LATEST_BALANCE: &str = concat!(
    "SELECT idx, hash,
        (SELECT amount FROM balances
         WHERE account_id = (SELECT id FROM accounts WHERE principal = ?1 AND subaccount = ?2)
         ORDER BY block_idx DESC LIMIT 1)
     FROM blocks WHERE idx = ",
    tip!()
);

pub const SEARCH_BY_HASH: &str =
    search!("blocks b", "b.idx", concat!("b.idx IN ", with_hash!("tx_hash", "?4")));

pub const SEARCH_BY_ACCOUNT: &str = search!(
    "balances h CROSS JOIN blocks b ON b.idx = h.block_idx",
    "h.block_idx",
    "h.account_id = (SELECT id FROM accounts WHERE principal = ?6 AND subaccount = ?7)"
);

pub const SEARCH_BY_KIND: &str = search!("blocks b", "b.idx", "b.kind = ?5");

pub const SEARCH_BY_SCAN: &str = search!("blocks b", "b.idx", "true");

/// One row per account, in order: the tip's index and hash, and the account's balance and id.
pub const CURSOR: &str = concat!(
    "SELECT b.idx, b.hash,
        (SELECT amount FROM balances WHERE account_id = a.id ORDER BY block_idx DESC LIMIT 1),
        a.id
     FROM blocks b CROSS JOIN accounts a WHERE b.idx = ",
    tip!(),
    " ORDER BY a.id"
);

pub const CHECK_LINK: &str = "INSERT INTO tip VALUES (?1)";
pub const INSERT_ACCOUNT: &str = "INSERT INTO accounts VALUES (?1, ?2, ?3)";
pub const INSERT_BALANCE: &str = "INSERT INTO balances VALUES (?1, ?2, ?3)";
pub const INSERT_BLOCK: &str = "INSERT INTO blocks
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)";
