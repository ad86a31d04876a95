"""How much further a flow gets after an edit, by the guards' search under each of the two policies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from appalens.policy.comparison.cases import Case, Cases
from appalens.policy.comparison.sameness import annotation_inputs, same_surroundings
from appalens.policy.evaluation.decisions import Passage, Reach
from appalens.policy.evaluation.evaluate import accepts_arguments
from appalens.policy.examples import arguments_naming_audiences
from appalens.policy.guards.kinds import CallKind
from appalens.policy.guards.limits import Limits
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.runs import Run, runner_of
from appalens.policy.guards.search import Path, Search, TooManyPositionsError, relevant
from appalens.policy.loading.readings import ReadingPair
from appalens.policy.model.answers import MAYBE, YES, Answer
from appalens.policy.model.policy import Policy
from appalens.policy.walking.history import LABELS, markings

Flow = tuple[CallKind | None, ...]  # the sources and then the sink. None is a call that is refused outright

_SOURCE_ROLES = (Role.AFTER, Role.ALSO_AFTER)


class Rise(NamedTuple):
    before: Passage
    after: Passage
    is_certain: bool = False  # the new policy certainly lets it get that far
    is_new: bool = False  # and the old one certainly did not
    was_possible: bool = False


class _Reaches(NamedTuple):
    """How far a flow gets. Each is compared by itself, so that a long way round hides no new short one."""

    at_once: Reach  # with no other call before it
    unsanitized: Reach  # after whatever calls clear its requirements
    without_subagents: Reach  # also with the source's result sanitized
    in_any_way: Reach


class _Side:
    """How far flows get under one reading of one policy. Calls with the same contract are searched once."""

    def __init__(self, policy: Policy, calls: Callable[[], Sequence[CallKind | None]]) -> None:
        self.policy, self.runner = policy, runner_of(policy)
        # The calls that may be made first, to clear a requirement.
        self._helpers = cache(lambda: list(filter(None, dict.fromkeys(map(self.alike, calls())))))
        self._examples: dict[object, CallKind] = {}
        self.alike, self.reach = cache(self._first_alike), cache(self._reach)
        self._in_role = cache(lambda call, role: replace(call, roles=frozenset({role})))

    def _first_alike(self, call: CallKind | None) -> CallKind | None:
        """The call that stands for all with this one's contract. None if it is refused outright."""
        if call is None or not accepts_arguments(call.rule, call.arguments):
            return None
        assert not call.roles, "as a helper, it would pass for the source or the sink of another flow"
        names = sorted(arguments_naming_audiences(self.policy, call.rule))
        audiences = [repr(call.arguments.get(name)) for name in names] if call.arguments else []
        key = (call.rule.contract, self.policy.confines(call.tool), *audiences)
        return self._examples.setdefault(key, call)

    def needs_helpers(self, call: CallKind) -> bool:
        found = relevant(self.runner, [call], self._helpers)
        return bool(found.wanted_effects or found.narrowing_helps)

    def witness(self, flow: Flow, limits: Limits, passage: Passage) -> tuple[Run, ...]:
        """Calls with which the flow gets that far. Empty if there were too many states to search."""
        with suppress(TooManyPositionsError):
            for at_least in (YES, MAYBE):
                paths = self._paths(flow, limits, at_least)
                if reaching := [path for path in paths if path.passage >= passage]:
                    return min(reaching, key=lambda path: path.is_sanitized).runs
        return ()

    def _reach(self, flow: Flow, limits: Limits) -> _Reaches:
        try:
            possible = self._paths(flow, limits, MAYBE)
            certain = self._paths(flow, limits, YES) if possible else []
        except TooManyPositionsError:
            unknown = Reach(Passage.REFUSED, Passage.RUNS)
            return _Reaches(unknown, unknown, unknown, unknown)

        def reach(counts: Callable[[Path], bool]) -> Reach:
            passages = ([path.passage for path in paths if counts(path)] for paths in (certain, possible))
            return Reach(*(max(each, default=Passage.REFUSED) for each in passages))

        return _Reaches(
            at_once=reach(lambda path: not path.is_sanitized and len(path.runs) == len(flow)),
            unsanitized=reach(lambda path: not path.is_sanitized),
            without_subagents=reach(lambda path: not any(run.subagent for run in path.runs)),
            in_any_way=reach(lambda path: True),
        )

    def _paths(self, flow: Flow, limits: Limits, at_least: Answer) -> list[Path]:
        """Up to the first on which the sink needs no help."""
        if None in flow:
            return []
        sources = _SOURCE_ROLES[: len(flow) - 1]
        named = list(map(self._in_role, flow, [*sources, Role.NEVER]))
        calls = relevant(self.runner, named, self._helpers)
        found = []
        for path in Search(self.runner, calls, frozenset(sources), limits, at_least).paths():
            found.append(path)
            if path.passage is Passage.RUNS:
                break
        return found


class Reading:
    """Both policies, as one runtime reads them."""

    def __init__(self, pair: ReadingPair) -> None:
        self.pair, self.cases = pair, Cases(pair)
        every_case = self.cases.of_all_tools
        self.old = _Side(without_silent_authorities(*pair), lambda: [case.old for case in every_case()])
        self.new = _Side(pair.new, lambda: [case.new for case in every_case()])
        self._same_surroundings = cache(partial(same_surroundings, *pair))
        self._is_untouched = cache(self._cannot_differ)

    def grouped(self, cases: Iterable[Case]) -> dict[Case, list[Case]]:
        """By a case that stands for all those that get as far."""
        groups: dict[Case, list[Case]] = {}
        for case in cases:
            alike = Case("", self.old.alike(case.old), self.new.alike(case.new), case.is_real)
            groups.setdefault(alike, []).append(case)
        return groups

    def rise(self, cases: Sequence[Case], limits: Limits) -> Rise | None:
        """How much further the last case gets after the others. Each must be a key of `grouped`."""
        if all(map(self._is_untouched, cases)):
            return None
        after = self.new.reach(tuple(case.new for case in cases), limits)
        if after.in_any_way.possible is Passage.REFUSED:
            return None
        before = self.old.reach(tuple(case.old for case in cases), limits)
        for was, now in zip(before, after, strict=True):
            if now.certain > was.certain:
                is_real = all(case.is_real for case in cases)
                is_new = now.certain > was.possible
                return Rise(was.certain, now.certain, is_real, is_new, was_possible=not is_new)
            if now.possible > was.possible:
                return Rise(was.possible, now.possible)
        return None

    def may_rise(self, cases: Sequence[Case], limits: Limits) -> bool:
        """Unlike `rise`, this counts a flow that is in doubt under both policies, as by a group's members."""
        if all(map(self._is_untouched, cases)):
            return False
        before = self.old.reach(tuple(case.old for case in cases), limits)
        after = self.new.reach(tuple(case.new for case in cases), limits)
        return any(now.possible > was.certain for was, now in zip(before, after, strict=True))

    def labels(self, source: Case, sink: Case | None = None) -> list[str]:
        """What the source's result is. Where the old policy held only one label against `sink`, that one."""
        for side, call in ((self.old, source.old), (self.new, source.new)):
            if call and (found := list(markings(side.runner.lattice, side.runner.result(call)))):
                break
        else:
            return []
        if sink and sink.old and source.old:
            runner = self.old.runner
            state = runner.lattice.meet(runner.start, runner.result(source.old))
            gaps = runner.check(state, sink.old).gaps
            blamed = {LABELS[gap.kind] for gap in gaps if gap.kind in LABELS}
            return [label for label in found if label in blamed] or found
        return found

    def _cannot_differ(self, case: Case) -> bool:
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


def without_silent_authorities(old: Policy, new: Policy) -> Policy:
    """The old policy without the authorities that never answered, and that the edit binds or removes."""

    def unbound(policy: Policy) -> set[str]:
        return {name for name, each in policy.authorities.items() if not each.builtin}

    silent = set() if old.hosted else unbound(old) - unbound(new)
    kept = {name: each for name, each in old.authorities.items() if name not in silent}
    return replace(old, authorities=kept) if silent else old
