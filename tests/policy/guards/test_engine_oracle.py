"""The evaluator and the guards against all that the real OpenAPPA 0.2.0 allowed under 500 random policies."""

import gzip
import json
from collections import Counter

import pytest

from appalens.policy.config import Guard
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.states import Label, State
from appalens.policy.guards.verify import verify
from appalens.policy.loading.load import load_texts
from appalens.policy.model.answers import YES
from appalens.policy.model.places import Place


@pytest.fixture(scope="module")
def recordings(samples):
    with gzip.open(samples / "appa-engine" / "policies.jsonl.gz") as file:
        return list(map(json.loads, file))


def loaded(recording):
    return load_texts({"appa.toml": recording["policy"]}, "appa.toml", generation="G2", host="claude-code")


def state_of(policy, recorded):
    label = recorded["label"]
    known = Label(policy.rank(label["trust"]), policy.directory.meet(frozenset(label["audience"])))
    return State(known, known, frozenset(recorded["effects"]), frozenset(recorded["effects"]))


def test_every_call_ends_where_the_engine_let_it(recordings):
    checks = 0
    for recording in recordings:
        policy = loaded(recording)
        evaluator = Evaluator(policy)
        states = [state_of(policy, each) for each in recording["states"]]
        for state, recorded in zip(states, recording["states"], strict=True):
            for call in recorded["calls"]:
                (branch,) = evaluator.check(state, call["tool"], call["arguments"]).branches
                where = (recording["seed"], recorded["label"], call)
                assert sorted(gap.kind for gap in branch.gaps) == sorted(call["gaps"]), where
                assert (branch.narrows is YES) == call["narrows"], where
                assert all(way.works is YES for way in branch.ways), where
                assert {way.after for way in branch.ways} == {states[w["to"]] for w in call["ways"]}, where
                unasked = {way.after for way in branch.ways if way.passage > Passage.PERSON}
                assert unasked == {states[w["to"]] for w in call["ways"] if not w["person"]}, where
                checks += 1
    assert checks == 14_097


def reachable(states, starts):
    found, waiting = set(starts), list(starts)
    for number in waiting:
        further = {way["to"] for call in states[number]["calls"] for way in call["ways"]} - found
        found |= further
        waiting += further
    return found


def ways_of(states, numbers, tool):
    return [
        way for n in numbers for call in states[n]["calls"] if call["tool"] == tool for way in call["ways"]
    ]


def test_every_verdict_is_the_engines(recordings):
    tally = Counter()
    for recording in recordings:
        states = recording["states"]
        tools = list(dict.fromkeys(call["tool"] for call in states[0]["calls"]))
        anywhere = reachable(states, [0])
        expected = {}
        for after in [None, *tools]:
            later = (
                reachable(states, [w["to"] for w in ways_of(states, anywhere, after)]) if after else anywhere
            )
            for never in tools:
                for unless_person in (False, True):
                    ways = [w for w in ways_of(states, later, never) if not (unless_person and w["person"])]
                    guard = Guard("g", (after,) if after else (), (), (never,), unless_person, Place("g", 1))
                    expected[guard] = "broken" if ways else "holds"
        found = {each.guard: each.verdict for each in verify(loaded(recording), list(expected))}
        assert found == expected, recording["seed"]
        tally.update(expected.values())
    assert tally.total() == 30_576
