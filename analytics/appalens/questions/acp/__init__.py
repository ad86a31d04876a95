"""What can be asked of acp-runtime's sessions."""
