"""Proves or refutes the guards of `appalens.toml`. `verify` is the entry."""
