-- The statements that remove the partial build, so that the commit does not write it. In the transaction that filled
-- them, DuckDB can drop the tables one by one, but not by CASCADE.
SELECT format('DROP TABLE _affected.{}', table_name) AS statement
FROM duckdb_tables()
WHERE database_name = current_database() AND schema_name = '_affected'
UNION ALL
SELECT 'DROP VIEW _affected.raw_' || unnest(['spans', 'logs', 'documents'])
UNION ALL
SELECT 'DROP SCHEMA _affected'
ORDER BY statement DESC;
