"""The releases of OpenAPPA, which read one and the same file in different ways.

Code asks for a trait, such as `release.enforces_within`, and never for a version.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from appalens.errors import UsageError
from appalens.policy.model.places import Place


@dataclass(frozen=True, eq=False, kw_only=True)
class Release:
    """A run of releases that decide alike."""

    first: str | None  # None: as far back as policy version 2 goes
    last: str | None  # None: as far as is known
    matches_arrays: bool  # a selector matches an array if it matches every element
    falls_to_wildcard: bool  # a call that matches none of its tool's selectors goes to "*"
    withholds_results: bool  # a confined tool may run with its result held back
    loads_context: bool  # [externals.context]
    tests_own_delta: bool  # `requires` is held against the call's own `delta`, and not against `forwards`
    enforces_within: bool  # `requires.audience.within`
    reads_alternatives: bool  # `|` in a selector means "or"
    waives_prior: bool  # an authority can approve a call whose earlier effect is missing
    loads_later_keys: bool  # `forwards`, `[aliases]`, a floor beside an annotator and the like
    has_default_limits: bool  # `timeout_ms` and `max_body_bytes` can be left out

    def __str__(self) -> str:
        return versions([self])


BEFORE_0_25 = Release(
    first=None,
    last="0.24",
    matches_arrays=False,
    falls_to_wildcard=False,
    withholds_results=False,
    loads_context=False,
    tests_own_delta=True,
    enforces_within=True,
    reads_alternatives=False,
    waives_prior=False,
    loads_later_keys=False,
    has_default_limits=False,
)
FROM_0_25 = replace(BEFORE_0_25, first="0.25", last="0.28", matches_arrays=True)
FROM_0_29 = replace(
    FROM_0_25, first="0.29", last="0.43", falls_to_wildcard=True, withholds_results=True, loads_context=True
)
FROM_0_44 = replace(
    FROM_0_29,
    first="0.44",
    last=None,
    tests_own_delta=False,
    enforces_within=False,
    reads_alternatives=True,
    waives_prior=True,
    loads_later_keys=True,
    has_default_limits=True,
)

EVERY_RELEASE = (BEFORE_0_25, FROM_0_25, FROM_0_29, FROM_0_44)
# What may be running when nothing gives the version. The records that appalens reads began with 0.25.
CURRENT_RELEASES = (FROM_0_25, FROM_0_29, FROM_0_44)

_GENERATIONS = {"2": FROM_0_25, "2+": FROM_0_29, "3": FROM_0_44}
_VERSION = re.compile(r"v?(\d+)\.(\d+)(?:\.\d+(?:[-+][\w.+-]+)?)?")


class Feature(NamedTuple):
    """Something in a file that only some releases load."""

    words: str
    place: Place
    is_loaded_by: Callable[[Release], bool]

    def __str__(self) -> str:
        return f"{self.words} at {self.place}"

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(filter(self.is_loaded_by, EVERY_RELEASE))


def releases_of(version: str) -> tuple[Release, ...]:
    """What a version such as 0.35.1, or a generation such as G3, stands for."""
    text = version.strip().lower()
    if generation := _GENERATIONS.get(text.removeprefix("g")):
        return (generation,)
    parts = _VERSION.fullmatch(text)
    if parts is None:
        raise UsageError(f"{version!r} is not a version of OpenAPPA; give one such as 0.35.1")
    number = (int(parts[1]), int(parts[2]))
    if number >= (0, 44):
        return (FROM_0_44,)
    if number >= (0, 29):
        return (FROM_0_29,)
    if number >= (0, 26):
        return (FROM_0_25, FROM_0_29)  # it is not known which of 0.26 to 0.29 brought each change
    if number == (0, 25):
        return (FROM_0_25,)
    return (BEFORE_0_25,)


def in_order(releases: Iterable[Release]) -> tuple[Release, ...]:
    return tuple(sorted(set(releases), key=EVERY_RELEASE.index))


def versions(releases: Iterable[Release]) -> str:
    """In words, such as "OpenAPPA 0.25 to 0.43"."""
    runs: list[list[Release]] = []
    for release in in_order(releases):
        if runs and EVERY_RELEASE.index(release) == EVERY_RELEASE.index(runs[-1][-1]) + 1:
            runs[-1].append(release)
        else:
            runs.append([release])
    return "OpenAPPA " + ", or ".join(_span(run[0].first, run[-1].last) for run in runs)


def _span(first: str | None, last: str | None) -> str:
    if first and last:
        return f"{first} to {last}"
    if first:
        return f"{first} and later"
    return f"up to {last}" if last else "of any version"
