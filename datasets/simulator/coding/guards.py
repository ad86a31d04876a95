"""The guards of an `appalens.toml`, held against what the story says that each call does."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ..policy_files import CannotSimulate, read_toml
from ..rules import split_name, wildcard
from .actions import Action, Content

_CLASSES: dict[str, Callable[[Action], bool]] = {
    "@sends-out": lambda action: action.sends_to is not None,
    "@destroys": lambda action: action.destroys,
    "@reads-secret": lambda action: action.reads is Content.SECRET,
    "@reads-untrusted": lambda action: action.reads is Content.UNTRUSTED,
}


class Read(NamedTuple):
    """A result that has reached a trajectory."""

    action: Action
    sanitizers: frozenset[str] = frozenset()  # that it has passed
    overlooked: bool = False  # by the annotator that labelled it


class Guard(NamedTuple):
    name: str
    never: list[str]
    after: list[str] | None = None
    also_after: list[str] | None = None
    unless: str | None = None
    trusting: list[str] | None = None

    def is_broken_by(self, action: Action, reads: Iterable[Read], *, person_approved: bool) -> bool:
        """`action` runs after these reads. An annotator's mistake counts even if the guard trusts it."""
        if not _is_among(action, self.never) or (person_approved and self.unless == "person"):
            return False
        admitted = [read.action for read in reads if read.sanitizers.isdisjoint(self.trusting or ())]
        return all(
            any(_is_among(source, patterns) for source in admitted)
            for patterns in (self.after, self.also_after)
            if patterns
        )


def read_guards(path: Path) -> list[Guard]:
    try:
        return [Guard(**table) for table in read_toml(path).get("guard", [])]
    except TypeError:
        raise CannotSimulate(f"a guard in {path} has a missing or an unknown key") from None


def _is_among(action: Action, patterns: list[str]) -> bool:
    return any(_matches(action, pattern) for pattern in patterns)


def _matches(action: Action, pattern: str) -> bool:
    if pattern in _CLASSES:
        return _CLASSES[pattern](action)
    tool, selector = split_name(pattern)
    if not wildcard(tool).fullmatch(action.tool):
        return False
    return all(_has_argument(action, name, wanted) for name, wanted in selector.items())


def _has_argument(action: Action, name: str, pattern: str) -> bool:
    """A shell line matches as a whole or by one of its commands. A `|` with no space beside it means "or"."""
    value = action.arguments.get(name)
    if not isinstance(value, str):
        return False
    alternatives = re.split(r"(?<![\\ ])\|(?! )", pattern)
    return any(wildcard(each).fullmatch(text) for each in alternatives for text in (value, *action.commands))
