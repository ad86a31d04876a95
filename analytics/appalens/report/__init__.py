"""Findings, charts, and the renderings of tables and of the review."""
