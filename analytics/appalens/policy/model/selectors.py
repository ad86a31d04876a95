"""Argument selectors, as in `tool(arg:pattern,other:pattern)`, and how two of them relate."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from typing import Any

from appalens.policy.model.releases import FROM_0_44, Release

Glob = tuple[str, ...]  # the literal pieces between the stars

ONLY_A_STAR_MATCHES = "\ud800"  # a lone surrogate, which cannot be written in TOML

_MOST_EXAMPLES = 256
_CHARACTER = re.compile(r"\\.|.", re.DOTALL)  # with the backslash that escapes it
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
            argument, pattern = clause.groups()  # APPA trims neither
            if argument in clauses:
                raise ValueError(f"argument {argument!r} appears twice")
            clauses[argument] = pattern
            position = clause.end()
        return cls(tuple(clauses.items()))

    def __bool__(self) -> bool:
        return bool(self.clauses)

    def __str__(self) -> str:
        return f"({','.join(f'{name}:{pattern}' for name, pattern in self.clauses)})" if self else ""

    @property
    def has_pipe(self) -> bool:
        """Whether an unescaped `|` reads like a shell pipe: beside a space, a lone star or nothing."""
        for _, pattern in self.clauses:
            texts = ["*".join(glob) for glob in alternatives_of(pattern)]
            if len(texts) > 1 and any(text != text.strip() or not text.strip("*") for text in texts):
                return True
        return False

    @property
    def has_alternatives(self) -> bool:
        """Whether it has an unescaped `|`, which only the latest releases read as "or"."""
        return any(len(alternatives_of(pattern)) > 1 for _, pattern in self.clauses)

    @property
    def escapes_bar(self) -> bool:
        """Whether it has a `\\|`, which only the latest releases load."""
        return any(r"\|" in _CHARACTER.findall(pattern) for _, pattern in self.clauses)

    def matches(self, arguments: Mapping[str, Any], release: Release) -> bool:
        return all(_value_matches(arguments.get(name), pattern, release) for name, pattern in self.clauses)

    def covers(self, *others: Selector, release: Release) -> bool:
        """Whether it provably matches every call that all of `others` match."""
        for name, pattern in self.clauses:
            theirs = (text for other in others for argument, text in other.clauses if argument == name)
            if not any(_pattern_covers(pattern, text, release) for text in theirs):
                return False
        return True

    def overlaps(self, other: Selector, release: Release) -> bool:
        """Whether some call matches both."""
        theirs = dict(other.clauses)
        for name, pattern in self.clauses:
            if name in theirs:
                pairs = product(globs_of(pattern, release), globs_of(theirs[name], release))
                if not any(globs_meet(ours, their) for ours, their in pairs):
                    return False
        return True


@cache
def globs_of(pattern: str, release: Release) -> tuple[Glob, ...]:
    """The alternatives of a pattern."""
    alternatives = [[""]]
    for character in _CHARACTER.findall(pattern):
        pieces = alternatives[-1]
        if character == "|" and release.reads_alternatives:
            alternatives.append([""])
        elif character == "*":
            pieces.append("")
        else:
            pieces[-1] += character.removeprefix("\\")
    return tuple(map(tuple, alternatives))


def alternatives_of(pattern: str) -> tuple[Glob, ...]:
    """The pattern with `|` read as "or"."""
    return globs_of(pattern, FROM_0_44)


def pattern_of(glob: Glob) -> str:
    """A pattern for one alternative, which appalens reads alike under every release."""
    return "*".join(re.sub(r"[*),\\|]", r"\\\g<0>", piece) for piece in glob)


def _value_matches(value: object, pattern: str, release: Release) -> bool:
    """A string must match an alternative. So must each element of an array, which cannot be empty."""
    elements = value if isinstance(value, list) else [value]
    if not elements or (isinstance(value, list) and not release.matches_arrays):
        return False
    globs = globs_of(pattern, release)
    return all(isinstance(each, str) and any(fits(each, glob) for glob in globs) for each in elements)


def fits(value: str, glob: Glob) -> bool:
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


def _pattern_covers(pattern: str, other: str, release: Release) -> bool:
    samples = [ONLY_A_STAR_MATCHES.join(glob) for glob in globs_of(other, release)]
    return all(_value_matches(sample, pattern, release) for sample in samples)


def globs_meet(first: Glob, second: Glob) -> bool:
    """Whether some text fits both. With a star in each, only their starts and their ends can conflict."""
    if len(first) == 1:
        return fits(first[0], second)
    if len(second) == 1:
        return fits(second[0], first)
    starts_agree = first[0].startswith(second[0]) or second[0].startswith(first[0])
    ends_agree = first[-1].endswith(second[-1]) or second[-1].endswith(first[-1])
    return starts_agree and ends_agree


def texts_fitting(globs: Sequence[Glob], fillers: Sequence[str]) -> Iterator[str]:
    """Examples of text that fits all of `globs`, with one of `fillers` for each star."""
    pieces: Glob | None = next((glob for glob in globs if len(glob) == 1), None)
    if pieces is None:
        start = max((glob[0] for glob in globs), key=len)
        end = max((glob[-1] for glob in globs), key=len)
        pieces = (start, *(piece for glob in globs for piece in glob[1:-1]), end)
    for filling in islice(product(fillers, repeat=len(pieces) - 1), _MOST_EXAMPLES):
        text = "".join(piece + filler for piece, filler in zip(pieces, [*filling, ""], strict=True))
        if all(fits(text, glob) for glob in globs):
            yield text
