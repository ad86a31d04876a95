"""Works out each answer once, for all the threads of a review."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Answers:
    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def once(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """A thread that asks what another is working out waits for it."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._known:
                self._known[key] = work_out()
            answer: T = self._known[key]
            return answer
