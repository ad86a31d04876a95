-- The statements that drop the temporary tables and views, which would hide the model's own of the same name.
SELECT format('DROP VIEW temp."{}"', view_name) FROM duckdb_views() WHERE temporary AND NOT internal
UNION ALL
SELECT format('DROP TABLE temp."{}"', table_name) FROM duckdb_tables() WHERE temporary;
