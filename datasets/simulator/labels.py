"""Labels, and who may read what. Like the rest of the engine, this shares no code with appalens."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Readers = frozenset[str]  # a union of addresses, groups such as `@slack:channel/C1`, `self` and `internal`

PUBLIC: Readers = frozenset({"public"})
LEVELS = ("self", "internal")
ANY_RANK = 255  # how the event log says that a value lowers no trust

USER = "dev@example.com"
STAFF = frozenset({USER, "lead@example.com", "security@example.com", "team@example.com"})


class Label(NamedTuple):
    trust: int = ANY_RANK  # a position in the trust chain
    audience: frozenset[Readers] = frozenset()  # a reader must be in each of these; none means public

    def met_with(self, other: "Label") -> "Label":
        trust = min(self.trust, other.trust)
        if other.audience <= self.audience:
            return Label(trust, self.audience)
        return Label(trust, _simplified(self.audience | other.audience))


def audience_of(readers: Iterable[str]) -> frozenset[Readers]:
    readers = frozenset(readers)
    return frozenset() if readers == PUBLIC else frozenset({readers})


def is_address(entry: str) -> bool:
    return entry not in LEVELS and not entry.startswith("@")


def _simplified(lists: frozenset[Readers]) -> frozenset[Readers]:
    """Lists of addresses merge into one, and a list that contains another is dropped."""
    plain = [readers for readers in lists if all(map(is_address, readers))]
    if len(plain) > 1:
        lists = lists.difference(plain) | {frozenset.intersection(*plain)}
    return frozenset(
        readers for readers in lists if not any(_fits(other, readers) for other in lists - {readers})
    )


def _fits(inner: Readers, outer: Readers) -> bool:
    """Whether the names alone show that `outer` contains `inner`."""
    return all(entry in outer or (entry == "self" and "internal" in outer) for entry in inner)


class Unanswerable(Exception):
    """A decision needs the members of `self` or `internal`, and the policy names no source for them."""


class Directory:
    """The membership service of one decision. The user is `self`, and every group is the whole staff."""

    def __init__(self, sources: Mapping[str, Sequence[str]]) -> None:
        self._sources = sources
        self.asked: dict[str, frozenset[str]] = {}  # members by source, such as `slack:viewer`

    def reaches(self, audience: frozenset[Readers], readers: Readers) -> bool:
        """Whether all of `readers` may see data with this audience."""
        if not audience:
            return True
        if readers == PUBLIC:
            return False
        if all(_fits(readers, each) for each in audience):
            return True
        return self._members(readers) <= self._common_members(audience)

    def stays_within(self, audience: frozenset[Readers], readers: Readers) -> bool:
        """Whether nobody but `readers` may see data with this audience."""
        if readers == PUBLIC or any(_fits(each, readers) for each in audience):
            return True
        return bool(audience) and self._common_members(audience) <= self._members(readers)

    def _common_members(self, audience: frozenset[Readers]) -> frozenset[str]:
        return frozenset.intersection(*map(self._members, audience))

    def _members(self, readers: Readers) -> frozenset[str]:
        members: set[str] = set()
        for entry in readers:
            if is_address(entry):
                members.add(entry)
                continue
            sources = self._sources.get(entry) if entry in LEVELS else [entry.removeprefix("@")]
            if not sources:
                raise Unanswerable(entry)
            found = frozenset({USER}) if entry == "self" else STAFF
            self.asked.update(dict.fromkeys(sources, found))
            members |= found
        return frozenset(members)
