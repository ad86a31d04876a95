-- Write the chosen view to $target, in a folder for each UTC day of $time_column.
COPY (SELECT *, COLUMNS(lambda name: name = $time_column)::DATE AS day FROM _exported)
TO $target (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (day), FILENAME_PATTERN $name);
