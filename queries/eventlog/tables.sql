-- For the runtime's SQLite file. Its tables and their columns.
SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
WHERE t.type = 'table' AND t.name IN ('logs', 'policy_files', 'policy_revisions');
