"""The DuckDB file: its format, loading into it, and the one door that SQL goes through."""
