"""Simulated demo data, and the seeded simulators that make it."""
