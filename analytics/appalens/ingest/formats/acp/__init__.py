"""acp-runtime's log files, and the content in its records."""
