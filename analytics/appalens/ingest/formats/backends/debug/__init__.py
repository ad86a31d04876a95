"""The text of the Collector's `debug` exporter: lines, then blocks, then fields, then records."""
