"""What a policy decides."""
