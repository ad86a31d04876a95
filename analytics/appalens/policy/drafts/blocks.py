"""The need that most loosening drafts are for: the blocks of one tool that had the same gaps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar, TypeVar

from appalens.english import counted, listed
from appalens.policy import finding_ids
from appalens.policy.calls import OUTSIDE_VALUES, SELECTOR_MISS, UNDECLARED, Call
from appalens.policy.comparison.impact import Effect
from appalens.policy.config import Decision
from appalens.policy.drafts.draft import Need
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.price import Gain
from appalens.policy.drafts.workbench import Recorded, Workbench
from appalens.policy.evaluation.decisions import GAPS, Gap
from appalens.policy.evaluation.remedies import covers
from appalens.policy.finding_ids import finding_id, gap_entry
from appalens.policy.model.answers import YES
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import Authority, Names, Rule
from appalens.policy.walking.blame import Blame
from appalens.policy.walking.fidelity import MISMATCH
from appalens.policy.walking.history import History
from appalens.policy.walking.traffic import NOTHING, Count
from appalens.policy.wording import cite, needs, places

K = TypeVar("K")

MOST_CAUSES = 3
_GAINS = {Effect.FREED: Gain.FREED, Effect.MAYBE_FREED: Gain.MAYBE_FREED, Effect.REMEDIABLE: Gain.REMEDIABLE}
_LATER_OR_ELSEWHERE = "The agent could make the call before the read, or leave the read to a subagent."
# What an agent or a maintainer can do, but no draft can.
_ALTERNATIVES = {
    "trust_floor": f"{_LATER_OR_ELSEWHERE} A sanitizer on the source could free only the safe calls.",
    "includes": f"{_LATER_OR_ELSEWHERE} A sanitizer could free only the safe calls.",
    "cap": "The agent could first run a tool that narrows the audience.",
    "prior": "The agent could first run the tool that records the effect.",
    "no_prior": "The agent could make the call earlier, or the effect could get finer names.",
    "attention": "A selector rule could spare the harmless calls.",
    UNDECLARED: "If a battery covers the tool, include that rather than write a rule.",
    SELECTOR_MISS: "The calls match none of the tool's selectors. One more selector could cover just these.",
}


class _Tally(Enum):
    ALL = auto()
    STUCK = auto()  # and nobody had refused the call
    REFUSED = auto()


class Blocks(Need):
    absences: ClassVar = {
        finding_ids.STUCK: "no conversation under this policy is stuck on that tool",
        finding_ids.UNDECLARED: "no check under this policy found that tool undeclared",
        finding_ids.ALWAYS_APPROVED: "no call of that tool needed approval under this policy",
    }

    def __init__(
        self,
        bench: Workbench,
        tool: str,
        gaps: Names,
        counts: Mapping[_Tally | Names, Count],
        raised: Iterable[Gap],
    ) -> None:
        """`counts` has the tallies, and the blocks that followed each set of earlier tools."""
        self.bench, self.subject, self.gaps, self.count = bench, tool, gaps, counts[_Tally.ALL]
        self.finding = finding_id(finding_ids.UNDECLARED if UNDECLARED in gaps else finding_ids.STUCK, tool)
        self.stuck_conversations = counts.get(_Tally.STUCK, NOTHING).conversations
        if refused := counts.get(_Tally.REFUSED):
            where = counted(refused.conversations, "conversation")
            self.refusals = f"An approver refused such a call in {where}, which is the policy doing its job."
        # The requirements that can have been unmet.
        self.raised = sorted(raised, key=lambda gap: GAPS.index(gap.kind))
        # The sets of earlier tools, the commonest first.
        causes = [key for key in counts if not isinstance(key, _Tally)]
        causes.sort(key=lambda key: (-counts[key].conversations, -counts[key].checks, sorted(key)))
        self.causes = {key: counts[key] for key in causes}
        self.tools = [tool, *self.sources]
        self.evidence, self.advice = self._evidence(), self._advice()

    @classmethod
    def find(cls, bench: Workbench) -> list[Blocks]:
        """Those that left the most conversations stuck come first. A refusal is the policy at work."""
        raised: dict[tuple[str, Names], dict[Gap, None]] = defaultdict(dict)

        def keys(call: Call, history: History) -> Iterator[tuple[str, Names, _Tally | Names]]:
            if not (call.was_stopped and call.gaps):
                return
            yield call.tool, call.gaps, _Tally.ALL
            if call.refused_by or call.stuck:
                yield call.tool, call.gaps, _Tally.REFUSED if call.refused_by else _Tally.STUCK
            blames = [bench.past.blame(history, call, gap) for gap in sorted(call.gaps)]
            if all(blame.unmet.gaps for blame in blames):
                raised[call.tool, call.gaps] |= {gap: None for blame in blames for gap in blame.unmet.gaps}
                yield call.tool, call.gaps, frozenset[str]().union(*map(_likeliest, blames))

        groups: dict[tuple[str, Names], dict[_Tally | Names, Count]] = defaultdict(dict)
        for (tool, gaps, key), count in bench.traffic.count(keys, bench.past.histories).items():
            groups[tool, gaps][key] = count
        found = [cls(bench, *key, counts, raised[key]) for key, counts in groups.items()]
        found.sort(key=lambda each: (each.subject, sorted(each.gaps)))
        return sorted(found, key=lambda each: (-each.stuck_conversations, -each.count.conversations))

    def has(self, call: Call) -> bool:
        return call.was_stopped and (call.tool, call.gaps) == (self.subject, self.gaps)

    def is_part_of(self, finding: str) -> bool:
        """Blocks that every agent got past are no part of a finding about stuck conversations."""
        if finding == finding_id(finding_ids.ALWAYS_APPROVED, self.subject):
            return bool(self.raised) and all(map(self.approvers, self.raised))
        is_stuck = self.stuck_conversations or self.refusals or UNDECLARED in self.gaps
        return finding == self.finding and bool(is_stuck)

    def outside_of(self, decision: Decision) -> str | None:
        covered = decision.baseline.meaning if decision.baseline else None
        if covered and (new := [gap for gap in map(gap_entry, sorted(self.gaps)) if gap not in covered]):
            return f"the decision did not cover {listed(new)}; decide again"
        return None

    def gain(self, call: Call, effect: Effect | None, option: Option) -> Gain | None:
        return _GAINS.get(effect) if effect and self.has(call) else None

    def in_order(self, options: Iterable[Option]) -> Iterator[Option]:
        """Without those that turn out to free nothing. A drastic one is not priced until it is taken."""
        return (each for each in options if each.draft.drastic or each.fault or each.price.helps)

    # What the kinds of draft set out from

    def id_of(self, kind: str, *more: str) -> str:
        return finding_id(kind, self.subject, *sorted(self.gaps - {UNDECLARED}), *more)

    @cached_property
    def has_no_rule(self) -> bool:
        """Whether a rule for the tool can be drafted, as the policy indeed has none for these calls."""
        if not (self.gaps & {UNDECLARED, SELECTOR_MISS} and is_canonical(self.subject)):
            return False
        evaluator = self.bench.evaluator
        return any(each.refused for each in evaluator.check(evaluator.start, self.subject).branches)

    @cached_property
    def unmet(self) -> list[Gap]:
        """The gaps of the most general static rule that raises them all. Those above it are left alone."""
        for rule in (
            reversed(self.bench.policy.candidates(self.subject)) if is_canonical(self.subject) else ()
        ):
            own = {gap[:2]: gap for gap in self.raised if gap.rule is rule and not gap.annotated}
            if self.gaps <= {gap.kind for gap in own.values()} and not rule.is_banned and rule.tool != "*":
                return list(own.values())
        return []

    @cached_property
    def unapprovable(self) -> list[Gap]:
        return [gap for gap in self.unmet if not self.approvers(gap)]

    @cached_property
    def to_lift(self) -> list[Gap]:
        """The gaps that an edit must remove: those that nobody may approve or, with none, all of them."""
        if any(gap.rule.is_banned for gap in self.raised) and not self.unmet:
            return []
        return (
            self.unapprovable or self.unmet or [gap for gap in self.raised if gap.annotated and gap.certain]
        )

    def approvers(self, gap: Gap) -> list[Authority]:
        policy = self.bench.policy
        return [
            authority
            for authority in policy.authorities.values()
            if any(covers(policy, authority, gap, release) for release in policy.releases)
        ]

    @cached_property
    def main_causes(self) -> list[Names]:
        """The commonest, and the next ones that each cost a fifth of the conversations."""
        first, *others = list(self.causes)[:MOST_CAUSES] or [frozenset()]
        common = [each for each in others if 5 * self.causes[each].conversations >= self.count.conversations]
        return [each for each in (first, *common) if each.isdisjoint(OUTSIDE_VALUES.values())]

    @cached_property
    def sources(self) -> list[str]:
        """The tools among the main causes."""
        return list(
            dict.fromkeys(tool for each in self.main_causes for tool in sorted(each) if is_canonical(tool))
        )

    @cached_property
    def sole_sources(self) -> list[str]:
        """The tools that were the only cause of some blocks, which an exception there could free."""
        return [tool for each in self.causes for tool in each if len(each) == 1 and is_canonical(tool)]

    @cached_property
    def _conversations(self) -> dict[int, int]:
        """Those with such a block, as `Traffic.conversations_with` gives them."""
        return self.bench.traffic.conversations_with(lambda call: call.counted and self.has(call))

    def calls_of(self, tool: str) -> list[Recorded]:
        """Those that any of the blocked conversations made."""
        blocked = self._conversations.keys()
        return [call for call in self.bench.recorded(tool) if not blocked.isdisjoint(call.conversations)]

    def commonest(self, groups: Mapping[K, Sequence[Recorded]], fewest: float = 1) -> list[K]:
        """The groups of calls that at least `fewest` blocked conversations made, the commonest first."""
        sizes = {}
        for key, calls in groups.items():
            callers = {number for call in calls for number in call.conversations}
            sizes[key] = sum(self._conversations.get(number, 0) for number in callers)
        return sorted((key for key in sizes if sizes[key] >= fewest), key=lambda key: (-sizes[key], str(key)))

    def failed_on(self, rule: Rule) -> str:
        return f"{counted(self.count.checks, 'check')} failed on {rule.place}."

    # In words

    def _evidence(self) -> str:
        policy, tool = self.bench.policy, self.subject
        if self.gaps & {UNDECLARED, SELECTOR_MISS}:
            if self.has_no_rule or not is_canonical(tool):
                return f"No rule covers {'these calls of ' if SELECTOR_MISS in self.gaps else ''}{tool}."
            return f"The runtime had no rule for {tool}, but {policy.root} has one."
        if not self.raised:
            return f"{policy.root} would not have raised {' + '.join(sorted(self.gaps))} for {tool}."
        sentences = [f"{tool} needs {needs(self.raised)} ({places(gap.rule for gap in self.raised)})."]
        blocks = counted(self.count.checks, "block")
        for sources, count in list(self.causes.items())[:MOST_CAUSES]:
            if named := [cite(policy, each) if is_canonical(each) else each for each in sorted(sources)]:
                sentences.append(f"{count.checks:,} of {blocks} followed {listed(named)}.")
        return " ".join(sentences)

    def _advice(self) -> str:
        if not is_canonical(self.subject):
            return "This is no well-formed tool name, so nothing is drafted for it. Find out what sent it."
        if not self.raised and not self.has_no_rule:
            return MISMATCH
        if not self.unmet and any(gap.rule.is_banned for gap in self.raised):
            return (
                "The rule has the mark blocked. That is a deliberate ban, and is never proposed for lifting."
            )
        sentences = [self.refusals or "The policy may be doing its job."]
        if self.raised and not self.unmet:
            return f"{sentences[0]} An annotator decides these calls: review its hint and its bounds."
        able = [set(self.approvers(gap)) for gap in self.unmet]
        if able and (names := sorted(each.name for each in set.intersection(*able))):
            sentences.append(f"The agent can already ask {listed(names, 'or')} to approve.")
        if any(gap.unanswerable for gap in self.unmet):
            sentences.append("APPA cannot tell who may read: first name a source under [policy.audience].")
        elif any(gap.kind == "includes" and not gap.certain for gap in self.unmet):
            sentences.append("Check that the audience sources list the right members.")
        return " ".join([*sentences, next(words for gap, words in _ALTERNATIVES.items() if gap in self.gaps)])


def _likeliest(blame: Blame) -> list[str]:
    """The certain causes or, where there are none, the possible ones."""
    return [source for source, answer in blame.causes.items() if answer is YES] or list(blame.causes)
