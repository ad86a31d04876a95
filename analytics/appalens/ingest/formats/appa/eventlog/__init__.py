"""The runtime's event log: `appa.db`, and the same rows from PostgreSQL."""
