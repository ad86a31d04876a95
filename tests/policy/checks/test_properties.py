"""Seeded random policies and edits, against every short conversation that they allow."""

import copy
import os
import random
from collections import Counter

import pytest
from policy_texts import text

from appalens.policy.checks.diff import changes
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.loading.load import load_texts
from appalens.policy.model.answers import MAYBE, NO, YES

SEEDS = int(os.environ.get("APPALENS_POLICY_SEEDS", "200"))
TOOLS = ["mcp/s/a", "mcp/s/b", "mcp/s/c"]
SELECTORS = ["", "", "", "(x:p*)", "(x:*q)", "(x:pq)", "(x:p|q)", "(to:al)", "(x:p*,to:bo)"]
ARGUMENTS = [
    {"x": x, "to": to} for x, to in [("p", "al"), ("pq", "bo"), ("q", "bo"), ("p|q", "al"), ("r", "cy")]
]
RANKS = ["low", "mid", "high"]
AUDIENCES = [["al"], ["bo"], ["al", "bo"], ["self"], ["internal"], ["public"], ["@team"]]
EFFECTS, TAGS = [["e"], ["f"], ["e", "f"]], [["t"], ["u"], ["t", "u"]]
CHOICES = {
    "tool": {
        "delta.trust": RANKS, "delta.audience": AUDIENCES, "effects": EFFECTS, "tags": TAGS,
        "requires.trust": RANKS, "requires.audience.contains": [*AUDIENCES, ["$to"]],
        "requires.audience.within": AUDIENCES, "requires.attention": [["m"], ["blocked"]],
        "requires.effects.contains": EFFECTS, "requires.effects.excludes": EFFECTS,
        "forwards.trust": RANKS, "forwards.audience": AUDIENCES,
    },
    "authority": {
        "tags": TAGS, "except_tags": TAGS, "permits.trust_below": RANKS,
        "permits.audience_missing": AUDIENCES, "permits.attention": [["m"], ["*"]],
        "permits.effects_containing": EFFECTS, "permits.prior_effects_containing": EFFECTS,
    },
    "sanitizer": {"tags": TAGS},
    "root": {
        "deployment.starting_label.trust": RANKS, "deployment.starting_label.audience": AUDIENCES,
        "deployment.confined_results": [TOOLS[:1], TOOLS[1:], TOOLS], "audience.internal": [["dir:all"]],
        "audience.group.team.within": ["self", "internal"],
    },
}  # fmt: skip
G3_ONLY = ("forwards", "except_tags", "prior_effects")


class Maker:
    """Holds a policy as {"root": keys, "tool": [rules], ...}; each rule says which file it is in."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generation = self.random.choice(["G2", "G3", None])
        self.g3_keys = self.generation != "G2" and self.random.random() < 0.5
        # Keys that bear on one another seldom meet by chance, so most policies keep to one theme.
        self.theme = self.random.choice(["", "trust", "audience", "audience", "effects"])

    def keys(self, kind, share):
        usable = [key for key in CHOICES[kind] if self.g3_keys or not any(word in key for word in G3_ONLY)]
        if self.theme and kind == "tool":
            usable, share = [key for key in usable if self.theme in key or key == "tags"], 2 * share
        return {key: self.random.choice(CHOICES[kind][key]) for key in usable if self.random.random() < share}

    def entry(self, kind):
        pick = self.random.choice
        if kind == "tool":
            place = {"name": pick(TOOLS) + pick(SELECTORS), "file": pick(["root", "root", "one", "two"])}
            return place | self.keys(kind, 0.2)
        entry = {"name": f"n{self.random.getrandbits(32)}"} | self.keys(kind, 0.4)
        if kind == "sanitizer":
            dimension, ends = pick([("trust", RANKS), ("audience", AUDIENCES)])
            entry["on"] = pick([["tool_input"], ["tool_output"], ["tool_input", "tool_output"]])
            entry |= {f"permits.{dimension}.from": pick(ends), f"permits.{dimension}.to": pick(ends)}
        return entry

    def policy(self):
        counts = {"tool": self.random.randint(4, 8), "authority": self.random.randint(0, 2), "sanitizer": 2}
        made = {kind: [self.entry(kind) for _ in range(count)] for kind, count in counts.items()}
        return made | {
            "root": self.keys("root", 0.35),
            "include": ["one", "two"],
            "*": self.random.random() < 0.3,
        }

    def edit(self, made):
        made, pick = copy.deepcopy(made), self.random.choice
        kind = pick(["tool"] * 5 + ["authority", "sanitizer", "root", "layout"])
        entries = [made["root"]] if kind == "root" else made.get(kind)
        action = "key" if kind == "root" else pick(["key"] * 4 + ["add", "remove", "swap", "redraw"])
        if kind == "layout":
            made |= pick([{"include": pick([["two", "one"], ["one"], []])}, {"*": not made["*"]}])
        elif action == "add" or not entries:
            entries.insert(self.random.randint(0, len(entries)), self.entry(kind))
        elif action == "remove":
            entries.remove(pick(entries))
        elif action == "swap":
            self.random.shuffle(entries)
        elif action == "redraw":
            entry, fresh = pick(entries), self.entry(kind)
            key = pick(sorted(entry.keys() & fresh.keys()))
            entry[key] = fresh[key]
        else:
            entry, fresh = pick(entries), self.keys(kind, 1)
            key = pick([*fresh, *sorted(entry.keys() & fresh.keys()) * 3])
            if entry.pop(key, None) is None or self.random.random() < 0.5:
                entry[key] = fresh[key]
        return made

    def load(self, made):
        def rules(file):
            return [nested(each) for each in made["tool"] if each["file"] == file]

        root = text(
            *rules("root"),
            *[{"name": "*", "annotator": "idle"}] * made["*"],
            top={"include": [f"{name}.toml" for name in made["include"]]},
            trust_chain=RANKS,
            annotator=[{"name": "idle", "ranks": [], "audiences": [], "marks": [], "effects": []}],
            **{kind: list(map(nested, made[kind])) for kind in ("authority", "sanitizer")},
            **nested(made["root"]),
        )
        texts = {"appa.toml": root, "one.toml": text(*rules("one")), "two.toml": text(*rules("two"))}
        return load_texts(texts, "appa.toml", generation=self.generation)


def nested(flat):
    result = {}
    for key, value in flat.items():
        *parents, last = key.split(".")
        table = result
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = value
    result.pop("file", None)
    return result


def ways(decision):
    """The certain ways to run a call, with the state that each leaves."""
    found = {"plain": decision.after} if decision.passes is YES else {}
    return found | {
        str(offer): offer.after for offer in decision.offers if offer.certain and offer.kind != "accept"
    }


def releases(old, new):
    """Whether, after the same calls ran the same way, `new` lets through a call that `old` did not."""
    old, new = Evaluator(old), Evaluator(new)
    seen = frontier = {(old.start, new.start)}
    for _ in range(3):
        reached = set()
        for was_state, now_state in frontier:
            for tool in TOOLS:
                for arguments in ARGUMENTS:
                    was, now = old.check(was_state, tool, arguments), new.check(now_state, tool, arguments)
                    before, after = ways(was), ways(now)
                    if was.passes is NO and (now.passes is YES or (after and not was.offers)):
                        return True
                    reached |= {(before[way], after[way]) for way in before.keys() & after.keys()}
        frontier, seen = reached - seen, seen | reached
    return False


def test_a_diff_never_hides_a_released_call():
    tally = Counter()
    for seed in range(SEEDS):
        maker = Maker(seed)
        made = maker.policy()
        first = maker.load(made)
        for attempt in range(8):
            second = maker.load(maker.edit(made if attempt else maker.edit(made)))
            for old, new in ((first, second), (second, first)):
                directions = {row.direction for row in changes(old, new)}
                if directions <= {"tightens"}:
                    assert not releases(old, new), f"seed {seed}"
                    tally["tightens"] += bool(directions)
                elif not attempt:
                    tally["released"] += releases(old, new)
    assert min(tally["released"], tally["tightens"]) > SEEDS / 10, tally  # neither side of the claim is idle


@pytest.mark.parametrize("generation", ["G2", "G3"])
def test_an_answer_without_arguments_holds_for_all_arguments(generation):
    certain = 0
    for seed in range(SEEDS):
        maker = Maker(seed)
        made = maker.policy()
        maker.generation = generation
        exact = Evaluator(maker.load(made))
        maker.generation = generation if seed % 2 else None
        blind = Evaluator(maker.load(made))
        if generation not in blind.policy.generations:
            continue
        true_state, state = exact.start, blind.start
        for _ in range(8):
            tool = maker.random.choice(TOOLS)
            truth, answer = (
                exact.check(true_state, tool, maker.random.choice(ARGUMENTS)),
                blind.check(state, tool),
            )
            for question in ("undeclared", "blocked", "narrows", "passes", "allowed"):
                said, true = getattr(answer, question), getattr(truth, question)
                assert MAYBE in (said, true) or said is true, f"seed {seed}: {question}"
                assert said is not MAYBE or answer.depends_on, f"seed {seed}: {question} depends on nothing"
                certain += said is not MAYBE
            if truth.undeclared is NO:
                true_state, state = truth.after, answer.after
    assert certain > SEEDS * 8
