"""Decoding JSON by its shapes gives what reading it record by record gives, or leaves the message to that."""

import json
import random

import pytest
from exports import read

from appalens.ingest.formats.otlp import json_shapes, plain_json
from appalens.ingest.formats.otlp.columns import NotPlain

TEXTS = [
    *(
        "",
        "plain",
        "é漢😀",
        '"',
        "\\",
        '\\"',
        "\\\\",
        'a":"b',
        '","key":"x',
        "s0",
        "n1",
        "12",
        ":",
        "\n\t\x01",
    ),
    *('{"key":"k","value":{"stringValue":"s0"}}', "ends in \\", "\u2028", "/"),
]
KEYS = ["appa.tool.name", "appa.outcome", "busy_ns", "key", "other", 'a"b\\', "é", "s0", ""]
USUAL_VALUES = [
    *({"stringValue": text} for text in TEXTS),
    *({"intValue": number} for number in (0, 7, "7", -7, "-9223372036854775808")),
    *({"doubleValue": number} for number in (0.5, 2.0, 2, -1e-7, 1e300, "NaN", "0.10", -0.0)),
    *({"boolValue": True}, {"boolValue": False}, {}, {"stringValue": None}),
    {"arrayValue": {}},
    {
        "arrayValue": {
            "values": [{"intValue": 1}, {"stringValue": '"'}, {"doubleValue": 2.0}, {"boolValue": False}, {}]
        }
    },
]
ODD_VALUES = [
    *({"intValue": number} for number in ("007", "+7", "0x1F", "", 1.0, "1e3", 2**70, 10**40, " 7", "-0")),
    *({"stringValue": 5}, {"stringValue": 2.0}, {"stringValue": "\ud83d"}, {"boolValue": "true"}),
    *(
        {"doubleValue": "x"},
        {"intValue": 1, "stringValue": "both"},
        {"arrayValue": {"values": [{"arrayValue": {}}]}},
    ),
    *({"stringValue": ["s0"]}, {"kex": "s0"}, None),
]
ODD_FIELDS = [
    *({"kind": kind} for kind in ("SPAN_KIND_SERVER", "2", -1, "0x2", 2**40, None)),
    *({"name": 5}, {"name": None}, {"spanId": "AB" * 8}, {"spanId": "1"}, {"traceId": 10**31}),
    *({"parentSpanId": "zz" * 8}, {"startTimeUnixNano": 1.5e18}, {"traceState": "ot=th:8"}, {"flags": "x"}),
    *({"attributes": [{"key": 5, "value": {}}]}, {"attributes": [{"value": {}}]}, {"attributes": None}),
]
SEPARATORS = [(",", ":"), (", ", ": ")]
ODD_SEPARATORS = [(" , ", " : "), (",", ":  "), (",", ":\t")]


def some_attributes(rng, values):
    return [{"key": rng.choice(KEYS), "value": rng.choice(values)} for _ in range(rng.randrange(5))]


def some_span(rng, values):
    events = [
        {
            "name": rng.choice(TEXTS),
            "timeUnixNano": rng.choice([5, "5"]),
            "attributes": some_attributes(rng, values),
        }
        for _ in range(rng.randrange(3))
    ]
    optional = {
        "name": rng.choice(TEXTS),
        "kind": rng.randrange(4),
        "parentSpanId": rng.choice(["", rng.randbytes(8).hex()]),
        "startTimeUnixNano": rng.choice([0, 17 * 10**17, str(17 * 10**17 + 1)]),
        "status": rng.choice([{}, {"code": 2, "message": rng.choice(TEXTS)}]),
        "attributes": some_attributes(rng, values),
        "events": events,
    }
    fields = [("traceId", rng.randbytes(16).hex()), ("spanId", rng.randbytes(8).hex())]
    fields += rng.sample(list(optional.items()), rng.randrange(len(optional) + 1))
    rng.shuffle(fields)
    return dict(fields)


def message(rng, spans, separators):
    written = json.dumps(spans, separators=rng.choice(separators), ensure_ascii=rng.random() < 0.5)
    return b'{"resourceSpans":[{"scopeSpans":[{"spans":%s}]}]}\n' % written.encode(errors="backslashreplace")


def both_ways(data, monkeypatch):
    """What was read as usual and record by record, and how many spans were decoded in bulk."""
    in_bulk, decode = [], plain_json.decode

    def refuse(*given):
        raise NotPlain

    with monkeypatch.context() as patch:
        patch.setattr(plain_json, "decode", lambda *given: in_bulk.append(decode(*given)) or in_bulk[-1])
        usual = read(data)
        patch.setattr(plain_json, "decode", refuse)
        by_record = read(data)
    return comparable(usual), comparable(by_record), sum(map(len, in_bulk))


def comparable(found):
    def plain(row):
        return row | {"other": dict(row["other"]), "events": [*map(plain, row.get("events", ()))]}

    return sorted(map(plain, found.spans), key=lambda span: span["span"] or 0), found.rejects


@pytest.mark.parametrize("stretch_bytes", [1, 700, 500_000])
def test_any_text_in_any_order_is_decoded_in_bulk(stretch_bytes, monkeypatch):
    monkeypatch.setattr(json_shapes, "_STRETCH_BYTES", stretch_bytes)
    rng = random.Random(stretch_bytes)
    messages = [
        message(rng, [some_span(rng, USUAL_VALUES) for _ in range(30)], SEPARATORS) for _ in range(10)
    ]
    usual, by_record, in_bulk = both_ways(b"".join(messages), monkeypatch)
    assert in_bulk == len(usual[0]) == 300
    assert usual == by_record


@pytest.mark.parametrize(
    "odd",
    [*ODD_FIELDS, *({"attributes": [{"key": "k", "value": value}]} for value in ODD_VALUES)],
    ids=ascii,
)
def test_an_odd_spelling_means_the_same_either_way(odd, monkeypatch):
    rng = random.Random(1)
    spans = [some_span(rng, USUAL_VALUES), some_span(rng, USUAL_VALUES) | odd, some_span(rng, USUAL_VALUES)]
    usual, by_record, _ = both_ways(message(rng, spans, SEPARATORS), monkeypatch)
    assert len(usual[0]) >= 2
    assert usual == by_record


@pytest.mark.parametrize("separators", ODD_SEPARATORS)
def test_a_text_that_looks_like_a_placeholder_stays_itself(separators, monkeypatch):
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "s0"}
    usual, _, _ = both_ways(message(random.Random(1), [span], [separators]), monkeypatch)
    assert [found["name"] for found in usual[0]] == ["s0"]


@pytest.mark.parametrize("name", [b'"k\\u0065y"', b'"ke\\u0079"'])
def test_a_key_whose_name_has_an_escape_stays_itself(name, monkeypatch):
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "attributes": [{"key": "mine", "value": {}}]}
    data = message(random.Random(1), [span], SEPARATORS).replace(b'"key"', name)
    usual, _, _ = both_ways(data, monkeypatch)
    assert [found["other"] for found in usual[0]] == [{"mine": None}]


def test_a_double_is_stored_in_its_shortest_spelling(monkeypatch):
    rng = random.Random(1)
    wholes = ["0", "0", "0", "7", "12345", "123456"]
    written = [
        f"{rng.choice(wholes)}.{'0' * rng.randrange(6)}{rng.randrange(1, 10 ** rng.randrange(1, 19))}"
        for _ in range(3000)
    ]
    attributes = [{"key": text, "value": {"doubleValue": text}} for text in written]
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "attributes": attributes}
    usual, _, in_bulk = both_ways(message(rng, [span], SEPARATORS), monkeypatch)
    assert in_bulk == 1
    assert usual[0][0]["other"] == {text: repr(float(text)).removesuffix(".0") for text in written}


@pytest.mark.parametrize("fault", [b"a\tb", b"\\x", b"\\u12", b"\xff", b"\xed\xa0\x80"])
@pytest.mark.parametrize("field", [{"name": "NAME"}, {"attributes": [{"key": "NAME", "value": {}}]}])
def test_what_json_forbids_in_a_text_is_rejected_either_way(fault, field, monkeypatch):
    span = {"traceId": "a" * 32, "spanId": "b" * 16} | field
    whole = message(random.Random(1), [span], SEPARATORS)
    usual, by_record, _ = both_ways(whole + whole.replace(b"NAME", fault), monkeypatch)
    assert (len(usual[0]), len(usual[1])) == (1, 1)
    assert usual == by_record


@pytest.mark.parametrize("record", [5, "text", None, [], ["s0"], {}])
def test_a_record_that_is_no_span_costs_no_other(record, monkeypatch):
    rng = random.Random(1)
    spans = [some_span(rng, USUAL_VALUES), record, some_span(rng, USUAL_VALUES), record]
    usual, by_record, _ = both_ways(message(rng, spans, SEPARATORS), monkeypatch)
    assert len(usual[0]) >= 2
    assert usual == by_record
