"""`verify` on seeded random policies, against a search of every call with no reduction at all."""

import os
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase

from random_policies import ARGUMENTS, TOOLS, Maker

from appalens.policy.checks.scripts import parse_script
from appalens.policy.checks.testing import run_steps
from appalens.policy.config import Guard
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.remedies import cleanings
from appalens.policy.guards.telling import script
from appalens.policy.guards.verify import verify
from appalens.policy.model.answers import YES
from appalens.policy.model.places import Place, PolicyError

SEEDS = int(os.environ.get("APPALENS_POLICY_SEEDS", "100"))
LISTS = [{"x": x, "to": ["al", "bo"]} for x in ("p", "q", "r")]
PATTERNS = [*TOOLS, *TOOLS, "mcp/s/a(x:p*)", "mcp/s/b(to:al)", "mcp/s/c(x:*q)", "mcp/*/c"]


def random_guard(maker):
    pick = maker.random.choice
    after = pick([(), (pick(PATTERNS),), (pick(PATTERNS),), (pick(PATTERNS), pick(PATTERNS))])
    also_after = (pick(PATTERNS),) if after and maker.random.random() < 0.3 else ()
    return Guard("g", after, also_after, (pick(PATTERNS),), pick([True, False]), Place("appalens.toml", 1))


def named(patterns, tool, arguments):
    for pattern in patterns:
        name, _, selector = pattern.removesuffix(")").partition("(")
        key, _, value = selector.partition(":")
        given = arguments.get(key, "?")
        elements = given if isinstance(given, list) else [given]
        if fnmatchcase(tool, name) and (not key or any(fnmatchcase(each, value) for each in elements)):
            return True
    return False


class BruteForce:
    """Every conversation over fixed arguments, with up to one subagent at a time, started at any moment."""

    def __init__(self, policy, guard, *, surely, arguments=ARGUMENTS):
        self.policy, self.guard, self.surely = policy, guard, surely
        self.calls = [(tool, each) for tool in TOOLS for each in arguments]
        self.evaluator = Evaluator(policy)
        machines = {name: each for name, each in policy.authorities.items() if not self.is_person(each)}
        self.last = (
            Evaluator(replace(policy, authorities=machines)) if guard.unless_person else self.evaluator
        )
        self.known = {}

    def is_person(self, authority):
        return self.policy.bindings["authorities", authority.name].value["builtin"] == "hitl"

    def counts(self, answer):
        return answer is YES if self.surely else bool(answer)

    def outcomes(self, evaluator, state, index):
        """The state after each way to run a call, and whether its result is admitted."""
        if (evaluator, state, index) not in self.known:
            decision = evaluator.check(state, *self.calls[index])
            ways = [way for branch in decision.branches for way in branch.ways]
            found = [(way.after, not way.withholds) for way in ways if self.counts(way.works)]
            self.known[evaluator, state, index] = found
        return self.known[evaluator, state, index]

    def steps(self, state, seen):
        for index, call in enumerate(self.calls):
            lists = {key for key in ("after", "also_after") if named(getattr(self.guard, key), *call)}
            for after, admitted in self.outcomes(self.evaluator, state, index):
                yield after, seen | lists if admitted else seen

    def breaks(self, state, seen):
        if any(getattr(self.guard, key) and key not in seen for key in ("after", "also_after")):
            return False
        forbidden = [index for index, call in enumerate(self.calls) if named(self.guard.never, *call)]
        return any(self.outcomes(self.last, state, index) for index in forbidden)

    def family_steps(self, parent, child):
        def sharing(trajectory, state):
            return trajectory and (
                trajectory[0]._replace(effects=state.effects, possible_effects=state.effects),
                trajectory[1],
            )

        yield from ((each, sharing(child, each[0])) for each in self.steps(*parent))
        if child is None:
            if self.policy.context_control:
                yield parent, parent
            return
        yield from ((sharing(parent, each[0]), each) for each in self.steps(*child))
        yield parent, None
        lattice, answers = self.evaluator.lattice, [child[0]]
        untagged = [
            each for each in self.policy.sanitizers.values() if "tool_output" in each.on and not each.tags
        ]
        for cleaned in cleanings(lattice, parent[0], child[0], untagged, of_subagent=True):
            if self.counts(cleaned.works):
                answers.append(cleaned.result)
        yield from (((lattice.meet(parent[0], answer), parent[1] | child[1]), None) for answer in answers)

    def shortest(self):
        seen = frontier = {((self.evaluator.start, frozenset()), None)}
        length = 1
        while frontier:
            if any(self.breaks(*each) for family in frontier for each in family if each):
                return length
            frontier = {each for family in frontier for each in self.family_steps(*family)} - seen
            seen, length = seen | frontier, length + 1
        return None


def test_verdicts_agree_with_brute_force():
    tally = Counter()
    for seed in range(SEEDS):
        maker = Maker(seed)
        maker.generation = maker.generation or "0.44.0"
        policy = maker.load(maker.policy() | {"subagents": seed % 4 == 0, "*": False})
        for _ in range(3):
            guard = random_guard(maker)
            try:
                (judgement,) = verify(policy, [guard])
            except PolicyError:
                continue
            tally[judgement.verdict] += 1
            where = f"seed {seed}: {guard}: {judgement.reason}"
            own = [
                {"x": "", "to": "nobody"} | move.call.arguments
                for move in judgement.runs
                if move.call.arguments
            ]
            if judgement.verdict == "holds":
                assert (
                    BruteForce(policy, guard, surely=False, arguments=[*ARGUMENTS, *LISTS]).shortest() is None
                ), where
            elif judgement.verdict == "depends":
                strangers = [each | {"to": "nobody"} for each in ARGUMENTS]
                certain = BruteForce(policy, guard, surely=True, arguments=strangers).shortest()
                assert certain is None or policy.context_control, where
            elif not policy.context_control:
                own += [move.call.arguments for move in judgement.runs]
                strangers = [each | {"to": "nobody"} for each in ARGUMENTS]
                length = BruteForce(policy, guard, surely=True, arguments=[*strangers, *own]).shortest()
                assert length == len(judgement.steps), where
                if not (test := script(judgement.runs, [], "deny")):
                    continue  # it takes a chain of sanitizers
                steps = parse_script("t", test)
                *earlier, last = run_steps(Evaluator(policy), steps)
                assert len(earlier) == length - 1 and last.outcome != "passed", where
                tally["several steps"] += length > 1
    assert min(tally["holds"], tally["broken"], tally["several steps"]) > SEEDS / 5, tally
    assert tally["depends"] < tally["broken"] / 2, tally
