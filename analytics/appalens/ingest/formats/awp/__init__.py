"""AWP's workflow folders and audit trails, and the content in its records."""
