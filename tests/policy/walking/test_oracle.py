"""`simulate` against a small runtime that knows what telemetry hides: arguments, annotators' answers and
what subagents return. Whatever `simulate` states without a "maybe" must be what that runtime does."""

import random
from collections import Counter

import polars as pl
import pytest
from conversations import SPAWN, rules

from appalens.policy.calls import Call, PolicyDecision
from appalens.policy.comparison.reevaluation import Reevaluator
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.loading.load import load_texts
from appalens.policy.walking.traffic import Traffic

TOOLS, AGENT = "abcde", "host/claude-code/Agent"
KEYS = {
    "lowers": 'delta.trust = "suspicious"',
    "hides": 'delta.audience = ["x@example.com"]',
    "emits": 'effects = ["e"]',
    "trust_floor": 'requires.trust = "trusted"',
    "includes": 'requires.audience.contains = ["public"]',
    "prior": 'requires.effects.contains = ["e"]',
    "no_prior": 'requires.effects.excludes = ["e"]',
}
ANNOTATOR = '\n[[policy.annotator]]\nname = "n"\nranks = ["suspicious", "trusted"]\neffects = ["e"]\n'
ADMITS = {
    "maybe_allowed": {"unchanged", "still_blocked", "now_allowed", "now_narrows"},
    "maybe_blocked": {"unchanged", "now_blocked", "now_narrows"},
    "still_blocked": {"still_blocked", "unchanged"},
}


def contract(rng):
    return frozenset(key for key in KEYS if rng.random() < 0.2)


def tool_rules(rng):
    """(argument or None, contract or None for the annotator), in order."""
    selected = [(argument, contract(rng)) for argument in rng.sample("xy", 2) if rng.random() < 0.2]
    return selected + [(None, contract(rng) if rng.random() < 0.85 else None)] * (rng.random() < 0.9)


def load(policy, generation):
    contracts = {
        tool: [
            (
                f"(k:{argument})" if argument else "",
                'annotator = "n"' if keys is None else "\n".join(map(KEYS.get, keys)),
            )
            for argument, keys in written
        ]
        for tool, written in policy.items()
    }
    return Evaluator(load_texts({"p": rules(**contracts) + SPAWN + ANNOTATOR}, "p", generation=generation))


class Runtime:
    def __init__(self, policy, generation):
        self.policy, self.generation, self.labels, self.emitted = policy, generation, {0: set()}, False

    def check(self, lane, tool, argument, answer):
        """The gaps, whether it narrows, and the contract."""
        matching = [keys for wanted, keys in self.policy[tool] if wanted in (None, argument)]
        if not matching:
            return {"undeclared_tool"}, False, set()
        keys = answer if matching[0] is None else matching[0]
        after = self.labels[lane] | keys & {"lowers", "hides"}
        tested = after if self.generation == "G2" else self.labels[lane]
        unmet = {"trust_floor": "lowers" in tested, "includes": "hides" in tested}
        unmet |= {"prior": not self.emitted, "no_prior": self.emitted}
        return {gap for gap in keys if unmet.get(gap)}, after != self.labels[lane], keys

    def run(self, lane, keys):
        self.labels[lane] |= keys & {"lowers", "hides"}
        self.emitted |= "emits" in keys


def converse(rng, old, new):
    """Each step's lane, its event, and its true change."""
    child = 0
    for _ in range(rng.randint(2, 10)):
        if rng.random() < 0.15:
            returns, child = rng.random() < 0.5, child + 1
            for runtime in (old, new):
                runtime.labels[0] |= runtime.labels[child - 1] if returns else set()
                runtime.labels[child] = set(runtime.labels[0])
            yield 0, Call(AGENT, True, PolicyDecision.ALLOWED), "unchanged"
            continue
        lane = rng.choice([0, child])
        call = (lane, rng.choice(TOOLS), rng.choice("xyz"), contract(rng))
        for accepted in (False, True):
            (gaps, narrows, keys), (now, now_narrows, now_keys) = old.check(*call), new.check(*call)
            was = "blocked" if gaps else "narrowing" if narrows and not accepted else "allowed"
            if now:
                change = "now_blocked" if not gaps else "unchanged" if now == gaps else "still_blocked"
            elif was == "allowed":
                change = "now_narrows" if now_narrows and not narrows else "unchanged"
            else:
                change = "now_allowed" if not now_narrows else "now_narrows" if gaps else "unchanged"
            if was == "allowed":
                old.run(lane, keys)
            if change == "now_allowed" or (was == "allowed" and not now):
                new.run(lane, now_keys)
            was = "error" if "undeclared_tool" in gaps else was
            decided = Call(f"mcp/t/{call[1]}", was == "allowed", PolicyDecision(was), frozenset(gaps))
            yield lane, decided._replace(remedied=accepted), change
            if was != "narrowing" or rng.random() < 0.2:
                break


@pytest.mark.parametrize("generation", ["G2", "G3"])
def test_every_firm_claim_is_true(generation):
    claims = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        old = {tool: tool_rules(rng) for tool in TOOLS}
        new = old | {tool: tool_rules(rng) for tool in rng.sample(TOOLS, rng.randint(0, 2))}
        replay = Reevaluator(load(old, generation), load(new, generation))
        for _ in range(6):
            lanes, events, truths = zip(
                *converse(rng, Runtime(old, generation), Runtime(new, generation)), strict=True
            )
            steps = (
                pl.DataFrame({"trajectory": lanes})
                .with_row_index("code")
                .with_columns(conversation=0, weight=1)
            )
            walk = Traffic(events, steps).walk(replay)
            for number, truth in zip(walk.numbers, truths, strict=True):
                verdict = walk.results[number]
                assert verdict.fidelity != "contradicted", seed
                assert verdict.change == "unknown" or truth in ADMITS.get(verdict.change, {verdict.change}), (
                    seed
                )
                assert new != old or verdict.change == "unchanged", seed
                claims[verdict.change] += 1
    assert len(claims) == 8
    assert claims["unknown"] < 0.1 * claims.total()
