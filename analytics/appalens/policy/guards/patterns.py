"""The patterns of a guard, and the tools of a policy that they stand for.

A pattern is spelt like a rule's name, but it is about what a call does and is the same under every release:
it matches any element of a list, the file behind a path, and each command of a shell line.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from appalens import shell
from appalens.calls.actions import CallClass
from appalens.calls.classes import classes_of, possible_classes
from appalens.calls.kinds import without_leading_options
from appalens.policy.config import Guard
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.arguments import Holds, held_by, may_be_list, may_be_scalar
from appalens.policy.model.names import is_canonical, is_short
from appalens.policy.model.places import PolicyError
from appalens.policy.model.policy import Policy
from appalens.policy.model.releases import FROM_0_29
from appalens.policy.model.schemas import Schema
from appalens.policy.model.selectors import (
    Glob,
    Selector,
    alternatives_of,
    fits,
    globs_of,
    pattern_of,
    texts_fitting,
)

_FAMILIES: tuple[Glob, ...] = (("mcp/", ""), ("host/", ""), ("agent/", ""))
_ANY_TEXT: Glob = ("", "")
_CURRENT_FOLDER = "/\0/"  # stands before a relative path, so that only a star matches it


class Role(StrEnum):
    """A guard's lists of patterns, by their keys."""

    AFTER = "after"
    ALSO_AFTER = "also_after"
    NEVER = "never"


class Clause(NamedTuple):
    argument: str
    pattern: str  # as written
    globs: tuple[Glob, ...]  # its alternatives

    @property
    def holds(self) -> Holds:
        return held_by(self.argument, self.pattern)

    def may_not_be_text(self, tool: str, schema: Schema) -> bool:
        """Whether a matching value can pass every selector: a number, a boolean, or a mixed list."""
        is_scalar = may_be_scalar(map("".join, self.globs), schema)
        return is_scalar or may_be_list(tool, self.argument, self.pattern, schema)

    def matches(self, value: object) -> bool:
        if isinstance(value, list):
            is_one_command = self.holds is Holds.SHELL_LINE and self.matches(" ".join(map(str, value)))
            return is_one_command or any(map(self.matches, value))
        if isinstance(value, bool | int | float):
            return self.matches(json.dumps(value))
        if not isinstance(value, str):
            return False
        return any(fits(text, glob) for text in self._meanings(value) for glob in self.globs)

    def answer(self, value: object) -> Answer:
        """Like `matches`, but in doubt where a line has the pattern's words and cannot be parsed whole."""
        if self.matches(value):
            return YES
        if self.holds is Holds.SHELL_LINE and isinstance(value, str) and not shell.parse(value).is_complete:
            return MAYBE if any(fits(value, ("", *glob, "")) for glob in self.globs) else NO
        return NO

    def _meanings(self, text: str) -> Iterator[str]:
        yield text
        if self.holds is Holds.PATH:
            path = _plain_path(re.sub(r"^[A-Za-z]:(?=/)", "", text.replace("\\", "/")))  # as on Windows too
            yield path
            if not path.startswith("/"):
                yield _CURRENT_FOLDER + path
        if self.holds is Holds.SHELL_LINE:
            for command in shell.parse(text).commands:
                yield " ".join(command.words)
                yield command.text
                yield " ".join([command.program, *without_leading_options(command)])
                yield " ".join([command.program, *map(_plain_path, command.arguments)])

    def spellings(self) -> Iterator[tuple[Selector, ...]]:
        """The text of a matching string certainly matches all the selectors of one of these."""
        for glob in self.globs:
            spellings = [[glob]]
            if self.holds is Holds.SHELL_LINE:
                spellings = [[("", *glob, "")]]
            elif self.holds is Holds.PATH:
                spellings = _path_spellings(glob)
            for globs in spellings:
                yield tuple(Selector(((self.argument, pattern_of(each)),)) for each in globs)


def _plain_path(text: str) -> str:
    if "/" not in text or "://" in text:
        return text
    return re.sub("^//", "/", posixpath.normpath(text)) + ("/" if text.endswith("/") else "")


def _path_spellings(glob: Glob) -> list[list[Glob]]:
    """`..` and `.` can go between any two parts of a path, but each part must still be there."""
    parts = [part for piece in glob for part in re.findall(r"(?:^|(?<=/))[^/]+", piece)]
    fragments = [
        found[1] for piece in glob for found in re.finditer(r"(?=((?:^(?!/)|/)[^/]+(?:/|$)))", piece)
    ]
    globs: list[Glob] = [("", fragment, "") for fragment in fragments]
    if parts and glob[-1].endswith(parts[-1]):
        globs[-1] = ("", fragments[-1])
    if glob[0].startswith("/"):
        return [[("/", ""), *globs]]
    if glob[0] == "" and fragments and fragments[0].startswith("/"):  # the path may be relative
        return [globs, [(fragments[0].removeprefix("/"), *globs[0][2:]), *globs[1:]]]
    return [globs]


class Pattern(NamedTuple):
    text: str  # as written
    glob: Glob  # of the tool's id
    clauses: tuple[Clause, ...] = ()
    call_class: CallClass | None = None

    def names(self, tool: str) -> bool:
        """Whether some call of the tool may match."""
        if self.call_class:
            return self.call_class in possible_classes(tool)
        return fits(tool, self.glob)

    def matches(self, tool: str, arguments: Mapping[str, Any] | None) -> Answer:
        """`arguments` is None when they are unknown."""
        if self.call_class:
            return Answer.of(
                certain=self.call_class in classes_of(tool, arguments),
                possible=self.call_class in possible_classes(tool, arguments),
            )
        if not self.names(tool):
            return NO
        if arguments is None:
            return MAYBE if self.clauses else YES
        return min((each.answer(arguments.get(each.argument)) for each in self.clauses), default=YES)

    @property
    def selector(self) -> Selector:
        """As written."""
        return Selector(tuple((clause.argument, clause.pattern) for clause in self.clauses))


Patterns = Mapping[Role, Sequence[Pattern]]


@cache
def patterns_of(guard: Guard) -> Patterns:
    """The lists that the guard has."""
    written = {Role.AFTER: guard.after, Role.ALSO_AFTER: guard.also_after, Role.NEVER: guard.never}
    return {role: [_parse(guard, text) for text in texts] for role, texts in written.items() if texts}


def all_patterns(guard: Guard) -> list[Pattern]:
    return [pattern for patterns in patterns_of(guard).values() for pattern in patterns]


def _parse(guard: Guard, text: str) -> Pattern:
    if text.startswith("@"):
        classes = [f"@{each}" for each in CallClass]
        if text not in classes:
            detail = f"guard {guard.name!r}: there is no class {text}; choose from {', '.join(classes)}"
            raise PolicyError(guard.place, detail)
        return Pattern(text, _ANY_TEXT, call_class=CallClass(text.removeprefix("@")))
    tool, opened, rest = text.partition("(")
    try:
        if opened and not rest.endswith(")"):
            raise ValueError("end it with )")
        selector = Selector.parse(rest.removesuffix(")")) if opened else Selector()
        clauses = tuple(_clause(name.strip(), pattern.lstrip()) for name, pattern in selector.clauses)
    except ValueError as error:
        detail = f"guard {guard.name!r}: {text!r} has a bad selector: {error}"
        raise PolicyError(guard.place, detail) from None
    return Pattern(text, tuple(tool.split("*")), clauses)


def _clause(argument: str, pattern: str) -> Clause:
    """A `|` separates alternatives, except where it reads like a shell's pipe."""
    if " " in argument:
        raise ValueError(f"{argument!r} is no argument's name; write it as in (command:git push*)")
    holds, globs = held_by(argument, pattern), alternatives_of(pattern)
    if Selector(((argument, pattern),)).has_pipe:
        trimmed = alternatives_of(re.sub(r" *(?<!\\)\| *", "|", pattern))
        globs = globs_of(pattern, FROM_0_29)
        if holds is not Holds.SHELL_LINE and all(map(any, trimmed)):
            globs = (*trimmed, *globs)
    if holds is Holds.PATH:
        globs = tuple(each for glob in globs for each in _in_any_folder(glob))
    return Clause(argument, pattern, globs)


def _in_any_folder(glob: Glob) -> Iterator[Glob]:
    """Agents give whole paths, and nothing says which folder `~/.ssh/*` or `.env` starts from."""
    start = glob[0].removeprefix("./")
    yield start, *glob[1:]
    if start and not start.startswith("/"):
        yield "/", f"/{start.removeprefix('~/')}", *glob[1:]


def tools_of(policies: Sequence[Policy], patterns: Collection[Pattern] = ()) -> list[str]:
    """The ids that the policies name, then stand-ins for those that only "*" or a short name covers."""
    return list(
        _tools_of(tuple(policies), tuple(pattern.glob for pattern in patterns if not pattern.call_class))
    )


@lru_cache(maxsize=256)
def _tools_of(policies: tuple[Policy, ...], globs: tuple[Glob, ...]) -> list[str]:
    names = [
        name for policy in policies for name in (*(rule.tool for rule in policy.rules), *policy.confined)
    ]
    tools = [name for name in names if is_canonical(name)]
    short_names = [name for name in names if is_short(name)]
    if short_names or "*" in names:
        other = _unused_word(names)
        examples = [tool for glob in globs for tool in _ids_fitting(other, glob)]
        examples += [tool for pair in combinations(globs, 2) for tool in _ids_fitting(other, *pair)]
        examples.append(f"mcp/{other}/{other}")
        namespaces = dict.fromkeys(tool.rpartition("/")[0] for tool in examples)
        last_names = dict.fromkeys([*short_names, *(tool.rpartition("/")[2] for tool in examples)])
        tools += examples
        tools += [f"{namespace}/{name}" for namespace in namespaces for name in last_names]
    return [
        tool
        for tool in dict.fromkeys(tools)
        if any(policy.wildcard or policy.named(tool) for policy in policies)
    ]


def _unused_word(names: Collection[str]) -> str:
    """What a stand-in has for a star. It is in no name, so that the stand-in is no real tool."""
    word = "other"
    while any(word in name for name in names):
        word += "2"
    return word


def _ids_fitting(word: str, *globs: Glob) -> Iterator[str]:
    for family in _FAMILIES:  # a star is part of one segment, or of two
        yield from filter(is_canonical, texts_fitting([family, *globs], (word, f"{word}/{word}")))
