"""The object that users hold. The command line and the notebooks go through it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from appalens.api.agents import Agents
from appalens.api.bundled import Bundled
from appalens.api.comparison import Comparing
from appalens.api.deciding import Deciding
from appalens.api.forgetting import Forgetting
from appalens.api.policy_changes import PolicyChanges
from appalens.api.questions import Asking

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Lens(Agents, Asking, Bundled, Comparing, Deciding, Forgetting, PolicyChanges):
    """A store, with one method per command. It holds a path and no lock."""


def _plain(method: Callable[Concatenate[Lens, Arguments], Returned]) -> Callable[Arguments, Returned]:
    """`method` as a function. The default store is opened only to look up a policy's registered name."""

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
record = Lens.record
