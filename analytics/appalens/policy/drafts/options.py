"""One fix made into an option: what it frees, what else it opens, and its tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from appalens.errors import InputError
from appalens.policy.drafts.draft_tests import Drafter, Script
from appalens.policy.drafts.fixes import Fix, is_forbidden
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.loading.load import load_texts
from appalens.policy.model.answers import NO, YES
from appalens.policy.model.policy import Names, Policy, Rule
from appalens.policy.traffic.recorded import Count
from appalens.policy.traffic.reevaluation import Verdict
from appalens.policy.traffic.simulate import Opened, Simulator
from appalens.policy.traffic.steps import Event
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
    undrafted: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " + ".join(sorted(self.gaps))

    @property
    def main_causes(self) -> list[Names]:
        """The commonest, and the next ones that each cost a fifth of the conversations."""
        first = list(self.causes)[:MOST_CAUSES]
        return first[:1] + [
            key for key in first[1:] if 5 * self.causes[key].conversations >= self.count.conversations
        ]


def draft(
    simulator: Simulator, tools: Sequence[str], problem: Problem, fix: Fix, rule: Rule | None
) -> Option | None:
    """None if the fix would not help. Raises `InputError` if it cannot be drafted safely."""
    policy = simulator.old.policy
    _check_approvers(policy, fix)
    text = fix.text(policy)
    generation = policy.generations[0] if len(policy.generations) == 1 else None
    new = Evaluator(
        load_texts({**policy.texts, policy.root: text}, policy.root, generation=generation, host=policy.host)
    )
    _check_precedence(policy, new.policy, tools, problem.tool if fix.declares else None)

    def keys(event: Event, verdict: Verdict) -> list[str]:
        gain = _GAINS.get(verdict.change, "remediable" if verdict.remediable else None)
        if verdict.change in _HARMS:
            return [_HARMS[verdict.change]]
        if (event.tool, event.gaps) == (problem.tool, problem.gaps):
            return [gain] if gain else []
        return ["also_freed"] if event.refused and gain == "freed" else []

    verdicts = simulator.verdicts(new)
    effect = simulator.traffic.count(keys, verdicts)
    if effect.keys() <= {*_HARMS.values(), "also_freed"}:
        return None

    drafter = Drafter(simulator.old, new, tools)
    causes = [frozenset(fix.sources)] if fix.sources else list(problem.causes)
    singles = [frozenset({tool}) for sources in causes for tool in sorted(sources)]
    if not (wanted := drafter.wanted(problem.tool, rule, problem.gaps, [*causes, *singles])):
        raise InputError("no test of it can be decided offline")
    tests = [wanted, *drafter.forbidden([problem.tool, *fix.sources], wanted)]

    opened = simulator.opened(new, verdicts)
    usual = {None, *(fix.sources or problem.main_causes[0])}
    meant = {flow: n for flow, n in opened.items() if flow.sink == problem.tool and flow.source in usual}
    others = {flow: n for flow, n in opened.items() if flow not in meant}
    tried = {flow[:2] for flow in opened} | {(None, flow.sink) for flow in opened}
    untried = [flow for flow in _opened_by_text(simulator.old, new, drafter.tools) if flow[:2] not in tried]
    return Option(fix, text, _grounds(problem, fix), effect, meant, others, untried, tests)


def _opened_by_text(old: Evaluator, new: Evaluator, tools: Sequence[str]) -> Iterator[Opened]:
    """Each call, by itself or after one source, that gets further under the new policy."""

    def way(source: str | None, sink: str) -> str | None:
        was, now = (
            each.check(each.lattice.meet(each.start, each.result(source)) if source else each.start, sink)
            for each in (old, new)
        )
        # A draft keeps the name of every rule, so names pair the branches.
        passed = {(b.generation, b.rule.name): b.passes for b in was.branches if b.rule}
        if any(b.rule and b.passes > passed.get((b.generation, b.rule.name), NO) for b in now.branches):
            return "runs" if now.passes is YES else "may_run"
        return "with_remedy" if now.offered("authority") > was.offered("authority") else None

    rules = {tool: old.policy.candidates(tool) for tool in tools}
    reads = [tool for tool in tools if any(rule.delta for rule in rules[tool])]
    sources = [tool for tool in tools if any(rule.delta or rule.effects for rule in rules[tool])]
    for sink in tools:
        if any(rule.requires for rule in rules[sink] + new.policy.candidates(sink)):
            for source in [None, *reads] if way(None, sink) else sources:
                if now := way(source, sink):
                    yield Opened(source, sink, None, now)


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
