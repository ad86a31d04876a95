"""What needs no store, as plain functions."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from appalens.api import Lens

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def _plain(method: Callable[Concatenate[Lens, Arguments], Returned]) -> Callable[Arguments, Returned]:
    """`method` on the default store, which is opened only to look up a policy's registered name."""

    @functools.wraps(method)
    def function(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        return method(Lens(), *arguments, **keywords)

    signature = inspect.signature(method)
    _self, *parameters = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    function.__module__, function.__qualname__ = "appalens", method.__name__
    return function


audit_verify = _plain(Lens.audit_verify)
policy_diff = _plain(Lens.policy_diff)
policy_replay = _plain(Lens.policy_replay)
policy_test = _plain(Lens.policy_test)
policy_verify = _plain(Lens.policy_verify)
record = _plain(Lens.record)
