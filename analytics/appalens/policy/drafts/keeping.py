"""Holds a draft against the guards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from appalens.policy.comparison.simulate import Opened
from appalens.policy.config import Guard
from appalens.policy.guards.patterns import Role, narrowed, patterns_of
from appalens.policy.guards.verify import Shift, Verdict, verify, verify_usable
from appalens.policy.model.policy import Policy
from appalens.policy.wording import listed


class Keeper:
    """The guards as they stand under one policy. Raises `PolicyError` for a pattern that matches no tool."""

    def __init__(self, policy: Policy, guards: Sequence[Guard]) -> None:
        self.guards, self.judgements = guards, verify(policy, guards)

    def objection(self, draft: Policy, opened: Iterable[Opened]) -> str | None:
        names = [repr(guard.name) for guard in self._harmed_by(draft, opened)]
        if not names:
            return None
        return f"it would weaken the guard{'s' if len(names) > 1 else ''} {listed(names)}"

    def _harmed_by(self, draft: Policy, opened: Iterable[Opened]) -> list[Guard]:
        """The guards that get weaker under `draft`, which opens these flows.

        One that does not hold cannot show by its verdict that a draft adds a way to break it. So each opened
        flow that it forbids is judged by itself.
        """
        flows = list(opened)
        harmed = []
        for before, after in zip(self.judgements, verify(draft, self.guards), strict=True):
            is_open = after.verdict is not Verdict.HOLDS
            if Shift(before, after).weaker or (is_open and ways_added(draft, before.guard, flows)):
                harmed.append(before.guard)
        return harmed


def ways_added(policy: Policy, guard: Guard, opened: Iterable[Opened]) -> list[Opened]:
    """Those of the opened flows by which `policy` may break the guard."""
    parts = {part: flow for flow in opened for part in _parts_about(guard, flow)}
    judgements = verify_usable(policy, list(parts)).judgements  # an edit may have dropped a part's tools
    broken = (each.guard for each in judgements if each.verdict is not Verdict.HOLDS)
    return list(dict.fromkeys(parts[part] for part in broken))


def _parts_about(guard: Guard, flow: Opened) -> Iterator[Guard]:
    """The guard cut down to the tools of this flow, if it names them."""
    patterns = patterns_of(guard)
    if not (never := narrowed(patterns[Role.NEVER], flow.sink)):
        return
    if flow.source is None or not guard.after:
        yield replace(guard, never=never)
        return
    if after := narrowed(patterns[Role.AFTER], flow.source):
        yield replace(guard, after=after, never=never)
    if also_after := narrowed(patterns.get(Role.ALSO_AFTER, ()), flow.source):
        yield replace(guard, also_after=also_after, never=never)
