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
        return cls.YES if certain else cls.MAYBE if possible else cls.NO

    @property
    def negated(self) -> "Answer":
        return Answer(2 - self)


NO, MAYBE, YES = Answer.NO, Answer.MAYBE, Answer.YES


def agreed(answers: Iterable[Answer | bool]) -> Answer:
    """The answer when any one of `answers` may be the true one."""
    found = {(YES if answer else NO) if isinstance(answer, bool) else answer for answer in answers}
    return MAYBE if len(found) > 1 else next(iter(found), NO)
