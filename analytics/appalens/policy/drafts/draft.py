"""What `propose`, `tighten` and `change` share: a need, and the drafts that would meet it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from appalens.policy.calls import Call
from appalens.policy.comparison.impact import Effect
from appalens.policy.config import Decision, Guard
from appalens.policy.drafts.applying import Edit, PersonAnswers
from appalens.policy.drafts.price import Gain
from appalens.policy.guards.kinds import CallKind
from appalens.policy.model.policy import Names, Policy
from appalens.policy.walking.traffic import NOTHING, Count

if TYPE_CHECKING:
    from appalens.policy.drafts.option import Option
    from appalens.policy.drafts.workbench import Workbench


@dataclass(frozen=True, kw_only=True)
class Draft:
    """One edit of a policy, before it is judged."""

    id: str  # for --take. It starts with the kind, and is the same whatever the traffic's size and order
    change: str  # in words, such as "let a person approve single calls of mcp/mail/send"
    caution: str
    edits: Sequence[Edit]
    evidence: str = ""
    closes: str | None = None  # one thing that stands for all the flows that it closes
    sources: Sequence[str] = ()  # the earlier tools whose results it treats differently
    obstacle: str | None = None  # why it cannot be taken at all
    drastic: str | None = None  # why `policy change` takes it only when told to
    mention: str | None = None  # if it is drafted only when named: the words for it till then
    corrects_a_mistake: bool = False  # so it is shown even where someone refused a call that it frees
    is_broad: bool = False  # it stops more or proves less, so it is judged only if no narrow one will do
    drawbacks: tuple[bool, ...] = ()  # that count for more than its price, the gravest first
    # Set where `id` and `change` quote recorded arguments: what a page that lacks the edit says instead.
    without_arguments: str | None = None

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]


class Need:
    """Something that calls for an edit, such as a group of blocks or a guard that does not hold."""

    # For each family of findings that such needs make up: what it means if there is none.
    absences: ClassVar[Mapping[str, str]] = {}

    bench: Workbench
    subject: str  # a tool, a rule, a permit or a guard
    finding: str | None = None  # the id under which a review reports it
    id: str | None = None  # if its drafts are ways to one end: the id that takes the best of them
    guard: Guard | None = None  # that it is to make hold
    tools: Sequence[str] = ()  # that its tests should call

    # Of a need that is made of recorded calls:
    gaps: Names = frozenset()
    count: Count = NOTHING
    stuck_conversations: int = 0
    evidence: str = ""
    advice: str = ""  # the case for no change
    refusals: str | None = None  # a sentence on the calls that an approver refused

    @classmethod
    def find(cls, bench: Workbench) -> Sequence[Self]:
        """All such needs, the most pressing first."""
        raise NotImplementedError

    def is_part_of(self, finding: str) -> bool:
        return finding == self.finding

    def outside_of(self, decision: Decision) -> str | None:
        """Why a decision on its finding does not cover it."""
        return None

    def gain(self, call: Call, effect: Effect | None, option: Option) -> Gain | None:
        """What the option does for this call, if it is one of the need's own."""
        return None

    def is_met_by(self, option: Option) -> bool:
        """Whether the edits up to this option leave nothing to do."""
        return option.helped(self) == self.count.conversations > 0

    def shortfall(self, option: Option) -> str | None:
        """Why the option does nothing for the need, or cannot be shown to."""
        if not option.price.helps:
            return "it frees nothing"
        only_binds = all(isinstance(edit, PersonAnswers) for edit in option.draft.edits)  # no test can tell
        is_tested = any(test.shows_a_change or only_binds for test in option.tests)
        return None if is_tested else "no test of it can be decided offline"

    def examples(self, policy: Policy) -> Iterable[tuple[CallKind, ...]]:
        """Sequences of calls that its tests should have, under the edited policy."""
        return ()

    def remark(self, option: Option) -> str | None:
        """A sentence for the option's caution."""
        return None

    def in_order(self, options: Iterable[Option]) -> Iterable[Option]:
        """The best first."""
        return options
