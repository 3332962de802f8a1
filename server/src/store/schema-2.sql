-- What format 2 adds. A store stays at format 1 until a flag needs these tables.

-- One row: the fee, the source of timestamps and the fee collector, as the flags that set them.
CREATE TABLE rules (flags TEXT NOT NULL) STRICT;

-- Every transaction that the ledger has accepted, in order, with the columns of `blocks`.
CREATE TABLE submitted (
    number             INTEGER PRIMARY KEY,
    -- The transaction's hash or, if it has no creation time, the id of its request.
    dedup_key          BLOB NOT NULL UNIQUE,
    -- Set by the commit that stores its block, so that it is stored exactly once.
    block_idx          INTEGER,
    effective_fee      TEXT,
    tx_hash            BLOB NOT NULL,
    kind               INTEGER NOT NULL,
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

-- After all of `submitted`. Generated approvals are not here: nobody has their spenders' keys.
CREATE TABLE allowances (
    owner_id      INTEGER NOT NULL,
    spender_id    INTEGER NOT NULL,
    amount        TEXT NOT NULL,
    expires_at_ns INTEGER,
    PRIMARY KEY (owner_id, spender_id)
) STRICT, WITHOUT ROWID;
