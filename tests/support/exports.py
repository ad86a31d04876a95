"""Writes a simulated scenario as each back end would export it, and reads files without a store."""

import base64
import csv
import io
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

from telemetry import Traffic

from appalens.ingest.files.unwrapping import Unwrapped
from appalens.ingest.formats import recognition
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.producers import PRODUCERS
from appalens.ingest.records.rows import Rows

RESOURCE = {"service.name": "gate", "deployment.environment.name": "prod"}
MESSAGE = 'Stuck; "why" (again), naïve ☃\n\nsecond line :)'
CHUNKS = ['{"message": ', '"a, b"', "}"]
BODIES = {
    "appa.policy.decision": "policy check completed",
    "appa.external.completed": "external call completed",
    "appa.yell.report": "agent report prepared",
    "appa.yell.snapshot": "agent report diagnostic snapshot",
}


def read(content, level="none", patterns=(), fields=()):
    """The tally and the raw rows that a text, bytes or a JSON value come to."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    rows = defaultdict(list)
    out = Rows(
        Path("export"),
        ContentRules(level, patterns, fields),
        lambda name, table: rows[name].extend(table.to_pylist()),
        PRODUCERS,
    )
    recognition.read(Unwrapped.of_bytes(content), out)
    return SimpleNamespace(
        **{name: rows[name] for name in ("spans", "logs", "origins", "documents", "content")},
        points=rows["metric_points"],
        formats=out.tally.formats,
        rejects=[(reject.line, reject.reason) for reject in out.tally.rejects],
        warnings=" ".join(out.tally.warnings),
    )


def scenario(message=MESSAGE):
    """Two allowed and two denied checks, an external call, and a report in three chunks: 6 spans, 9 logs."""
    traffic = Traffic(resource=RESOURCE)
    traffic.check("a", "Read", seconds=0.00001, at=1.000000123)
    traffic.block("a", "Mail", "includes", offers=["o1"], seconds=0.02)
    traffic.report("a", "r1", message)
    for index, chunk in enumerate(CHUNKS):
        traffic.log(traffic.spans[-1], "appa.yell.snapshot", {
            "appa.trajectory.root": "a", "appa.report.id": "r1", "appa.report.chunk": chunk,
            "appa.report.chunk.index": index, "appa.report.chunk.count": 3, "appa.report.bytes": 19,
        }, as_event=False)  # fmt: skip
    traffic.check("b", "Fetch", seconds=0.3, externals=[("judge", "no_answer", 0.1, 0.1)])
    traffic.narrow("b", "Query", offers=["o2"], seconds=0.004)
    for log in traffic.logs:
        log["body"] = {"stringValue": BODIES[values(log)["appa.event.name"]]}
    return traffic


def values(record):
    decode = {"intValue": int}
    return {
        attribute["key"]: decode.get(kind, lambda same: same)(value)
        for attribute in record["attributes"]
        for kind, value in attribute["value"].items()
    }


def go(value):
    """A value as Go prints it: never with an exponent."""
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def iso(ns, hours=0, digits=9):
    moment = datetime.fromtimestamp(int(ns) // 10**9, timezone(timedelta(hours=hours))).isoformat()
    return moment[:19] + f".{int(ns) % 10**9:09d}"[: digits + 1] + moment[19:].replace("+00:00", "Z")


def entries(traffic):
    """(time, line, labels) of each log, as Loki holds it."""
    for log in traffic.logs:
        labels = RESOURCE | values(log) | {"trace_id": log["traceId"], "span_id": log["spanId"]}
        labels |= {"severity_number": 9, "detected_level": "info", "scope_name": "appa_telemetry"}
        labels = {key.replace(".", "_"): go(value) for key, value in labels.items() if value != ""}
        yield log["observedTimeUnixNano"], log["body"]["stringValue"], labels


def loki(traffic):
    result = [{"stream": labels, "values": [[ns, line]]} for ns, line, labels in entries(traffic)]
    return json.dumps({"status": "success", "data": {"resultType": "streams", "result": result}})


def _stream(traffic, wrap):
    stream = {key.replace(".", "_"): value for key, value in RESOURCE.items()}
    rows = [
        [ns, line, wrap({k: v for k, v in labels.items() if k not in stream})]
        for ns, line, labels in entries(traffic)
    ]
    return [{"stream": stream, "values": rows}]


def loki_categorized(traffic):
    result = _stream(traffic, lambda labels: {"structuredMetadata": labels})
    return json.dumps({"status": "success", "data": {"resultType": "streams", "result": result}})


def loki_push(traffic):
    return json.dumps({"streams": _stream(traffic, dict)})


def logcli(traffic, dropped=()):
    return "".join(
        json.dumps(
            {
                "labels": {k: v for k, v in labels.items() if k not in dropped},
                "line": line,
                "timestamp": iso(ns, -7),
            }
        )
        + "\n"
        for ns, line, labels in entries(traffic)
    )


def grafana_json(traffic):
    return json.dumps([
        {"line": line, "timestamp": ns, "date": iso(ns, digits=3), "fields": labels}
        for ns, line, labels in entries(traffic)
    ])  # fmt: skip


def grafana_csv(traffic, separator=",", layout="classic"):
    rows = []
    for ns, line, labels in entries(traffic):
        rows.append({
            "classic": {"Date": iso(ns, digits=3), "Time": ns[:13], "Line": line, "tsNs": ns} | labels,
            "plane": {"timestamp": iso(ns)[:19].replace("T", " "), "body": line, "id": f"{ns}_ab12"} | labels,
            "inspector": {"labels": json.dumps(labels), "Time": ns[:13], "Line": line, "tsNs": ns},
            "spreadsheet": {"Date": iso(ns, digits=3), "Line": line, "tsNs": "1,79E+18"}
            | labels | {"appa_duration_seconds": labels.get("appa_duration_seconds", "").replace(".", ",")},
        }[layout])  # fmt: skip
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return (
        "\ufeff" + (f"sep={separator}\r\n" if layout == "inspector" else "") + text.getvalue().rstrip("\r\n")
    )


def _micros(span):
    start, end = int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])
    return start // 1000, (end - start) // 1000


def _at(event):
    return int(event["timeUnixNano"]) // 1000


def jaeger(traffic):
    def tags(attributes):
        return [{"key": key, "type": "string", "value": value} for key, value in attributes.items()]

    traces = defaultdict(list)
    for span in traffic.spans:
        trace_id, parent = span["traceId"][16:], span["parentSpanId"]
        traces[trace_id].append({
            "traceID": trace_id, "spanID": span["spanId"], "operationName": span["name"], "processID": "p1",
            "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": parent}] if parent else [],
            "startTime": _micros(span)[0], "duration": _micros(span)[1],
            "tags": tags(values(span) | {"otel.scope.name": "appa-runtime", "span.kind": "internal"}),
            "logs": [
                {"timestamp": _at(e), "fields": tags({"event": e["name"]} | values(e))}
                for e in span["events"]
            ],
        })  # fmt: skip
    processes = {"p1": {"serviceName": "gate", "tags": tags({"deployment.environment.name": "prod"})}}
    return json.dumps(
        {"data": [{"traceID": k, "spans": v, "processes": processes} for k, v in traces.items()]}
    )


def zipkin(traffic):
    return json.dumps([
        {
            "traceId": span["traceId"], "id": span["spanId"], "parentId": span["parentSpanId"] or None,
            "name": span["name"], "timestamp": _micros(span)[0], "duration": _micros(span)[1],
            "localEndpoint": {"serviceName": "gate"},
            "tags": {key: go(value) for key, value in (values(span) | RESOURCE).items()},
            "annotations": [
                {"timestamp": _at(e), "value": f"{e['name']}|{json.dumps(values(e))}|0"}
                for e in span["events"]
            ],
        }
        for span in traffic.spans
    ])  # fmt: skip


def _tempo_groups(traffic, rewrite, key="scopeSpans"):
    (group,) = traffic.traces()["resourceSpans"]
    return [
        {"resource": group["resource"], key: [{"spans": [span | rewrite(span) for span in traffic.spans]}]}
    ]


def _as_tempo(span):
    ids = {
        key: base64.b64encode(bytes.fromhex(span[key])).decode()
        for key in ("traceId", "spanId", "parentSpanId")
    }
    return ids | {"kind": "SPAN_KIND_INTERNAL"}


def tempo_v1(traffic):
    return json.dumps({"batches": _tempo_groups(traffic, _as_tempo)})


def tempo_v2(traffic):
    return json.dumps({"trace": {"resourceSpans": _tempo_groups(traffic, _as_tempo)}, "metrics": {}})


def grafana_trace(traffic):
    def rounded(span):
        times = {key: int(float(span[key])) for key in ("startTimeUnixNano", "endTimeUnixNano")}
        return times | {
            "parentSpanId": span["parentSpanId"] or "0" * 16,
            "status": {"code": 0, "message": ""},
        }

    return json.dumps({"batches": _tempo_groups(traffic, rounded, "instrumentationLibrarySpans")}, indent=2)


def _debug_time(ns):
    return iso(ns).replace("T", " ").rstrip("Z").rstrip("0").rstrip(".") + " +0000 UTC"


def _debug_values(heading, attributes, indent=5):
    names = {str: "Str", int: "Int", float: "Double", bool: "Bool"}
    lines = [
        f"{' ' * indent}-> {key}: {names[type(value)]}({go(value)})" for key, value in attributes.items()
    ]
    return [heading, *lines] if lines else []


def debug_log(number, log):
    return [
        f"LogRecord #{number}", f"ObservedTimestamp: {_debug_time(log['observedTimeUnixNano'])}",
        f"Timestamp: {_debug_time(0)}", "SeverityText: ", "SeverityNumber: Info(9)",
        f"Body: Str({log['body']['stringValue']})", *_debug_values("Attributes:", values(log)),
        f"Trace ID: {log['traceId']}", f"Span ID: {log['spanId']}", "Flags: 1",
    ]  # fmt: skip


def debug_span(number, span):
    fields = {
        "Trace ID": span["traceId"], "Parent ID": span["parentSpanId"], "ID": span["spanId"],
        "Name": span["name"], "Kind": "Internal", "Start time": _debug_time(span["startTimeUnixNano"]),
        "End time": _debug_time(span["endTimeUnixNano"]), "Status code": "Unset", "Status message": "",
    }  # fmt: skip
    lines = [f"Span #{number}", *(f"    {label:15}: {value}" for label, value in fields.items())]
    lines += [*_debug_values("Attributes:", values(span)), "Events:"]
    for index, event in enumerate(span["events"]):
        lines += [f"SpanEvent #{index}", f"     -> Name: {event['name']}"]
        lines += [f"     -> Timestamp: {_debug_time(event['timeUnixNano'])}"]
        lines += _debug_values("     -> Attributes::", values(event), 10)
    return lines


def debug_batches(traffic):
    """(summary fields, text) of the batch of spans and of the batch of logs."""
    for opener, signal, counted, write, records in (
        ("ResourceSpans", "Spans", "spans", debug_span, traffic.spans),
        ("ResourceLog", "Logs", "log records", debug_log, traffic.logs),
    ):
        lines = [f"{opener} #0", "Resource SchemaURL: ", *_debug_values("Resource attributes:", RESOURCE)]
        lines += [f"Scope{signal} #0", f"Scope{signal} SchemaURL: ", "InstrumentationScope appa-runtime "]
        lines += [line for number, record in enumerate(records) for line in write(number, record)]
        yield {f"resource {signal.lower()}": 1, counted: len(records)}, "\n".join(lines) + "\n"


def debug_text(traffic, summaries=True):
    logged, own = f"{datetime(2026, 9, 21, tzinfo=UTC):%FT%T}.000Z\tinfo\t", {"otelcol.component.id": "debug"}
    text = f"{logged}service@v0.1.0/service.go:10\tEverything is ready. Begin running and processing data.\n"
    for summary, batch in debug_batches(traffic):
        text += f"{logged}Batch\t{json.dumps(own | summary)}\n" * summaries
        text += f"{logged}{batch}\t{json.dumps(own)}\n"
    return text + f"{logged}exporter.go:1\tExporting failed\ngo.example/pkg.Send(0x1)\n\t/src/send.go:7\n"
