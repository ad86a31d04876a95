"""Holds a draft against the guards."""

from __future__ import annotations

from collections.abc import Sequence

from appalens.policy.comparison.impact import Impact
from appalens.policy.config import Guard
from appalens.policy.guards.verify import verify
from appalens.policy.model.policy import Policy
from appalens.policy.wording import listed


class GuardCheck:
    """The guards as they stand under one policy. Raises `PolicyError` for a pattern that matches no tool."""

    def __init__(self, policy: Policy, guards: Sequence[Guard]) -> None:
        self.guards, self.judgements = guards, verify(policy, guards)

    def objection(self, impact: Impact) -> str | None:
        names = [repr(each.after.guard.name) for each in impact.on_guards(self.guards) if each.is_weaker]
        if not names:
            return None
        return f"it would weaken the guard{'s' if len(names) > 1 else ''} {listed(names)}"
