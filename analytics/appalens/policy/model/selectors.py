"""Argument selectors, as in `tool(arg:pattern,other:pattern)`, and how two of them relate."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations, islice, product
from typing import Any

from appalens.policy.model.arguments import may_be_list
from appalens.policy.model.releases import FROM_0_44, Release

Glob = tuple[str, ...]  # the literal pieces between the stars

ONLY_A_STAR_MATCHES = "\ud800"  # a lone surrogate, which cannot be written in TOML

_MOST_EXAMPLES = 256
_MOST_PIECES, _LONGEST_PAIR = 9, 200  # of two globs whose intersections are worked out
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

    def intersections(self, other: Selector, release: Release) -> list[Selector] | None:
        """Selectors that together match exactly the calls that both match.

        None if there would be many, or if an argument may be a list, whose elements can each fit another.
        """
        clauses = {name: [pattern] for name, pattern in (*self.clauses, *other.clauses)}
        theirs = dict(other.clauses)
        for name, pattern in self.clauses:
            if name in theirs:
                ours, their = globs_of(pattern, release), globs_of(theirs[name], release)
                if len(ours) > 1 or len(their) > 1 or not _are_simple(ours[0], their[0]):
                    return None
                if may_be_list("", name, pattern, {}):
                    return None
                clauses[name] = list(map(pattern_of, _globs_in_both(ours[0], their[0])))
        return [Selector(tuple(zip(clauses, chosen, strict=True))) for chosen in product(*clauses.values())]


def perhaps_matching(selectors: frozenset[Selector], arguments: Mapping[str, Any]) -> set[Selector]:
    """Leaves out, far faster than trying them, most of the selectors that match under no release."""
    found: set[Selector] = set()
    for name, needs in _needed_texts(selectors).items():
        value = arguments.get(name)
        if isinstance(value, str):
            found.update([selector for text, selector in needs if text in value])
        else:
            found.update(selector for _, selector in needs)
    return found


@lru_cache(maxsize=1024)
def _needed_texts(selectors: frozenset[Selector]) -> dict[str, list[tuple[str, Selector]]]:
    """By argument, the selectors with texts of which the argument must contain one for them to match."""
    needs: dict[str, list[tuple[str, Selector]]] = {}
    for selector in selectors:
        name, pattern = selector.clauses[0] if selector else ("", "")
        needs.setdefault(name, []).extend((max(glob, key=len), selector) for glob in alternatives_of(pattern))
    return needs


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
    if isinstance(value, str):
        return _text_matches(value, pattern, release)
    if not isinstance(value, list) or not value or not release.matches_arrays:
        return False
    return all(isinstance(each, str) and _text_matches(each, pattern, release) for each in value)


def _text_matches(text: str, pattern: str, release: Release) -> bool:
    for glob in globs_of(pattern, release):  # noqa: SIM110 (a generator takes twice as long)
        if fits(text, glob):
            return True
    return False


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


@lru_cache(maxsize=65536)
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


def _are_simple(first: Glob, second: Glob) -> bool:
    return len(first) + len(second) <= _MOST_PIECES and len("".join(first + second)) <= _LONGEST_PAIR


@lru_cache(maxsize=4096)
def _globs_in_both(first: Glob, second: Glob) -> list[Glob]:
    """`*a*` and `*b*` give `*a*b*` and `*b*a*`. Where one piece ends as another begins, they can overlap."""
    star = ONLY_A_STAR_MATCHES

    @cache
    def merged(ours: str, theirs: str) -> frozenset[str]:
        if not ours and not theirs:
            return frozenset({""})
        if ours[:1] == theirs[:1] == star:
            rests = merged(ours[1:], theirs) | merged(ours, theirs[1:])
            return frozenset(star + rest.lstrip(star) for rest in rests)
        if theirs[:1] == star:
            return merged(theirs, ours)
        if ours[:1] == star:  # it stands for nothing, or for their next character and perhaps more
            longer = {theirs[0] + rest for rest in merged(ours, theirs[1:])} if theirs else set()
            return merged(ours[1:], theirs) | longer
        if ours[:1] != theirs[:1]:
            return frozenset()
        return frozenset(ours[0] + rest for rest in merged(ours[1:], theirs[1:]))

    globs = {text: tuple(text.split(star)) for text in sorted(merged(star.join(first), star.join(second)))}
    return [
        glob
        for text, glob in globs.items()
        if not any(fits(text, wider) for wider in globs.values() if wider != glob)
    ]


def are_covered(selectors: Sequence[Selector], by: Sequence[Selector], release: Release) -> bool:
    """Whether each call that matches all of `selectors` provably matches one of `by`."""
    if any(each.covers(*selectors, release=release) for each in by):
        return True
    # Only a pattern with several stars can take a part of what two others have in common.
    partial = [each for each in by if any(pattern.count("*") > 1 for _, pattern in each.clauses)]
    for first, second in combinations(filter(None, selectors), 2) if len(partial) > 1 else ():
        parts = first.intersections(second, release)
        if parts and all(any(each.covers(part, release=release) for each in partial) for part in parts):
            return True
    return False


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
