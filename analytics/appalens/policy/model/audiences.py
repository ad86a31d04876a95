"""Who may read: lists of readers, and what can be said about them without a membership service."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from appalens.policy.model.answers import MAYBE, NO, YES, Answer

Readers = frozenset[str]  # the union of its entries
Audience = frozenset[Readers]  # the intersection of its lists

EVERYONE: Readers = frozenset({"public"})
PUBLIC: Audience = frozenset()
NOBODY: Audience = frozenset({frozenset()})
LEVELS = ("self", "internal")

MOST_COLLECTIONS = 100  # that one call may name through an array

# The keys of a policy that list the collections behind a level or a named group.
LISTS_SOURCES = re.compile(r"audience\.(?:(?P<level>self|internal)|group\.(?P<group>.+)\.from)")
_PLACEHOLDER = re.compile(r"(?:^|(?<=[/:]))\$([^/]+)")


def readers_of(entries: Iterable[str]) -> Readers:
    """The entries as APPA compares them: exactly, but for the case of an email's domain."""
    found = frozenset(map(_with_lower_case_domain, entries))
    return EVERYONE if "public" in found else found


def _with_lower_case_domain(entry: str) -> str:
    user, _, domain = entry.rpartition("@")
    if not user or entry.startswith("@"):
        return entry
    return f"{user}@{domain.lower()}"


def placeholders(readers: Readers | None) -> set[str]:
    """The arguments that `readers` takes its entries from."""
    symbolic = (entry for entry in readers or () if entry.startswith(("$", "@")))
    return {name for entry in symbolic for name in _PLACEHOLDER.findall(entry)}


def recipient_argument(readers: Readers | None) -> str | None:
    """The argument of a `$to`, which spells a whole audience rather than a part of a collection's name."""
    return next((entry.removeprefix("$") for entry in readers or () if entry.startswith("$")), None)


def renamed(readers: Readers, names: Mapping[str, str]) -> Readers:
    """`readers` with its placeholders reading other arguments."""
    if not placeholders(readers):
        return readers
    return frozenset(
        _PLACEHOLDER.sub(lambda found: "$" + names.get(found[1], found[1]), entry) for entry in readers
    )


def filled(readers: Readers, arguments: Mapping[str, Any] | None) -> Readers:
    """`readers` with the call's values for its placeholders. Raises `ValueError` if one is unusable."""
    if arguments is None or not placeholders(readers):
        return readers
    if name := recipient_argument(readers):
        value = arguments.get(name)
        if not isinstance(value, str) or not value:
            raise ValueError(f"argument {name!r} must be one string that names an audience")
        return readers_of([value])
    (collection,) = readers
    return _collections(collection, arguments)


def _collections(template: str, arguments: Mapping[str, Any]) -> Readers:
    """What `@provider:kind/$id` names: one collection, or one for each element of an array."""
    provider, colon, selector = template.partition(":")
    choices: list[list[str]] = []
    has_array = False
    for segment in selector.split("/"):
        if not segment.startswith("$"):
            choices.append([segment])
            continue
        name = segment.removeprefix("$")
        value = arguments.get(name)
        values = [value]
        if isinstance(value, list):
            if has_array:
                raise ValueError(f"argument {name!r} is a second array, and a collection takes only one")
            if not 1 <= len(value) <= MOST_COLLECTIONS:
                raise ValueError(f"argument {name!r} must list 1 to {MOST_COLLECTIONS} collections")
            values, has_array = value, True
        choices.append([_segment(name, each) for each in values])
    return frozenset(provider + colon + "/".join(segments) for segments in product(*choices))


def _segment(name: str, value: object) -> str:
    if not isinstance(value, str) or not value or "/" in value or value.startswith("$"):
        raise ValueError(f"argument {name!r} must name a collection: a string with no / and no leading $")
    return value


def is_plain(entry: str) -> bool:
    """Whether an entry is one literal reader, which no service has to look up."""
    return entry not in (*LEVELS, "public") and not entry.startswith(("@", "$")) and ":" not in entry


def describe(readers: Readers) -> str:
    return ", ".join(sorted(readers)) or "nobody"


@dataclass(frozen=True)
class Directory:
    """What a policy says about membership."""

    within: Mapping[str, str] = field(default_factory=dict)  # "@group" -> the level that it lies in
    sourced: frozenset[str] = frozenset()  # the levels whose members a service can list
    may_have_principal: bool = False  # a multi-user host makes `self` the session's user, with no service

    def fits(self, inner: Readers, outer: Readers) -> Answer:
        """Whether everyone in `inner` is in `outer`."""
        rest = self._outside(inner, outer)
        if not rest:
            return YES
        if "public" in rest or not outer or self.unanswerable(rest, outer) is YES:
            return NO
        named = [entry for entry in rest if is_plain(entry)]
        if named and all(map(is_plain, outer)):
            return NO
        if len(named) > 1 and outer == {"self"} and "self" not in self.sourced:
            return NO  # a principal is one reader
        return MAYBE

    def unanswerable(self, inner: Readers, outer: Readers) -> Answer:
        """Whether APPA refuses to compare the two, as it cannot list the members of a level."""
        rest = self._outside(inner, outer)
        if not rest or "public" in rest or not outer or recipient_argument(rest):
            return NO
        group_may_answer = any(entry.startswith("@") for entry in outer)
        compared = rest if group_may_answer else rest | outer
        unlisted = {level for level in LEVELS if level in compared and level not in self.sourced}
        if not unlisted:
            return NO
        return MAYBE if unlisted == {"self"} and self.may_have_principal else YES

    def narrowing_may_answer(self, inner: Readers, outer: Readers) -> bool:
        """Whether `outer` cannot be listed, while a list inside it may hold `inner` and take its place.

        This is the one case in which a narrower label passes a `contains` that a wider one fails.
        """
        holds_self = "internal" in outer and "internal" not in inner
        holds_a_group = not outer.isdisjoint(self.within.values())
        return (holds_self or holds_a_group) and self.unanswerable(inner, outer) is YES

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

    def _outside(self, inner: Readers, outer: Readers) -> Readers:
        """The entries of `inner` that are not in `outer` by their names alone."""
        return frozenset(entry for entry in inner if not self._inside(entry, outer))

    def _inside(self, entry: str, outer: Readers) -> bool:
        if "public" in outer or (entry in outer and not placeholders(frozenset({entry}))):
            return True
        wider = "internal" if entry == "self" else self.within.get(entry)
        return wider is not None and self._inside(wider, outer)
