"""What the text of a policy shows, with no recorded traffic."""
