"""Readers by the names that the store has for them, and audiences whose members a decision recorded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from appalens.ingest.records.check_values import MembershipEvidence, is_foreign, is_stand_in, stand_in
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.audiences import (
    LEVELS,
    LISTS_SOURCES,
    Audience,
    Directory,
    Readers,
    is_plain,
    readers_of,
)
from appalens.policy.model.policy import Policy


class Spelling:
    """One name for each reader: its own where one of the policies writes it, else its stand-in.

    The first policy is the one that the records were made under.
    """

    def __init__(self, *policies: Policy) -> None:
        self._written = {stand_in(name): name for policy in policies for name in _readers_in(policy)}
        recorded = set(_readers_in(policies[0]))
        self._writes_new_readers = any(is_plain(name) for name in set(self._written.values()) - recorded)
        self.name = lru_cache(maxsize=65536)(self._name)

    def readers(self, names: Iterable[str]) -> Readers:
        return readers_of(map(self.name, names))

    def _name(self, name: str) -> str:
        if self._writes_new_readers and is_foreign(name) and is_plain(name):
            # It came with an export and may be one of them. Like a provider's member, it stays in doubt.
            return f"hidden:{name}"
        hidden = name if is_stand_in(name) else stand_in(name)
        return self._written.get(hidden, hidden)


def _readers_in(policy: Policy) -> list[str]:
    return sorted(policy.readers.union(_sources(policy)))


def _sources(policy: Policy) -> dict[str, list[str]]:
    """The collections that make up each level and each named group."""
    found: dict[str, list[str]] = {}
    for key, setting in policy.settings.items():
        if (named := LISTS_SOURCES.fullmatch(key)) and isinstance(setting.value, list):
            found[named["level"] or f"@{named['group']}"] = [f"@{source}" for source in setting.value]
    return found


@dataclass(frozen=True)
class ListedDirectory(Directory):
    """A directory that compares real members where the names alone leave a requirement in doubt."""

    members: Mapping[str, Readers] = field(default_factory=dict)  # of levels, groups and providers' users

    @classmethod
    def of(
        cls, policy: Policy, spelling: Spelling, evidence: MembershipEvidence | None, principal: str | None
    ) -> ListedDirectory:
        evidence = evidence or MembershipEvidence()
        users = {spelling.name(user): spelling.name(address or user) for user, address in evidence.principals}
        members = {user: frozenset({address}) for user, address in users.items()}
        for collection, names in evidence.members:
            listed = spelling.readers(names)
            members[spelling.name(collection)] = frozenset(users.get(name, name) for name in listed)
        sources = _sources(policy)
        for name, collections in sources.items():
            parts = [members.get(spelling.name(collection)) for collection in collections]
            if parts and None not in parts:
                members[name] = frozenset(member for part in parts for member in part or ())
        if principal:
            members["self"] = spelling.readers([principal])
        if "internal" in members:
            members["internal"] |= members.get("self", frozenset())
        known = policy.directory
        return cls(known.within, known.sourced | (members.keys() & LEVELS), known.may_have_principal, members)

    def reaches(self, audience: Audience, readers: Readers) -> Answer:
        return min((self._holds(outer, readers) for outer in audience), default=YES)

    def _holds(self, outer: Readers, inner: Readers) -> Answer:
        by_name = self.fits(inner, outer)
        if by_name is not MAYBE:
            return by_name
        rest = frozenset(entry for entry in inner if self.fits(frozenset({entry}), outer) is not YES)
        wanted, all_wanted_known = self._listed(rest)
        present, all_present_known = self._listed(outer)
        if "internal" in outer:
            present |= self.members.get("self", frozenset())
        if wanted <= present:
            return YES if all_wanted_known else MAYBE
        return NO if all_present_known else MAYBE

    def _listed(self, readers: Readers) -> tuple[set[str], bool]:
        """The members that are known, and whether they are all."""
        found, complete = set[str](), True
        for entry in readers:
            if entry in self.members:
                found |= self.members[entry]
            elif is_plain(entry):
                found.add(entry)
            else:
                complete = False
        return found, complete
