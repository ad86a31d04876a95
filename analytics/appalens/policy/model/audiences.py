"""Who may read: lists of readers, and what can be said about them without a membership service."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from appalens.policy.model.answers import MAYBE, NO, YES, Answer

Readers = frozenset[str]  # the union of its entries
Audience = frozenset[Readers]  # the intersection of its lists

EVERYONE: Readers = frozenset({"public"})
PUBLIC: Audience = frozenset()
NOBODY: Audience = frozenset({frozenset()})
LEVELS = ("self", "internal")

_PLACEHOLDER = re.compile(r"(?:^|(?<=[/:]))\$([^/]+)")


def readers_of(entries: Iterable[str]) -> Readers:
    """The entries as APPA compares them: exactly, but for the case of an email's domain."""
    split = (entry.rpartition("@") for entry in entries)
    found = frozenset(user + at + (domain.lower() if user else domain) for user, at, domain in split)
    return EVERYONE if "public" in found else found


def placeholders(readers: Readers | None) -> set[str]:
    """The arguments that `readers` takes its entries from."""
    return {name for entry in readers or () if entry[:1] in "$@" for name in _PLACEHOLDER.findall(entry)}


def renamed(readers: Readers, names: Mapping[str, str]) -> Readers:
    """`readers` with its placeholders reading other arguments."""
    return frozenset(
        _PLACEHOLDER.sub(lambda found: "$" + names.get(found[1], found[1]), entry) for entry in readers
    )


def filled(readers: Readers, arguments: Mapping[str, Any] | None) -> Readers:
    """`readers` with the call's values for its placeholders. Raises `ValueError` if one is unusable."""
    if arguments is None or not placeholders(readers):
        return readers
    (entry,) = readers
    for name in placeholders(readers):
        value = arguments.get(name)
        values = value if isinstance(value, list) and value and entry.startswith("$") else [value]
        if not all(isinstance(each, str) and each for each in values):
            raise ValueError(f"argument {name!r} must name an audience")
        if entry.startswith("$"):
            return readers_of(map(str, values))
    return frozenset({_PLACEHOLDER.sub(lambda found: arguments[found[1]], entry)})


def is_plain(entry: str) -> bool:
    """Whether an entry is one literal reader, which no service has to look up."""
    return entry not in (*LEVELS, "public") and entry[:1] not in "@$" and ":" not in entry


def describe(readers: Readers) -> str:
    return ", ".join(sorted(readers)) or "nobody"


@dataclass(frozen=True)
class Directory:
    """What a policy says about membership."""

    within: Mapping[str, str] = field(default_factory=dict)  # "@group" -> the level that it lies in
    sourced: frozenset[str] = frozenset()  # the levels whose members a service can list

    def fits(self, inner: Readers, outer: Readers) -> Answer:
        """Whether everyone in `inner` is in `outer`."""
        rest = frozenset(entry for entry in inner if not self._inside(entry, outer))
        if not rest:
            return YES
        if "public" in rest or not outer or self.unanswerable(rest, outer):
            return NO
        return NO if all(map(is_plain, outer)) and any(map(is_plain, rest)) else MAYBE

    def unanswerable(self, inner: Readers, outer: Readers) -> bool:
        """Whether APPA refuses to compare the two, as it cannot list the members of a level."""
        rest = frozenset(entry for entry in inner if not self._inside(entry, outer))
        if not rest or "public" in rest or not outer or any(entry.startswith("$") for entry in rest):
            return False
        if "internal" in rest and outer == {"self"}:
            return True
        compared = rest if any(entry.startswith("@") for entry in outer) else rest | outer
        return any(level in compared and level not in self.sourced for level in LEVELS)

    def reaches(self, audience: Audience, readers: Readers) -> Answer:
        """Whether data of this audience may go to all of `readers`."""
        return min((self.fits(readers, each) for each in audience), default=YES)

    def confined(self, audience: Audience, readers: Readers) -> Answer:
        """Whether the audience is no wider than `readers`."""
        best = max(self.fits(each, readers) for each in audience or [EVERYONE])
        return MAYBE if best is NO and len(audience) > 1 else best

    def meet(self, *lists: Readers) -> Audience:
        """The intersection in normal form: plain lists merge, and a list around another is dropped."""
        plain = [each for each in lists if all(map(is_plain, each))]
        kept = {each for each in lists if each not in plain and each != EVERYONE}
        if plain:
            kept.add(frozenset.intersection(*plain))
        for each in sorted(kept, key=lambda each: (-len(each), sorted(each))):
            if any(other != each and self.fits(other, each) is YES for other in kept):
                kept.remove(each)
        return frozenset(kept)

    def join(self, first: Audience, second: Audience) -> Audience:
        """The union."""
        return first if first == second else self.meet(*(a | b for a in first for b in second))

    def _inside(self, entry: str, outer: Readers) -> bool:
        if "public" in outer or (entry in outer and not placeholders(frozenset({entry}))):
            return True
        wider = "internal" if entry == "self" else self.within.get(entry)
        return wider is not None and self._inside(wider, outer)
