-- Whether the number of records could be why a step needs much memory. If not, it is the length of their texts.
SELECT coalesce(sum(estimated_size), 0) > 500000 FROM duckdb_tables() WHERE starts_with(table_name, 'raw_');
