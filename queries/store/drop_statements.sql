-- The statements that drop those of the tables, views and macros in $names that exist.
SELECT format('DROP {} IF EXISTS main."{}"', kind, name)
FROM (
    SELECT 'TABLE' AS kind, table_name AS name, schema_name, database_name FROM duckdb_tables()
    UNION SELECT 'VIEW', view_name, schema_name, database_name FROM duckdb_views()
    UNION SELECT if(function_type = 'macro', 'MACRO', 'MACRO TABLE'), function_name, schema_name, database_name
    FROM duckdb_functions()
)
WHERE database_name = current_database() AND schema_name = 'main' AND list_contains($names, name);
