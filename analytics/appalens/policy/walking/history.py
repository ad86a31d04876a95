"""Which earlier calls bear on a check. Labels only fall, so each of them can be judged by itself."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.members import Spelling
from appalens.policy.evaluation.recorded import Record, RecordEvaluator
from appalens.policy.evaluation.states import Label, Lattice, State
from appalens.policy.model.answers import MAYBE, YES, Answer, agreed
from appalens.policy.model.audiences import PUBLIC, describe
from appalens.policy.model.policy import Names, Rule
from appalens.policy.walking.steps import Arrival, Ending, Event

T = TypeVar("T")

LABELS = {"trust_floor": "untrusted", "includes": "private"}  # what a gap says of the data


class Trace(NamedTuple):
    """The label or the effects that one call left, as the event log has them."""

    tool: str
    rule: Rule | None  # that decided the call, where only one can have
    call: KnownCall | None
    left: State
    left_under_other: State | None = None  # what it would have left under a second policy


class History(NamedTuple):
    """The calls that ran before a check and that carry a label or an effect.

    Of a call that only telemetry shows, the tool is all that is known.
    """

    read: Names = frozenset()  # in this trajectory, or in its parent before the spawn
    softened: Names = frozenset()  # likewise, but a remedy may have sanitized or withheld the result
    reported: Names = frozenset()  # in a subagent, whose answer may have carried the label
    done: Names = frozenset()  # anywhere in the family, with an effect
    labels: frozenset[Trace] = frozenset()  # those that reached this trajectory
    effects: frozenset[Trace] = frozenset()  # anywhere in the family
    running: tuple[Trace, ...] = ()  # the effects of calls that have not ended

    @property
    def sources(self) -> dict[str, Answer]:
        """Whether the label of each tool's result has reached this trajectory, for calls with no record."""
        in_doubt = dict.fromkeys(sorted(self.softened | self.reported), MAYBE)
        return in_doubt | dict.fromkeys(sorted(self.read), YES)

    @property
    def tools(self) -> Names:
        traces = (*self.labels, *self.effects, *self.running)
        return self.done.union(self.sources, (trace.tool for trace in traces))

    @property
    def calls(self) -> set[tuple[str, KnownCall | None]]:
        """Each call by its tool, and by what is known of it."""
        traces = (*self.labels, *self.effects, *self.running)
        return {(tool, None) for tool in self.done.union(self.sources)} | {
            (each.tool, each.call) for each in traces
        }

    def joined(self, other: History) -> History:
        if other == _EMPTY:
            return self
        read = self.read | other.read
        return History(
            read,
            (self.softened | other.softened) - read,
            (self.reported | other.reported) - read,
            self.done | other.done,
            self.labels | other.labels,
            self.effects | other.effects,
            self.running + other.running,
        )


_EMPTY = History()


class Marking(NamedTuple):
    certain: Answer
    value: str | None  # the rank or the readers, where they are known


class SourceCall(NamedTuple):
    """An earlier call that made a trajectory untrusted or private."""

    tool: str
    label: str  # one of the values of LABELS
    marking: Marking
    only_under_other: bool  # it is the second policy that labels it
    call: KnownCall | None


class HistoryWalker:
    """A walker that gives the history before each check, for the tools that either policy marks."""

    start = _EMPTY

    def __init__(self, evaluator: Evaluator, other: Evaluator | None = None) -> None:
        self._evaluators = [evaluator, other] if other else [evaluator]
        spelling = Spelling(*(each.policy for each in self._evaluators))
        self.own = RecordEvaluator(evaluator, spelling)
        self.other = RecordEvaluator(other, spelling) if other else None
        self._adds, self._left = cache(self._added_by), cache(self._left_by)
        self._sources_of_tool, self._sources_of_trace = cache(self._of_tool), cache(self._of_trace)

    def step(self, state: History, event: Event) -> tuple[History, History]:
        return state.joined(self._adds(event)), state

    def hear(self, state: History, event: Event, result: History, from_subagent: bool) -> History:
        added = self._adds(event)
        reported = added.read | added.softened if from_subagent else frozenset()
        return state.joined(History(reported=reported, done=added.done, running=added.running))

    def end(self, state: History, event: Event, result: History, ending: Ending, is_own: bool) -> History:
        if ending.closes:
            for trace in self._adds(event).running:
                state = state._replace(running=without_one(state.running, trace))
        left = self._left(event, ending)
        return state.joined(left if is_own else History(effects=left.effects))

    def receive(self, state: History, arrival: Arrival, sender: History | None) -> History:
        arrived = self.own.state(arrival.label)
        if sender is not None:
            traces = sender.labels - state.labels
            if arrival.softened:
                traces = frozenset(_cleaned(trace, arrived.best) for trace in traces)
            return state.joined(History(labels=traces))
        if arrival.tool is None:
            return state
        label = Trace(arrival.tool, None, None, arrived)
        return state.joined(self._with(label, self.own.state(None, arrival.effects)))

    def sources(self, history: History) -> Iterator[SourceCall]:
        for tool, reached in history.sources.items():
            yield from self._sources_of_tool(tool, reached)
        for trace in sorted(history.labels, key=lambda trace: trace.tool):
            yield from self._sources_of_trace(trace)

    def labels_left(self, event: Event, ending: Ending | None) -> dict[str, Answer]:
        """The labels that one call gives its trajectory."""
        left = self._left(event, ending) if ending else self._adds(event)
        return {source.label: source.marking.certain for source in self.sources(left)}

    def _of_tool(self, tool: str, reached: Answer) -> list[SourceCall]:
        other = self.other.evaluator.result(tool) if self.other else None
        found = self._of_trace(Trace(tool, None, None, self.own.evaluator.result(tool), other))
        return [
            source._replace(marking=Marking(min(reached, source.marking.certain), source.marking.value))
            for source in found
        ]

    def _of_trace(self, trace: Trace) -> list[SourceCall]:
        own = markings(self.own.lattice, trace.left)
        found = [SourceCall(trace.tool, label, marking, False, trace.call) for label, marking in own.items()]
        if self.other and trace.left_under_other:
            for label, marking in markings(self.other.lattice, trace.left_under_other).items():
                if label not in own:
                    found.append(SourceCall(trace.tool, label, marking, True, trace.call))
        return found

    def _added_by(self, event: Event) -> History:
        if not event.ran:
            return _EMPTY
        if event.record:
            effects = self.own.lattice.effects_only(_result(self.own, event.tool, event.record))
            if event.foreign or not effects.possible_effects:
                return _EMPTY
            return History(running=(Trace(event.tool, self._rule(event), event.record.call, effects),))
        tool, results = (
            frozenset({event.tool}),
            [(each, each.result(event.tool)) for each in self._evaluators],
        )
        added = _EMPTY
        if any(markings(each.lattice, result) for each, result in results):
            is_softened = event.remedied and may_soften(self.own.evaluator, event.tool)
            added = History(softened=tool) if is_softened else History(read=tool)
        if any(result.possible_effects for _, result in results):
            added = added._replace(done=tool)
        return added

    def _left_by(self, event: Event, ending: Ending) -> History:
        record, other = event.record, None
        if record and self.other and ending.label and not event.foreign:
            other = _result(self.other, event.tool, record).label_only()
            if ending.softened:
                other = label_in_doubt(self.other.lattice, other)
        call = record.call if record else None
        label = Trace(event.tool, self._rule(event), call, self.own.state(ending.label), other)
        return self._with(label, self.own.state(None, ending.effects))

    def _with(self, label: Trace, effects: State) -> History:
        added = _EMPTY
        if self._sources_of_trace(label):
            added = History(labels=frozenset({label}))
        if effects.effects:
            added = added._replace(effects=frozenset({Trace(label.tool, label.rule, label.call, effects)}))
        return added

    def _rule(self, event: Event) -> Rule | None:
        if event.record is None or event.foreign:
            return None
        rules = {branch.rule for branch in self.own.as_recorded(event.tool, event.record)}
        written = {self.own.written(rule) for rule in rules if rule}
        return written.pop() if len(written) == 1 else None


def _result(evaluator: RecordEvaluator, tool: str, record: Record) -> State:
    """What the call leaves if it succeeds, under whichever rule may decide it."""
    branches = evaluator.branches(evaluator.lattice.top, tool, record)
    results = [evaluator.result(branch.rule, record) for branch in branches if branch.rule]
    return evaluator.lattice.join(*results, doubt="selector") if results else evaluator.lattice.top


def _cleaned(trace: Trace, arrived: Label) -> Trace:
    """What is left of a subagent's read in an answer that a sanitizer gave this label."""
    read = trace.left.best
    label = Label(max(read.trust, arrived.trust), arrived.audience if read.audience else PUBLIC)
    return trace._replace(left=State(label, label), left_under_other=None)


def without_one(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    rest = list(items)
    if item in rest:
        rest.remove(item)
    return tuple(rest)


def may_soften(evaluator: Evaluator, tool: str) -> bool:
    """Whether a remedy could have let this tool run without its whole label."""
    policy = evaluator.policy
    if not policy.confines(tool):
        return False
    sanitizers = [each for each in policy.sanitizers.values() if "tool_output" in each.on]
    if any(each.serves(rule) for each in sanitizers for rule in policy.candidates(tool)):
        return True
    can_withhold = any(release.withholds_results for release in policy.releases)
    return can_withhold and bool(evaluator.result(tool).possible_effects)


def label_in_doubt(lattice: Lattice, state: State) -> State:
    """`state` with its effects, and with a label that may or may not have arrived."""
    return lattice.join(state, effects_of(lattice, state), doubt="remedy")


def effects_of(lattice: Lattice, state: State) -> State:
    """`state` without its label, and without the doubts about that."""
    return lattice.meet(lattice.top, lattice.effects_only(state))


def markings(lattice: Lattice, result: State) -> dict[str, Marking]:
    """Whether a result is untrusted, private, or both."""
    best, worst, highest = result.best, result.worst, lattice.top.best.trust
    rank = lattice.policy.trust_chain[best.trust] if best.trust == worst.trust else None
    readers = " and ".join(sorted(map(describe, best.audience))) if best.audience == worst.audience else None
    found = {
        "untrusted": Marking(agreed([best.trust < highest, worst.trust < highest]), rank),
        "private": Marking(agreed([bool(best.audience), bool(worst.audience)]), readers),
    }
    return {label: marking for label, marking in found.items() if marking.certain}
