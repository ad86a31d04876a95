"""acp-runtime sessions."""
