"""Loading files into the store, and exporting from it."""
