"""What happens in a conversation, with all that telemetry leaves out. The event log is written from these."""

from __future__ import annotations

from dataclasses import dataclass

from .decisions import Decision, Offer
from .labels import Label
from .records import Check
from .rules import Call, Contract, Policy


@dataclass(frozen=True, eq=False)
class Proposed:
    trajectory: str
    policy: Policy
    call: Call
    call_id: str
    contract: Contract | None  # None if no rule takes the call
    decision: Decision | None  # None if the check failed, or denied the call without saying why
    spawn: bool
    before: Label
    check: Check
    remedy: Remedied | None  # what lets this call through after a denial

    @property
    def sanitizer(self) -> str | None:
        """Of the call's result, or of the subagent's answer."""
        return self.remedy.offer.sanitizer if self.remedy else None


@dataclass(frozen=True)
class Remedied:
    denial: Proposed
    offer: Offer
    offer_id: str
    outcome: str
    asked: tuple[str, ...]  # authorities, in order. Unless the remedy was executed, the last one stopped it


@dataclass(frozen=True)
class Finished:
    release: Proposed
    label: Label | None  # of the result; None if the call failed


@dataclass(frozen=True)
class Forked:
    spawn: Proposed
    child: str


@dataclass(frozen=True)
class Returned:
    fork: Forked
    label: Label | None  # None if the subagent gave no answer


Step = Proposed | Remedied | Finished | Forked | Returned
