"""Bytes in, Arrow tables out. Nothing here knows of DuckDB, so it can run in any process."""
