-- The statements that append each table of the current database, but for $left_out, to the same table of $target.
-- With a $prefix, a temporary view of that prefix and a table's name stands in for the table.
WITH tables AS (
    SELECT '"' || replace(schema_name, '"', '""') || '"."' || replace(table_name, '"', '""') || '"' AS quoted, table_oid,
           CASE WHEN schema_name = 'main' THEN $prefix::VARCHAR || table_name END AS stand_in
    FROM duckdb_tables()
    WHERE database_name = current_database() AND NOT (schema_name = 'main' AND list_contains($left_out::VARCHAR[], table_name))
)
SELECT format('INSERT INTO "{}".{} FROM {}', replace($target, '"', '""'), quoted,
              if(stand_in IN (SELECT view_name FROM duckdb_views() WHERE temporary), stand_in, quoted))
FROM tables
ORDER BY table_oid;
