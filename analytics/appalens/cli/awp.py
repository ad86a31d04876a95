"""AWP runs and audit trails."""
