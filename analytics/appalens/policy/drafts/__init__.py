"""Edits to a policy, and their tests."""
