-- Write the chosen view to the one file $target.
COPY _exported TO $target (FORMAT parquet, COMPRESSION zstd);
