"""What an edit opens. This is the one place that answers it, for made-up calls and for recorded ones.

A flow is a call, by itself or after the result of another was admitted. The guards' search finds how far the
flow gets under each policy, and it is opened if it gets further under the new one. So every opened flow has a
witness: the calls that the search ran.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

from appalens.policy.comparison.cases import Case, cases_of, successions, with_answers
from appalens.policy.comparison.sameness import annotation_inputs, same_surroundings
from appalens.policy.config import Guard
from appalens.policy.evaluation.decisions import Passage, Reach
from appalens.policy.evaluation.evaluate import Evaluator, accepts_arguments
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.members import Spelling
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.examples import arguments_naming_audiences
from appalens.policy.guards.kinds import CallKind, ways_to_match
from appalens.policy.guards.patterns import Role, all_patterns, patterns_of, tools_of
from appalens.policy.guards.runs import Run
from appalens.policy.guards.search import Path, Search, TooManyPositionsError, relevant
from appalens.policy.guards.verify import least_passage, readings_for, runner_of, with_trusted_annotator
from appalens.policy.loading.readings import ReadingPair, paired_readings
from appalens.policy.model.answers import MAYBE, NO, YES
from appalens.policy.model.policy import Names, Policy, Rule
from appalens.policy.walking.history import LABELS, markings

WAYS = ("runs", "may_run", "with_remedy")
_SOURCE_ROLES = (Role.AFTER, Role.ALSO_AFTER)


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


class RecordedEnd(NamedTuple):
    """The source or the sink of a recorded flow."""

    tool: str
    call: KnownCall | None = None  # None where only the tool is known


class _Rise(NamedTuple):
    before: Passage
    after: Passage
    is_certain: bool  # the new policy certainly lets it get that far
    is_new: bool  # and the old one certainly did not
    was_possible: bool = False


class _Reaches(NamedTuple):
    """How far a flow gets. Each is compared by itself, so that a long way round hides no new short one."""

    at_once: Reach  # with no other call before it
    unsanitized: Reach  # after whatever calls clear its requirements
    in_any_way: Reach  # also with the source's result sanitized


class _Limits(NamedTuple):
    """What a guard does not count as a way past it."""

    least_passage: Passage = Passage.PERSON
    trusted: Names = frozenset()


class _Side:
    """How far flows get under one reading of one policy. Calls with the same contract are searched once."""

    def __init__(self, policy: Policy, calls: Callable[[], Sequence[CallKind | None]]) -> None:
        self.policy, self.runner = policy, runner_of(policy)
        # The calls that may be made first, to clear a requirement.
        self.helpers = cache(lambda: list(filter(None, dict.fromkeys(map(self.alike, calls())))))
        self._examples: dict[object, CallKind] = {}
        self.alike = cache(self._first_alike)
        self.reach, self._in_role = cache(self._reach), cache(_in_role)

    def _first_alike(self, call: CallKind | None) -> CallKind | None:
        """The call that stands for all with this one's contract. None if it is refused outright."""
        if call is None or not accepts_arguments(call.rule, call.arguments):
            return None
        names = sorted(arguments_naming_audiences(self.policy, call.rule))
        audiences = [repr(call.arguments.get(name)) for name in names] if call.arguments else []
        key = (call.rule.contract, self.policy.confines(call.tool), *audiences)
        return self._examples.setdefault(key, call)

    def needs_helpers(self, call: CallKind | None) -> bool:
        found = relevant(self.runner, [call] if call else [], self.helpers)
        return bool(found.wanted_effects or found.narrowing_helps)

    def _reach(self, calls: tuple[CallKind | None, ...], limits: _Limits) -> _Reaches:
        """Of the last call, after the others."""
        try:
            possible = self.paths(calls, limits, certainly=False)
            certain = self.paths(calls, limits, certainly=True) if possible else []
        except TooManyPositionsError:
            unknown = Reach(Passage.REFUSED, Passage.RUNS)
            return _Reaches(unknown, unknown, unknown)

        def reach(counts: Callable[[Path], bool]) -> Reach:
            passages = ([path.passage for path in paths if counts(path)] for paths in (certain, possible))
            return Reach(*(max(each, default=Passage.REFUSED) for each in passages))

        return _Reaches(
            at_once=reach(lambda path: not path.is_sanitized and len(path.runs) == len(calls)),
            unsanitized=reach(lambda path: not path.is_sanitized),
            in_any_way=reach(lambda path: True),
        )

    def paths(self, calls: Sequence[CallKind | None], limits: _Limits, *, certainly: bool) -> list[Path]:
        if None in calls:
            return []
        roles = [*_SOURCE_ROLES[: len(calls) - 1], Role.NEVER]
        named = [self._in_role(call, role) for call, role in zip(calls, roles, strict=True)]
        search = Search(
            self.runner,
            relevant(self.runner, named, self.helpers),
            sources=frozenset(roles[:-1]),
            at_least=YES if certainly else MAYBE,
            with_subagents=self.runner.spawns is not NO,
            least_passage=limits.least_passage,
            trusted=limits.trusted,
        )
        found = []
        for path in search.paths():
            found.append(path)
            if path.passage is Passage.RUNS:
                break
        return found


def _without_silent_authorities(pair: ReadingPair) -> Policy:
    """The old policy without the authorities that never answered, and that the edit binds or removes."""

    def unbound(policy: Policy) -> set[str]:
        return {name for name, each in policy.authorities.items() if not each.builtin}

    silent = set() if pair.old.hosted else unbound(pair.old) - unbound(pair.new)
    kept = {name: each for name, each in pair.old.authorities.items() if name not in silent}
    return replace(pair.old, authorities=kept) if silent else pair.old


def _in_role(call: CallKind, role: Role) -> CallKind:
    return replace(call, roles=frozenset({role}))


class _Reading:
    """Both policies, as one runtime reads them."""

    def __init__(self, pair: ReadingPair) -> None:
        self.pair = pair
        self.old = _Side(_without_silent_authorities(pair), lambda: [case.old for case in self.every_case()])
        self.new = _Side(pair.new, lambda: [case.new for case in self.every_case()])
        self.cases = cache(lambda tool, patterns=(): list(cases_of(pair, tool, patterns)))
        self._same_surroundings = cache(partial(same_surroundings, *pair))
        self.is_untouched = cache(self._is_untouched)

    def every_case(self) -> list[Case]:
        return [case for tool in tools_of(self.pair) for case in self.cases(tool)]

    def alike(self, case: Case) -> Case:
        return Case("", self.old.alike(case.old), self.new.alike(case.new), case.is_real)

    def grouped(self, cases: Iterable[Case]) -> dict[Case, list[Case]]:
        groups: dict[Case, list[Case]] = {}
        for case in cases:
            groups.setdefault(self.alike(case), []).append(case)
        return groups

    def _is_untouched(self, case: Case) -> bool:
        """Whether the edit can have no bearing on the call, as long as the state is the same."""
        old, new = case.old, case.new
        if not (old and new):
            return old is None and new is None
        requires = new.rule.requires
        for_labels = not (new.rule.annotator or requires.prior or requires.no_prior or requires.attention)
        return (
            self._same_surroundings(for_labels=for_labels)
            and self.old.runner.spawns is self.new.runner.spawns
            and old.rule.contract == new.rule.contract
            and self.pair.old.confines(old.tool) is self.pair.new.confines(new.tool)
            and annotation_inputs(self.pair.old, old.rule) == annotation_inputs(self.pair.new, new.rule)
            and not self.new.needs_helpers(new)
        )

    def rise(self, cases: Sequence[Case], limits: _Limits) -> _Rise | None:
        """How much further the last case gets after the others. Each must come from `alike`."""
        if all(map(self.is_untouched, cases)):
            return None
        after = self.new.reach(tuple(case.new for case in cases), limits)
        if after.in_any_way.possible is Passage.REFUSED:
            return None
        before = self.old.reach(tuple(case.old for case in cases), limits)
        for was, now in zip(before, after, strict=True):
            if now.certain > was.certain:
                is_real = all(case.is_real for case in cases)
                is_new = now.certain > was.possible
                return _Rise(was.certain, now.certain, is_real, is_new, was_possible=not is_new)
            if now.possible > was.possible:
                return _Rise(was.possible, now.possible, is_certain=False, is_new=False)
        return None

    def labels(self, source: Case, sink: Case | None = None) -> list[str | None]:
        """What the source's result is. Where the old policy held only one label against `sink`, that one."""
        for side, call in ((self.old, source.old), (self.new, source.new)):
            if call and (found := list(markings(side.runner.lattice, side.runner.result(call)))):
                break
        else:
            return [None]
        if sink and sink.old and source.old:
            runner = self.old.runner
            state = runner.lattice.meet(runner.start, runner.result(source.old))
            gaps = runner.check(state, sink.old).gaps
            blamed = {LABELS[gap.kind] for gap in gaps if gap.kind in LABELS}
            found = [label for label in found if label in blamed] or found
        return list(found)

    def leaves_effects(self, case: Case) -> bool:
        return any(call.rule.effects for call in (case.old, case.new) if call)

    def flows(self, sources: Sequence[Case], sinks: Sequence[Case]) -> Iterator[tuple[Opened, _Witness]]:
        """The sinks by themselves, and after each source that leaves a label or an effect."""
        source_groups = self.grouped(sources)
        labelled = {source for source in source_groups if self.labels(source) != [None]}
        for sink, sink_cases in self.grouped(sinks).items():
            alone = self.rise([sink], _Limits())
            if alone:
                yield from self._each([], sink_cases, None, alone)
            for source, source_cases in source_groups.items():
                matters = source in labelled or (self.leaves_effects(source) and not alone)
                if matters and (rise := self.rise([source, sink], _Limits())):
                    for label in self.labels(source, sink):
                        yield from self._each([source_cases], sink_cases, label, rise)

    def _each(
        self, sources: list[list[Case]], sinks: list[Case], label: str | None, rise: _Rise
    ) -> Iterator[tuple[Opened, _Witness]]:
        one_for_each_tool = [
            list({case.tool: case for case in reversed(group)}.values()) for group in (*sources, sinks)
        ]
        for cases in product(*one_for_each_tool):
            source = cases[0].tool if sources else None
            flow = Opened(
                source, cases[-1].tool, label, rise.before, rise.after, rise.is_certain, rise.was_possible
            )
            yield flow, _Witness(self, cases, rise.after, _Limits())

    def ways_past(self, guard: Guard) -> Iterator[tuple[Opened, _Witness]]:
        patterns, limits = patterns_of(guard), _Limits(least_passage(guard), frozenset(guard.trusting))
        groups = [self.grouped(self._cases_on(guard, role)) for role in patterns]
        for chosen in product(*groups):
            if rise := self.rise(chosen, limits):
                members = [group[case] for group, case in zip(groups, chosen, strict=True)]
                for flow, witness in self._each(members[:-1], members[-1], None, rise):
                    yield flow, witness._replace(limits=limits)

    def _cases_on(self, guard: Guard, role: Role) -> Iterator[Case]:
        def as_trusted(policy: Policy, call: CallKind | None) -> CallKind | None:
            return call and with_trusted_annotator(policy, guard, _in_role(call, role))

        for tool in tools_of(self.pair, all_patterns(guard)):
            for roles, patterns in ways_to_match(tool, {role: patterns_of(guard)[role]}):
                for case in self.cases(tool, patterns) if roles else ():
                    if case.new and case.new.rule.annotator in guard.trusting:
                        yield case._replace(
                            old=as_trusted(self.pair.old, case.old), new=as_trusted(self.pair.new, case.new)
                        )
                    else:
                        trusted = case._replace(old=as_trusted(self.pair.old, case.old))
                        yield from with_answers(self.pair, trusted, as_source=role is not Role.NEVER)

    @cached_property
    def _with_records(self) -> tuple[RecordEvaluator, RecordEvaluator]:
        spelling = Spelling(*self.pair)
        old, new = (RecordEvaluator(Evaluator(policy), spelling) for policy in self.pair)
        return old, new

    def recorded_cases(self, end: RecordedEnd) -> list[Case]:
        """The cases that a recorded call can be. Its annotator's answer holds if the same is asked of it."""
        tool, call = end
        if call is None:
            return self.cases(tool)
        old, new = self._with_records
        olds, news = ({choice.rule for choice in each.choices(tool, call)} for each in (old, new))

        def resolved(evaluator: RecordEvaluator, rule: Rule | None, known: KnownCall) -> CallKind | None:
            try:
                return CallKind(tool, evaluator.resolved(rule, known)) if rule else None
            except ValueError:  # its arguments name no audience
                return None

        found = []
        for was, now in successions(*self.pair, tool, self.pair.old.release, self.pair.new.release):
            if was in olds and now in news:
                is_asked_alike = (
                    was
                    and now
                    and (annotation_inputs(self.pair.old, was) == annotation_inputs(self.pair.new, now))
                )
                known = call if is_asked_alike else call._replace(answer=None)
                found.append(Case(tool, resolved(old, was, call), resolved(new, now, known)))
        return found


class _Witness(NamedTuple):
    reading: _Reading
    cases: Sequence[Case]
    passage: Passage
    limits: _Limits

    def runs(self) -> tuple[Run, ...]:
        calls = [case.new for case in self.cases]
        try:
            for certainly in (True, False):
                paths = self.reading.new.paths(calls, self.limits, certainly=certainly)
                reaching = [path for path in paths if path.passage >= self.passage]
                if reaching:
                    return min(reaching, key=lambda path: path.is_sanitized).runs
        except TooManyPositionsError:
            pass
        return ()


class Openings:
    """What `new` lets through that `old` did not, under any runtime that may read the two."""

    def __init__(self, old: Policy, new: Policy) -> None:
        self.old, self.new = old, new
        self._reading = cache(_Reading)
        self._witnesses: dict[Opened, _Witness] = {}
        self._recorded_cases = cache(_Reading.recorded_cases)
        self.witness, self.past = cache(self._witness), cache(self._past)
        self.between, self.is_new = cache(self._between), cache(self._is_new)

    @cached_property
    def _readings(self) -> list[_Reading]:
        return [self._reading(pair) for pair in paired_readings(self.old, self.new)]

    @cached_property
    def flows(self) -> list[Opened]:
        """Told from the two texts alone."""
        return self.into(())

    def into(self, tools: Collection[str]) -> list[Opened]:
        """The flows with one of these tools as their sink or, if there is none, with any."""
        by_reading = []
        for reading in self._readings:
            cases = reading.every_case()
            sources = [each for case in cases for each in with_answers(reading.pair, case, as_source=True)]
            cases = [case for case in cases if not tools or case.tool in tools]
            sinks = [each for case in cases for each in with_answers(reading.pair, case, as_source=False)]
            by_reading.append(reading.flows(sources, sinks))
        return self._merged(by_reading)

    def _past(self, guard: Guard) -> list[Opened]:
        """The new ways to do what the guard forbids."""
        pairs = readings_for(self.old, self.new, guard)
        return self._merged([self._reading(pair).ways_past(guard) for pair in pairs])

    def _witness(self, flow: Opened) -> tuple[Run, ...]:
        """Calls that take the flow under the new policy. Empty if there were too many states to search."""
        return self._witnesses[flow].runs()

    def _between(self, source: RecordedEnd | None, sink: RecordedEnd) -> list[Opened]:
        """The flow of two recorded calls, or of one, with each of its labels, if it may be opened."""
        by_reading = []
        for reading in self._readings:
            sources = self._recorded_cases(reading, source) if source else []
            found = reading.flows(sources, self._recorded_cases(reading, sink))
            by_reading.append([each for each in found if bool(each[0].source) == bool(source)])
        return self._merged(by_reading)

    def _is_new(self, source: RecordedEnd | None, sink: RecordedEnd) -> bool | None:
        """Whether a recorded flow is one that the edit opened. None if that hangs on something unknown."""
        rises = list(self._rises(source, sink))
        if not any(rises):
            return False
        return True if all(rise and rise.is_new for rise in rises) else None

    def _rises(self, source: RecordedEnd | None, sink: RecordedEnd) -> Iterator[_Rise | None]:
        """One for each case that the calls can be, under each reading."""
        for reading in self._readings:
            ends = [reading.grouped(self._recorded_cases(reading, end)) for end in (source, sink) if end]
            yield from (reading.rise(cases, _Limits()) for cases in product(*ends))

    def _merged(self, by_reading: Sequence[Iterable[tuple[Opened, _Witness]]]) -> list[Opened]:
        """One row for each source, sink and label: the one that gets furthest."""
        best: dict[tuple[str | None, ...], tuple[Opened, _Witness]] = {}
        sure_under: dict[object, set[int]] = {}
        for number, found in enumerate(by_reading):
            for flow, witness in found:
                key: tuple[str | None, ...] = (*flow.ends, flow.label)
                if key not in best or _strength(flow) > _strength(best[key][0]):
                    best[key] = flow, witness
                if flow.is_certain:
                    sure_under.setdefault((key, flow.after), set()).add(number)
        flows = []
        for key, (flow, witness) in best.items():
            is_certain = len(sure_under.get((key, flow.after), ())) == len(by_reading)
            flows.append(flow._replace(is_certain=is_certain))
            self._witnesses.setdefault(flows[-1], witness)
        return sorted(
            flows,
            key=lambda flow: (
                flow.was_possible,
                WAYS.index(flow.now),
                not flow.is_certain,
                flow.sink,
                flow.source or "",
                flow.label or "",
            ),
        )


def _strength(flow: Opened) -> tuple[bool, Passage, bool, int]:
    return flow.is_certain, flow.after, not flow.was_possible, -flow.before
