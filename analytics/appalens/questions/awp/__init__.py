"""What can be asked of AWP's runs and audit trails."""
