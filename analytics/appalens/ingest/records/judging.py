"""What an import asks of the evaluator while it still has a call's arguments.

The evaluator lives two layers up, so the import is handed a `Judges` and knows it only by these types.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from appalens.ingest.records.check_values import Annotation, MembershipEvidence, Plan, RecordedLabel


class RecordedCall(Struct, frozen=True):
    """One proposal, what it met and how the engine decided. All names are the real ones."""

    tool: str
    arguments: str  # JSON text
    label: RecordedLabel  # the trajectory's, before the call
    effects: tuple[str, ...]  # committed in this root, sorted
    reserved_effects: tuple[str, ...]  # of calls that have not ended; `no_prior` reads these too
    held: RecordedLabel | None  # of the message or file that the call brings in
    annotation: Annotation | None
    evidence: MembershipEvidence | None
    principal: str | None  # who `self` is
    spawn: bool  # the call starts a subagent
    allowed: bool
    plans: tuple[Plan, ...]  # those offered, if it was denied
    remedy: Plan | None  # the plan that was carried out so that this call could run


class CallJudgement(Struct, frozen=True):
    """All of it is stored at every level of content, so none of it may hold a value from the arguments."""

    agreement: str  # with the record: reproduced, consistent, not_replayable or contradicted
    rule: str | None = None  # the name of the rule that was chosen, with its selector
    rule_index: int | None = None  # its position among the rules of the recorded text
    gaps: tuple[str, ...] | None = None  # the classes of the unmet requirements, sorted; None if in doubt
    narrowing: bool | None = None
    detail: str | None = None  # for the evaluator's own later use; names in it go through `stored_name`
    reproduction: str | None = None  # of a contradiction


class Judge(Protocol):
    """The evaluator of one recorded policy."""

    @property
    def trust_chain(self) -> tuple[str, ...]: ...

    def judge(self, call: RecordedCall) -> CallJudgement:
        """Called for every proposal, so it should remember its answers. It must not raise."""


# From a policy's text to its judge, or None if the text cannot be read. It must pickle.
Judges = Callable[[str], Judge | None]
