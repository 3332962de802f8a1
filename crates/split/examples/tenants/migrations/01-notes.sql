-- One row. A real service would store a hash of the token.
CREATE TABLE owner (id INTEGER PRIMARY KEY CHECK (id = 1), token TEXT NOT NULL);
CREATE TABLE notes (id TEXT PRIMARY KEY, text TEXT NOT NULL);
