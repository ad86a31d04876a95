"""One typed function per question. Each takes an open `Database` and returns a `Table`."""
