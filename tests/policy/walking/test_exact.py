"""Answers from the event log, against the simulator's own tally and the reference sample."""

import json
import shutil
from collections import Counter
from importlib.resources import files

import pytest
from conversations import save
from log_rows import POLICY, PUSH, RUN, SEND, Root, answer, database, label

import appalens
from appalens.datasets.simulator import simulate_coding

CANDIDATE = files("appalens.datasets") / "coding/candidate.toml"
SECOND = files("appalens.datasets") / "coding/second.toml"
IN_DOUBT = {"maybe_allowed", "maybe_blocked", "unknown"}


def loaded(folder, name, *paths, **options):
    lens = appalens.open(folder / f"{name}.duckdb")
    lens.ingest(*paths, workers=1, **options)
    return lens


def tally(rows, *keys):
    found = Counter()
    for row in rows:
        found[tuple(tuple(row[key]) if isinstance(row[key], list) else row[key] for key in keys)] += row[
            "checks"
        ]
    return found


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    truth = simulate_coding(data=folder / "data", checks=1500, seed=3)
    return loaded(folder, "full", folder / "data/appa.db", content="full"), truth, folder


def test_every_recorded_decision_is_reproduced(team):
    lens, truth, _ = team
    found = lens.sql("SELECT agreement, count(*) FROM recorded_checks GROUP BY ALL").rows()
    assert found == [("reproduced", truth["all"]["allowed"] + truth["all"]["denied"])]


@pytest.mark.parametrize("revision", ["first", "second"])
def test_causes_and_flows_are_the_true_ones(team, revision):
    lens, truth, _ = team
    policy = truth["policy_ids"][revision]
    for table, rows, keys in (
        ("causes", lens.policy_explain(policy=policy), ("tool", "gap", "causes")),
        ("flows", lens.policy_flows(policy=policy).filter(judged_by="current"), ("source", "sink", "label")),
    ):
        true = [row for row in truth[table] if row["policy_id"] == policy]
        assert tally(rows.to_dicts(), *keys) == tally(true, *keys)
        assert set(rows["certainty"]) == {"certain"}


def test_changes_are_the_true_ones(team):
    lens, truth, _ = team
    rows = lens.policy_simulate(str(CANDIDATE), policy=truth["policy_ids"]["second"]).to_dicts()
    assert tally(rows, "tool", "was", "change") == tally(truth["changes"], "tool", "was", "change")
    assert {row["opened_flows"] for row in rows} != {0}


def test_without_arguments_only_a_new_selector_is_in_doubt_and_says_why(team):
    _, truth, folder = team
    copy = shutil.copytree(folder / "data", folder / "copy")
    lens, policy = loaded(folder, "plain", copy / "appa.db"), truth["policy_ids"]["second"]
    assert not IN_DOUBT & set(lens.policy_simulate(str(CANDIDATE), policy=policy)["change"])
    shutil.rmtree(copy)
    doubtful = lens.policy_simulate(str(CANDIDATE), policy=policy)
    assert IN_DOUBT & set(doubtful["change"])
    assert any("--content full" in note.terminal for note in doubtful.notes)
    relaxed = save(folder, SECOND.read_text().replace('trust = "suspicious"', 'trust = "trusted"'))
    changes = set(lens.policy_simulate(relaxed, policy=policy)["change"])
    assert "now_allowed" in changes
    assert not IN_DOUBT & changes


def test_a_contradiction_keeps_the_record_and_shows_no_argument(tmp_path):
    root = Root("cc:1", start=label(0, "boss@example.com"))
    root.allow(PUSH, {"token": "s3cret"})
    root.allow(SEND, {"to": "stranger@example.net"})
    lens = loaded(tmp_path, "store", database(tmp_path / "data/appa.db", root))
    assert lens.denials().select("allowed", "denied").row(0) == (2, 0)
    shown = json.dumps(lens.sql("SELECT reproduction FROM raw_proposals").rows())
    assert "the engine allowed the call, but appalens finds the gap trust_floor" in shown
    assert "the gap includes" in shown
    assert "s3cret" not in shown
    assert "stranger" not in shown


def test_recorded_members_and_the_principal_settle_an_audience(tmp_path):
    group = {"trust": 1, "audience": [{"groups": ["@chat:room/1"]}]}
    evidence = {"sources": [{"provider": "chat", "selector": "room/1", "members": ["in@example.com"]}]}
    room = Root("cc:1", POLICY, start=group)
    room.allow(SEND, {"to": "in@example.com"}, evidence=evidence)
    room.deny(SEND, {"to": "out@example.com"}, evidence=evidence)
    room.allow(SEND, {"to": "in@example.com"})
    own = Root(
        "cc:2", POLICY, start={"trust": 1, "audience": [{"chain": "self"}]}, principal="me@example.com"
    )
    own.allow(SEND, {"to": "me@example.com"})
    own.deny(SEND, {"to": "you@example.com"})
    lens = loaded(tmp_path, "store", database(tmp_path / "data/appa.db", room, own))
    found = lens.sql("SELECT agreement FROM recorded_checks ORDER BY conversation, depth")["agreement"]
    assert found.to_list() == ["reproduced", "reproduced", "consistent", "reproduced", "reproduced"]


@pytest.mark.parametrize("parts", [("data",), ("data", "otlp")])
def test_reference_sample(samples, tmp_path, parts):
    folder = samples / "appa-eventlog/simulated"
    expected = json.loads((folder / "expected.json").read_text())
    lens = loaded(tmp_path, "store", *(folder / part for part in parts), content="full")
    causes = lens.policy_explain()
    assert set(causes["certainty"]) == {"certain"}
    assert {gap: n for (gap,), n in tally(causes.to_dicts(), "gap").items()} == expected["denied_by_gap"]
    pulls = causes.filter(tool="mcp/github/create_pull_request").select("causes", "checks").rows()
    assert {" + ".join(tools): n for tools, n in pulls} == expected["blocked_pull_requests_by_cause"]
    changes = lens.policy_simulate(folder / "candidate.toml")
    assert not IN_DOUBT & set(changes["change"])
    assert changes["contradicted"].sum() == changes["consistent"].sum() == 0
    freed = changes.filter(was="blocked", change="now_allowed").select("tool", "checks").rows()
    assert dict(freed) == expected["blocks_freed_by_the_candidate"]


def test_a_block_whose_gaps_are_unknown_is_not_opened_by_an_edit_elsewhere(tmp_path):
    text = POLICY.replace('requires = { trust = "trusted" }', 'requires = { attention = ["push"] }')
    root = Root("cc:1", text, start=label(0))
    root.deny(RUN)  # with no answer and no offer
    lens = loaded(tmp_path, "store", database(tmp_path / "data/appa.db", root))
    assert lens.sql("SELECT denial_kind, gaps FROM checks").rows() == [("blocked", None)]
    assert set(lens.policy_explain()["certainty"]) == {"possible"}
    elsewhere = lens.policy_simulate(save(tmp_path, text.replace('"$to"', '"$cc"')))
    assert (elsewhere["change"].to_list(), elsewhere.opened.height) == (["unchanged"], 0)
    dropped = lens.policy_simulate(save(tmp_path, text.replace('annotator = "shell"', "")))
    assert dropped["change"].to_list() == ["now_allowed"]


def test_an_answer_of_another_annotator_is_a_contradiction(tmp_path):
    root = Root("cc:1")
    root.deny(RUN, annotation=answer(floor=1) | {"annotator": "other"})
    lens = loaded(tmp_path, "store", database(tmp_path / "data/appa.db", root))
    assert "does not ask that annotator" in lens.sql("SELECT reproduction FROM raw_proposals").item()
    same = lens.policy_simulate(save(tmp_path, POLICY))
    assert same.select("change", "contradicted").rows() == [("unchanged", 1)]
