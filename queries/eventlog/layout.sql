-- For the runtime's SQLite file. The version of its schema, and the number of its tables.
SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version;
