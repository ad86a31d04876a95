"""What the evaluator answers."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from appalens.policy.evaluation.states import State
from appalens.policy.model.answers import NO, YES, Answer, agreed
from appalens.policy.model.audiences import describe
from appalens.policy.model.policy import Names, Rule
from appalens.policy.model.releases import Release

GAPS = ("trust_floor", "includes", "cap", "prior", "no_prior", "attention")


class Gap(NamedTuple):
    """A requirement that is, or may be, unmet."""

    kind: str  # one of GAPS
    need: Names  # the readers, or the one rank, effect or mark
    rule: Rule
    certain: bool = True  # given that `rule` decides the call
    annotated: bool = False  # `need` is only the most that an annotator may ask for
    unanswerable: bool = False  # denied for want of a member list; APPA may record no gap and offer nothing

    def __str__(self) -> str:
        return f"{self.kind} ({describe(self.need)})"

    def asks_the_same_as(self, other: Gap) -> bool:
        return self.kind == other.kind and self.need == other.need


class Passage(IntEnum):
    """How hard it is for a call to run. All that compares two policies uses this one scale."""

    REFUSED = 0
    PERSON = 1  # a person must approve it
    PROGRAM = 2  # a model, a service or a sanitizer can let it through
    RUNS = 3  # the agent needs nobody, though it may have to accept a narrowing

    def __str__(self) -> str:
        return _IN_WORDS[self]


_IN_WORDS = {
    Passage.REFUSED: "refused",
    Passage.PERSON: "needs a person",
    Passage.PROGRAM: "needs a program",
    Passage.RUNS: "runs",
}


class Reach(NamedTuple):
    """How far a call gets. The two differ where that hangs on something unknown."""

    certain: Passage
    possible: Passage


class Way(NamedTuple):
    """One way in which a call runs: the remedies that it takes, in their order."""

    works: Answer
    passage: Passage
    after: State
    rewrite: str | None = None  # the input sanitizer
    authorities: tuple[str, ...] = ()  # each covers at least one of the gaps that are left
    sanitizers: tuple[str, ...] = ()  # that the result passes
    withholds: bool = False
    is_unbound: bool = False  # it may take an authority for which the file names nobody


class Offer(NamedTuple):
    """A first step on from a denial, as an `.appa` test names it."""

    kind: str  # accept, authority, sanitizer or withhold
    names: tuple[str, ...]  # the sanitizer, or every authority that covers one of the gaps
    certain: bool
    after: State  # once it is taken and the call has succeeded

    def __str__(self) -> str:
        return f"{self.kind} {'+'.join(self.names)}".strip()


@dataclass(frozen=True, eq=False)
class Branch:
    """The check of a call, supposing that one release and one rule decide it."""

    release: Release
    rule: Rule | None  # None if no rule matches the call
    after: State  # if the call runs and its result is admitted as it is
    gaps: tuple[Gap, ...] = ()
    narrows: Answer = NO
    offers: tuple[Offer, ...] = ()
    ways: tuple[Way, ...] = ()
    invalid: str | None = None  # why the arguments are denied, with no gap and no offer
    doubts: Names = frozenset()

    @property
    def refused(self) -> bool:
        """Whether the call is turned away before any requirement is looked at."""
        return self.rule is None or self.invalid is not None

    @property
    def undeclared(self) -> bool:
        """Whether no rule names the tool, which is an error and not a denial."""
        return self.rule is None and self.invalid is None

    @property
    def reach(self) -> Reach:
        certain = [way.passage for way in self.ways if way.works is YES]
        possible = [way.passage for way in self.ways]
        return Reach(max(certain, default=Passage.REFUSED), max(possible, default=Passage.REFUSED))

    @property
    def blocked(self) -> Answer:
        return self.raises(*GAPS)

    @property
    def passes(self) -> Answer:
        return NO if self.refused else self.blocked.negated

    @property
    def help_needed(self) -> Passage:
        """The least help with which the call runs, supposing that it has a gap if it may have one."""
        if self.passes is YES:
            return Passage.RUNS
        helped = [way.passage for way in self.ways if way.passage < Passage.RUNS and not way.is_unbound]
        return max(helped, default=Passage.REFUSED)

    def raises(self, *kinds: str) -> Answer:
        gaps = [gap for gap in self.gaps if gap.kind in kinds]
        return Answer.of(certain=any(gap.certain for gap in gaps), possible=gaps)

    def offered(self, *kinds: str, name: str | None = None) -> Answer:
        offers = [offer for offer in self.offers if offer.kind in kinds]
        if name is not None:
            offers = [offer for offer in offers if name in offer.names]
        return Answer.of(certain=any(offer.certain for offer in offers), possible=offers)


@dataclass(frozen=True, eq=False)
class CallDecision:
    """The check of a call. Exactly one of `branches` is the true one."""

    branches: tuple[Branch, ...]
    after: State  # if the call runs and its result is admitted as it is, under whichever rule
    depends_on: tuple[str, ...]  # what gaps, narrowing or offers hang on; empty when all are certain

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys(branch.rule for branch in self.branches if branch.rule))

    @cached_property
    def undeclared(self) -> Answer:
        return agreed(branch.undeclared for branch in self.branches)

    @cached_property
    def blocked(self) -> Answer:
        """Whether it has a gap."""
        return agreed(branch.blocked for branch in self.branches)

    @cached_property
    def narrows(self) -> Answer:
        return agreed(branch.narrows for branch in self.branches)

    @cached_property
    def passes(self) -> Answer:
        """Whether the agent can run it by itself: it is allowed, or only a narrowing must be accepted."""
        return agreed(branch.passes for branch in self.branches)

    @property
    def allowed(self) -> Answer:
        return agreed(min(branch.passes, branch.narrows.negated) for branch in self.branches)

    @cached_property
    def gaps(self) -> tuple[Gap, ...]:
        """The gaps of all branches. Here `certain` means that every branch has such a gap."""

        def everywhere(gap: Gap) -> bool:
            return all(
                any(each.certain and each.asks_the_same_as(gap) for each in branch.gaps)
                for branch in self.branches
            )

        found = (gap._replace(certain=everywhere(gap)) for branch in self.branches for gap in branch.gaps)
        return tuple(sorted(dict.fromkeys(found), key=lambda gap: GAPS.index(gap.kind)))

    @cached_property
    def offers(self) -> tuple[Offer, ...]:
        """Those of any branch. `offered` says whether every branch makes one."""
        return tuple(dict.fromkeys(offer for branch in self.branches for offer in branch.offers))

    def offered(self, *kinds: str, name: str | None = None) -> Answer:
        return agreed(branch.offered(*kinds, name=name) for branch in self.branches)
