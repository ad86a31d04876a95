"""The demo and the notebooks."""
