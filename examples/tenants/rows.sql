WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
INSERT INTO notes (id, text) SELECT 'note-' || i, printf('%200s', 'Buy tea') FROM n;
