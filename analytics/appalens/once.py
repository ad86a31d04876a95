"""Works each answer out once, whichever thread asks for it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def only_once(work_out: Callable[P, T]) -> Callable[P, T]:
    """Keep the answers of a function with its first argument, such as `self`, for as long as that lives.

    The other arguments must be hashable. A second thread that asks waits for the answer, and gets any
    error too. Answers that are kept with a `Database` suit only one that is open for reading.
    """

    @wraps(work_out)
    def answer(*arguments: P.args, **keywords: P.kwargs) -> T:
        owner, *others = arguments
        answers: dict[Any, Future[T]] = vars(owner).setdefault("_answers", {})
        own: Future[T] = Future()
        found = answers.setdefault((work_out, *others, *keywords.items()), own)
        if found is own:
            try:
                own.set_result(work_out(*arguments, **keywords))
            except BaseException as error:
                own.set_exception(error)
        return found.result()

    return answer
