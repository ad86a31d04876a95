-- Write $view to $target, in a folder for each UTC day of $time_column.
COPY (SELECT *, COLUMNS(lambda name: name = $time_column)::DATE AS day FROM query_table($view))
TO $target (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (day), FILENAME_PATTERN $name);
