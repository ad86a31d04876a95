"""The maintenance review."""
