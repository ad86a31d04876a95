"""Questions about a policy's text, and drafts of changes to it."""
