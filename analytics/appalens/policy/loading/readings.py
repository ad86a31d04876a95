"""The ways in which a runtime may read a policy. A gate judges under each, as it must not rest on a guess."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from appalens.policy.model.names import HOSTS, SPELLING_HOSTS, host_proven, hosts_named
from appalens.policy.model.policy import Names, Policy
from appalens.policy.model.releases import Release


class ReadingPair(NamedTuple):
    """The policy before and after an edit, each read by one host and by releases that decide alike."""

    old: Policy
    new: Policy


def possible_hosts(*policies: Policy, tools: Iterable[str] = ()) -> tuple[str, ...]:
    """The hosts that may run these policies, or none if no name's meaning hangs on the host.

    `tools` are ids that the user expects to be called under them, which can prove a host as a rule does.
    """
    if given := next((policy.host for policy in policies if policy.host), None):
        return (given,)
    if not any(policy.spellings for policy in policies):
        return ()
    names = [rule.tool for policy in policies for rule in policy.written_rules]
    if proven := host_proven(names) or host_proven([*names, *tools]):
        return (proven,)
    named = hosts_named(names)
    return tuple(host for host in HOSTS if host in SPELLING_HOSTS or host in named)


@lru_cache(maxsize=16)
def paired_readings(old: Policy, new: Policy, tools: Names = frozenset()) -> Sequence[ReadingPair]:
    """One runtime reads both policies. A release that only runs the new one has come with the edit."""
    groups: dict[object, list[tuple[Release, Release]]] = {}
    for release in reversed(new.releases):
        earlier = release if release in old.releases else old.release
        bearing = (*_traits_that_matter(old, earlier), *_traits_that_matter(new, release))
        groups.setdefault(bearing, []).insert(0, (earlier, release))
    hosts = possible_hosts(old, new, tools=tools)
    pairs = []
    for group in groups.values():
        before = old.on(dict.fromkeys(earlier for earlier, _ in group))
        after = new.on(release for _, release in group)
        by_host = [ReadingPair(before.under_host(host), after.under_host(host)) for host in hosts]
        pairs += by_host or [ReadingPair(before, after)]
    return pairs


def _traits_that_matter(policy: Policy, release: Release) -> Iterator[bool]:
    """Two releases that agree on these decide every call of the policy alike."""
    rules = policy.rules
    with_selectors = {rule.tool for rule in rules if rule.selector}
    without = {rule.tool for rule in rules if not rule.selector}
    if with_selectors:
        yield release.matches_arrays
    if policy.wildcard and with_selectors - without:
        yield release.falls_to_wildcard
    if policy.confined:
        yield release.withholds_results
    if any(rule.annotator or (rule.requires and (rule.delta or rule.forwards)) for rule in rules):
        yield release.tests_own_delta
    if any(rule.annotator or rule.requires.within for rule in rules):
        yield release.enforces_within
    if any(rule.selector.has_alternatives for rule in rules):
        yield release.reads_alternatives
    if any(authority.prior_effects for authority in policy.authorities.values()):
        yield release.waives_prior
