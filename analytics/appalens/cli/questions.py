"""The questions of a maintenance review."""
