-- Amounts are decimal text: they pass 2^64, so SQL never adds or compares them.

-- One row: the settings that the chain was generated from.
CREATE TABLE ledger (
    canister_id    TEXT NOT NULL,
    seed           TEXT NOT NULL,
    accounts       INTEGER NOT NULL,
    initial_blocks INTEGER NOT NULL
) STRICT;

CREATE TABLE accounts (
    id         INTEGER PRIMARY KEY,
    principal  TEXT NOT NULL,
    subaccount BLOB NOT NULL,
    UNIQUE (principal, subaccount)
) STRICT;

CREATE TABLE blocks (
    idx                INTEGER PRIMARY KEY,
    hash               BLOB NOT NULL,
    parent_hash        BLOB,
    timestamp_ns       INTEGER NOT NULL,
    effective_fee      TEXT,
    tx_hash            BLOB NOT NULL,
    kind               INTEGER NOT NULL, -- mint 0, burn 1, transfer 2, approve 3
    from_id            INTEGER,
    to_id              INTEGER,
    spender_id         INTEGER,
    amount             TEXT NOT NULL,
    fee                TEXT,
    memo               BLOB,
    created_at_ns      INTEGER,
    expected_allowance TEXT,
    expires_at_ns      INTEGER
) STRICT;

-- Hashes land all over an index, so in a plain one each new block would dirty pages of its own.
-- These keep four bytes of a hash, in one range for each era of 32,768 blocks: a commit touches
-- only the newest range, and a lookup seeks once in each.
CREATE INDEX blocks_by_hash ON blocks (idx >> 15, substr(hash, 1, 4));
CREATE INDEX blocks_by_tx_hash ON blocks (idx >> 15, substr(tx_hash, 1, 4));
CREATE INDEX blocks_by_kind ON blocks (kind);

-- The balance after each block that names an account, spenders too: also the index for search.
CREATE TABLE balances (
    account_id INTEGER NOT NULL,
    block_idx  INTEGER NOT NULL,
    amount     TEXT NOT NULL,
    PRIMARY KEY (account_id, block_idx)
) STRICT, WITHOUT ROWID;

-- Inserting here stores nothing: it fails the transaction unless the hash is the stored tip's.
CREATE VIEW tip AS SELECT hash FROM blocks ORDER BY idx DESC LIMIT 1;
CREATE TRIGGER tip_must_match INSTEAD OF INSERT ON tip
WHEN NEW.hash IS NOT (SELECT hash FROM tip)
BEGIN
    SELECT RAISE(ABORT, 'the batch does not link to the stored tip');
END;
