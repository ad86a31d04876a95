-- For the runtime's SQLite file.
SELECT deployment, revision, CAST(key AS TEXT) FROM policy_revisions;
