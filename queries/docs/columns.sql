-- Every column of every public view and table, with the comments that docs/views.md is made of.
SELECT table_name, tables.table_comment, columns.column_name, columns.data_type, columns.column_comment
FROM information_schema.tables AS tables
JOIN information_schema.columns AS columns USING (table_catalog, table_schema, table_name)
WHERE table_catalog = current_database() AND NOT regexp_matches(table_name, '^(_|raw_|meta$)')
ORDER BY table_name, columns.ordinal_position;
