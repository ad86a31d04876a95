"""The maintenance review: `build` gives its content, and each format has a module that renders it."""
