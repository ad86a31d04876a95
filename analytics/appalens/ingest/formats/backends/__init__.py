"""Exports of telemetry back ends, and of other tools that do not write OTLP."""

from appalens.ingest.formats.backends import grafana, jaeger, loki, prometheus, unloadable, zipkin
from appalens.ingest.formats.backends.debug.reader import DebugText
from appalens.ingest.formats.readers import Reader

READERS: list[type[Reader]] = [
    loki.Logcli,
    loki.Streams,
    grafana.LogsJson,
    jaeger.Jaeger,
    zipkin.Zipkin,
    prometheus.QueryResult,
    unloadable.TempoSearch,
    grafana.LogsCsv,
    prometheus.Exposition,
    DebugText,
    unloadable.UnloadableText,
]
