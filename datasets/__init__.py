"""Simulated demo data, and the seeded simulators that make it."""

# The policy ids of a simulated week begin with this, so that a review can say that its data is simulated.
SIMULATED_DEPLOYMENT = "simulated"
