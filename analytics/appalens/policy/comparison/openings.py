"""What an edit opens. This is the one place that answers it, for made-up calls and for recorded ones.

A flow is a call, by itself or after the result of another was admitted. The guards' search finds how far the
flow gets under each policy, and it is opened if it gets further under the new one. So every opened flow has a
witness: the calls that the search ran.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

from appalens.policy.comparison.cases import Case, RecordedEnd
from appalens.policy.comparison.rises import Reading, Rise
from appalens.policy.config import Guard
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.guards.limits import Limits
from appalens.policy.guards.patterns import Role, patterns_of
from appalens.policy.guards.runs import Run
from appalens.policy.guards.verify import readings_for
from appalens.policy.loading.readings import paired_readings
from appalens.policy.model.policy import Policy

WAYS = ("runs", "may_run", "with_remedy")


class Opened(NamedTuple):
    """Calls of `sink` that get further than before: after `source` or, if that is None, by themselves."""

    source: str | None
    sink: str
    label: str | None  # what the source's result is, by the old policy if that labels it
    before: Passage
    after: Passage
    is_certain: bool  # False where it hangs on an annotator, on members, or on the version or the host
    was_possible: bool = False  # the old policy may have let it get as far, as where an annotator decided

    def __str__(self) -> str:
        return f"{self.source} → {self.sink}" if self.source else self.sink

    @property
    def now(self) -> str:
        """One of WAYS."""
        if self.after < Passage.RUNS:
            return "with_remedy"
        return "runs" if self.is_certain else "may_run"

    @property
    def ends(self) -> tuple[str | None, str]:
        return self.source, self.sink


_Witness = Callable[[], tuple[Run, ...]]
_Found = tuple[Opened, _Witness]


class Openings:
    """What `new` lets through that `old` did not, under any runtime that may read the two."""

    def __init__(self, old: Policy, new: Policy) -> None:
        self.old, self.new = old, new
        self._reading = cache(Reading)
        self._witnesses: dict[Opened, _Witness] = {}
        self.witness = cache(self._witness)
        self.past, self.may_open = cache(self._past), cache(self._may_open)
        self.between, self.is_new = cache(self._between), cache(self._is_new)

    @cached_property
    def _readings(self) -> list[Reading]:
        return [self._reading(pair) for pair in paired_readings(self.old, self.new)]

    @cached_property
    def flows(self) -> list[Opened]:
        """Told from the two texts alone."""
        return self.into(())

    def into(self, tools: Collection[str]) -> list[Opened]:
        """The flows with one of these tools as their sink or, if there is none, with any."""
        by_reading = []
        for reading in self._readings:
            cases, with_answers = reading.cases.of_all_tools(), reading.cases.with_answers
            sources = [each for case in cases for each in with_answers(case, as_source=True)]
            cases = [case for case in cases if not tools or case.tool in tools]
            sinks = [each for case in cases for each in with_answers(case, as_source=False)]
            by_reading.append(_flows(reading, sources, sinks))
        return self._merged(by_reading)

    def _past(self, guard: Guard) -> list[Opened]:
        """The new ways to do what the guard forbids."""
        pairs = readings_for(self.old, self.new, guard)
        return self._merged([_ways_past(self._reading(pair), guard) for pair in pairs])

    def _may_open(self, guard: Guard) -> bool:
        """Whether there may be a new way past the guard, even one that cannot be told from an old one."""
        return any(
            reading.may_rise(cases, Limits.of(guard))
            for reading in map(self._reading, readings_for(self.old, self.new, guard))
            for cases, _ in _forbidden_flows(reading, guard)
        )

    def _witness(self, flow: Opened) -> tuple[Run, ...]:
        """Calls that take the flow under the new policy. Empty if there were too many states to search."""
        return self._witnesses[flow]()

    def _between(self, source: RecordedEnd | None, sink: RecordedEnd) -> list[Opened]:
        """The flow of two recorded calls, or of one, with each of its labels, if it may be opened."""
        by_reading = []
        for reading in self._readings:
            sources = reading.cases.recorded(source) if source else []
            found = _flows(reading, sources, reading.cases.recorded(sink))
            by_reading.append([each for each in found if bool(each[0].source) == bool(source)])
        return self._merged(by_reading)

    def _is_new(self, source: RecordedEnd, sink: RecordedEnd) -> bool | None:
        """Whether a recorded flow is one that the edit opened. None if that hangs on something unknown."""
        rises = []
        for reading in self._readings:
            ends = [reading.grouped(reading.cases.recorded(end)) for end in (source, sink)]
            rises += [reading.rise(cases, Limits()) for cases in product(*ends)]
        if not any(rises):
            return False
        return True if all(rise and rise.is_new for rise in rises) else None

    def _merged(self, by_reading: Sequence[Iterable[_Found]]) -> list[Opened]:
        """One row for each source, sink and label: the one that gets furthest."""
        best: dict[object, _Found] = {}
        sure_under: dict[object, set[int]] = {}
        for number, found in enumerate(by_reading):
            for flow, witness in found:
                key: object = (flow.ends, flow.label)
                if key not in best or _strength(flow) > _strength(best[key][0]):
                    best[key] = flow, witness
                if flow.is_certain:
                    sure_under.setdefault((key, flow.after), set()).add(number)
        flows = []
        for key, (flow, witness) in best.items():
            is_certain = len(sure_under.get((key, flow.after), ())) == len(by_reading)
            flows.append(flow._replace(is_certain=is_certain))
            self._witnesses.setdefault(flows[-1], witness)
        return sorted(flows, key=_order)


def _flows(reading: Reading, sources: Sequence[Case], sinks: Sequence[Case]) -> Iterator[_Found]:
    """The sinks by themselves, and after each source that leaves a label or an effect."""
    limits, source_groups = Limits(), reading.grouped(sources)
    labelled = set(filter(reading.labels, source_groups))
    for sink, sink_cases in reading.grouped(sinks).items():
        if alone := reading.rise([sink], limits):
            yield from _for_each_tool(reading, [sink_cases], alone, limits)
        for source, source_cases in source_groups.items():
            matters = source in labelled or (not alone and _leaves_effects(source))
            if matters and (rise := reading.rise([source, sink], limits)):
                labels: Sequence[str | None] = reading.labels(source, sink)
                for label in labels or [None]:
                    yield from _for_each_tool(reading, [source_cases, sink_cases], rise, limits, label)


def _leaves_effects(case: Case) -> bool:
    return any(call.rule.effects for call in (case.old, case.new) if call)


def _ways_past(reading: Reading, guard: Guard) -> Iterator[_Found]:
    limits = Limits.of(guard)
    for chosen, members in _forbidden_flows(reading, guard):
        if rise := reading.rise(chosen, limits):
            yield from _for_each_tool(reading, members, rise, limits)


def _forbidden_flows(reading: Reading, guard: Guard) -> Iterator[tuple[Sequence[Case], list[list[Case]]]]:
    """Each as its sources and its sink, and as the cases that those stand for."""
    shapes = [[{role} for role in patterns_of(guard)]]
    if guard.also_after:  # one call can be both sources, even if it cannot run twice
        shapes.append([{Role.AFTER, Role.ALSO_AFTER}, {Role.NEVER}])
    for shape in shapes:
        groups = [reading.grouped(reading.cases.on_lists(guard, lists)) for lists in shape]
        for chosen in product(*groups):
            yield chosen, [group[case] for group, case in zip(groups, chosen, strict=True)]


def _for_each_tool(
    reading: Reading, groups: list[list[Case]], rise: Rise, limits: Limits, label: str | None = None
) -> Iterator[_Found]:
    """The flows through these groups of cases, of which the last holds the sinks."""
    first_of_each_tool = [{case.tool: case for case in reversed(group)}.values() for group in groups]
    for cases in product(*first_of_each_tool):
        source, sink = cases[0].tool if len(cases) > 1 else None, cases[-1].tool
        flow = Opened(source, sink, label, rise.before, rise.after, rise.is_certain, rise.was_possible)
        yield flow, partial(reading.new.witness, tuple(case.new for case in cases), limits, rise.after)


def _strength(flow: Opened) -> tuple[bool, Passage, bool, int]:
    return flow.is_certain, flow.after, not flow.was_possible, -flow.before


def _order(flow: Opened) -> tuple[object, ...]:
    names = flow.sink, flow.source or "", flow.label or ""
    return flow.was_possible, WAYS.index(flow.now), not flow.is_certain, names
