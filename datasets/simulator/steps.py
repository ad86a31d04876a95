"""What happens in a conversation, with all that telemetry leaves out. The event log is written from these."""

from __future__ import annotations

from dataclasses import dataclass

from .records import Check
from .rules import Call, Contract, Policy, State


@dataclass(frozen=True, eq=False)
class Proposed:
    trajectory: str
    policy: Policy
    call: Call
    call_id: str
    contract: Contract | None  # None if the tool is undeclared
    before: State
    check: Check
    retries: Proposed | None  # the denial whose remedy lets this call through


@dataclass(frozen=True)
class Remedied:
    denial: Proposed
    outcome: str


@dataclass(frozen=True)
class Finished:
    release: Proposed
    failed: bool


@dataclass(frozen=True)
class Forked:
    spawn: Proposed
    child: str


@dataclass(frozen=True)
class Returned:
    fork: Forked
    label: State | None  # None if the subagent gave no answer


Step = Proposed | Remedied | Finished | Forked | Returned
