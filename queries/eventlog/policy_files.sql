-- For the runtime's SQLite file.
SELECT CAST(key AS TEXT), CAST(bytes AS BLOB) FROM policy_files WHERE bytes IS NOT NULL;
