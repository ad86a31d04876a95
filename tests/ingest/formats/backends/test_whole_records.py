"""Simulated exports of back ends that keep a record whole: Loki's JSON lines and SigNoz."""

import csv
import io
import json

import pytest
from exports import RESOURCE, go, iso, read, scenario, values

FACTS = ("trace", "span", "event", "root", "tool", "outcome", "offer_ids", "duration_seconds", "body")


def facts(found):
    assert not found.rejects
    assert {dict(origin["resource"])["service.name"] for origin in found.origins} == {"gate"}
    return [[log[name] for name in FACTS] for log in found.logs]


def exporters_entries(*, parsed, formatted):
    """As the Collector's Loki exporter writes them; after `| json`, and then `| line_format`."""
    for log in scenario().logs:
        own = {"body": log["body"]["stringValue"], "traceid": log["traceId"], "spanid": log["spanId"]}
        maps = {"attributes": values(log), "resources": RESOURCE}
        labels = {"exporter": "OTLP", "job": "gate", "level": "INFO"}
        if parsed:
            labels |= own
            for prefix, members in maps.items():
                labels |= {f"{prefix}_{key}".replace(".", "_"): go(value) for key, value in members.items()}
        line = own["body"] if formatted else json.dumps(own | maps)
        yield {"labels": labels, "line": line, "timestamp": iso(log["observedTimeUnixNano"])}


@pytest.mark.parametrize(("parsed", "formatted"), [(False, False), (True, False), (True, True)])
def test_a_record_in_lokis_line(parsed, formatted):
    text = "\n".join(map(json.dumps, exporters_entries(parsed=parsed, formatted=formatted)))
    assert facts(read(text)) == facts(read(scenario().log_records()))


def signoz_rows():
    for number, log in enumerate(scenario().logs):
        texts = {key: value for key, value in values(log).items() if isinstance(value, str)}
        yield {
            "timestamp": int(log["observedTimeUnixNano"]),
            "id": f"{number:027}",
            "trace_id": log["traceId"],
            "span_id": log["spanId"],
            "body": log["body"]["stringValue"],
            "attributes_string": texts,
            "attributes_number": {key: float(n) for key, n in values(log).items() if key not in texts},
            "attributes_bool": {},
            "resources_string": RESOURCE,
        }


def as_csv(rows):
    cells = [{k: json.dumps(v) if isinstance(v, dict) else v for k, v in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, cells[0])
    writer.writeheader()
    writer.writerows(cells)
    return text.getvalue()


def as_lines(rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize(
    ("write", "format"),
    [(as_csv, "signoz-logs-csv"), (as_lines, "signoz-logs-jsonl"), (list, "signoz-logs-jsonl")],
)
def test_signoz(write, format):
    found = read(write(signoz_rows()))
    assert (found.formats, facts(found)) == ({format}, facts(read(scenario().log_records())))
    chunks = [dict(log["other"]).get("appa.report.chunk.index") for log in found.logs]
    assert list(filter(None, chunks)) == ["0", "1", "2"]
