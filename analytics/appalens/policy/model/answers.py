"""The three answers that a policy can give when some of a call is unknown."""

from collections.abc import Iterable
from enum import IntEnum


class Answer(IntEnum):
    """Ordered, so that `min` is "and" and `max` is "or". Only `NO` is falsy: `if answer` asks "possibly?"."""

    NO = 0
    MAYBE = 1
    YES = 2

    @classmethod
    def of(cls, *, certain: object, possible: object) -> "Answer":
        if certain:
            return cls.YES
        return cls.MAYBE if possible else cls.NO

    @property
    def negated(self) -> "Answer":
        if self is Answer.MAYBE:
            return self
        return Answer.NO if self is Answer.YES else Answer.YES


NO, MAYBE, YES = Answer.NO, Answer.MAYBE, Answer.YES


def agreed(answers: Iterable[Answer | bool]) -> Answer:
    """The answer when any one of `answers` may be the true one."""
    found = set()
    for answer in answers:
        if isinstance(answer, bool):
            found.add(YES if answer else NO)
        else:
            found.add(answer)
    if len(found) > 1:
        return MAYBE
    return found.pop() if found else NO
