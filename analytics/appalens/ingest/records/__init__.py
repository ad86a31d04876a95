"""What a reader emits, and what makes two records the same."""
