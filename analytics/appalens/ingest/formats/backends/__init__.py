"""Exports of telemetry back ends, and of other tools that do not write OTLP."""
