"""Reading OTLP files, with no store: spellings, layouts, damage and limits."""

import gzip
import json
import random

import pytest
from exports import read
from otlp_files import LAYOUTS, compact, framed, lines, protobuf
from telemetry import Traffic, attributes, request

from appalens.ingest.files import limits
from appalens.ingest.files.unwrapping import zstd
from appalens.ingest.formats.otlp import plain_json, plain_protobuf
from appalens.ingest.formats.readers import NotTelemetry

TIMES = {"startTimeUnixNano": "5", "timeUnixNano": "9"}
METRICS = [
    {
        "name": "g",
        "gauge": {"dataPoints": [TIMES | {"asDouble": 0.5, "attributes": attributes({"count": 3})}]},
    },
    {
        "name": "s",
        "sum": {"aggregationTemporality": 1, "isMonotonic": True, "dataPoints": [TIMES | {"asInt": "0"}]},
    },
    {
        "name": "h",
        "histogram": {
            "dataPoints": [TIMES | {"count": "3", "explicitBounds": [1], "bucketCounts": ["1", "2"]}]
        },
    },
    {
        "name": "e",
        "exponentialHistogram": {
            "dataPoints": [
                TIMES | {"count": "2", "scale": -1, "positive": {"offset": -2, "bucketCounts": ["2"]}}
            ]
        },
    },
    {"name": "q", "summary": {"dataPoints": [TIMES | {"count": "1", "quantileValues": [{"value": 4.0}]}]}},
]


def requests():
    traffic = Traffic().check("a", "Read", seconds=0.00001).block("a", 'M{"key"é', offers=["o"])
    traffic.check("a", "Bash", error="storage", externals=[("x", "answered", 0, 0.1)]).remedy("a", "o")
    traffic.spans[0]["attributes"] += attributes({"no": False, "zero": 0, "empty": "", "whole": 2.0})
    traffic.spans[0]["attributes"] += attributes({"zero": -7, "appa.policy.id": "last"})
    traffic.spans[1]["status"] = {"code": 2, "message": "no"}
    return [*traffic.documents(), request("Metrics", METRICS)]


def one_check(number):
    return Traffic(first_id=10 * number).check("a", "Read").traces()


def rows(found):
    """What was read, without what tells of the format or of the order of attributes."""

    def plain(row):
        row = {key: value for key, value in row.items() if key != "origin_id"}
        return row | {"other": dict(row.get("other", ())), "events": [*map(plain, row.get("events", ()))]}

    return [[*map(plain, table)] for table in (found.spans, found.logs, found.points)]


def test_values_as_read():
    found = read(lines(requests()))
    first = found.spans[0]
    assert (first["trace"], first["span"], first["parent"]) == ((2).to_bytes(16), 2, None)
    assert (first["tool"], first["policy_id"], found.spans[1]["tool"]) == ("Read", "last", 'M{"key"é')
    assert dict(first["other"]) == {"no": "false", "zero": "-7", "empty": "", "whole": "2"}
    assert first["events"][0]["duration_seconds"] == found.logs[0]["duration_seconds"] == "1e-05"
    gauge, counter, histogram, exponential, summary = found.points
    assert (gauge["value"], gauge["attributes"]) == (0.5, [("count", "3")])
    assert (counter["value"], counter["temporality"], counter["monotonic"]) == (0, "delta", True)
    assert (histogram["bounds"], histogram["bucket_counts"]) == ([1], [1, 2])
    assert (exponential["scale"], exponential["positive_offset"]) == (-1, -2)
    assert (summary["quantiles"], summary["quantile_values"]) == ([0], [4])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rows(layout):
    found = read(LAYOUTS[layout](requests()))
    assert found.rejects == []
    assert rows(found) == rows(read(LAYOUTS["pretty"](requests())))


@pytest.mark.parametrize(("decoder", "layout"), [(plain_json, "lines"), (plain_protobuf, "framed protobuf")])
def test_plain_records_are_decoded_in_bulk(decoder, layout, monkeypatch):
    decoded, decode = [], decoder.decode
    monkeypatch.setattr(decoder, "decode", lambda *given: decoded.append(decode(*given)) or decoded[-1])
    read(LAYOUTS[layout](requests()))
    assert [table.num_rows for table in decoded] == [5, 5]


@pytest.mark.parametrize("layout", ["lines", "raw protobuf"])
def test_nested_values_and_links(layout):
    traces = one_check(1)
    span = traces["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    inner = {"arrayValue": {"values": [{"intValue": "1"}, {"bytesValue": "AQI="}]}}
    span["attributes"] = [{"key": "m", "value": {"kvlistValue": {"values": [{"key": "k", "value": inner}]}}}]
    span["links"] = [{"traceId": "ab" * 16, "spanId": "cd" * 8}]
    (found,) = read(LAYOUTS[layout]([traces])).spans
    assert found["other"] == [("m", '{"k":[1,"AQI="]}')]
    assert json.loads(found["links"]) == [{"trace_id": "ab" * 16, "span_id": "cd" * 8, "attributes": {}}]


@pytest.mark.parametrize(
    ("written", "text"), [('"NaN"', "nan"), ("NaN", "nan"), ('"-Infinity"', "-inf"), ("null", None)]
)
def test_doubles_that_are_not_finite(written, text):
    data = lines([one_check(1)]).replace(b'"doubleValue":0.001', b'"doubleValue":' + written.encode())
    assert read(data).spans[0]["events"][0]["duration_seconds"] == text
    point = lines([request("Metrics", METRICS[:1])]).replace(b"0.5", written.encode())
    assert str(read(point).points[0]["value"]) == str(text)


def test_an_integer_in_both_spellings_first_seen_late():
    def line(number, value):
        span = {"traceId": "a" * 32, "spanId": f"{number:016x}", "attributes": [{"key": "n", "value": value}]}
        return compact({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + b"\n"

    values = [{"stringValue": "x"}] * 25_000 + [{"intValue": 7}, {"intValue": "7"}]
    spans = read(b"".join(line(n, value) for n, value in enumerate(values, 1))).spans
    assert len(spans) == 25_002
    assert [span["other"] for span in spans[-2:]] == [[("n", "7")]] * 2


def test_a_line_of_40_megabytes():
    traffic = Traffic()
    for _ in range(4):
        traffic.span("work", 1, values={"note": "x" * 10_000_000})
    spans = read(lines([traffic.traces()])).spans
    assert [len(dict(span["other"])["note"]) for span in spans] == [10_000_000] * 4


def test_a_raw_body_whose_length_takes_three_bytes_is_no_frame():
    traffic = Traffic()
    for _ in range(100):
        traffic.check("a", "Read")
    assert len(read(protobuf(traffic.traces())).spans) == 100


def test_half_a_surrogate_pair_costs_no_record():
    assert read(lines([one_check(1)]).replace(b'"Read"', b'"R\\ud83d"')).spans[0]["tool"] == "R\ufffd"


A, B, C = (lines([one_check(n)]) for n in (1, 2, 3))
PRETTY = [json.dumps(one_check(n), indent=2).encode() + b"\n" for n in (1, 2, 3)]
DAMAGED = {
    "half a line at the end": (A + C + B[:200], 3, "cut short"),
    "half a line at the start": (B[200:] + A + C, 1, "JSON"),
    "half a line between": (A + B[:200] + b"\n" + C, 2, "JSON"),
    "a line cut where a value is due": (A + B[:18] + b"\n" + C, 2, "JSON"),
    "a request glued to half a line": (A + B[:200] + C, 2, "JSON"),
    "other text": (A + b"\n\nINFO started\n" + C, 4, "not valid JSON"),
    "other JSON": (A + b'{"level": "info"}\n' + C, 2, "no shape"),
    "not UTF-8": (A + B.replace(b"Read", b"R\xe9ad") + C, 2, "UTF-8"),
    "a bad id": (A + B.replace(b'"traceId":"00', b'"traceId":"zz') + C, 2, "neither hex"),
    "a negative time": (A + B.replace(b'startTimeUnixNano":"', b'startTimeUnixNano":"-') + C, 2, "start_ns"),
    "deep nesting": (A + b"[" * 100_000 + b"\n" + C, 2, "nested"),
    "a cut pretty document": (
        PRETTY[0] + PRETTY[1][:700] + b"\n" + PRETTY[2],
        PRETTY[0].count(b"\n") + 1,
        "JSON",
    ),
    "a cut gzip member": (gzip.compress(A + C) + gzip.compress(B)[:150], 3, "cut short"),
    "a cut zstd frame": (zstd.compress(A + C) + zstd.compress(B)[:150], 3, "cut short"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damaged_text_costs_one_record(damage):
    data, line, reason = DAMAGED[damage]
    found = read(data)
    assert sorted(span["span"] for span in found.spans) == [11, 31]
    assert [(number, reason in text) for number, text in found.rejects] == [(line, True)]


@pytest.mark.parametrize("encode", [protobuf, compact, lambda r: zstd.compress(protobuf(r))])
@pytest.mark.parametrize("damage", ["cut at the end", "glued", "header", "body"])
def test_a_damaged_frame_costs_one_record(damage, encode):
    a, b, c = (framed([encode(one_check(n))]) for n in (1, 2, 3))
    data = {
        "cut at the end": a + c + b[:100],
        "glued": a + b[:100] + c,
        "header": a + b"\xff" * 4 + b[4:] + c,
        "body": a + b[:20] + b"\xff" * (len(b) - 20) + c,
    }[damage]
    found = read(data)
    assert (sorted(span["span"] for span in found.spans), len(found.rejects)) == ([11, 31], 1)


def test_a_field_that_starts_like_a_frame_is_none():
    lookalike = framed([b"\n\x02\n\x00" + b"text" * 20]).decode()
    a = framed([protobuf(Traffic().check("a", lookalike).traces())])
    found = read(a + b"\xff" * 50)
    assert ([span["tool"] for span in found.spans], len(found.rejects)) == ([lookalike], 1)


def test_limits(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 5_000)
    long = B.replace(b"Read", b"x" * 6_000)
    for data in (A + long + C, framed([A, long, C]), framed(map(zstd.compress, [A, long, C]))):
        found = read(data)
        assert (len(found.spans), [reason for _, reason in found.rejects]) == (2, [limits.TOO_LARGE])

    deep = b'{"arrayValue":{"values":[' * 40 + b"]}}" * 40
    assert "nested deeper" in read(A.replace(b'{"stringValue":"Read"}', deep, 1)).rejects[0][1]

    monkeypatch.setattr(limits, "EXPANDED_BYTES", 2 * limits.MIB)
    for filler in (b"\0", b"\n", b"x"):
        with pytest.raises(NotTelemetry, match="expands past"):
            read(zstd.compress(A + filler * 20 * limits.MIB))
    with pytest.raises(NotTelemetry, match="times over"):
        read(gzip.compress(gzip.compress(gzip.compress(gzip.compress(A)))))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mutated_files_never_crash(layout):
    data, rng, survivors = LAYOUTS[layout](requests()), random.Random(layout), 0
    for _ in range(40):
        mutant = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            at, size = rng.randrange(len(mutant) + 1), rng.choice([0, 1, 1, 9, 300])
            start = rng.randrange(len(data))
            mutant[at : at + size] = rng.choice(
                [b"", rng.randbytes(size), data[start : start + 40], b"\n", b"\0"]
            )
        try:
            found = read(bytes(mutant))
        except NotTelemetry:
            continue
        survivors += bool(found.spans or found.logs or found.points or found.rejects)
    assert survivors
