"""No input locks a store, and a failure ends in one line."""

import duckdb
import pytest
from otlp_files import lines
from telemetry import Traffic

from appalens.ingest.files import limits
from appalens.store.database import Database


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

    def failing(self, name, *part, **values):
        if name == "model/appa/30_checks":
            raise error
        return execute(self, name, *part, **values)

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


def test_an_import_that_meets_the_memory_limit_is_tried_with_more(load, monkeypatch):
    execute, lifted = Database.execute, []

    def limited(self, name, *part, **values):
        if name == "store/raise_memory_limit":
            lifted.append(name)
        if name == "store/add_logs" and not lifted:
            raise duckdb.TransactionException("Failed to commit: failed to pin block of size 15.0 MiB")
        return execute(self, name, *part, **values)

    monkeypatch.setattr(Database, "execute", limited)
    lens = load(*Traffic().check("a", "Read").documents())
    assert lens.sql("SELECT (SELECT count(*) FROM logs), count(*) FROM raw_sources").row(0) == (1, 1)


@pytest.mark.parametrize(("key", "logs", "rejected"), [("note", 2, 0), ("appa.event.name", 1, 1)])
def test_an_impossible_time_costs_appas_log_but_only_the_time_of_another(load, key, logs, rejected):
    attributes = [{"key": key, "value": {"stringValue": "appa.hook.completed"}}]
    records = [{"timeUnixNano": str(time), "attributes": attributes} for time in (10**18, 2**64 - 1)]
    lens = load({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    assert lens.sql("SELECT count(*), count(time) FROM logs").row(0) == (logs, 1)
    assert lens.sql("SELECT count(*) FROM raw_rejects").item() == rejected
