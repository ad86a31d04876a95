-- For SQLite, on the runtime's appa.db: the composed text of each policy, under its id.
SELECT key, CAST(bytes AS BLOB) FROM policy_files ORDER BY key;
