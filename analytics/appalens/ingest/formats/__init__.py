"""One folder for each family of formats, and the code that picks a reader for a file."""
