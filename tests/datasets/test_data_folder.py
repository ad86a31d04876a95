"""The simulated data folder, read back with the standard library alone."""

import hashlib
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from appalens.datasets.simulator import simulate, simulate_coding


@pytest.fixture(scope="module", params=[simulate, simulate_coding])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return folder, request.param(data=folder, json=folder / "otlp", checks=500, seed=4)


def table(folder, query):
    with closing(sqlite3.connect(folder / "appa.db")) as db:
        return db.execute(query).fetchall()


def facts(folder):
    for (row,) in table(folder, "SELECT facts FROM logs ORDER BY rowid"):
        row = json.loads(row)
        for fact in row if isinstance(row, list) else row["facts"]:
            yield from fact.items()


def test_the_event_log_has_every_decision(run):
    folder, truth = run
    released = Counter(
        bool(fact["released"]) for kind, fact in facts(folder) if kind == "ProposalBatchDecided"
    )
    assert (released[True], released[False]) == (truth["all"]["allowed"], truth["all"]["denied"])
    roots = table(folder, "SELECT min(seq), max(seq) + 1 - count(*) FROM logs GROUP BY root")
    assert roots == [(0, 0)] * truth["all"]["conversations"]
    for key, text in table(folder, "SELECT * FROM policy_files"):
        assert hashlib.sha256(text).hexdigest() == key


def test_admitted_values_add_up_to_the_label_of_the_next_dispatch(run):
    def met(a, b):
        lists = [set(clause["readers"]) for clause in a["audience"] + b["audience"]]
        audience = [{"readers": sorted(set.intersection(*lists))}] if lists else []
        return {"trust": min(a["trust"], b["trust"]), "audience": audience}

    labels, seeds, lowered = {}, {}, 0
    for kind, fact in facts(run[0]):
        who = fact["trajectory"]
        if kind == "TrajectoryOpened":
            labels[who] = fact["profile"]["starting_label"]
        elif kind == "ForkPrepared":
            seeds[str(fact["fork"])] = fact["snapshot"]["seed"]
        elif kind == "ForkOpened":
            labels[who] = seeds[str(fact["fork"])]
        elif kind == "ValueAdmitted":
            labels[who] = met(labels[who], fact["value"]["label"])
        elif kind == "DispatchOpened":
            assert fact["receiving"] == labels[who]
            lowered += labels[who] != {"trust": 1, "audience": []}
    assert lowered and seeds


def test_the_stderr_log_has_the_checks_of_the_telemetry(run):
    folder, truth = run
    text = re.sub(r"\x1b\[\d+m", "", (folder / "runtime.stderr.log").read_text())
    ended = re.findall(
        r'call\.id="(\w+)".*appa\.outcome="(\w+)"}: appa_telemetry: (?:policy|runtime flow)', text
    )
    figures = truth["all"]
    expected = Counter(allowed=figures["allowed"], denied=figures["denied"], error=figures["errors"])
    assert Counter(outcome for _, outcome in ended) == expected
    assert {call for call, _ in ended} == set(
        re.findall(r"toolu_\w+", (folder / "otlp/traces.jsonl").read_text())
    )


def test_a_data_folder_changes_only_the_policy_ids(tmp_path):
    plain = simulate(json=tmp_path / "plain", checks=120)
    with_data = simulate(json=tmp_path / "both", data=tmp_path / "data", checks=120)
    text = (tmp_path / "both/traces.jsonl").read_text()
    for name, policy_id in with_data["policy_ids"].items():
        text = text.replace(policy_id, plain["policy_ids"][name])
    assert text == (tmp_path / "plain/traces.jsonl").read_text()
