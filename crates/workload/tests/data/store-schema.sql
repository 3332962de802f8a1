CREATE TABLE [Artist] ([ArtistId] INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, [Name] NVARCHAR(120));
CREATE TABLE sqlite_sequence(name,seq);
CREATE TABLE [Album] ([AlbumId] INTEGER PRIMARY KEY, [Title] NVARCHAR(160) NOT NULL,
    [ArtistId] INTEGER REFERENCES [Artist] ([ArtistId]), [Cover] BLOB, [Price] NUMERIC(10,2));
CREATE INDEX [AlbumArtist] ON [Album] ([ArtistId]);
CREATE TABLE [PlaylistAlbum] ([PlaylistId] INTEGER, [AlbumId] INTEGER REFERENCES [Album],
    PRIMARY KEY ([PlaylistId], [AlbumId])) WITHOUT ROWID;
CREATE VIRTUAL TABLE Search USING fts5(Title)
/* Search(Title) */;
CREATE TABLE IF NOT EXISTS 'Search_data'(id INTEGER PRIMARY KEY, block BLOB);
CREATE TABLE IF NOT EXISTS 'Search_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS 'Search_content'(id INTEGER PRIMARY KEY, c0);
CREATE TABLE IF NOT EXISTS 'Search_docsize'(id INTEGER PRIMARY KEY, sz BLOB);
CREATE TABLE IF NOT EXISTS 'Search_config'(k PRIMARY KEY, v) WITHOUT ROWID;
CREATE VIEW Titles AS SELECT Title, Name FROM Album JOIN Artist USING (ArtistId)
/* Titles(Title,Name) */;
CREATE TRIGGER IndexAlbum AFTER INSERT ON Album BEGIN
    INSERT INTO Search (rowid, Title) VALUES (new.AlbumId, new.Title);
END;
CREATE TABLE sqlite_stat1(tbl,idx,stat);
