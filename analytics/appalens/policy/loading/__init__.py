"""How a policy is read."""
