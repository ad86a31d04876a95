"""Saving OTLP/HTTP requests to files."""
