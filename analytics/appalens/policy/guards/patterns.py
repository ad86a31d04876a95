"""The tool patterns of a guard, and the tools of a policy that they stand for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

from appalens.policy.config import Guard
from appalens.policy.evaluation.states import Arguments
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.names import is_canonical, is_short
from appalens.policy.model.places import PolicyError
from appalens.policy.model.policy import Policy
from appalens.policy.model.selectors import Glob, Selector, fits, texts_fitting

_FAMILIES: tuple[Glob, ...] = (("mcp/", ""), ("host/", ""), ("agent/", ""))
_STAND_INS = ("other", "other/other")  # for a star in an id: part of one segment, or of two
_ANY_TOOL = "mcp/other/other"


class Role(StrEnum):
    """A guard's lists of patterns, by their keys."""

    AFTER = "after"
    ALSO_AFTER = "also_after"
    NEVER = "never"


class Pattern(NamedTuple):
    text: str  # as written
    glob: Glob  # of the tool's id
    selector: Selector

    def names(self, tool: str) -> bool:
        return fits(tool, self.glob)

    def matches(self, tool: str, arguments: Arguments, generation: str) -> Answer:
        """Whether it covers a call. `arguments` is None when they are unknown."""
        if not self.names(tool):
            return NO
        if arguments is None:
            return MAYBE if self.selector else YES
        return YES if self.selector.matches(arguments, generation) else NO


Patterns = Mapping[Role, Sequence[Pattern]]


def patterns_of(guard: Guard) -> Patterns:
    """The lists that the guard has."""
    written = {Role.AFTER: guard.after, Role.ALSO_AFTER: guard.also_after, Role.NEVER: guard.never}
    return {role: [_parse(guard, text) for text in texts] for role, texts in written.items() if texts}


def _parse(guard: Guard, text: str) -> Pattern:
    tool, opened, rest = text.partition("(")
    try:
        if opened and not rest.endswith(")"):
            raise ValueError("end it with )")
        selector = Selector.parse(rest.removesuffix(")")) if opened else Selector()
    except ValueError as error:
        detail = f"guard {guard.name!r}: {text!r} has a bad selector: {error}"
        raise PolicyError(guard.place, detail) from None
    return Pattern(text, tuple(tool.split("*")), selector)


def narrowed(patterns: Sequence[Pattern], tool: str) -> tuple[str, ...]:
    """What the patterns say of one tool, as a guard would write it."""
    return tuple(f"{tool}{pattern.selector}" for pattern in patterns if pattern.names(tool))


def tools_of(policy: Policy, patterns: Collection[Pattern]) -> list[str]:
    """The ids that the policy names, then stand-ins for those that only "*" or a short name covers."""
    names = [*(rule.tool for rule in policy.rules), *policy.confined]
    tools = [name for name in names if is_canonical(name)]
    short_names = [name for name in names if is_short(name)]
    if short_names or policy.wildcard:
        globs = [pattern.glob for pattern in patterns]
        examples = [tool for glob in globs for tool in _ids_fitting(glob)]
        examples += [tool for pair in combinations(globs, 2) for tool in _ids_fitting(*pair)]
        examples.append(_ANY_TOOL)
        namespaces = dict.fromkeys(tool.rpartition("/")[0] for tool in examples)
        last_names = dict.fromkeys([*short_names, *(tool.rpartition("/")[2] for tool in examples)])
        tools += examples
        tools += [f"{namespace}/{name}" for namespace in namespaces for name in last_names]
    return [tool for tool in dict.fromkeys(tools) if policy.wildcard or policy.named(tool)]


def _ids_fitting(*globs: Glob) -> Iterator[str]:
    for family in _FAMILIES:
        yield from filter(is_canonical, texts_fitting([family, *globs], _STAND_INS))
