"""Works out each answer once, for all the threads of a review."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Answers:
    def __init__(self) -> None:
        self._answers: dict[Hashable, Future[Any]] = {}

    def once(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """A thread that asks what another is working out waits for it, and shares its failure or Ctrl-C."""
        own: Future[T] = Future()
        answer: Future[T] = self._answers.setdefault(key, own)
        if answer is own:
            try:
                own.set_result(work_out())
            except BaseException as error:
                own.set_exception(error)
        return answer.result()
