-- The tables that hold no records.
SELECT table_name FROM duckdb_tables() WHERE database_name = current_database() AND NOT starts_with(table_name, 'raw_');
