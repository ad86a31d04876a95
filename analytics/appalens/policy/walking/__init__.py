"""A policy against the recorded conversations."""
