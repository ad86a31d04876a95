"""Which earlier calls bear on a check. Labels only fall, so each of them can be judged by itself."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, reduce
from typing import NamedTuple

from appalens.policy.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.audiences import describe
from appalens.policy.decisions import Gap
from appalens.policy.evaluate import Evaluator
from appalens.policy.model import Names
from appalens.policy.states import Lattice, State
from appalens.policy.traffic import Event

LABELS = {"trust_floor": "untrusted", "includes": "private"}  # what a gap says of the data


class History(NamedTuple):
    """The tools that ran before a check and that carry a label or an effect."""

    read: Names = frozenset()  # in this trajectory, or in its parent before the spawn
    softened: Names = frozenset()  # likewise, but a remedy may have sanitized or withheld the result
    reported: Names = frozenset()  # in a subagent, whose answer may have carried the label
    done: Names = frozenset()  # anywhere in the family, with an effect

    @property
    def sources(self) -> dict[str, Answer]:
        """Whether the label of each tool's result has reached this trajectory."""
        return dict.fromkeys(sorted(self.softened | self.reported), MAYBE) | dict.fromkeys(
            sorted(self.read), YES
        )


class Historian:
    """A walker that gives the history before each check, for the tools that any of the policies marks."""

    start = History()

    def __init__(self, *evaluators: Evaluator) -> None:
        self.evaluators = evaluators
        self._adds = cache(self._added_by)

    def step(self, state: History, event: Event) -> tuple[History, History]:
        return _joined(state, self._adds(event)), state

    def hear(self, state: History, event: Event, result: History, from_subagent: bool) -> History:
        added = self._adds(event)
        reported = added.read | added.softened if from_subagent else frozenset()
        return _joined(state, History(reported=reported, done=added.done))

    def _added_by(self, event: Event) -> History:
        tool, none = frozenset({event.tool} if event.ran else ()), frozenset[str]()
        labelled = any(labels(each, event.tool) for each in self.evaluators)
        done = any(each.result(event.tool).possible_effects for each in self.evaluators)
        softened = event.remedied and may_soften(self.evaluators[0], event.tool)
        return History(
            read=tool if labelled and not softened else none,
            softened=tool if labelled and softened else none,
            done=tool if done else none,
        )


def _joined(a: History, b: History) -> History:
    if not any(b):
        return a
    read = a.read | b.read
    return History(read, (a.softened | b.softened) - read, (a.reported | b.reported) - read, a.done | b.done)


def may_soften(evaluator: Evaluator, tool: str) -> bool:
    """Whether a remedy could have let this tool run without its whole label."""
    policy = evaluator.policy
    tags = frozenset[str]().union(*(rule.tags for rule in policy.candidates(tool)))
    sanitizes = any(
        "tool_output" in each.on and each.name != "attest-schema" and (not each.tags or each.tags & tags)
        for each in policy.sanitizers.values()
    )
    withholds = "G3" in policy.generations and evaluator.result(tool).possible_effects
    return bool(policy.confines(tool) and (sanitizes or withholds))


def effects_of(lattice: Lattice, state: State) -> State:
    """`state` without its label."""
    return lattice.meet(lattice.top, state._replace(best=lattice.top.best, worst=lattice.top.best))


def label_in_doubt(lattice: Lattice, state: State) -> State:
    """`state` with its effects, and with a label that may or may not have arrived."""
    return lattice.join(state, effects_of(lattice, state), doubt="remedy")


class Marking(NamedTuple):
    certain: Answer
    value: str | None  # the rank or the readers, where they are known


def labels(evaluator: Evaluator, tool: str) -> dict[str, Marking]:
    """Whether a result of `tool` is untrusted, private, or both."""
    result, top = evaluator.result(tool), evaluator.lattice.top.best
    best, worst = result.best, result.worst
    rank = evaluator.policy.trust_chain[best.trust] if best.trust == worst.trust else None
    readers = " and ".join(sorted(map(describe, best.audience))) if best.audience == worst.audience else None
    found = {
        "untrusted": Marking(agreed([best.trust < top.trust, worst.trust < top.trust]), rank),
        "private": Marking(agreed([bool(best.audience), bool(worst.audience)]), readers),
    }
    return {label: marking for label, marking in found.items() if marking.certain}


class Blame(NamedTuple):
    """Why a check had a gap."""

    gaps: tuple[
        Gap, ...
    ]  # the requirements that can have raised it; none if the policy contradicts the record
    causes: Mapping[str, Answer]
    subagents: Names  # further tools that subagents read, and whose label may have come back
    own: Answer  # whether the gap arises with no earlier call at all


class Blamer:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.blame = cache(self._blame)
        self._state = cache(self._state_after)
        self._offends = cache(self._offence)

    def _blame(self, history: History, tool: str, kind: str) -> Blame:
        evaluator = self.evaluator
        gaps = tuple(
            dict.fromkeys(
                gap
                for branch in evaluator.check(self._state(history), tool).branches
                for gap in branch.gaps
                if gap.kind == kind
            )
        )
        if kind == "no_prior":
            earlier = dict.fromkeys(sorted(history.done), YES)
        else:
            earlier = history.sources if kind in LABELS else {}
        causes = {
            source: answer
            for source, reached in earlier.items()
            if (answer := min(reached, self._offends(source, gaps)))
        }
        own = evaluator.check(evaluator.start, tool).raises(kind)
        reported = frozenset(causes.keys() & (history.reported - history.softened) if kind in LABELS else ())
        if len(causes) == 1 and not own and not reported:  # the only explanation left
            causes = dict.fromkeys(causes, YES)
        if own is YES or any(causes[source] is YES for source in causes.keys() - reported):
            return Blame(gaps, {s: causes[s] for s in sorted(causes.keys() - reported)}, reported, own)
        return Blame(gaps, dict(sorted(causes.items())), reported, own)

    def _offence(self, source: str, gaps: tuple[Gap, ...]) -> Answer:
        """Whether `source` raises one of the gaps, whichever of their rules decided."""
        return agreed(
            max((self.evaluator.blames(source, gap) for gap in gaps if gap.rule is rule), default=NO)
            for rule in {gap.rule for gap in gaps}
        )

    def _state_after(self, history: History) -> State:
        lattice, result = self.evaluator.lattice, self.evaluator.result
        parts = [effects_of(lattice, result(tool)) for tool in sorted(history.done)]
        for tool, reached in history.sources.items():
            parts.append(result(tool) if reached is YES else label_in_doubt(lattice, result(tool)))
        return reduce(lattice.meet, parts, self.evaluator.start)
