"""Argument selectors, as in `tool(arg:pattern,other:pattern)`, and how two of them relate."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

Glob = tuple[str, ...]  # the literal pieces between the stars

_CLAUSE = re.compile(r"([^:,()\\]+):((?:\\[*),\\|]|[^\\,)])*)(?:,(?!\Z)|\Z)")


@dataclass(frozen=True)
class Selector:
    """All clauses must hold, so one without clauses matches every call."""

    clauses: tuple[tuple[str, str], ...] = ()  # argument, and pattern as written

    @classmethod
    def parse(cls, text: str) -> Selector:
        """Read what stands between the parentheses. Raises `ValueError`."""
        clauses: dict[str, str] = {}
        position = 0
        while position < len(text) or not clauses:
            if not (clause := _CLAUSE.match(text, position)):
                raise ValueError(r"write argument:pattern, and escape only \*, \), \, \| and \\")
            if clause[1].strip() in clauses:
                raise ValueError(f"argument {clause[1].strip()!r} appears twice")
            clauses[clause[1].strip()], position = clause[2], clause.end()
        return cls(tuple(clauses.items()))

    def __bool__(self) -> bool:
        return bool(self.clauses)

    def __str__(self) -> str:
        return f"({','.join(f'{name}:{pattern}' for name, pattern in self.clauses)})" if self else ""

    @property
    def has_pipe(self) -> bool:
        """Whether an unescaped `|` reads like a shell pipe: beside a space, a lone star or nothing."""
        split = (["*".join(glob) for glob in _globs(pattern, "G3")] for _, pattern in self.clauses)
        return any(t != t.strip() or not t.strip("*") for texts in split if len(texts) > 1 for t in texts)

    @property
    def needs_g3(self) -> bool:
        """Whether it has a `|` that only makes sense as an escape or between alternatives."""
        return not self.has_pipe and any("|" in pattern for _, pattern in self.clauses)

    def matches(self, arguments: Mapping[str, Any], generation: str) -> bool:
        for name, pattern in self.clauses:
            value = arguments.get(name)
            values = value if isinstance(value, list) and value else [value]
            globs = _globs(pattern, generation)
            if not all(isinstance(v, str) and any(_fits(v, glob) for glob in globs) for v in values):
                return False
        return True

    def covers(self, *others: Selector, generation: str) -> bool:
        """Whether it provably matches every call that all of `others` match."""
        return all(
            any(
                name == other_name and _covers(pattern, other_pattern, generation)
                for other in others
                for other_name, other_pattern in other.clauses
            )
            for name, pattern in self.clauses
        )

    def overlaps(self, other: Selector, generation: str) -> bool:
        """Whether some call matches both."""
        theirs = dict(other.clauses)
        return all(
            any(_meet(a, b) for a in _globs(pattern, generation) for b in _globs(theirs[name], generation))
            for name, pattern in self.clauses
            if name in theirs
        )


@cache
def _globs(pattern: str, generation: str) -> tuple[Glob, ...]:
    alternatives = [[""]]
    for token in re.findall(r"\\.|.", pattern, re.DOTALL):
        if token == "|" and generation == "G3":
            alternatives.append([""])
        elif token == "*":
            alternatives[-1].append("")
        else:
            alternatives[-1][-1] += token[-1]
    return tuple(map(tuple, alternatives))


def _fits(value: str, glob: Glob) -> bool:
    if len(glob) == 1:
        return value == glob[0]
    first, *middle, last = glob
    position, end = len(first), len(value) - len(last)
    if position > end or not value.startswith(first) or not value.endswith(last):
        return False
    for piece in middle:
        if (position := value.find(piece, position, end)) < 0:
            return False
        position += len(piece)
    return True


@cache
def _covers(pattern: str, other: str, generation: str) -> bool:
    # A lone surrogate cannot be written in TOML, so only a star can match it.
    samples = ("\ud800".join(glob) for glob in _globs(other, generation))
    return all(any(_fits(sample, glob) for glob in _globs(pattern, generation)) for sample in samples)


def _meet(a: Glob, b: Glob) -> bool:
    if len(a) == 1 or len(b) == 1:
        return _fits(a[0], b) if len(a) == 1 else _fits(b[0], a)
    return (a[0].startswith(b[0]) or b[0].startswith(a[0])) and (
        a[-1].endswith(b[-1]) or b[-1].endswith(a[-1])
    )
