"""What a draft would have done to the recorded calls."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from appalens.english import counted, listed
from appalens.policy.walking.traffic import NOTHING, Count


class Gain(StrEnum):
    """For the calls that the draft is meant to help."""

    FREED = "freed"
    MAYBE_FREED = "maybe_freed"
    REMEDIABLE = "remediable"
    SPARED = "spared"  # no annotator is asked about them any more


class SideEffect(StrEnum):
    """For any other call."""

    ALSO_FREED = "also_freed"
    NEWLY_BLOCKED = "newly_blocked"
    NEEDS_APPROVAL = "needs_approval"
    MAYBE_BLOCKED = "maybe_blocked"
    OVERRULED = "overruled"  # someone refused it, and it would run without them


_WORDS: dict[Gain | SideEffect, str] = {
    Gain.FREED: "frees {checks}",
    Gain.MAYBE_FREED: "may free {checks}",
    Gain.REMEDIABLE: "lets a person approve {checks}",
    Gain.SPARED: "spares the annotator {checks}",
    SideEffect.ALSO_FREED: "frees {checks} that other blocks held",
    SideEffect.NEWLY_BLOCKED: "blocks {checks}",
    SideEffect.NEEDS_APPROVAL: "adds {approvals}",
    SideEffect.MAYBE_BLOCKED: "may block {checks}",
    SideEffect.OVERRULED: "lets {checks} through that an approver refused",
}


@dataclass(frozen=True)
class Price:
    counts: Mapping[Gain | SideEffect, Count]

    def __getitem__(self, key: Gain | SideEffect) -> Count:
        return self.counts.get(key, NOTHING)

    def __str__(self) -> str:
        return self.in_words("check")

    def in_words(self, noun: str) -> str:
        """Such as "blocks 3 checks in 2 conversations and adds 1 approval in 1 conversation"."""
        parts = [
            words.format(checks=amount(self[key], noun), approvals=amount(self[key], "approval"))
            for key, words in _WORDS.items()
            if key in self.counts
        ]
        return listed(parts, most=len(parts)) or "blocks nothing and adds no approval"

    @property
    def helps(self) -> bool:
        return any(gain in self.counts for gain in Gain)

    @property
    def stopped_conversations(self) -> int:
        """Those that it would or might have blocked, or made wait for a person. One may count twice."""
        stops = (SideEffect.NEWLY_BLOCKED, SideEffect.NEEDS_APPROVAL, SideEffect.MAYBE_BLOCKED)
        return sum(self[each].conversations for each in stops)

    @property
    def cost(self) -> tuple[int, int, int]:
        """To compare two drafts by: blocked conversations, then added approvals, then blocked checks."""
        blocked, doubtful = self[SideEffect.NEWLY_BLOCKED], self[SideEffect.MAYBE_BLOCKED]
        return blocked.conversations, self[SideEffect.NEEDS_APPROVAL].checks + doubtful.checks, blocked.checks


def amount(count: Count, noun: str = "check") -> str:
    return f"{counted(count.checks, noun)} in {counted(count.conversations, 'conversation')}"
