"""Whatever number a record holds, the store opens and answers."""

import json
import random
import shutil
from importlib.resources import files

import exports
import pytest
from telemetry import Traffic, attributes, request

INTEGERS = [0, -1, 1, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, 2**63, -(2**63), 2**64 - 1, 2**64, 7 * 10**18]
EXTREMES = [*INTEGERS, 10**40, 1.7e308, -1.7e308, 1e150, 5e-324, float("nan"), float("inf")]
COMMANDS = ["status", "denials", "latency", "remedies", "externals", "reports", "metrics", "sessions", "runs"]


def spoiled(value, rng, share, key=""):
    """`value` with about `share` of its numbers replaced, those that are written as text included."""
    if isinstance(value, dict):
        return {name: spoiled(item, rng, share, name) for name, item in value.items()}
    if isinstance(value, list):
        return [spoiled(item, rng, share, key) for item in value]
    is_digits = isinstance(value, str) and value.isdigit() and not key.lower().endswith("id")
    if (is_digits or type(value) in (int, float)) and rng.random() < share:
        return str(rng.choice(INTEGERS)) if is_digits else rng.choice(EXTREMES)
    return value


def appa_traffic():
    traffic = Traffic()
    for number in range(60):
        root, traffic.policy = f"c{number}", f"p{number // 30}"
        traffic.check(root, "Read", externals=[("judge", "answered", 0, 0.001)]).in_hook(root)
        traffic.block(root, "Mail", offers=[f"o{number}"]).remedy(root, f"o{number}").store_fault(root)
        traffic.report(root, f"r{number}", "stuck").snapshot(root, f"r{number}", ["{", "}"])
    for span in traffic.spans:
        span |= {"kind": 1, "status": {"code": 0}}
    return traffic


def appa_metrics():
    def points(**fields):
        return [
            {"startTimeUnixNano": str(10**18), "timeUnixNano": str(10**18 + n * 10**9), "flags": 0}
            | {"attributes": attributes({"outcome": outcome}), **fields}
            for n in range(1, 9)
            for outcome in ("allowed", "denied", "executed", "no_answer")
        ]

    totals = {"count": "3", "sum": 1.0, "min": 0.1, "max": 0.5}
    side = {"offset": 1, "bucketCounts": ["1"]}
    counter = {"isMonotonic": True, "dataPoints": points(asInt="3") + points(asDouble=3.0)}
    explicit = points(**totals, explicitBounds=[0.1, 1.0], bucketCounts=["1", "1", "1"])
    exponential = points(**totals, scale=2, zeroCount="1", zeroThreshold=0.0, positive=side, negative=side)
    summary = points(**totals, quantileValues=[{"quantile": 0.5, "value": 1.0}])
    counters = ("appa.policy.decisions", "appa.remedy.attempts", "appa.external.calls", "awp.agent.errors")
    metrics = [{"name": name, "sum": counter | {"aggregationTemporality": 2}} for name in counters]
    metrics += [
        {"name": "appa.policy.check.duration", "histogram": {"dataPoints": explicit}},
        {"name": "appa.remedy.duration", "exponentialHistogram": {"dataPoints": exponential}},
        {"name": "appa.runtime.uptime", "gauge": {"dataPoints": points(asDouble=3.0)}},
        {"name": "other", "summary": {"dataPoints": summary}},
    ]
    return request("Metrics", metrics)


def write_lines(path, documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))


def everything(folder):
    for producer in ("acp", "awp"):
        shutil.copytree(str(files("appalens.datasets") / producer), folder / producer)
    write_lines(folder / "otlp.jsonl", [*appa_traffic().documents(), appa_metrics()])
    for export in (exports.jaeger, exports.zipkin, exports.loki):
        (folder / f"{export.__name__}.json").write_text(export(exports.scenario()))


def only_metrics(folder):
    write_lines(folder / "metrics.jsonl", [appa_metrics()])


@pytest.mark.parametrize("write", [everything, only_metrics])
@pytest.mark.parametrize(("seed", "share"), [(1, 0.05), (2, 0.3)])
def test_extreme_numbers_leave_the_store_usable(cli, tmp_path, write, seed, share):
    rng, folder = random.Random(seed), tmp_path / "in"
    folder.mkdir()
    write(folder)
    for file in sorted(folder.rglob("*.json*")):
        texts = file.read_text().splitlines() if file.suffix == ".jsonl" else [file.read_text()]
        write_lines(file, [spoiled(json.loads(text), rng, share) for text in texts])
    assert (done := cli("ingest", folder)).exit_code == 0, done.stderr
    for words in (*map(str.split, COMMANDS), ["review", "-o", tmp_path / "review.html"]):
        assert (done := cli(*words)).exit_code == 0, done.stderr
