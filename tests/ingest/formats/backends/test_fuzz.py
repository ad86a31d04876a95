"""Damaged exports give records, rejections or a refusal: never another exception, and never a hang."""

import json
import random
from contextlib import suppress

import exports
import pytest
from exports import read, scenario

from appalens.analysis.times import parse_time
from appalens.errors import UsageError
from appalens.ingest.formats.readers import NotTelemetry

SCRAPE = '# TYPE h histogram\nh_bucket{le="1",a="b\\n"} 1\nh_bucket{le="+Inf",a="b\\n"} 2\nn 1 1790000000\n'
PIECES = [
    "\n",
    "\r",
    "\0",
    '"',
    "\\",
    "(",
    ")",
    "{",
    "}",
    ",",
    ": Str(",
    "#",
    "-1",
    "1e999",
    "9" * 30,
    "é",
    "Span #1\n",
]
ODD_VALUES = [None, True, -1, 1e308, "", "x", "NaN", "1e999999999", [], [[]], {}, {"a": None}]


def survives(content):
    with suppress(NotTelemetry):
        return read(content)


def damaged(text, rng):
    for _ in range(rng.randint(1, 6)):
        at, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        piece = rng.choice([rng.choice(PIECES), "", text[other : other + 200]])
        text = text[:at] + piece + text[at + rng.choice([0, 1, 50]) :]
    return text


@pytest.mark.parametrize(
    "text",
    [exports.debug_text(scenario()), exports.grafana_csv(scenario()), SCRAPE * 5],
    ids=["debug", "csv", "scrape"],
)
def test_damaged_text(text):
    rng = random.Random(1)
    results = [survives(damaged(text, rng)) for _ in range(100)]
    assert sum(bool(got and (got.logs or got.points)) for got in results) > 50


@pytest.mark.parametrize(
    "write", [exports.loki_categorized, exports.grafana_json, exports.jaeger, exports.zipkin]
)
def test_values_of_the_wrong_type(write):
    rng, loaded = random.Random(2), 0
    for _ in range(40):
        node = document = json.loads(write(scenario()))
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or rng.random() < 0.2:
                break
            node = node[key]
        node[key] = rng.choice(ODD_VALUES)
        got = survives(document)
        loaded += bool(got and (got.logs or got.spans))
    assert loaded > 15


@pytest.mark.parametrize(
    "start", ["", "ResourceLog #0\nLogRecord #0\nAttributes:\n     -> ", "# TYPE a gauge\na{", "Time,Line\n"]
)
def test_long_runs_take_linear_time(start):
    """A parser that is quadratic in any of these would run for many minutes."""
    for run in (" ", "a", "1", '"', 'a="', "\\", "-> ", ": Str(", "a.go:", '"resource logs": 1,'):
        got = survives(start + run * (300_000 // len(run)) + "!\n")
        assert got is None or len(got.logs + got.points) <= 1


def test_damaged_times():
    rng, read_count = random.Random(3), 0
    for text in ["2026-09-21T14:30:00+02:00", "21 Sep 2026 2:30 pm", "1d12h ago"] * 300:
        with suppress(UsageError):
            read_count += parse_time(damaged(text, rng), "since").tzinfo is None
    assert read_count
