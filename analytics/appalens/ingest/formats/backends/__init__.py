"""Exports of telemetry back ends, and of other tools that do not write OTLP."""

from appalens.ingest.formats.appa import yell
from appalens.ingest.formats.backends import grafana, jaeger, loki, prometheus, unloadable, zipkin
from appalens.ingest.formats.backends.debug.reader import DebugText
from appalens.ingest.formats.readers import DocumentReader, TextReader

DOCUMENT_READERS: list[type[DocumentReader]] = [
    loki.Logcli,
    loki.Streams,
    grafana.LogsJson,
    jaeger.Jaeger,
    zipkin.Zipkin,
    prometheus.QueryResult,
    yell.YellReport,
    unloadable.TempoSearch,
]
TEXT_READERS: list[type[TextReader]] = [
    grafana.LogsCsv,
    prometheus.Exposition,
    DebugText,
    unloadable.UnloadableText,
]
