"""The ways in which a runtime may read a policy. A gate judges under each, as it must not rest on a guess."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from appalens.policy.loading.load import load_texts
from appalens.policy.model.names import HOSTS, SPELLING_HOSTS, host_proven, hosts_named, is_short
from appalens.policy.model.policy import Policy


def possible_hosts(*policies: Policy, tools: Iterable[str] = ()) -> tuple[str, ...]:
    """The hosts that may run these policies, or none if no name's meaning hangs on the host.

    `tools` are ids that the user expects to be called under them, which can prove a host as a rule does.
    """
    if given := next((policy.host for policy in policies if policy.host), None):
        return (given,)
    names = [rule.tool for policy in policies for rule in policy.written_rules]
    confined = [name for policy in policies for name in policy.confined]
    if not any(map(is_short, [*names, *confined])):
        return ()
    if proven := host_proven(names) or host_proven([*names, *tools]):
        return (proven,)
    named = hosts_named(names)
    return tuple(host for host in HOSTS if host in SPELLING_HOSTS or host in named)


def under_host(policy: Policy, host: str) -> Policy:
    """The policy with its short names read as `host` spells them."""
    if policy.host == host:
        return policy
    return replace(
        load_texts(policy.texts, policy.root, host=host),
        generations=policy.generations,
        generation_reason=policy.generation_reason,
        generation_guessed=policy.generation_guessed,
    )


def readings(policy: Policy, *, tools: Iterable[str] = ()) -> list[Policy]:
    """The policy once for each generation and host that no flag and no proof rules out, the newest first."""
    policy = policy.without_guess()
    by_host = [under_host(policy, host) for host in possible_hosts(policy, tools=tools)] or [policy]
    return [
        replace(each, generations=(generation,))
        for generation in reversed(policy.generations)
        for each in by_host
    ]
