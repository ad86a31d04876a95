"""Turns the records of acp-runtime's files into the OTLP requests that a host would export."""

from telemetry import attributes, request

SCOPE, HOST = "@saaskit-dev/acp-runtime", {"service.name": "host"}
NOON_MS = 1_790_000_000_000


def _nanoseconds(time):
    return str(time[0] * 10**9 + time[1])


def otlp_logs(records):
    logs = [
        record.get("spanContext", {})
        | {key: record[key] for key in ("eventName", "severityNumber")}
        | {
            "timeUnixNano": _nanoseconds(record["hrTime"]),
            "body": {"stringValue": record["body"]},
            "attributes": attributes(record["attributes"]),
        }
        for record in records
    ]
    return request("Logs", logs, HOST, SCOPE)


def otlp_traces(records):
    spans = [
        {key: record[key] for key in ("traceId", "spanId", "parentSpanId", "status") if key in record}
        | {
            "name": record["eventName"],
            "startTimeUnixNano": _nanoseconds(record["startTime"]),
            "endTimeUnixNano": _nanoseconds(record["endTime"]),
            "attributes": attributes(record["attributes"]),
            "events": [
                {"name": e["name"], "attributes": attributes(e["attributes"])} for e in record["events"]
            ],
        }
        for record in records
    ]
    return request("Spans", spans, HOST, SCOPE)


def rows(lens, sql):
    return lens.sql(sql).rows()
