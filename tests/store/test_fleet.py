"""The records of several machines and databases in one store."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest
from log_rows import (
    FETCH,
    LOOSE,
    POLICY,
    PUSH,
    READ,
    Root,
    browsing,
    database,
    label,
    pushing,
    sha,
    stderr_check,
)
from telemetry import Traffic

import appalens
from appalens.errors import InputError, UsageError
from appalens.ingest import local

VIEWS = ("checks", "recorded_checks", "remedies", "trajectories")


def everything(lens):
    return [lens.sql(f"FROM {view} ORDER BY ALL").rows() for view in VIEWS]


def loaded_both_ways(tmp_path, *paths):
    """One store from one load, which must equal those from a load for each path, in either order."""
    whole, forwards, backwards = (appalens.open(tmp_path / f"{number}.duckdb") for number in range(3))
    whole.ingest(paths)
    for first, second in zip(paths, reversed(paths), strict=True):
        forwards.ingest(first)
        backwards.ingest(second)
    assert everything(whole) == everything(forwards) == everything(backwards)
    return whole


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Every machine says default@1. Dora's database is missing, and Ann's log is older than her database."""
    folder = tmp_path_factory.mktemp("team")
    database(folder / "ann" / "appa.db", browsing("a"))
    database(folder / "bob" / "appa.db", browsing("b"))
    database(folder / "cat" / "appa.db", pushing("c"))
    (folder / "dora").mkdir()
    (folder / "dora" / "runtime.stderr.log").write_text(stderr_check(9, "d", READ, "allowed"))
    older = stderr_check(1, "before-the-reset", READ, "allowed")
    (folder / "ann" / "runtime.stderr.log.1.gz").write_bytes(gzip.compress(older.encode()))
    (folder / "ann" / "runtime.stderr.log").write_text(
        stderr_check(2, "a", READ, "allowed", "c1")
        + stderr_check(3, "a", "mcp/new/tool", "error", "c9")
        + stderr_check(4, "after-the-copy", READ, "allowed")
    )
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder)
    return lens


def test_each_check_has_its_machine_and_the_text_of_its_own_database(team):
    found = team.sql("SELECT conversation, machine, policy_id, count(*) FROM checks GROUP BY ALL ORDER BY 1")
    assert found.rows() == [
        ("a", "ann", sha(POLICY), 5),
        ("after-the-copy", "ann", sha(POLICY), 1),
        ("b", "bob", sha(POLICY), 4),
        ("before-the-reset", "ann", "default@1-unknown", 1),
        ("c", "cat", sha(LOOSE), 3),
        ("d", "dora", "default@1-unknown", 1),
    ]


def test_machines_split_and_filter_every_kind_of_record(team):
    checks = dict(team.denials(by="machine").select("machine", "checks").rows())
    assert checks == {"ann": 7, "bob": 4, "cat": 3, "dora": 1}
    assert team.remedies(where="machine!=ann")["executed"].item() == 2
    assert team.failures(by="machine")["machine"].to_list() == ["ann"]
    assert team.policy_explain(policy=sha(POLICY)[:8], where="machine=bob")["checks"].to_list() == [1]


@pytest.mark.parametrize(("where", "chosen"), [("machine=bob", {"b"}), ("machine!=ann", {"b", "c", "d"})])
def test_forget_chooses_by_machine(team, where, chosen):
    assert set(team.forget(where=where)["conversation"]) == chosen


def test_an_id_that_several_texts_have_selects_none(team):
    with pytest.raises(UsageError, match=rf"to 3 policies; .*{sha(LOOSE)[:12]} \(on cat\)"):
        team.denials(policy="default@1")


def test_a_name_stays_with_its_text_when_the_id_becomes_ambiguous(lens, tmp_path):
    (tmp_path / "ours.toml").write_text(POLICY)
    lens.ingest(database(tmp_path / "ann" / "appa.db", browsing("a")))
    lens.policy_add(tmp_path / "ours.toml", id="default@1", name="ours")
    lens.ingest(database(tmp_path / "cat" / "appa.db", pushing("c"), browsing("later", revision=2)))
    for word in ("ours", "default@2", sha(POLICY)[:6]):
        assert lens.denials(policy=word)["checks"].item() == 8


def test_a_conversation_id_on_two_machines_is_two_conversations(tmp_path):
    reader, pusher = Root("ci:nightly", salt="a"), Root("ci:nightly", salt="b")
    reader.result(reader.allow(READ))
    reader.deny(PUSH)
    pusher.result(pusher.allow(PUSH))
    pusher.allow(READ)
    for root in (reader, pusher):
        root.add(host={"kind": "turn_ended"})  # so that the two logs end alike
    paths = database(tmp_path / "a" / "appa.db", reader), database(tmp_path / "b" / "appa.db", pusher)
    found = loaded_both_ways(tmp_path, *paths).sql(
        "SELECT conversation, trajectory = conversation, tool, stuck FROM checks ORDER BY conversation, depth"
    )
    assert found.rows() == [
        ("ci:nightly@a", True, READ, False),
        ("ci:nightly@a", True, PUSH, True),
        ("ci:nightly@b", True, PUSH, False),
        ("ci:nightly@b", True, READ, False),
    ]


def going_on(salt, *tools):
    """The same first call, and then `tools`. The logs end alike."""
    root = Root("cc:1")
    root.result(root.allow(READ))
    root.salt = salt
    for tool in tools:
        root.result(root.allow(tool), label(0) if tool == FETCH else None)
    return root.add(host={"kind": "turn_ended"})


def test_a_conversation_that_goes_on_differently_after_a_restored_backup(lens, tmp_path):
    first = database(tmp_path / "first" / "appa.db", going_on("lost", PUSH, FETCH))
    restored = database(tmp_path / "restored" / "appa.db", going_on("restored", READ, FETCH))
    (tmp_path / "live").mkdir()
    for state in (first, restored):
        lens.ingest(shutil.copy(state, tmp_path / "live"))
    for store in (lens, loaded_both_ways(tmp_path, first, restored)):
        found = store.sql("SELECT tool, result, lowered FROM recorded_checks ORDER BY depth").rows()
        read, push, fetch = (READ, "success", False), (PUSH, "success", False), (FETCH, "success", True)
        assert found in ([read, push, fetch, read, fetch], [read, read, fetch, push, fetch])


def test_an_older_copy_in_another_folder_is_no_other_machine(tmp_path):
    old = database(tmp_path / "backup" / "appa.db", browsing("a"), rows=slice(4))
    new = database(tmp_path / "laptop" / "appa.db", browsing("a"), browsing("b"))
    lens = loaded_both_ways(tmp_path, old, new)
    assert lens.denials(by="machine").select("machine", "checks").rows() == [("laptop", 8)]


def test_the_resource_comes_before_a_given_name_and_that_before_the_folder(load, cli, tmp_path):
    hosted = Traffic(resource={"service.name": "appa-runtime", "host.name": "build-7"}).check("h", READ)
    unnamed = Traffic(first_id=100).check("u", READ)
    in_the_log = Traffic("default@1", first_id=200).check("a", "mcp/new/tool", error="undeclared_tool")
    lens = load(*hosted.documents(), *unnamed.documents(), machine="given")
    load(*in_the_log.documents())
    path = database(tmp_path / "folder" / "appa.db", browsing("a"))
    lens.ingest(path)
    query = "SELECT conversation, list(DISTINCT machine), max(service) FROM checks GROUP BY ALL ORDER BY 1"
    expected = {"a": "folder", "h": "build-7", "u": "given"}
    assert lens.sql(query).rows() == [(root, [name], "appa-runtime") for root, name in expected.items()]
    assert cli("ingest", path, "--machine", "renamed").exit_code == 0
    assert lens.denials(where="machine=renamed")["checks"].item() == 5


@pytest.mark.parametrize(
    ("path", "machine"),
    [
        ("team/ann/appa.db", "ann"),
        ("team/ann/.local/share/appa/appa.db.archived-17", "ann"),
        ("team/ann/data/runtime.stderr.log.2.gz", "ann"),
        ("team/ann.tar.gz/appa/appa.db", "ann"),
        ("team/ann.db", "ann"),
        ("team/ann/traces.jsonl", None),
    ],
)
def test_the_machine_that_a_path_tells(tmp_path, path, machine):
    assert local.machine_of(tmp_path / path) == machine


def test_local_finds_every_hosts_folder_and_rotated_logs(lens, tmp_path, monkeypatch):
    monkeypatch.setenv("APPA_DATA_DIR", str(tmp_path / "own"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr("platform.node", lambda: "this-laptop")
    (tmp_path / "appa").mkdir()
    for folder in ("own", "own/codex", "appa/opencode"):
        database(tmp_path / folder / "appa.db", browsing(folder))
    (tmp_path / "own" / "runtime.stderr.log.1").write_text(stderr_check(1, "rotated", READ, "allowed"))
    lens.ingest(local=True)
    found = lens.sql("SELECT DISTINCT conversation, machine FROM checks ORDER BY 1").rows()
    assert found == [(name, "this-laptop") for name in ("appa/opencode", "own", "own/codex", "rotated")]


def test_a_young_database_without_its_wal_file_says_what_is_missing(lens, tmp_path):
    (tmp_path / "copy").mkdir()
    with closing(sqlite3.connect(tmp_path / "appa.db")) as running:
        running.executescript("PRAGMA journal_mode = WAL; CREATE TABLE logs (root, seq, facts)")
        shutil.copy(tmp_path / "appa.db", tmp_path / "copy")
    for given in (tmp_path / "copy", tmp_path / "copy" / "appa.db"):
        with pytest.raises(InputError, match=r"appa\.db-wal"):
            lens.ingest(given)


def test_a_log_of_the_first_schema_is_called_old_and_not_corrupt(lens, tmp_path):
    with closing(sqlite3.connect(database(tmp_path / "appa.db", browsing("a")))) as connection:
        connection.execute("PRAGMA user_version = 1")
    with pytest.raises(InputError, match=r"OpenAPPA 0\.2\.0"):
        lens.ingest(tmp_path / "appa.db")
