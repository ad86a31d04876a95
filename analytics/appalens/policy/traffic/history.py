"""Which earlier calls bear on a check. Labels only fall, so each of them can be judged by itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from itertools import starmap
from typing import NamedTuple

from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.states import Lattice, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.audiences import describe
from appalens.policy.model.policy import Names
from appalens.policy.traffic.recorded import Event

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
    if not any(b) or all(map(frozenset.issubset, b, a)):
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


@dataclass(frozen=True, eq=False)
class Unmet:
    """The requirements that can have raised a gap in one state; none if the policy contradicts the record."""

    gaps: tuple[Gap, ...]
    own: Answer  # whether the gap arises with no earlier call at all
    offends: Callable[[str], Answer]  # whether a tool raises it, whichever of the rules decided


class Blame(NamedTuple):
    """Why a check had a gap."""

    unmet: Unmet
    causes: Mapping[str, Answer]
    subagents: Names  # the causes, and further tools, that only subagents read


class Blamer:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._state, self._part = cache(self._state_after), cache(self._part_of)
        self._meet, self._unmet, self._of_gaps = (
            cache(evaluator.lattice.meet),
            cache(self._unmet_in),
            cache(self._of),
        )

    def blame(self, history: History, tool: str, kind: str) -> Blame:
        unmet = self._unmet(self._state(history), tool, kind)
        if kind == "no_prior":
            earlier = dict.fromkeys(history.done, YES)
        else:
            earlier = history.sources if kind in LABELS else {}
        causes = {s: answer for s in sorted(earlier) if (answer := min(earlier[s], unmet.offends(s)))}
        reported = frozenset(causes.keys() & (history.reported - history.softened) if kind in LABELS else ())
        if len(causes) == 1 and not unmet.own and not reported:  # the only explanation left
            causes = dict.fromkeys(causes, YES)
        if reported and (unmet.own is YES or YES in causes.values()):
            causes = {source: answer for source, answer in causes.items() if source not in reported}
        return Blame(unmet, causes, reported)

    def _unmet_in(self, state: State, tool: str, kind: str) -> Unmet:
        branches = self.evaluator.check(state, tool).branches
        gaps = dict.fromkeys(gap for branch in branches for gap in branch.gaps if gap.kind == kind)
        return self._of_gaps(tuple(gaps), self.evaluator.check(self.evaluator.start, tool).raises(kind))

    def _of(self, gaps: tuple[Gap, ...], own: Answer) -> Unmet:
        @cache
        def offends(source: str) -> Answer:
            return agreed(
                max(self.evaluator.blames(source, gap) for gap in gaps if gap.rule is rule)
                for rule in {gap.rule for gap in gaps}
            )

        return Unmet(gaps, own, offends)

    def _state_after(self, history: History) -> State:
        tools = dict.fromkeys(sorted(history.done), NO) | history.sources
        return reduce(self._meet, starmap(self._part, tools.items()), self.evaluator.start)

    def _part_of(self, tool: str, label_arrived: Answer) -> State:
        lattice, result = self.evaluator.lattice, self.evaluator.result(tool)
        return (
            result
            if label_arrived is YES
            else (label_in_doubt if label_arrived else effects_of)(lattice, result)
        )
