"""A breadth-first search for the sequences of calls that admit some results and then run one more call.

Guards and the comparison of two policies both rest on it. Labels only fall and effects only grow, so an
earlier call helps in three ways at most: it is one of the sources, it records an effect that a helpful call
requires, or a helpful call needs the narrower audience that it leaves. Other calls are left out.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from appalens.policy.evaluation.decisions import Passage
from appalens.policy.evaluation.states import State
from appalens.policy.guards.kinds import CallKind
from appalens.policy.guards.limits import Limits
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.runs import Run, Runner
from appalens.policy.model.answers import MAYBE, YES, Answer
from appalens.policy.model.audiences import Readers
from appalens.policy.model.policy import Names

MOST_POSITIONS = 20_000


class TooManyPositionsError(Exception):
    """The search was given up."""


class Relevant(NamedTuple):
    """The calls that can help."""

    calls: list[CallKind]
    wanted_effects: Names  # that one of the calls requires
    watched_effects: Names  # that one of them requires or excludes, or that its annotator may
    narrowing_helps: bool


class Position(NamedTuple):
    state: State
    missing: frozenset[Role]  # of `after` and `also_after`, those with no result admitted yet
    is_sanitized: bool = False  # one of the admitted results passed a sanitizer


class Path(NamedTuple):
    runs: tuple[Run, ...]  # the last is the call that the search is about
    is_sanitized: bool

    @property
    def passage(self) -> Passage:
        last = self.runs[-1].way.passage
        return min(last, Passage.PROGRAM) if self.is_sanitized else last


@dataclass(frozen=True)
class Search:
    """With `at_least` YES it takes only runs that certainly work, so what it finds is a counterexample.

    With MAYBE it takes all that may, so finding nothing is a proof.
    """

    runner: Runner
    relevant: Relevant
    sources: frozenset[Role]
    limits: Limits
    at_least: Answer = MAYBE
    with_subagents: bool = True  # if the policy lets one start

    def shortest(self) -> tuple[Run, ...] | None:
        return next((path.runs for path in self.paths()), None)

    def paths(self) -> Iterator[Path]:
        """The shortest first. Of several that end in the same position, only the first is followed."""
        start = Position(self.runner.start, self.sources)
        paths: dict[Position, tuple[Run, ...]] = {start: ()}
        waiting = deque([start])
        while waiting:
            position = waiting.popleft()
            if not position.missing:
                for run in self._last_runs(position.state):
                    if run.works >= self.at_least:
                        yield Path((*paths[position], run), position.is_sanitized)
                if not self.relevant.wanted_effects and not self.relevant.narrowing_helps:
                    continue
            if not any(self._last_runs(self.runner.any_future(position.state))):
                continue
            for run in self._runs(position.state):
                reached = self._position_after(position, run)
                if reached not in paths and self._gains(position, reached):
                    paths[reached] = (*paths[position], run)
                    waiting.append(reached)
            if len(paths) > MOST_POSITIONS:
                raise TooManyPositionsError

    def _last_runs(self, state: State) -> Iterator[Run]:
        least_passage, trusted = self.limits
        for call in self.relevant.calls:
            if Role.NEVER in call.roles:
                for run in self.runner.direct(state, call):
                    if run.way.passage >= least_passage and run.way.rewrite not in trusted:
                        yield run

    def _runs(self, state: State) -> Iterator[Run]:
        calls = self.relevant.calls
        runs = [run for call in calls for run in self.runner.direct(state, call)]
        if self.with_subagents and self.runner.spawns:
            may_narrow_first = self.relevant.narrowing_helps and self.at_least is MAYBE
            runs += [run for call in calls for run in self.runner.delegated(state, call, may_narrow_first)]
        return (run for run in runs if run.works >= self.at_least)

    def _position_after(self, position: Position, run: Run) -> Position:
        after, watched = run.after, self.relevant.watched_effects
        state = State(after.best, after.worst, after.effects & watched, after.possible_effects & watched)
        if run.call.roles & position.missing and run.admits_result(self.limits.trusted):
            is_sanitized = position.is_sanitized or bool(run.sanitizers)
            return Position(state, position.missing - run.call.roles, is_sanitized)
        return position._replace(state=state)

    def _gains(self, position: Position, reached: Position) -> bool:
        """Whether anything can be done from `reached` that cannot be done from `position`."""
        old, new = position.state, reached.state
        new_effects = (new.effects - old.effects) | (new.possible_effects - old.possible_effects)
        if reached.missing != position.missing or new_effects & self.relevant.wanted_effects:
            return True
        narrower = new.best.audience != old.best.audience or new.worst.audience != old.worst.audience
        return narrower and self.relevant.narrowing_helps


def relevant(runner: Runner, named: Sequence[CallKind], others: Callable[[], Sequence[CallKind]]) -> Relevant:
    """The `named` calls, with those of the `others` that can clear a requirement of theirs."""
    chosen = list(named)
    while True:
        wanted = frozenset(effect for call in chosen for effect in call.rule.requires.prior)
        helps = _helpful_lists(runner, chosen)
        narrowing = set()
        if helps:
            narrowing = {
                call for call in (*named, *others()) if any(map(helps, _lists_left_by(runner, call)))
            }
        helpful = list(named)
        if wanted or narrowing:
            helpful += [
                call
                for call in others()
                if call in narrowing or wanted & runner.result(call).possible_effects
            ]
        if helpful == chosen:
            return Relevant(chosen, wanted, wanted | _minded_effects(runner, chosen), bool(narrowing))
        chosen = helpful


def _minded_effects(runner: Runner, calls: Sequence[CallKind]) -> Names:
    effects: set[str] = set()
    for call in calls:
        effects |= call.rule.requires.no_prior
        if call.rule.annotator:
            effects |= runner.policy.bounds[call.rule.annotator].effects
    return frozenset(effects)


def _lists_left_by(runner: Runner, call: CallKind) -> set[Readers]:
    """The lists of readers that the call's result can add to a label, sanitized or not."""
    policy = runner.policy
    lists = set(runner.result(call).worst.audience)
    if policy.context_control or policy.confines(call.tool):
        lists |= {each.target.audience for each in policy.sanitizers.values() if each.target.audience}
    return lists


def _helpful_lists(runner: Runner, calls: Sequence[CallKind]) -> Callable[[Readers], bool] | None:
    """Tells whether having a list of readers in the label can let one of `calls` run. None if none can."""
    policy = runner.policy
    if policy.release.enforces_within and any(call.rule.requires.within for call in calls):
        return lambda readers: True
    # If no service lists the members of `internal`, say, data with that audience fails every `contains`.
    # Reading data with a narrower audience, whose members are known, then replaces it in the label.
    obstacles = runner.unlistable_audiences
    if not obstacles or not any(call.rule.requires.contains for call in calls):
        return None
    return lambda readers: any(
        readers != obstacle and policy.directory.fits(readers, obstacle) is YES for obstacle in obstacles
    )
