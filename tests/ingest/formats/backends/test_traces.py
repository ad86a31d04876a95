import exports
import pytest
from exports import read, scenario


def facts(span):
    same = (
        "trace",
        "span",
        "parent",
        "name",
        "root",
        "tool",
        "outcome",
        "gaps",
        "narrowing",
        "other",
    )
    events = [
        (e["name"], e["event"], e["offer_ids"], e["duration_seconds"], dict(e["other"]))
        for e in span["events"]
    ]
    return [span[name] for name in same], round(span["start_ns"], -4), round(span["end_ns"], -4), events


@pytest.mark.parametrize(
    "write",
    [
        exports.jaeger,
        exports.zipkin,
        exports.tempo_v1,
        exports.tempo_v2,
        exports.grafana_trace,
        exports.debug_text,
    ],
)
def test_an_export_gives_the_spans_that_otlp_gives(write):
    got, exact = read(write(scenario())), read(scenario().traces())
    assert (got.rejects, got.warnings) == ([], "")
    assert list(map(facts, got.spans)) == list(map(facts, exact.spans))
    assert [dict(origin["resource"]) for origin in got.origins] == [exports.RESOURCE]


@pytest.mark.parametrize(
    ("tags", "code", "message"),
    [
        ({}, 0, None),
        ({"otel.status_code": "OK"}, 1, None),
        ({"otel.status_code": "ERROR", "error": "timed out"}, 2, "timed out"),
        ({"error": ""}, 2, None),
        ({"error": True, "otel.status_description": "timed out"}, 2, "timed out"),
        ({"error": True, "error.message": "timed out", "internal.span.format": "zipkin"}, 2, "timed out"),
        ({"error": "false"}, 0, None),
    ],
)
def test_tags_become_status_kind_and_scope(tags, code, message):
    tags = tags | {"otel.library.name": "lib", "otel.library.version": "2", "host.name": "h", "n": "1"}
    got = read([[{"traceId": "a1", "id": "b2", "kind": "CLIENT", "tags": tags}]])
    (span,), (origin,) = got.spans, got.origins
    assert (span["status_code"], span["status_message"], span["kind"]) == (code, message, 3)
    assert (dict(span["other"]), dict(origin["resource"])) == ({"n": "1"}, {"host.name": "h"})
    assert (origin["scope_name"], origin["scope_version"]) == ("lib", "2")


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ('done|{"k":"v"}|0', {"k": "v"}),
        ('{"done": {"k": "v"}}', {"k": "v"}),
        ('"done":{"k":"v"}', {"k": "v"}),
        ('done: {"k":"v"}', {"k": "v"}),
        ('"done":{"k":"an unescaped " quote"}', {}),
        ("done", {}),
    ],
)
def test_annotations_of_each_writer(value, kept):
    (span,) = read([{"traceId": "a1", "id": "b2", "annotations": [{"timestamp": 5, "value": value}]}]).spans
    assert [(e["name"], e["time_ns"], dict(e["other"])) for e in span["events"]] == [("done", 5000, kept)]


def test_jaegers_parent_is_the_first_child_of_in_the_same_trace():
    references = [
        ("FOLLOWS_FROM", "1", "a"),
        ("CHILD_OF", "2", "b"),
        ("CHILD_OF", "01", "c"),
        ("CHILD_OF", "1", "d"),
    ]
    references = [dict(zip(("refType", "traceID", "spanID"), row, strict=True)) for row in references]
    spans = [{"traceID": "1", "spanID": "not hex"}, {"traceID": "1", "spanID": "e", "references": references}]
    got = read({"traceID": "1", "spans": spans, "processes": {}})
    (span,) = got.spans
    assert (span["parent"], span["links"].count("span_id"), len(got.rejects)) == (0xC, 3, 1)
