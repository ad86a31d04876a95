"""Seeded random edits of the coding team's policy: the exact answer is true, and lies within telemetry's."""

import random
import shutil
from collections import Counter
from importlib.resources import files

import pytest
import tomlkit

import appalens
from appalens.analysis.scope import Scope
from appalens.datasets.simulator import simulate_coding
from appalens.policy.comparison.flows import flows
from appalens.policy.comparison.impact import Reevaluation, compare
from appalens.policy.comparison.simulate import simulate
from appalens.policy.loading.load import load_texts
from appalens.policy.model.answers import YES
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import Traffic

SECOND = (files("appalens.datasets") / "coding/second.toml").read_text()
EDITS = 25
IN_DOUBT = {"maybe_allowed", "maybe_blocked", "unknown"}
ADMITS = {
    "maybe_allowed": {"unchanged", "easier", "harder", "still_blocked", "now_allowed", "now_narrows"},
    "maybe_blocked": {"unchanged", "now_blocked", "now_narrows"},
    "still_blocked": {"still_blocked", "unchanged", "easier", "harder"},
}
LABELS = [{}, {"trust": "suspicious"}, {"audience": ["lead@example.com"]}]
NEEDS = [
    {},
    {"trust": "trusted"},
    {"effects": {"contains": ["tested"]}},
    {"effects": {"excludes": ["tested"]}},
]
SOURCES = [
    "host/claude-code/Read",
    "host/claude-code/Read(file_path:*/secrets/*)",
    "host/claude-code/Read(file_path:*/vendor/*)",
    "host/claude-code/Read(file_path:*1*)",
    "host/claude-code/WebFetch",
    "host/claude-code/WebFetch(url:https://docs.python.org/*)",
    "host/claude-code/Bash(command:curl*)",
]
SINKS = [
    "mcp/github/create_pull_request",
    "mcp/mail/send",
    "mcp/mail/send(to:*@example.com)",
    "mcp/builds/run_tests",
    "host/claude-code/Bash(command:git*)",
]


def edited(rng):
    """Up to three rules get another label or requirement. A new one has a selector, and goes first."""
    document = tomlkit.parse(SECOND).unwrap()
    rules = document["policy"]["tool"]
    for name in rng.sample(SOURCES + SINKS, rng.randint(1, 3)):
        keys = (
            {"delta": rng.choice(LABELS)} if name in SOURCES else {"requires": rng.choice(NEEDS), "delta": {}}
        )
        rule = next((rule for rule in rules if rule["name"] == name), None)
        if rule:
            rule.update(keys)
        else:
            rules.insert(0, {"name": name, **keys})
    return tomlkit.dumps(document)


def policy(text):
    return load_texts({"appa.toml": text}, "appa.toml", generation="G3")


def read(folder, source, truth, ask, **options):
    lens = appalens.open(folder / f"{source}.duckdb")
    lens.ingest(folder / source, workers=1, **options)
    shutil.rmtree(folder / source)  # so that only a store loaded with its content has the arguments
    with lens._store.read() as db:
        return ask(Traffic.read(db, Scope(policies=(truth["policy_ids"]["second"],))))


def candidates(seed):
    rng = random.Random(seed)
    return {str(number): edited(rng) for number in range(EDITS)}


@pytest.mark.parametrize("seed", [1, 2])
def test_the_exact_changes_are_the_simulators(tmp_path, seed):
    texts = candidates(seed)
    truth = simulate_coding(data=tmp_path / "data", checks=800, seed=seed, candidates=texts)

    def changes(traffic):
        past = Past(traffic, policy(SECOND))
        return {
            name: simulate(compare(past.old.policy, policy(text), past)).changes
            for name, text in texts.items()
        }

    found = read(tmp_path, "data", truth, changes, content="full")
    for name, rows in found.items():
        decided = [row for row in rows.select("tool", "was", "change", "checks").rows() if row[1] != "error"]
        true = [tuple(row.values())[1:] for row in truth["changes"] if row["candidate"] == name]
        assert sorted(decided) == sorted(true), texts[name]
    assert {row["change"] for row in truth["changes"]} >= {"now_allowed", "now_blocked", "now_narrows"}


@pytest.mark.parametrize("seed", [3, 4])
def test_the_exact_answer_lies_within_the_looser_ones(tmp_path, seed):
    """Those from telemetry, and from the event log without its arguments."""
    old, texts = policy(SECOND), candidates(seed)
    truth = simulate_coding(
        data=tmp_path / "data", json=tmp_path / "otlp", checks=600, seed=seed, orderly=True
    )

    def answers(traffic):
        past = Past(traffic, old)
        numbered = traffic.call_steps.select("conversation", "code").join(
            traffic.alike, on="conversation", maintain_order="left"
        )
        order = numbered.with_row_index("at").explode("number").sort("number", "at")["at"]
        events = [traffic.calls[code] for code in numbered["code"].gather(order)]

        def each(walk):
            said = zip(events, walk.numbers.gather(order), strict=True)
            return [(event, walk.results[number]) for event, number in said if not event.is_error]

        blames = [
            past.blame(history, event, gap)
            for event, history in each(past.histories)
            for gap in sorted(event.gaps)
        ]
        changes = [
            (name, event.tool, verdict.change)
            for name, text in texts.items()
            for event, verdict in each(Reevaluation(past, policy(text)).verdicts)
        ]
        counted = Counter()
        for source, sink, label, certainty, checks in (
            flows(traffic, old).select("source", "sink", "label", "certainty", "checks").rows()
        ):
            counted[source, sink, label, certainty] = checks
        return changes, blames, counted

    shutil.copytree(tmp_path / "data", tmp_path / "plain")
    changes, blames, seen = read(tmp_path, "data", truth, answers, content="full")
    assert not IN_DOUBT & {change for _, _, change in changes}
    for source in ("otlp", "plain"):
        claims, guesses, suspected = read(tmp_path, source, truth, answers)
        assert IN_DOUBT & {claim for _, _, claim in claims}
        for (name, tool, change), (_, same, claim) in zip(changes, claims, strict=True):
            assert tool == same
            assert claim == "unknown" or change in ADMITS.get(claim, {claim}), (source, tool, texts[name])
        for blame, guess in zip(blames, guesses, strict=True):
            certain = {cause for cause, answer in guess.causes.items() if answer is YES}
            assert certain <= blame.causes.keys() <= guess.causes.keys() | guess.subagents
        for *flow, _ in {*seen, *suspected}:
            surely, possibly = suspected[*flow, "certain"], suspected[*flow, "possible"]
            assert surely <= seen[*flow, "certain"] <= surely + possibly
