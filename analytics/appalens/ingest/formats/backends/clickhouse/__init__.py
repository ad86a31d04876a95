"""Rows of the tables `otel_traces` and `otel_logs` that the Collector's ClickHouse exporter fills."""
