"""A database that the runtime has open is read without a trace, and only where it has grown."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from log_rows import FETCH, PUSH, READ, SEND, browsing, database, insert

import appalens
from appalens.errors import InputError, StoreError
from appalens.ingest import local
from appalens.ingest.formats.appa.eventlog import facts

# Runs each line of its input as SQL on one open connection, as the runtime would from its own process.
WRITER = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    connection.execute(line)
    print("done", flush=True)
"""
EVERYTHING = """
    SELECT * EXCLUDE (source_id) FROM (FROM raw_proposals UNION ALL BY NAME FROM raw_facts)
    ORDER BY root, step"""


def state(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def count(lens):
    return lens.sql("SELECT count(*) FROM checks").item()


@pytest.fixture
def runtime(tmp_path):
    """Holds `data/appa.db` open, with the last five of its eight rows only in the WAL."""
    root = browsing("live")
    path = database(tmp_path / "data" / "appa.db", root, rows=slice(3))
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(statement):
            print(statement, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        for seq in range(3, 8):
            run(f"INSERT INTO logs VALUES ('live', {seq}, x'{root.rows[seq].hex()}')")
        yield run


def test_a_live_database_is_read_whole_and_left_as_it_was(lens, runtime, tmp_path):
    runtime("BEGIN IMMEDIATE")
    runtime("DELETE FROM logs")
    before = state(tmp_path / "data")
    files = lens.ingest(tmp_path / "data")
    assert (count(lens), files["rejected"].sum(), files.notes) == (4, 0, ())
    assert state(tmp_path / "data") == before
    runtime("ROLLBACK")


def test_rows_that_reach_only_the_wal_are_noticed(lens, runtime, tmp_path):
    lens.ingest(tmp_path / "data" / "appa.db")
    more = browsing("live")
    more.deny(PUSH)
    runtime(f"INSERT INTO logs VALUES ('live', 8, x'{more.rows[8].hex()}')")
    assert lens.ingest(tmp_path / "data" / "appa.db")["new"].item() == 1
    assert count(lens) == 5


@pytest.mark.parametrize("suffixes", [("", "-wal"), ("", "-wal", "-shm")])
def test_a_copy_of_a_live_database(lens, runtime, tmp_path, suffixes):
    (tmp_path / "copy").mkdir()
    for suffix in suffixes:
        shutil.copy(tmp_path / "data" / f"appa.db{suffix}", tmp_path / "copy")
    before = state(tmp_path / "copy")
    lens.ingest(tmp_path / "copy")
    assert count(lens) == 4
    assert state(tmp_path / "copy") == before


def test_a_closed_database_gets_no_companions(lens, tmp_path):
    path = database(tmp_path / "data #1?" / "appa.db", browsing("closed"))
    lens.ingest(path)
    assert list(path.parent.iterdir()) == [path]


def test_loading_row_by_row_gives_what_one_load_gives(lens, tmp_path):
    root = browsing("growing")
    sending = root.allow(SEND, {"to": "a@x.example"}, effects=["sent"])
    root.deny(PUSH)
    root.result(sending, effects=["sent"])
    root.subagent("child", root.allow(READ))
    root.deny(PUSH, by="child")
    for end in (2, 4, 5, 6, 9, 10, 13, len(root.rows)):
        lens.ingest(database(tmp_path / "appa.db", root, rows=slice(end)))
    whole = appalens.open(tmp_path / "whole.duckdb")
    whole.ingest(tmp_path / "appa.db")
    assert lens.sql(EVERYTHING).rows() == whole.sql(EVERYTHING).rows()
    effects = "SELECT effects, reserved_effects FROM raw_proposals WHERE tool = 'mcp/repo/push' ORDER BY step"
    assert lens.sql(effects).rows() == [([], []), ([], ["sent"]), (["sent"], [])]


def test_a_second_load_decodes_the_new_rows_and_the_few_that_they_depend_on(lens, tmp_path, monkeypatch):
    idle, busy = browsing("idle"), browsing("busy")
    for _ in range(50):
        busy.result(busy.allow(FETCH))
    first = lens.ingest(database(tmp_path / "appa.db", idle, busy))
    busy.deny(PUSH)
    decoded, decode = [], facts.decode_row
    monkeypatch.setattr(facts, "decode_row", lambda row: decoded.append(row) or decode(row))
    second = lens.ingest(database(tmp_path / "appa.db", busy))
    assert (second["new"].item(), second["repeated"].item()) == (1, first["new"].item())
    # The opening, the first batch, and the result that lowered the label.
    assert decoded == [busy.rows[seq] for seq in (0, 1, 6, -1)]


def test_a_large_database_is_shared_out_by_roots(lens, tmp_path, monkeypatch):
    from appalens.ingest.files import sources

    monkeypatch.setattr(sources, "PART_BYTES", 20_000)
    with closing(sqlite3.connect(tmp_path / "appa.db")) as connection:
        insert(connection, *(browsing(f"root-{number}") for number in range(30)))
    files = lens.ingest(tmp_path / "appa.db", workers=2)
    assert (count(lens), files["repeated"].item()) == (120, 0)


@pytest.mark.parametrize(
    ("platform", "environment", "folder"),
    [
        ("linux", {}, "~/.local/share/appa"),
        ("linux", {"XDG_DATA_HOME": "/xdg"}, "/xdg/appa"),
        ("darwin", {"XDG_DATA_HOME": "/xdg"}, "~/Library/Application Support/appa"),
        ("win32", {"LOCALAPPDATA": "/local"}, "/local/appa"),
        ("win32", {"LOCALAPPDATA": "/local", "APPA_DATA_DIR": "/own"}, "/own"),
    ],
)
def test_the_data_folder_of_each_system(platform, environment, folder):
    assert local.data_folder(environment, platform) == Path(folder).expanduser()


def test_local(cli, lens, tmp_path, monkeypatch):
    monkeypatch.setenv("APPA_DATA_DIR", str(tmp_path / "data"))
    with pytest.raises(InputError, match="set APPA_DATA_DIR"):
        lens.ingest(local=True)
    database(tmp_path / "data" / "appa.db", browsing("mine"))
    with pytest.raises(StoreError, match=r"review\(local=True\)"):
        lens.denials()
    assert cli("review", "--local", "-o", tmp_path / "review.md").exit_code == 0
    assert PUSH in (tmp_path / "review.md").read_text()
    assert cli("ingest", "--local").exit_code == 0
    assert count(lens) == 4
