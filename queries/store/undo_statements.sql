-- For each raw table, the statement that takes out the sources from a given one on.
SELECT format('DELETE FROM {} WHERE source_id >= $first_source', table_name)
FROM duckdb_columns()
WHERE database_name = current_database() AND schema_name = 'main' AND column_name = 'source_id'
  AND regexp_full_match(table_name, 'raw_[a-z_]+')
  AND table_oid IN (SELECT table_oid FROM duckdb_tables());
