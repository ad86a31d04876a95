"""The files that OpenAPPA writes itself."""
