"""What can be asked, as plain data. Nothing here imports Polars or DuckDB."""
