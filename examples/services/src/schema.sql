PRAGMA journal_mode = WAL;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    author_id INTEGER NOT NULL,
    stars INTEGER NOT NULL DEFAULT 0,
    body TEXT NOT NULL
);
CREATE TABLE saved_pages (entry_id INTEGER NOT NULL, page BLOB NOT NULL);

WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)
INSERT INTO entries (author_id, body) SELECT 1 + n % 300, printf('%0100d', n) FROM numbers;

CREATE INDEX entries_by_author ON entries (author_id, stars);
