"""Which earlier results have reached a trajectory, and by which call each first did."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from appalens.policy.model.answers import MAYBE, YES, Answer
from appalens.policy.walking.steps import Arrival, Ending, Event


class Admission(NamedTuple):
    tool: str
    mark: str  # why it is of interest, such as a label or a guard's list
    certain: Answer
    position: int | None  # of its check, where the events have one


Admitted = frozenset[Admission]
# The marks of a call's result. There is no ending where only telemetry shows the call.
Marks = Callable[[Event, Ending | None], dict[str, Answer]]


class Admissions:
    """A walker that gives the marked results that were admitted before each check."""

    start: Admitted = frozenset()

    def __init__(self, marks: Marks) -> None:
        self._marks = cache(marks)

    def step(self, state: Admitted, event: Event) -> tuple[Admitted, Admitted]:
        if event.ran and event.record is None:
            return self._after(state, event, None, YES), state
        return state, state

    def hear(self, state: Admitted, event: Event, result: Admitted, from_subagent: bool) -> Admitted:
        if from_subagent and event.ran and event.record is None:
            return self._after(state, event, None, MAYBE)
        return state

    def end(self, state: Admitted, event: Event, result: Admitted, ending: Ending, is_own: bool) -> Admitted:
        return self._after(state, event, ending, YES) if is_own and ending.label else state

    def receive(self, state: Admitted, arrival: Arrival, sender: Admitted | None) -> Admitted:
        if sender is not None:
            return _joined(state, sender)
        if arrival.tool is None:
            return state
        ending = Ending(True, True, arrival.effects, arrival.label, arrival.softened)
        return self._after(state, Event.unchecked(arrival.tool), ending, YES)

    def _after(self, state: Admitted, event: Event, ending: Ending | None, reached: Answer) -> Admitted:
        marks = self._marks(event._replace(position=None), ending)
        return _joined(
            state,
            (Admission(event.tool, mark, min(reached, sure), event.position) for mark, sure in marks.items()),
        )


def _joined(state: Admitted, more: Iterable[Admission]) -> Admitted:
    """A later call of a tool adds nothing, unless it is surer."""
    for new in more:
        alike = {old for old in state if (old.tool, old.mark) == (new.tool, new.mark)}
        if all(old.certain < new.certain for old in alike):
            state = (state - alike) | {new}
    return state


def first_of(admitted: Iterable[Admission]) -> Admission | None:
    """The surest, and of those the earliest."""
    return min(admitted, key=lambda each: (-each.certain, each.position or 0, each.tool), default=None)
