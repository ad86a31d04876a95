"""A requirement that a tool's calls nearly always met: a rank, an audience, or an earlier effect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from appalens.policy.calls import Call
from appalens.policy.drafts import contracts
from appalens.policy.drafts.draft import Draft
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.unneeded import Unneeded
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.states import State
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import EVERYONE, placeholders
from appalens.policy.model.policy import Names, Policy, Requires, Rule
from appalens.policy.model.senders import sends_out
from appalens.policy.walking.history import History
from appalens.policy.wording import needs

_KINDS = {"trust_floor": "require_trust", "includes": "require_audience", "prior": "require_effect"}


class Requirement(NamedTuple):
    kind: str  # the gap that it raises
    need: Names

    @property
    def requires(self) -> Requires:
        if self.kind == "trust_floor":
            return Requires(trust=min(self.need))
        return Requires(contains=self.need) if self.kind == "includes" else Requires(prior=self.need)


class Unrequired(Unneeded):
    """A tool that could take one of several requirements, of which the strictest comes first."""

    def __init__(self, bench: Workbench, tool: str, ran: int, failing: Mapping[Requirement, int]) -> None:
        """It ran in `ran` conversations, of which so many certainly did not meet each requirement."""
        self.bench, self.subject, self.tools = bench, tool, [tool]
        self.ran, self.failing = ran, failing

    @classmethod
    def find(cls, bench: Workbench) -> list[Unrequired]:
        past, ladders = bench.past, _ladders(bench.policy)

        @cache
        def failed_in(state: State) -> list[Requirement]:
            return [each for ladder in ladders for each in ladder if past.old.unmet(*each, state) is YES]

        def keys(call: Call, history: History) -> list[tuple[str, Requirement | None]]:
            failed = (None, *failed_in(past.state(history, call))) if call.ran else ()
            return [(call.tool, each) for each in failed]

        counts = {
            key: count.conversations for key, count in bench.traffic.count(keys, past.histories).items()
        }
        return [
            cls(
                bench,
                tool,
                counts.get((tool, None), 0),
                {each: counts.get((tool, each), 0) for each in ladder},
            )
            for tool in bench.tools
            for ladder in ladders
            if not tool.startswith(cls.RUNTIMES_OWN)
        ]

    def affords(self, option: Option, tolerance: float) -> bool:
        most = tolerance * self.ran
        # The first test saves deciding the whole record again.
        (failing,) = (n for each, n in self.failing.items() if _id_of(self.subject, each) == option.draft.id)
        return (
            bool(self.ran)
            and failing <= most
            and not option.fault
            and option.price.stopped_conversations <= most
        )


def _ladders(policy: Policy) -> list[list[Requirement]]:
    """What the policy's own labels and effects suggest: lists of alternatives, the strictest first."""
    audiences = {rule.delta.audience for rule in policy.rules if not placeholders(rule.delta.audience)}
    widest_first = sorted(filter(None, audiences), key=lambda readers: (-len(readers), sorted(readers)))
    effects = sorted({effect for rule in policy.rules for effect in rule.effects})
    return [
        [Requirement("trust_floor", frozenset({rank})) for rank in reversed(policy.trust_chain[1:])],
        [Requirement("includes", readers) for readers in dict.fromkeys([EVERYONE, *widest_first])],
        *([Requirement("prior", frozenset({effect}))] for effect in effects),
    ]


def _id_of(tool: str, requirement: Requirement) -> str:
    return finding_id(_KINDS[requirement.kind], tool, *sorted(requirement.need))


def require(need: Unrequired, policy: Policy) -> Iterator[Draft]:
    tool = need.subject
    for requirement in need.failing:
        gap = requirement.kind
        # A list of readers says who sees what the tool sends.
        if gap == "includes" and requirement.need != EVERYONE and not sends_out(policy, tool):
            continue
        edits = [
            edit
            for rule in policy.candidates(tool)
            if _can_take(rule, requirement)
            for edit in contracts.changes(rule, contracts.requiring(policy, rule, requirement.requires))
        ]
        if not edits:
            continue
        caution = "Work that the record does not show may need such calls."
        if gap == "includes" and any(placeholders(edit.rule.requires.contains) for edit in edits):
            caution += " Those who may read the data can then no longer be sent it."
        yield Draft(
            id=_id_of(tool, requirement),
            change=f"make {tool} require {needs([Gap(*requirement, edits[0].rule)])}",
            caution=caution,
            edits=edits,
            closes=f"{tool} without {min(requirement.need)}" if gap == "prior" else None,
        )


def _can_take(rule: Rule, requirement: Requirement) -> bool:
    if rule.tool == "*" or rule.is_banned:
        return False
    if requirement.kind == "prior":  # an order of calls matters only for a tool that does something
        return bool(rule.requires) and not rule.annotator and requirement.need.isdisjoint(rule.effects)
    return True
