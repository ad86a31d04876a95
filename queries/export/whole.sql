-- Write $view to the one file $target.
COPY (FROM query_table($view)) TO $target (FORMAT parquet, COMPRESSION zstd);
