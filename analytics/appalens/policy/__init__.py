"""appa.toml: load, evaluate, diff, explain, simulate, propose."""
