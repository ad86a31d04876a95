"""For the blocks that cost the most conversations: the options, and what each would let through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from appalens.analysis.scope import Scope
from appalens.errors import InputError
from appalens.notes import Note
from appalens.policy.calls import UNDECLARED, Call, PolicyDecision
from appalens.policy.comparison.impact import Reevaluation
from appalens.policy.config import Guard
from appalens.policy.drafts import fixes, selector_exceptions, static_rules
from appalens.policy.drafts.applying import Fix
from appalens.policy.drafts.guard_check import GuardCheck
from appalens.policy.drafts.options import CONSTANT, MOST_CAUSES, Problem, Withheld, draft
from appalens.policy.evaluation.decisions import GAPS, Gap
from appalens.policy.model.answers import YES
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import Names, Policy, Rule
from appalens.policy.walking.blame import Blame, Unmet
from appalens.policy.walking.caveats import version_notes
from appalens.policy.walking.fidelity import MISMATCH, Agreement
from appalens.policy.walking.history import History
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count, Traffic
from appalens.policy.wording import cite, counted, listed, needs, places
from appalens.store.database import Database

# What an agent or a maintainer can do, but no patch drafted from telemetry can.
_ALTERNATIVES = {
    "trust_floor": "The agent could make the call before the read, or leave the read to a subagent. "
    "A sanitizer on the source, or a selector rule for vetted arguments, could free only the safe calls.",
    "includes": "The agent could make the call before the read, or leave the read to a subagent. "
    "A sanitizer, or a selector rule for one destination, could free only the safe calls.",
    "cap": "The agent could first run a tool that narrows the audience.",
    "prior": "The agent could first run the tool that records the effect.",
    "no_prior": "The agent could make the call earlier, or the effect could get finer names.",
    "attention": "A selector rule could spare the harmless calls.",
    UNDECLARED: "If a battery covers the tool, include that rather than write a rule.",
}


class Outage(NamedTuple):
    tool: str | None
    problem: str
    component: str | None
    checks: int
    conversations: int

    @property
    def advice(self) -> str:
        suspects = {
            "annotation_refused": "the tool's annotator",
            "no_answer": "the authority or sanitizer that was asked",
            "unexplained": "the audience source, or the agent's arguments",
        }
        failing = f"the {self.component}" if self.component else suspects.get(self.problem, "the runtime")
        return f"look into {failing}; loosening a rule is no fix for a failure"


class Proposals(NamedTuple):
    policy: Policy
    problems: list[Problem]
    outages: list[Outage]
    notes: list[str]


def propose(
    db: Database,
    scope: Scope,
    policy: Policy,
    *,
    top: int = 5,
    traffic: Traffic | None = None,
    guards: Sequence[Guard] = (),
    settled: Mapping[str, str] | None = None,
) -> Proposals:
    """Writes no file. `traffic`, if already read, must be that of `scope`.

    `settled` gives, by id and in words, the decision on each finding that is to be left alone. These take
    none of the `top` places, and their blocks still count in the effects of other options. Up to `top` tools
    whose annotator always answers alike follow the blocks.
    """
    traffic, settled = traffic or Traffic.read(db, scope), settled or {}
    proposer = Proposer(traffic, policy, guards)
    found = proposer.problems()
    problems = [problem for problem in found if problem.finding not in settled]
    blocks = [problem for problem in problems if problem.gaps != CONSTANT]
    constants = [problem for problem in problems if problem.gaps == CONSTANT]
    taken = [*blocks[:top], *constants[:top]]
    for problem in taken:
        proposer.work_out(problem)
    skipped = dict.fromkeys(
        f"Nothing is drafted for {each.tool}, which was decided as {settled[each.finding]}."
        for each in found
        if each.finding in settled
    )
    notes = [*skipped, *policy.warnings, *traffic.notes, *version_notes(policy, traffic)]
    if wrong := proposer.contradicted():
        notes.append(f"{policy.root} contradicts {counted(wrong, 'recorded check')}. {MISMATCH}")
    for left_out, what in ((blocks[top:], "blocks"), (constants[top:], "annotated calls")):
        if left_out:
            text = f"{counted(len(left_out), 'smaller group')} of {what} left out."
            notes.append(Note(text, terminal="Raise --top to see them."))
    if blocks and traffic.is_recorded and not traffic.has_arguments:
        notes.append(
            Note(
                "No selector exception is drafted, as neither the store nor its files give any arguments.",
                terminal="Ingest the event log again with --content full.",
            )
        )
    if any(call.counted and call.decision is PolicyDecision.NARROWING for call in traffic.calls):
        notes.append(
            "Narrowing denials are left alone: they are routine, and the agent accepts them by itself."
        )
    if any(call.counted and call.decision is PolicyDecision.DENIED for call in traffic.calls):
        notes.append("Some denials lack their span, and so their gaps; nothing can be proposed for them.")
    if any(
        call.counted and call.decision is PolicyDecision.BLOCKED and not call.gaps for call in traffic.calls
    ):
        notes.append("Nothing records the gaps of some blocks, so nothing can be proposed for them.")
    if not policy.releases[0].loads_later_keys and any(
        rule.tool != "*" and "/" not in rule.name.partition("(")[0] for rule in policy.rules
    ):
        notes.append(
            "Before 0.44, `appa replay` matches only rules with canonical names, and this policy has others."
        )
    outages = [Outage(*row) for row in db.rows("policy/outages", scope=scope.value)]
    return Proposals(policy, taken, outages, notes)


class Proposer:
    def __init__(self, traffic: Traffic, policy: Policy, guards: Sequence[Guard]) -> None:
        self.guard_check = GuardCheck(policy, guards)
        self.policy, self.tools = policy, traffic.tools
        idle = set(filter(lambda tool: _is_idle(policy, tool), traffic.tools))
        self.past = Past(traffic.only(lambda call: call.was_stopped or call.tool not in idle), policy)
        self.traffic = self.past.traffic
        self.evaluator = self.past.old
        self._unmet: dict[tuple[str, Names], dict[Unmet, None]] = defaultdict(dict)

    def contradicted(self) -> int:
        found = self.traffic.count(
            lambda _, verdict: [verdict.fidelity], Reevaluation(self.past, self.policy).verdicts
        )
        return found.get(Agreement.CONTRADICTED, NOTHING).checks

    def problems(self) -> list[Problem]:
        """The blocks that left the most conversations stuck come first, and constant annotators last."""
        constants = [Problem(tool, CONSTANT, case.calls, 0, {}) for tool, case in self._unvarying.items()]
        return [*self._blocks(), *constants]

    @cached_property
    def _unvarying(self) -> dict[str, static_rules.Unvarying]:
        return {case.tool: case for case in static_rules.unvarying(self.past)}

    def _blocks(self) -> list[Problem]:
        def keys(call: Call, history: History) -> Iterator[tuple[str, Names, str | Names]]:
            if call.gaps:
                blames = [self.past.blame(history, call, gap) for gap in sorted(call.gaps)]
                yield call.tool, call.gaps, "all"
                yield call.tool, call.gaps, "stuck" if call.stuck else "all"
                if call.undeclared or all(blame.unmet.gaps for blame in blames):
                    self._unmet[call.tool, call.gaps] |= dict.fromkeys(blame.unmet for blame in blames)
                    yield call.tool, call.gaps, frozenset[str]().union(*map(_likeliest, blames))

        found: dict[tuple[str, Names], dict[str | Names, Count]] = defaultdict(dict)
        for (tool, gaps, key), count in self.traffic.count(keys, self.past.histories).items():
            found[tool, gaps][key] = count
        problems = []
        for (tool, gaps), counts in found.items():
            causes = {key: count for key, count in counts.items() if not isinstance(key, str)}
            order = sorted(
                causes, key=lambda key: (-causes[key].conversations, -causes[key].checks, sorted(key))
            )
            stuck = counts.get("stuck", NOTHING).conversations
            problems.append(Problem(tool, gaps, counts["all"], stuck, {key: causes[key] for key in order}))
        return sorted(
            problems, key=lambda p: (-p.stuck_conversations, -p.count.conversations, p.tool, p.name)
        )

    def work_out(self, problem: Problem) -> None:
        if problem.gaps != CONSTANT:
            self._work_out_blocks(problem)
            return
        case = self._unvarying[problem.tool]
        problem.evidence = case.evidence
        problem.advice = (
            case.obstacle or "The annotator costs time, but would notice a call unlike the others."
        )
        if not case.obstacle and is_canonical(case.tool):
            self._offer(problem, [static_rules.fix_for(self.policy, case)], None)

    def _work_out_blocks(self, problem: Problem) -> None:
        tool, policy = problem.tool, self.policy
        met = dict.fromkeys(gap for unmet in self._unmet[tool, problem.gaps] for gap in unmet.gaps)
        raised = sorted(met, key=lambda gap: GAPS.index(gap.kind))
        undeclared = UNDECLARED in problem.gaps
        rule = self._rule_to_change(problem, raised)
        gaps = list({gap[:2]: gap for gap in raised if gap.rule is rule and not gap.annotated}.values())
        problem.evidence = f"No rule covers {tool}." if undeclared else self._evidence(problem, raised)

        if not is_canonical(tool):
            problem.advice = (
                "This is no well-formed tool name, so nothing is drafted for it. Find out what sent it."
            )
        elif undeclared and not any(
            each.refused for each in self.evaluator.check(self.evaluator.start, tool).branches
        ):
            problem.evidence = f"The runtime had no rule for {tool}, but {policy.root} has one."
            problem.advice = MISMATCH
        elif not undeclared and not raised:
            problem.advice = MISMATCH
        elif not undeclared and rule is None:
            banned = any(fixes.is_forbidden(gap.rule) for gap in raised)
            problem.advice = (
                "The rule has the mark blocked. That is a deliberate ban, and is never proposed for lifting."
                if banned
                else "An annotator decides these calls. Review its hint and bounds, or write a static rule."
            )
            answered = [gap for gap in raised if gap.annotated and gap.certain]
            if not banned:
                self._offer(problem, selector_exceptions.for_sources(self.past, problem, answered), None)
        elif undeclared:
            problem.advice = self._advice(problem, gaps)
            self._offer(problem, fixes.for_undeclared(policy, tool), rule)
        else:
            problem.advice = self._advice(problem, gaps)
            exceptions = partial(self._exceptions, problem)
            self._offer(
                problem, fixes.for_blocks(self.evaluator, tool, gaps, problem.main_causes, exceptions), rule
            )

    def _exceptions(self, problem: Problem, gaps: Sequence[Gap]) -> Iterator[Fix]:
        yield from selector_exceptions.for_sources(self.past, problem, gaps)
        yield from selector_exceptions.for_sink(self.past, problem, gaps)

    def _offer(self, problem: Problem, found: Iterable[Fix], rule: Rule | None) -> None:
        for fix in found:
            try:
                option = draft(self.past, self.guard_check, self.tools, problem, fix, rule)
            except InputError as error:
                problem.undrafted.append(Withheld(fix, str(error)))
                continue
            if option and all(option.text != other.text for other in problem.options):
                problem.options.append(option)

    def _rule_to_change(self, problem: Problem, raised: Sequence[Gap]) -> Rule | None:
        """The most general rule that raises all the gaps. Selector rules above it are left alone."""
        return next(
            (
                rule
                for rule in reversed(self.policy.candidates(problem.tool))
                if problem.gaps <= {gap.kind for gap in raised if gap.rule is rule and not gap.annotated}
                and not fixes.is_forbidden(rule)
                and rule.tool != "*"
            ),
            None,
        )

    def _evidence(self, problem: Problem, raised: Sequence[Gap]) -> str:
        if not raised:
            return f"{self.policy.root} would not have raised {problem.name} for {problem.tool}."
        sentences = [f"{problem.tool} needs {needs(raised)} ({places(gap.rule for gap in raised)})."]
        for sources, count in list(problem.causes.items())[:MOST_CAUSES]:
            if named := [cite(self.policy, tool) for tool in sorted(sources)]:
                sentences.append(
                    f"{count.checks:,} of {counted(problem.count.checks, 'block')} followed {listed(named)}."
                )
        return " ".join(sentences)

    def _advice(self, problem: Problem, gaps: Sequence[Gap]) -> str:
        sentences = ["The policy may be doing its job."]
        authorities = [
            a.name
            for a in self.policy.authorities.values()
            if gaps and all(fixes.may_approve(self.policy, a, gap) for gap in gaps)
        ]
        if authorities:
            sentences.append(f"The agent can already ask {listed(authorities, 'or')} to approve.")
        if any(gap.unanswerable for gap in gaps):
            sentences.append("APPA cannot tell who may read: first name a source under [policy.audience].")
        elif any(gap.kind == "includes" and not gap.certain for gap in gaps):
            sentences.append("Check that the audience sources list the right members.")
        return " ".join([*sentences, _ALTERNATIVES[min(problem.gaps, key=list(_ALTERNATIVES).index)]])


def _likeliest(blame: Blame) -> list[str]:
    """The certain causes or, where there are none, the possible ones."""
    return [source for source, answer in blame.causes.items() if answer is YES] or list(blame.causes)


def _is_idle(policy: Policy, tool: str) -> bool:
    """Whether every call of the tool passes and changes nothing, so that no fix can bear on it."""
    rules = policy.candidates(tool)
    return bool(rules) and not any(
        rule.selector
        or rule.delta
        or rule.requires
        or rule.effects
        or (rule.annotator and not policy.annotators[rule.annotator].inert)
        for rule in rules
    )
