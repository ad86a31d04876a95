-- The public views and tables, each with the column that gives a row's day, if it has one.
SELECT table_name AS name,
       arg_min(column_name, list_position(['time', 'start_time'], column_name))
           FILTER (column_name IN ('time', 'start_time') AND data_type = 'TIMESTAMP') AS time_column
FROM duckdb_columns()
WHERE database_name = current_database() AND schema_name = 'main' AND list_contains($derived, table_name)
  AND NOT starts_with(table_name, '_')
GROUP BY table_name
ORDER BY table_name;
