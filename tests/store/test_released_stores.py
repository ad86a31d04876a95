"""A store of each released format, frozen by stores/make.py, opens whole."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import appalens
from appalens.store.file import FORMAT_VERSION

COUNTS = ("checks", "conversations", "stuck_conversations", "allowed", "denied", "errors", "blocked")
ARCHIVES = Path(__file__).parents[1] / "stores"
FROZEN = sorted(int(path.name.split(".")[0].removeprefix("format-")) for path in ARCHIVES.glob("*.tar.xz"))

# Opens a store, and dies without any clean-up just after the query that is named.
KILLED = """
import os, sys, appalens
from appalens.store.database import Database
execute = Database.execute
def execute_and_die(db, name, *part, **values):
    result = execute(db, name, *part, **values)
    if name == sys.argv[2]:
        os._exit(9)
    return result
Database.execute = execute_and_die
appalens.open(sys.argv[1]).sql("SELECT 1")
"""


@pytest.fixture(params=FROZEN)
def folder(request, tmp_path):
    shutil.unpack_archive(ARCHIVES / f"format-{request.param}.tar.xz", tmp_path)
    return tmp_path


def assert_true_figures(folder):
    lens, truth = appalens.open(folder / "store.duckdb"), json.loads((folder / "truth.json").read_text())
    for side in ("before", "after"):
        found = lens.denials(policy=side).row(0, named=True)
        assert [found[name] for name in COUNTS] == [truth[side][name] for name in COUNTS]
    assert lens.latency()["p95_s"].item() == pytest.approx(truth["all"]["p95_s"])
    assert lens.policy_explain(policy="before")["checks"].sum() >= truth["before"]["blocked"] > 0
    return lens, truth


@pytest.mark.parametrize("rebuilt", [False, True])
def test_it_opens_whole(folder, rebuilt):
    if rebuilt:
        with duckdb.connect(folder / "store.duckdb") as connection:
            connection.execute("UPDATE meta SET value = 'older' WHERE key = 'model'")
    lens, truth = assert_true_figures(folder)
    assert {name: lens.sql(f"SELECT count(*) FROM {name}").item() for name in truth["rows"]} == truth["rows"]


def test_its_records_keep_their_identity(folder):
    loaded = appalens.open(folder / "store.duckdb").ingest(folder / "inputs", content="full")
    assert "unchanged" not in loaded["status"]
    assert loaded["new"].sum() == 0 < loaded["repeated"].sum()
    assert_true_figures(folder)


def test_each_format_has_a_frozen_store():
    assert list(range(1, FORMAT_VERSION + 1)) == FROZEN


def test_it_gets_the_raw_tables_of_a_new_store(folder):
    columns = """
        SELECT table_name, column_name, data_type FROM duckdb_columns()
        WHERE starts_with(table_name, 'raw_') ORDER BY table_name, column_index"""
    new = appalens.open(folder / "new.duckdb")
    new.ingest(folder / "inputs" / "acp")
    assert appalens.open(folder / "store.duckdb").sql(columns).rows() == new.sql(columns).rows()


@pytest.mark.parametrize(
    "last_query", ["schema/format_2/event_log", "model/appa/30_checks", "rewrite/detach"]
)
def test_an_upgrade_that_was_killed_is_finished_by_the_next_reader(tmp_path, last_query):
    shutil.unpack_archive(ARCHIVES / "format-1.tar.xz", tmp_path)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, tmp_path / "store.duckdb", last_query], check=False
    )
    assert killed.returncode == 9
    assert_true_figures(tmp_path)
