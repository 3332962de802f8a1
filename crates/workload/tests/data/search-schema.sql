CREATE TABLE Shop(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
CREATE TABLE sqlite_sequence(name,seq);
CREATE VIRTUAL TABLE Search USING fts5(name)
/* Search(name) */;
CREATE TABLE 'Search_data'(id INTEGER PRIMARY KEY, block BLOB);
CREATE TABLE 'Search_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
CREATE TABLE 'Search_content'(id INTEGER PRIMARY KEY, c0);
CREATE TABLE 'Search_docsize'(id INTEGER PRIMARY KEY, sz BLOB);
CREATE TABLE 'Search_config'(k PRIMARY KEY, v) WITHOUT ROWID;
CREATE VIRTUAL TABLE "Old notes" USING fts4(body)
/* "Old notes"(body) */;
CREATE TABLE 'Old notes_content'(docid INTEGER PRIMARY KEY, 'c0body');
CREATE TABLE 'Old notes_segments'(blockid INTEGER PRIMARY KEY, block BLOB);
CREATE TABLE 'Old notes_segdir'(level INTEGER,idx INTEGER,start_block INTEGER,leaves_end_block INTEGER,end_block INTEGER,root BLOB,PRIMARY KEY(level, idx));
CREATE TABLE 'Old notes_docsize'(docid INTEGER PRIMARY KEY, size BLOB);
CREATE TABLE 'Old notes_stat'(id INTEGER PRIMARY KEY, value BLOB);
CREATE VIRTUAL TABLE Area USING rtree(id, west, east)
/* Area(id,west,east) */;
CREATE TABLE "Area_rowid"(rowid INTEGER PRIMARY KEY,nodeno);
CREATE TABLE "Area_node"(nodeno INTEGER PRIMARY KEY,data);
CREATE TABLE "Area_parent"(nodeno INTEGER PRIMARY KEY,parentnode);
CREATE TABLE sqlite_stat1(tbl,idx,stat);
CREATE TABLE sqlite_stat4(tbl,idx,neq,nlt,ndlt,sample);
