import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from conversations import TRUSTED, UNTRUSTED, Story, rows, rules, save
from telemetry import Traffic

from appalens.errors import InputError, UsageError
from appalens.policy import registry
from appalens.policy.model.releases import CURRENT_RELEASES, FROM_0_29
from appalens.store.file import Store

FIRST, SECOND = "ab" + "1" * 62, "ab" + "2" * 62
STRICT, LOOSE = rules(web=UNTRUSTED, merge=TRUSTED), rules(web="", merge=TRUSTED)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    story = Story().tell("a", "+web !merge:trust_floor", policy=FIRST).tell("b", "web merge", policy=SECOND)
    return story.tell("c", "web merge", policy="prod@12").store(tmp_path_factory.mktemp("registry"))


@pytest.fixture
def store(filled, lens):
    shutil.copy(filled.path, lens.path)
    return lens


def test_the_text_and_its_includes_outlive_their_files(store, tmp_path):
    included = save(tmp_path, STRICT, "rules/more.toml")
    added = store.policy_add(save(tmp_path, 'include = ["rules/*.toml"]\n' + rules()), id="ab1", name="old")
    assert added.rows() == [(FIRST, "old", "appa.toml", 2, 3)]
    included.unlink()
    assert store.policy_explain(policy="old")["rule"].to_list() == ["rules/more.toml:8"]


def test_adding_an_id_again_replaces_its_text_and_keeps_its_name(store, tmp_path):
    store.policy_add(save(tmp_path, LOOSE), id=FIRST, name="old")
    assert store.policy_add(save(tmp_path, STRICT), id=FIRST)["name"].to_list() == ["old"]
    assert store.policy_explain(policy="old")["certainty"].to_list() == ["certain"]
    assert store.policy_add(save(tmp_path, LOOSE), id="old")["policy_id"].to_list() == [FIRST]


def test_only_a_hash_can_be_cut_short(store, tmp_path):
    added = store.policy_add(save(tmp_path, LOOSE), id="prod@1")
    assert rows(added, "policy_id", "checks") == [("prod@1", 0)]
    with pytest.raises(UsageError, match="begins 2 policy ids"):
        store.policy_add(save(tmp_path, LOOSE), id="ab")


def test_a_name_covers_several_ids_and_the_previous_policy_is_found(store, tmp_path):
    store.policy_add(save(tmp_path, LOOSE, "new.toml"), id=[SECOND, "prod@12"], name="new")
    store.policy_add(save(tmp_path, STRICT, "old.toml"), id=FIRST)
    for found in (store.policy_flows(policy="new"), store.policy_flows(tmp_path / "new.toml")):
        assert rows(found, "source", "sink", "checks", "new") == [("web", "merge", 2, True)]


def test_nothing_is_guessed(store, tmp_path, cli):
    file = save(tmp_path, STRICT)
    store.policy_add(save(tmp_path, LOOSE, "a.toml"), id=SECOND, name="both")
    store.policy_add(save(tmp_path, rules(web=""), "b.toml"), id="prod@12", name="both")
    for words, cause in [
        (["explain", file], "give --policy"),
        (["explain", "--policy", "ab1"], "no text was added"),
        (["explain", "--policy", "both"], "different texts"),
        (["explain", tmp_path / "absent.toml", "--policy", "ab1"], "absent.toml"),
        (["add", file], "give --id"),
        (["add", file, "--id", "x", "--name", "a..b"], "range of time"),
    ]:
        result = cli("policy", *words)
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert cause in result.stderr


def test_the_only_policy_needs_no_naming(tmp_path):
    lens = Story().tell("a", "+web !merge:trust_floor").store(tmp_path)
    lens.policy_add(save(tmp_path, STRICT))
    assert rows(lens.policy_explain(), "causes") == [(["web"],)]


@pytest.mark.parametrize("running", [True, False])
def test_a_runtimes_database_gives_all_its_policies_and_is_only_read(store, tmp_path, cli, running):
    folder = tmp_path / "état #1?"
    folder.mkdir()
    with closing(sqlite3.connect(folder / "appa.db")) as runtime:
        runtime.executescript("PRAGMA journal_mode = WAL; CREATE TABLE policy_files (key TEXT, bytes BLOB)")
        texts = [(FIRST, STRICT.encode()), (SECOND, LOOSE), ("older", b"[policy]\nversion = 1")]
        runtime.executemany("INSERT INTO policy_files VALUES (?, ?)", texts)
        runtime.commit()
        if not running:
            runtime.close()
        before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
        result = cli("policy", "add", folder / "appa.db", "--format", "json")
        assert before == {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert [row["policy_id"] for row in json.loads(result.stdout)] == [FIRST, SECOND]
    assert "older was left out" in result.stderr
    assert store.policy_add(folder / "appa.db", id="ab1", name="old")["policy_id"].to_list() == [FIRST]
    assert rows(store.policy_explain(policy="old"), "causes") == [(["web"],)]


def test_another_database_is_named_as_such(lens, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE t (x)")
    with pytest.raises(InputError, match="no such table: policy_files"):
        lens.policy_add(tmp_path / "other.db")


@pytest.mark.parametrize(("versions", "is_known"), [(["0.35.1", "0.36.0"], True), (["0.35.1", None], False)])
def test_telemetry_gives_the_version_if_it_does_so_for_every_machine(load, tmp_path, versions, is_known):
    documents = []
    for number, version in enumerate(versions):
        resource = {"host.name": f"host-{number}", "service.version": version}
        documents += Traffic(FIRST, resource, 100 * number + 1).check(f"c{number}", "mcp/t/web").documents()
    lens = load(*documents)
    lens.policy_add(save(tmp_path, STRICT))
    with Store(lens.path).read() as db:
        releases = registry.registered(db, [FIRST]).releases
    assert releases == ((FROM_0_29,) if is_known else CURRENT_RELEASES)
