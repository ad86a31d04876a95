"""No input locks a store, and a failure ends in one line."""

import random
import re

import duckdb
import pytest
from exports import scenario
from otlp_files import lines
from telemetry import Traffic, request

from appalens.ingest.files import limits
from appalens.store.database import Database

EXTREMES = [0, -1, 2**31, 2**63 - 1, 2**63, 2**64 - 1, 2**64, 7 * 10**18, 1e308, "NaN"]
NUMBER = rb'("(?:\w+UnixNano|intValue|doubleValue|kind|asInt|count|sum)":)"?[-\d.e]+"?'


@pytest.mark.parametrize("seed", range(3))
def test_extreme_numbers_leave_the_store_usable(cli, tmp_path, seed):
    rng = random.Random(seed)
    point = {"startTimeUnixNano": "1", "timeUnixNano": "2", "asInt": "3", "count": "3", "sum": 1}
    metrics = [
        {"name": "appa.policy.decisions", "sum": {"aggregationTemporality": 2, "dataPoints": [point] * 9}},
        {"name": "appa.policy.check.duration", "histogram": {"dataPoints": [point] * 9}},
    ]

    def extreme(match):
        return match[1] + f'"{rng.choice(EXTREMES)}"'.encode() if rng.random() < 0.4 else match[0]

    data = lines([*scenario().documents(), request("Metrics", metrics)])
    (tmp_path / "in").write_bytes(re.sub(NUMBER, extreme, data))
    for words in (["ingest", tmp_path / "in"], ["status"], ["review", "-o", tmp_path / "review.json"]):
        done = cli(*words)
        assert done.exit_code == 0, done.stderr


@pytest.mark.parametrize(("latest", "checks"), [(limits.LATEST_NS, 1), (2**64, 2)])
def test_an_impossible_end_is_rejected_and_harmless_if_already_stored(load, monkeypatch, latest, checks):
    monkeypatch.setattr(limits, "LATEST_NS", latest)
    traffic = Traffic().check("a", "Read").check("a", "Edit")
    traffic.spans[1]["endTimeUnixNano"] = str(2**64 - 1)
    assert load(traffic.traces()).sql("SELECT count(*) FROM checks").item() == checks


@pytest.mark.parametrize(
    ("error", "code", "checks"),
    [
        (duckdb.OutOfRangeException("overflow"), 2, 1),
        (duckdb.TransactionException("No space left on device"), 2, 1),
        (RuntimeError("Query interrupted"), 130, 2),
    ],
)
def test_an_import_that_cannot_settle(cli, load, tmp_path, monkeypatch, error, code, checks):
    lens, execute = load(Traffic().check("a", "Read").traces()), Database.execute

    def failing(self, name, /, **values):
        if name == "model/appa/30_checks":
            raise error
        return execute(self, name, **values)

    (tmp_path / "more").write_bytes(lines([Traffic(first_id=50).check("b", "Read").traces()]))
    with monkeypatch.context() as patch:
        patch.setattr(Database, "execute", failing)
        done = cli("ingest", tmp_path / "more")
    assert (done.exit_code, "undone" in done.stderr) == (code, code == 2)
    assert lens.sql("SELECT count(*) FROM checks").item() == checks
    lens.ingest(tmp_path / "more")
    assert lens.sql("SELECT count(*) FROM checks").item() == 2


def test_a_loop_of_links_given_by_name(cli, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    done = cli("ingest", tmp_path / "loop")
    assert (done.exit_code, done.stderr.count("\n"), "symbolic links" in done.stderr) == (2, 1, True)
