"""Shows what an edit of a policy does, and the drafts of edits."""
