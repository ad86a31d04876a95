"""A call, and the other steps of a conversation. Nothing here says which kind of record they came from."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from appalens.ingest.records.check_values import MembershipEvidence, Plan, RecordedLabel
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.model.answers import YES, Answer
from appalens.policy.model.names import CLAUDE_CODE_SPAWNS
from appalens.policy.model.policy import Names

# These stand alone in `Call.gaps` where no rule decided the call.
UNDECLARED = "undeclared_tool"  # no rule names the tool
SELECTOR_MISS = "selector_miss"  # all of the tool's rules have selectors, and the call matches none
UNUSABLE_ARGUMENTS = "unusable_arguments"  # they break the rule's schema, or name no audience

# Values that no tool gave, by their `origin` in the view `_steps`. The words stand in for a tool's id.
OUTSIDE_VALUES = {
    "peer_message": "a peer message from another conversation",
    "other": "a value from outside the conversation",
}


class PolicyDecision(StrEnum):
    ALLOWED = "allowed"
    BLOCKED = "blocked"  # a requirement was unmet
    NARROWING = "narrowing"  # the agent was only asked to accept a lower label
    SPAWN = "spawn"  # the agent was only asked to declare what its subagent may return
    UNEXPLAINED = "unexplained"  # denied before any requirement was looked at
    DENIED = "denied"  # in a way that the records do not tell
    ERROR = "error"


class Record(NamedTuple):
    """What the runtime knew when it checked a call."""

    label: RecordedLabel  # the trajectory's
    effects: Names = frozenset()
    reserved_effects: Names = frozenset()  # of calls that had not ended
    held: RecordedLabel | None = None  # of the message or file that the call brings in
    evidence: MembershipEvidence | None = None
    principal: str | None = None
    remedy: Plan | None = None  # what was done so that the call could run


class Call(NamedTuple):
    """A tool, perhaps what its arguments say, and perhaps what a policy decided.

    A call that has a `record` ends at a later step, `CallEnded`. Any other call ends at once.
    """

    tool: str
    ran: bool = False
    decision: PolicyDecision | None = None  # None if no policy checked it
    gaps: Names = frozenset()  # why it was stopped, if that is known
    known: KnownCall | None = None  # None where there is only the tool's name
    record: Record | None = None
    kind: str | None = None  # such as "git push"; see `Traffic.with_kinds`
    succeeded: Answer = YES  # if it ran and has no `record`
    remedied: bool = False  # it ran, and a remedy had been carried out that it could draw on
    retried: bool = False  # it was denied, and a later call is the retry that ran
    stuck: bool = False  # it was stopped, and the conversation never got past that
    refused_by: str | None = None  # who was asked about it and said no
    under_other_policy: bool = False  # its record is from another policy than the one in question
    follows_other_policy: bool = False  # it has no record, and earlier calls ran under another policy
    counted: bool = True  # it passes the user's filters; other calls only set the state for later ones
    position: int | None = None  # among the calls of its conversation; see `Traffic.with_positions`

    @property
    def undeclared(self) -> bool:
        return UNDECLARED in self.gaps

    @property
    def has_no_rule(self) -> bool:
        """Whether no rule accepts it, so that no requirement was looked at."""
        return not self.gaps.isdisjoint((UNDECLARED, SELECTOR_MISS, UNUSABLE_ARGUMENTS))

    @property
    def was_stopped(self) -> bool:
        """Whether the policy stopped the call, and did not merely ask to accept a narrowing."""
        return not self.ran and (self.decision is PolicyDecision.BLOCKED or self.has_no_rule)

    @property
    def is_error(self) -> bool:
        return self.decision is PolicyDecision.ERROR

    @property
    def is_annotated(self) -> bool:
        """Whether an annotator's answer to it was recorded, under the policy in question."""
        return bool(self.known and self.known.answer) and not self.under_other_policy

    @property
    def starts_subagent(self) -> bool:
        return self.ran and (self.tool in CLAUDE_CODE_SPAWNS or self.tool.startswith("agent/"))


class CallEnded(NamedTuple):
    """A call that ran has ended, or its result was admitted, or both."""

    closes: bool  # its effects are no longer reserved
    succeeded: bool
    effects: Names
    label: RecordedLabel | None  # None if nothing was admitted
    sanitized: bool  # a sanitizer stood between the result and the label


class ValueReceived(NamedTuple):
    """Data that reaches an agent without a call of its own: from another agent, or from `source`."""

    label: RecordedLabel | None  # None if it carries whatever its sender has read
    sanitized: bool
    source: str | None  # a tool that the provider ran, or one of OUTSIDE_VALUES
    effects: Names
    is_answer: bool  # of a subagent to its parent


class SubagentStarted(NamedTuple):
    """A subagent starts with the label of its parent."""


OtherStep = CallEnded | ValueReceived | SubagentStarted
