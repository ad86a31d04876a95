"""What a review remembers: the maintainer's decisions, and the review before it."""
