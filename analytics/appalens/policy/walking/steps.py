"""The steps of a conversation: its checks and, where the event log shows them, what happened in between."""

from __future__ import annotations

from typing import NamedTuple

from appalens.ingest.formats.appa.eventlog.values import RecordedLabel
from appalens.policy.evaluation.recorded import Record
from appalens.policy.model.policy import Names

UNDECLARED = "undeclared_tool"
_SPAWN_TOOLS = ("host/claude-code/Agent", "host/claude-code/Task", "host/claude-code/Workflow")


class Event(NamedTuple):
    """A check. With no `record`, a call that ran is taken to have succeeded at once."""

    tool: str
    was: str | None  # the denial kind, else the outcome
    gaps: Names  # the gaps of a block if they are known, or UNDECLARED alone
    remedied: bool  # allowed, with an executed remedy to draw on
    stuck: bool
    moved: bool  # the conversation has run calls under another policy
    counted: bool  # it passes the filters
    record: Record | None = None
    retried: bool = False  # denied, and the record has the retry that ran
    foreign: bool = False  # in the event log, under another policy than the one in question
    position: int | None = None  # among the checks of its conversation; only `Traffic.follow` sets it

    @classmethod
    def unchecked(cls, tool: str) -> Event:
        """A call that the provider ran."""
        return cls(tool, "allowed", frozenset(), remedied=False, stuck=False, moved=False, counted=False)

    @property
    def ran(self) -> bool:
        return self.was == "allowed"

    @property
    def undeclared(self) -> bool:
        return UNDECLARED in self.gaps

    @property
    def refused(self) -> bool:
        """Whether the policy stopped the call, and did not merely ask to accept a narrowing."""
        return self.was == "blocked" or self.undeclared

    @property
    def is_annotated(self) -> bool:
        """Whether the event log has an annotator's answer to it, under the policy in question."""
        return bool(self.record and self.record.call.answer) and not self.foreign

    @property
    def spawns(self) -> bool:
        return self.ran and (self.tool in _SPAWN_TOOLS or self.tool.startswith("agent/"))


class Ending(NamedTuple):
    """A call that ran has ended, or its result was admitted, or both."""

    closes: bool
    succeeded: bool
    effects: Names
    label: RecordedLabel | None  # None if nothing was admitted
    softened: bool  # a sanitizer stood between the result and the label


class Arrival(NamedTuple):
    """A value that no check stands for: from another trajectory, or from a `tool` that the provider ran."""

    label: RecordedLabel
    softened: bool
    tool: str | None
    effects: Names


class Fork(NamedTuple):
    """A subagent starts with the label of its parent."""


Move = Ending | Arrival | Fork
