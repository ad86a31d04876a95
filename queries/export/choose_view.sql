-- The statement that makes `_exported` the view $view, with the hashes in its column `record` keyed as in records.sql.
SELECT format('CREATE OR REPLACE TEMP VIEW _exported AS SELECT * {} FROM "{}"',
              if(bool_or(column_name = 'record'), 'REPLACE (_with_keyed_hash(record) AS record)', ''), $view::VARCHAR)
FROM duckdb_columns()
WHERE database_name = current_database() AND schema_name = 'main' AND table_name = $view;
