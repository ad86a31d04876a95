"""Claude Code's transcripts, which it writes with or without OpenAPPA."""
