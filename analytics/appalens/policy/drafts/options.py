"""One fix made into an option: what it frees, what else it opens, and its tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from appalens.errors import InputError
from appalens.policy import finding_ids
from appalens.policy.calls import UNDECLARED, Call
from appalens.policy.comparison.impact import compare
from appalens.policy.comparison.openings import Opened
from appalens.policy.comparison.reevaluation import Reevaluated
from appalens.policy.drafts.applying import Fix, edited_policy
from appalens.policy.drafts.draft_tests import Drafter, Script, ScriptedCall
from appalens.policy.drafts.fixes import is_forbidden
from appalens.policy.drafts.guard_check import GuardCheck
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.policy import Names, Policy, Rule
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count
from appalens.policy.wording import counted, listed, places

MOST_CAUSES = 3
CONSTANT = frozenset({finding_ids.CONSTANT_ANNOTATOR})  # in place of the gaps of a problem
_GAINS = {"now_allowed": "freed", "now_narrows": "freed", "maybe_allowed": "maybe_freed"}
_HARMS = {"now_blocked": "newly_blocked", "maybe_blocked": "maybe_blocked"}


@dataclass(frozen=True)
class Option:
    """One drafted change, with its simulated effect on the recorded checks."""

    fix: Fix
    text: str  # the root file once changed
    evidence: str
    effect: dict[str, Count]  # freed, maybe_freed, remediable, spared: of this problem; the rest: of others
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
    """The blocks of one tool with one set of gaps, or its calls of an annotator that always answers alike."""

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

    def has(self, call: Call) -> bool:
        if self.gaps == CONSTANT:
            return call.tool == self.tool and call.is_annotated
        return (call.tool, call.gaps) == (self.tool, self.gaps)

    @property
    def finding(self) -> str:
        """The id under which a review reports it."""
        if self.gaps == CONSTANT:
            return finding_ids.finding_id(finding_ids.CONSTANT_ANNOTATOR, self.tool)
        family = finding_ids.UNDECLARED if UNDECLARED in self.gaps else finding_ids.STUCK
        return finding_ids.finding_id(family, self.tool)

    def id_of(self, fix: Fix) -> str:
        """How `policy change` is told to take it. It is the same whatever the traffic's size and order."""
        gaps = sorted(self.gaps - {UNDECLARED} - CONSTANT)
        subjects = [fix.declares["name"]] if fix.declares and fix.precedes else fix.sources
        return finding_ids.finding_id(fix.kind, self.tool, *gaps, *subjects)

    @property
    def main_causes(self) -> list[Names]:
        """The commonest, and the next ones that each cost a fifth of the conversations."""
        first = list(self.causes)[:MOST_CAUSES]
        return first[:1] + [
            key for key in first[1:] if 5 * self.causes[key].conversations >= self.count.conversations
        ]


def draft(
    past: Past, guard_check: GuardCheck, tools: Sequence[str], problem: Problem, fix: Fix, rule: Rule | None
) -> Option | None:
    """None if the fix would not help. Raises `InputError` if it cannot be drafted safely."""
    policy = past.old.policy
    _check_approvers(policy, fix)
    new = Evaluator(edited_policy(policy, [fix]))
    declared = _declared(new.policy, problem.tool, fix)
    _check_precedence(policy, new.policy, tools, declared)

    def keys(call: Call, verdict: Reevaluated) -> list[str]:
        gain = _GAINS.get(verdict.change, "remediable" if call.was_stopped and verdict.is_easier else None)
        if verdict.change in _HARMS:
            return [_HARMS[verdict.change]]
        if problem.has(call) and problem.gaps == CONSTANT:
            return ["spared"]
        if problem.has(call):
            return [gain] if gain else []
        return ["also_freed"] if call.was_stopped and gain == "freed" else []

    impact = compare(policy, new.policy, past)
    assert impact.reevaluation
    effect = past.traffic.count(keys, impact.reevaluation.verdicts)
    if effect.keys() <= {*_HARMS.values(), "also_freed"}:
        return None

    drafter = Drafter(past.old, new, tools)
    opened = impact.tried
    if objection := guard_check.objection(impact):
        raise InputError(objection)

    tests = _tests(drafter, problem, fix, rule, declared)
    usual = {None, *(fix.sources or frozenset[str]().union(*problem.main_causes[:1]))}
    meant = {flow: n for flow, n in opened.items() if flow.sink == problem.tool and flow.source in usual}
    others = {flow: n for flow, n in opened.items() if flow not in meant}
    text = new.policy.texts[policy.root]
    return Option(fix, text, _grounds(problem, fix, effect), effect, meant, others, impact.untried, tests)


def _declared(new: Policy, tool: str, fix: Fix) -> ScriptedCall | None:
    """A call that the fix's new rule decides."""
    tool = fix.sources[0] if fix.sources else tool
    return next((ScriptedCall(tool, rule) for rule in new.candidates(tool) if rule.raw == fix.declares), None)


def _tests(
    drafter: Drafter, problem: Problem, fix: Fix, rule: Rule | None, declared: ScriptedCall | None
) -> list[Script]:
    """The wanted flow, then those that stay closed."""
    causes = [frozenset(fix.sources)] if fix.sources else list(problem.causes)
    causes += [frozenset({tool}) for sources in causes for tool in sorted(sources)]
    exception = declared if fix.precedes else None
    if problem.gaps == CONSTANT:
        wanted = drafter.possible(problem.tool, "Wanted")
    elif exception and fix.sources:
        wanted = drafter.wanted_after(exception, problem.tool, problem.gaps)
    else:
        wanted = drafter.wanted(problem.tool, exception.rule if exception else rule, problem.gaps, causes)
    if not wanted:
        raise InputError("no test of it can be decided offline")
    missed = drafter.missing(wanted, exception) if exception else None
    return [wanted, *filter(None, [missed]), *drafter.forbidden([problem.tool, *fix.sources], wanted)]


def _grounds(problem: Problem, fix: Fix, effect: dict[str, Count]) -> str:
    if problem.gaps == CONSTANT:
        return problem.evidence
    if fix.precedes:
        freed, blocks = effect.get("freed", NOTHING).checks, counted(problem.count.checks, "block")
        return (
            f"By the recorded arguments, {freed:,} of {blocks} hung on this one place ({fix.precedes.place})."
        )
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


def _check_precedence(old: Policy, new: Policy, seen: Sequence[str], declared: ScriptedCall | None) -> None:
    """Refuse a draft under which any call meets a rule of another name than before, or loses a ban."""
    for tool in dict.fromkeys([*seen, *(rule.tool for rule in old.rules)]):
        before, after = ([(r.name, is_forbidden(r)) for r in each.candidates(tool)] for each in (old, new))
        if declared and declared.rule and tool in (declared.tool, declared.rule.tool):
            after = [each for each in after if each[0] != declared.rule.name]
            if not declared.rule.selector:  # it takes the calls that were left to "*"
                before = [each for each in before if each[0] != "*"]
        if before != after:
            raise InputError(f"it would hide a rule for {tool}")
