"""`appalens.toml` and relative paths are found in one way, and each answer says how."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import appalens
from appalens import UsageError

GUARD = '[[guard]]\nname = "{}"\nnever = ["mcp/fax/send"]\n'


@pytest.fixture
def folders(demo_lens, tmp_path, monkeypatch):
    """The user stands in start/. The demo's policies are in policy/, and its store is in store/."""
    for name, files in {
        "start": [],
        "policy": ["before.toml", "after.toml"],
        "store": ["appalens.duckdb"],
    }.items():
        (tmp_path / name).mkdir()
        for file in files:
            shutil.copy(demo_lens.path.with_name(file), tmp_path / name)
    monkeypatch.chdir(tmp_path / "start")
    monkeypatch.setenv("APPA_CONFIG_DIR", str(tmp_path / "runtime"))
    return tmp_path


def verify(**options):
    return appalens.open("../store/appalens.duckdb").policy_verify("../policy/after.toml", **options)


@pytest.mark.parametrize("having", [["start", "policy", "store"], ["policy", "store"], ["store"]])
def test_the_first_file_is_read_and_the_others_are_named(folders, having):
    for name in having:
        (folders / name / "appalens.toml").write_text(GUARD.format(name))
    rows = verify()
    assert rows["guard"].to_list() == having[:1]
    [note] = [note for note in rows.notes if "appalens.toml" in note]
    read, _, unread = note.partition("Not read")
    assert read.strip().endswith(f"../{having[0]}/appalens.toml.".removeprefix("../start/"))
    assert [name for name in having if f"../{name}/appalens.toml" in unread] == having[1:]
    assert note.level == ("warning" if having[1:] else "note")


def test_without_a_file_each_answer_says_where_it_looked(folders):
    lens, policy = appalens.open("../store/appalens.duckdb"), "../policy/after.toml"
    looked = "no appalens.toml in the folder where appalens was started, ../policy or ../store"
    assert looked in lens.policy_impact("../policy/before.toml", policy, traffic=False).markdown
    assert looked in " ".join(lens.policy_tighten(policy, top=0, since="2026-09-20").notes)
    for refused in (lens.policy_verify, lens.policy_change, lambda file: lens.policy_flows(file, guard="g")):
        with pytest.raises(UsageError, match=looked):
            refused(policy)


def test_a_kernel_looks_where_jupyterlab_was_started(folders, monkeypatch):
    (folders / "start/appalens.toml").write_text(GUARD.format("mine"))
    (folders / "start/notebooks").mkdir()
    monkeypatch.setenv("APPALENS_STARTED_IN", str(folders / "start"))
    monkeypatch.chdir("notebooks")
    assert verify()["guard"].to_list() == ["mine"]
    Path("beside.toml").write_text(GUARD.format("beside the notebook"))
    assert verify(config="beside.toml")["guard"].to_list() == ["beside the notebook"]


def test_a_relative_path_is_also_sought_beside_the_policy_and_the_store(folders, caplog):
    (folders / "store/guards.toml").write_text(GUARD.format("store"))
    assert verify(config="guards.toml")["guard"].to_list() == ["store"]
    (folders / "policy/guards.toml").write_text(GUARD.format("policy"))
    assert verify(config="guards.toml")["guard"].to_list() == ["policy"]
    assert caplog.messages[-1] == "note: guards.toml is read from ../policy/guards.toml"


def test_a_folder_does_not_hide_a_registered_name(folders):
    (folders / "store/after").mkdir()
    assert "loosens" in appalens.open("../store/appalens.duckdb").policy_diff("before", "after")["direction"]


def test_decide_takes_several_ids_and_finds_those_of_guards(folders, demo_lens, cli):
    config = Path(shutil.copy(demo_lens.path.with_name("appalens.toml"), folders / "store"))
    store = ("--db", "../store/appalens.duckdb")
    ids = [row["id"] for row in json.loads(cli("review", *store, "--format", "json").stdout)]
    chosen = [next(id for id in ids if "guard" in id), ids[-1]]

    done = cli("decide", *chosen, "--as", "fix", "--reason", "Soon.", *store)

    assert (done.exit_code, done.stderr) == (0, "")
    decisions = tomllib.loads(config.read_text())["decision"]
    assert [each["finding"] for each in decisions] == chosen
    assert all("covers" in each for each in decisions)
    assert not Path("appalens.toml").exists()  # which would hide the guards from the next review
