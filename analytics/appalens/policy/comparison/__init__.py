"""What an edit of a policy does. Each command shows a part of one `Impact`."""
