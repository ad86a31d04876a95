"""Which earlier results have reached a trajectory, and by which call each first did."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from appalens.policy.calls import Call, CallEnded, ValueReceived
from appalens.policy.model.answers import MAYBE, YES, Answer


class Admission(NamedTuple):
    tool: str
    mark: str  # why it is of interest, such as a label or a guard's list
    certain: Answer
    kind: str | None
    position: int | None  # of its call, where the calls have one


Admitted = frozenset[Admission]
# The marks of a call's result. A call with no record has no `CallEnded`.
Marks = Callable[[Call, CallEnded | None], dict[str, Answer]]


class Admissions:
    """A walker that gives the marked results that were admitted before each call."""

    start: Admitted = frozenset()

    def __init__(self, marks: Marks, sanitized_answers_count: Answer = YES) -> None:
        """`sanitized_answers_count`: whether a sanitized answer carries what the subagent read."""
        self._marks, self._sanitized_answers_count = cache(marks), sanitized_answers_count

    def on_call(self, state: Admitted, call: Call) -> tuple[Admitted, Admitted]:
        if call.ran and call.record is None:
            return self._after(state, call, None, YES), state
        return state, state

    def on_call_elsewhere(
        self, state: Admitted, call: Call, said: Admitted, may_be_reported: bool
    ) -> Admitted:
        if may_be_reported and call.ran and call.record is None:
            return self._after(state, call, None, MAYBE)
        return state

    def on_end(self, state: Admitted, call: Call, said: Admitted, end: CallEnded, is_own: bool) -> Admitted:
        return self._after(state, call, end, YES) if is_own and end.label else state

    def on_value(self, state: Admitted, value: ValueReceived, sender: Admitted | None) -> Admitted:
        if sender is not None:
            counts = self._sanitized_answers_count if value.is_answer and value.sanitized else YES
            if not counts:
                return state
            return _joined(state, (each._replace(certain=min(each.certain, counts)) for each in sender))
        if value.source is None:
            return state
        end = CallEnded(
            closes=True, succeeded=True, effects=value.effects, label=value.label, sanitized=value.sanitized
        )
        return self._after(state, Call(value.source, ran=True), end, YES)

    def _after(self, state: Admitted, call: Call, end: CallEnded | None, arrived: Answer) -> Admitted:
        marks = self._marks(call._replace(position=None), end)
        return _joined(
            state,
            (
                Admission(call.tool, mark, min(arrived, sure), call.kind, call.position)
                for mark, sure in marks.items()
            ),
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
