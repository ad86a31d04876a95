"""One fix made into an option: what it frees, what else it opens, and its tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from appalens.errors import InputError
from appalens.policy import finding_ids
from appalens.policy.drafts.applying import Fix, edited_policy
from appalens.policy.drafts.draft_tests import Drafter, Script
from appalens.policy.drafts.fixes import is_forbidden
from appalens.policy.drafts.keeping import Keeper
from appalens.policy.drafts.text_flows import opened_by_text
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.policy import Names, Policy, Rule
from appalens.policy.traffic.recorded import Count
from appalens.policy.traffic.reevaluation import Verdict
from appalens.policy.traffic.simulate import Opened, Simulator
from appalens.policy.traffic.steps import UNDECLARED, Event
from appalens.policy.wording import counted, listed, places

MOST_CAUSES = 3
_GAINS = {"now_allowed": "freed", "now_narrows": "freed", "maybe_allowed": "maybe_freed"}
_HARMS = {"now_blocked": "newly_blocked", "maybe_blocked": "maybe_blocked"}


@dataclass(frozen=True)
class Option:
    """One drafted change, with its simulated effect on the recorded checks."""

    fix: Fix
    text: str  # the root file once changed
    evidence: str
    effect: dict[str, Count]  # freed, maybe_freed and remediable: of this problem; the rest: of other checks
    flows: dict[Opened, Count]  # those that it is meant to open
    other_flows: dict[Opened, Count]
    untried_flows: list[Opened]  # open from now on too, though no recorded conversation tried them
    tests: list[Script]  # the wanted flow first


class Withheld(NamedTuple):
    """A fix that is not offered."""

    fix: Fix
    why: str

    def __str__(self) -> str:
        return f"{self.fix.change}, as {self.why}"


@dataclass
class Problem:
    """The blocks of one tool with one set of gaps."""

    tool: str
    gaps: Names
    count: Count
    stuck_conversations: int
    causes: dict[Names, Count]  # commonest first
    evidence: str = ""
    advice: str = ""  # the case for no change
    options: list[Option] = field(default_factory=list)
    undrafted: list[Withheld] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " + ".join(sorted(self.gaps))

    def has(self, event: Event) -> bool:
        return (event.tool, event.gaps) == (self.tool, self.gaps)

    @property
    def finding(self) -> str:
        """The id under which a review reports it."""
        family = finding_ids.UNDECLARED if UNDECLARED in self.gaps else finding_ids.STUCK
        return finding_ids.finding_id(family, self.tool)

    def id_of(self, fix: Fix) -> str:
        """How `policy change` is told to take it. It is the same whatever the traffic's size and order."""
        gaps = sorted(self.gaps - {UNDECLARED})
        return finding_ids.finding_id(fix.kind, self.tool, *gaps, *fix.sources)

    @property
    def main_causes(self) -> list[Names]:
        """The commonest, and the next ones that each cost a fifth of the conversations."""
        first = list(self.causes)[:MOST_CAUSES]
        return first[:1] + [
            key for key in first[1:] if 5 * self.causes[key].conversations >= self.count.conversations
        ]


def draft(
    simulator: Simulator, keeper: Keeper, tools: Sequence[str], problem: Problem, fix: Fix, rule: Rule | None
) -> Option | None:
    """None if the fix would not help. Raises `InputError` if it cannot be drafted safely."""
    policy = simulator.old.policy
    _check_approvers(policy, fix)
    new = Evaluator(edited_policy(policy, [fix]))
    _check_precedence(policy, new.policy, tools, problem.tool if fix.declares else None)

    def keys(event: Event, verdict: Verdict) -> list[str]:
        gain = _GAINS.get(verdict.change, "remediable" if verdict.remediable else None)
        if verdict.change in _HARMS:
            return [_HARMS[verdict.change]]
        if problem.has(event):
            return [gain] if gain else []
        return ["also_freed"] if event.refused and gain == "freed" else []

    verdicts = simulator.verdicts(new)
    effect = simulator.traffic.count(keys, verdicts)
    if effect.keys() <= {*_HARMS.values(), "also_freed"}:
        return None

    drafter = Drafter(simulator.old, new, tools)
    opened = simulator.opened(new, verdicts)
    by_text = list(opened_by_text(simulator.old, new, drafter.tools))
    if objection := keeper.objection(new.policy, [*opened, *by_text]):
        raise InputError(objection)

    causes = [frozenset(fix.sources)] if fix.sources else list(problem.causes)
    singles = [frozenset({tool}) for sources in causes for tool in sorted(sources)]
    if not (wanted := drafter.wanted(problem.tool, rule, problem.gaps, [*causes, *singles])):
        raise InputError("no test of it can be decided offline")
    tests = [wanted, *drafter.forbidden([problem.tool, *fix.sources], wanted)]

    usual = {None, *(fix.sources or problem.main_causes[0])}
    meant = {flow: n for flow, n in opened.items() if flow.sink == problem.tool and flow.source in usual}
    others = {flow: n for flow, n in opened.items() if flow not in meant}
    tried = {flow[:2] for flow in opened} | {(None, flow.sink) for flow in opened}
    untried = [flow for flow in by_text if flow[:2] not in tried]
    text = new.policy.texts[policy.root]
    return Option(fix, text, _grounds(problem, fix), effect, meant, others, untried, tests)


def _grounds(problem: Problem, fix: Fix) -> str:
    if not fix.sources:
        rules = places(edit.rule for edit in fix.edits)
        return f"{counted(problem.count.checks, 'check')} failed on {rules or problem.name}."
    checks = sum(
        count.checks for sources, count in problem.causes.items() if sources and sources <= set(fix.sources)
    )
    rules = places(edit.rule for edit in fix.edits)
    blocks = counted(problem.count.checks, "block")
    return f"{checks:,} of {blocks} had no certain cause but {listed(fix.sources)} ({rules})."


def _check_approvers(policy: Policy, fix: Fix) -> None:
    """Refuse a draft that promises a person's approval of a mark which a program may grant instead."""
    marks = fix.authority["permits"].get("attention", ()) if fix.authority else ()
    for each in policy.authorities.values():
        if any(map(each.grants, marks)) and policy.builtin("authorities", each) not in (None, "hitl"):
            raise InputError(
                f"the authority {each.name} may approve any mark, and is not known to be a person"
            )


def _check_precedence(old: Policy, new: Policy, seen: Sequence[str], declared: str | None) -> None:
    """Refuse a draft under which any call meets a rule of another name than before, or loses a ban."""
    for tool in dict.fromkeys([*seen, *(rule.tool for rule in old.rules)]):
        before, after = ([(r.name, is_forbidden(r)) for r in each.candidates(tool)] for each in (old, new))
        if tool == declared:
            before, after = [each for each in before if each[0] != "*"], after[:-1]
        if before != after:
            raise InputError(f"it would hide a rule for {tool}")
