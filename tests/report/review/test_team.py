"""The review of several machines, and of several policies on one."""

import json

import pytest
from log_rows import FETCH, LOOSE, POLICY, PUSH, READ, browsing, database, pushing, sha, stderr_check
from reviews import every, the
from telemetry import Traffic

import appalens

GUARD = f'[[guard]]\nname = "push"\nafter = ["{FETCH}"]\nnever = ["{PUSH}"]\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "appalens.toml").write_text(GUARD)
    return tmp_path


def test_a_machine_with_a_looser_policy_and_one_whose_policy_is_unknown(lens, folder):
    for name in ("ann", "bob"):
        database(folder / name / "appa.db", browsing(name))
    database(folder / "cat" / "appa.db", pushing("c1"), pushing("c2"))
    (folder / "dora").mkdir()
    (folder / "dora" / "runtime.stderr.log").write_text(stderr_check(1, "d", READ, "allowed"))
    lens.ingest("ann", "bob", "cat", "dora")
    review = lens.review()

    assert review.findings["id"].to_list()[:3] == [
        "unchecked_traffic:default@1-unknown",
        "broken_guard:push",
        f"differing_policy:{sha(LOOSE)[:12]}",
    ]
    assert "(on dora)" in the(review, "unchecked_traffic")["title"]
    where = f"2 conversations under the policy {sha(LOOSE)[:12]} (on cat)"
    assert where in the(review, "broken_guard")["detail"]
    differing = the(review, "differing_policy")
    assert differing["title"] == "cat runs a policy that differs from the team's"
    assert f"{FETCH} → {PUSH}" in differing["detail"]
    assert f"2 calls of {PUSH} ran" in differing["detail"]


def test_of_two_machines_the_looser_one_differs(lens, folder):
    database(folder / "ann" / "appa.db", browsing("a"))
    database(folder / "cat" / "appa.db", pushing("c1"), pushing("c2"))
    lens.ingest("ann", "cat")
    assert the(lens.review(), "differing_policy")["subject"] == "cat"


@pytest.mark.parametrize(
    ("earlier", "later", "status"), [(browsing, pushing, "open"), (pushing, browsing, "gone")]
)
def test_a_reset_gives_two_policies_under_one_id(lens, folder, earlier, later, status):
    database(folder / "ann" / "appa.db.archived-1790000000000", earlier("old"))
    database(folder / "ann" / "appa.db", later("new"))
    lens.ingest("ann")
    found = the(lens.review(), "broken_guard")
    assert (found["status"], found["conversations"]) == (status, 1)


def test_the_runtimes_of_one_machine_neither_replace_nor_differ_from_each_other(lens, folder):
    database(folder / "ann" / "appa.db", browsing("claude"))
    database(folder / "ann" / "codex" / "appa.db", pushing("codex"))
    lens.ingest("ann")
    review = lens.review()
    assert json.loads(review.to_json())["sides"] is None
    assert the(review, "broken_guard")["status"] == "open"
    assert "differing_policy" not in [each["kind"] for each in every(review)]


def test_a_broken_guard_is_gone_only_once_it_is_proved(lens, folder):
    lens.ingest(database(folder / "cat" / "appa.db", pushing("c")))
    lens.review(output="first.json")

    def next_review(name, *files):
        later = appalens.open(folder / f"{name}.duckdb")
        later.ingest(*files)
        return later.review(previous="first.json")

    (folder / "runtime.stderr.log").write_text(stderr_check(1, "d", READ, "allowed"))
    unknown = next_review("unknown", "runtime.stderr.log")
    assert unknown.findings["kind"][0] == "unchecked_traffic"
    assert "broken_guard" not in unknown.gone["kind"]
    mended = next_review("mended", database(folder / "ann" / "appa.db", browsing("a")))
    assert "broken_guard" in mended.gone["kind"]


def test_what_an_export_cannot_settle_is_not_taken_for_no_breach(lens, folder):
    (folder / "appalens.toml").write_text(GUARD.replace(f'"{PUSH}"', f'"{PUSH}(branch:main)"'))
    own = appalens.open(folder / "own.duckdb")
    own.ingest(database(folder / "cat" / "appa.db", pushing("c")))
    own.export("export")
    lens.ingest("export")
    doubt = "Whether 1 other call broke it could not be checked"
    assert doubt in the(lens.review(), "broken_guard")["detail"]
    assert doubt not in the(own.review(), "broken_guard")["detail"]


def test_machines_whose_texts_are_unknown_differ_by_their_hashes_alone(load):
    documents = []
    for number, policy in enumerate([sha(POLICY), sha(POLICY), sha(LOOSE), "default@4"]):
        traffic = Traffic(policy, {"host.name": f"host-{number}"}, first_id=100 * number + 1)
        documents += traffic.check(f"c{number}", READ).check(f"c{number}", READ).documents()
    differing = [each for each in every(load(*documents).review()) if each["kind"] == "differing_policy"]
    assert [each["subject"] for each in differing] == ["host-2"]
