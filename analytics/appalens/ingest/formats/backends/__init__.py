"""Exports of telemetry back ends, and of other tools that do not write OTLP."""

from appalens.ingest.formats.backends import grafana, jaeger, loki, prometheus, signoz, unloadable, zipkin
from appalens.ingest.formats.backends.clickhouse.parquet import ClickHouseParquet
from appalens.ingest.formats.backends.clickhouse.table_rows import ClickHouseCsv, ClickHouseJson
from appalens.ingest.formats.backends.debug.reader import DebugText
from appalens.ingest.formats.readers import Reader

READERS: list[type[Reader]] = [
    loki.Logcli,
    loki.LokiStreams,
    grafana.GrafanaLogsJson,
    signoz.SigNozLogsJson,
    ClickHouseJson,
    jaeger.Jaeger,
    zipkin.Zipkin,
    prometheus.PrometheusQueryResult,
    unloadable.TempoSearch,
    ClickHouseParquet,
    ClickHouseCsv,
    signoz.SigNozLogsCsv,
    grafana.GrafanaLogsCsv,
    prometheus.PrometheusText,
    DebugText,
    unloadable.UnloadableText,
]
