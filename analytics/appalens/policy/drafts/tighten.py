"""Drafts in the other direction: what could be closed, and how much recorded work that would have blocked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, islice, product
from typing import NamedTuple

from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.errors import InputError
from appalens.notes import Note
from appalens.policy.calls import Call
from appalens.policy.checks.refusals import refusals
from appalens.policy.comparison import diff
from appalens.policy.comparison.directions import LOOSENS
from appalens.policy.comparison.impact import Effect, Reevaluation, compare
from appalens.policy.comparison.openings import Opened
from appalens.policy.config import Guard
from appalens.policy.drafts import repairs, stricter
from appalens.policy.drafts.applying import Fix, edited_policy
from appalens.policy.drafts.draft_tests import Drafter, Script
from appalens.policy.drafts.guard_check import GuardCheck
from appalens.policy.drafts.stricter import Requirement
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.states import State
from appalens.policy.finding_ids import finding_id, guard_id
from appalens.policy.guards.verify import Judgement, Verdict
from appalens.policy.model.answers import YES
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.senders import sends_out
from appalens.policy.walking.caveats import version_notes
from appalens.policy.walking.history import History
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count, Traffic
from appalens.questions.metric import Needs
from appalens.store.database import Database

_RUNTIMES_OWN = "mcp/appa/"  # the tools by which an agent takes a remedy or reports a problem


@dataclass(frozen=True, kw_only=True)
class Tightening:
    id: str  # how `policy change` is told to take it
    subject: str  # the tool, the rule, the permit or the guard
    fix: Fix
    policy: Policy = field(repr=False)  # once changed
    flows: Sequence[Opened]  # those of one source and one sink that it closes
    closes: Sequence[str]  # in words
    blocked: Count
    in_doubt: Count  # may have been blocked
    calls: Count  # of the tools whose flows it closes

    @property
    def cost(self) -> int:
        """The conversations that it would or might have stopped."""
        return self.blocked.conversations + self.in_doubt.conversations


class _Use(NamedTuple):
    """The calls of a tool that ran, or those of them that certainly did not meet a requirement."""

    tool: str
    failing: Requirement | None = None


class Tightener:
    def __init__(self, past: Past, guard_check: GuardCheck) -> None:
        self.past, self.guard_check = past, guard_check
        self.policy = past.old.policy
        self.tools = list(
            filter(is_canonical, dict.fromkeys([*past.traffic.tools, *self.policy.canonical_tools]))
        )
        self.total = past.traffic.count(lambda call: ["all"]).get("all", NOTHING)
        self.notes: list[str] = []

    def cheapest_repairs(self) -> list[Tightening]:
        """For each broken guard, the first that weakens no other."""
        found: list[Tightening] = []
        for broken in self.broken_guards:
            safe = (
                each
                for each in self.repairs(broken)
                if not self.guard_check.objection(compare(self.policy, each.policy))
            )
            found += islice(safe, 1)
        return found

    def best(self, count: int, tolerance: float) -> list[Tightening]:
        """Of those that rest on the record, the ones that close most for each conversation that they cost."""

        def worth(draft: Tightening) -> tuple[float, bool, int, str]:
            sends = any(sends_out(self.policy, flow.sink) for flow in draft.flows)
            return -len(draft.closes) / (1 + draft.cost), not sends, -draft.calls.conversations, draft.id

        # Each unused rule closes the same and costs the same, so no more of them can matter.
        others = [
            *self._affordable_requirements(tolerance),
            *self._unused_permits(),
            *islice(self._unused_rules(), count),
        ]
        return sorted(others, key=worth)[:count]

    def named(self, wanted: Callable[[str], bool]) -> list[Tightening]:
        """The drafts that rest on the record and whose id is wanted."""
        if not self.total.checks:
            return []
        pairs = product(self.tools, chain(*self._ladders))
        required = [draft for tool, each in pairs for draft in self._requiring(tool, each, wanted)]
        return [*required, *self._unused_permits(wanted), *self._unused_rules(wanted)]

    @property
    def broken_guards(self) -> list[Judgement]:
        return [each for each in self.guard_check.judgements if each.verdict is Verdict.BROKEN]

    def repairs(self, broken: Judgement) -> list[Tightening]:
        """Those that prove the guard come first, and among them the one that blocks and closes least."""
        name, found = broken.guard.name, []
        for fix, _, judgement in repairs.repairs(self.policy, broken):
            if draft := self._judged(repair_id(broken), name, fix):
                order = (judgement.verdict.weakness, draft.cost, draft.blocked.checks, len(draft.flows))
                found.append((order, draft))
        if not found:
            self.notes.append(f"No repair of the guard {name!r} could be drafted: {broken.reason}.")
        return [draft for _, draft in sorted(found, key=lambda pair: pair[0])]

    def _affordable_requirements(self, tolerance: float) -> Iterator[Tightening]:
        """For each tool, the strictest of each ladder that blocks few enough of its conversations."""
        for tool, ladder in product(self.tools, self._ladders):
            if ran := self._uses.get(_Use(tool)):
                yield from islice(self._affordable(tool, ladder, tolerance * ran.conversations), 1)

    def _affordable(self, tool: str, ladder: Sequence[Requirement], most: float) -> Iterator[Tightening]:
        for requirement in ladder:
            if (
                self._uses.get(_Use(tool, requirement), NOTHING).conversations <= most
            ):  # saves a re-evaluation
                yield from (draft for draft in self._requiring(tool, requirement) if draft.cost <= most)

    def _requiring(
        self, tool: str, requirement: Requirement, wanted: Callable[[str], bool] = bool
    ) -> Iterator[Tightening]:
        fix, need = stricter.requiring(self.policy, tool, requirement), sorted(requirement.need)
        if fix and not tool.startswith(_RUNTIMES_OWN) and wanted(id := finding_id(fix.kind, tool, *need)):
            closes = f"{tool} without {need[0]}" if requirement.kind == "prior" else None
            draft = self._judged(id, tool, fix, closes)
            if draft and draft.flows:
                yield draft

    def _unused_rules(self, wanted: Callable[[str], bool] = bool) -> Iterator[Tightening]:
        used = {rule.name for call in self.past.traffic.calls for rule in self._may_decide(call)}
        unused = {rule.name: rule for rule in reversed(self.policy.rules) if rule.name not in used}
        # A rule that requires something guards a tool that acts, and so is the more worth closing.
        for rule in sorted(unused.values(), key=lambda rule: (not rule.requires, rule.place)):
            fix = stricter.banning(rule)
            id = finding_id(fix.kind, rule.name)
            if fix.edits and not rule.tool.startswith(_RUNTIMES_OWN) and wanted(id):
                draft = self._judged(id, rule.name, fix, f"every call of {rule.name}")
                if draft and not draft.cost:
                    yield draft

    def _may_decide(self, call: Call) -> Iterable[Rule]:
        known = None if call.under_other_policy else call.known
        return (rule for _, rule in self.past.walker.own.choices(call.tool, known) if rule)

    def _unused_permits(self, wanted: Callable[[str], bool] = bool) -> Iterator[Tightening]:
        for permit in stricter.permits(self.policy):
            fix = stricter.withdrawing(self.policy, permit)
            if wanted(id := finding_id(fix.kind, permit.subject)):
                draft = self._judged(id, permit.subject, fix, f"approval of {permit.words}")
                if draft and not draft.cost:
                    yield draft

    def _judged(self, id: str, subject: str, fix: Fix, closes: str | None = None) -> Tightening | None:
        """None if the fix cannot be made or is no tightening. `closes` stands for all its flows."""
        try:
            new = edited_policy(self.policy, [fix])
        except InputError as error:
            self.notes.append(f"Not drafted: {fix.change}: {error}.")
            return None
        if len(refusals(new)) > self._refusals or not self._only_closes(fix, new):
            return None
        reevaluation = Reevaluation(self.past, new)
        sinks = None if fix.permits else self._tools_edited(fix)
        flows = [flow for flow in compare(new, self.policy).flows if sinks is None or flow.sink in sinks]
        touched = {flow.sink for flow in flows}
        calls = self.past.traffic.count(lambda call: ["all"] if call.tool in touched else [])
        return Tightening(
            id=id,
            subject=subject,
            fix=fix,
            policy=new,
            flows=flows,
            closes=[closes] if closes else list(dict.fromkeys(map(str, flows))),
            blocked=reevaluation.having(Effect.NEWLY_BLOCKED),
            in_doubt=reevaluation.having(Effect.MAYBE_BLOCKED, Effect.UNKNOWN),
            calls=calls.get("all", NOTHING),
        )

    def _only_closes(self, fix: Fix, new: Policy) -> bool:
        """To `diff` a repair's new authority loosens, though it permits only the repair's own names."""
        if fix.kind == repairs.KIND:
            return True
        changes = diff.changes(self.policy, new)
        return bool(changes) and all(change.direction != LOOSENS for change in changes)

    def _tools_edited(self, fix: Fix) -> list[str]:
        names = {edit.rule.name for edit in fix.edits}
        return [tool for tool in self.tools if any(r.name in names for r in self.policy.candidates(tool))]

    @cached_property
    def _refusals(self) -> int:
        return len(refusals(self.policy))

    @cached_property
    def _ladders(self) -> list[list[Requirement]]:
        return stricter.ladders(self.policy)

    @cached_property
    def _uses(self) -> dict[_Use, Count]:
        past, every = self.past, [each for ladder in self._ladders for each in ladder]

        @cache
        def failed_in(state: State) -> list[Requirement]:
            return [each for each in every if past.old.unmet(each.kind, each.need, state) is YES]

        def keys(call: Call, history: History) -> list[_Use]:
            if not call.ran:
                return []
            return [_Use(call.tool, each) for each in (None, *failed_in(past.state(history, call)))]

        return past.traffic.count(keys, past.histories)


class Tightenings(NamedTuple):
    policy: Policy
    drafts: list[Tightening]
    tests: list[list[Script]]  # of each draft
    traffic: Count | None  # None where the record cannot show what a draft would block
    notes: list[str]


def tighten(
    db: Database, scope: Scope, policy: Policy, guards: Sequence[Guard], *, top: int, tolerance: float
) -> Tightenings:
    """A repair of each broken guard, then the `top` other drafts. Writes no file.

    A requirement may block the share `tolerance` of the conversations in which its tool ran.
    """
    past = Past(Traffic.read(db, scope), policy)
    tightener, traffic = Tightener(past, GuardCheck(policy, guards)), past.traffic
    drafts = tightener.cheapest_repairs()
    notes = [*policy.warnings, *traffic.notes, *version_notes(policy, traffic)]
    obstacle = sample_of(db, scope).obstacle(Needs.CONVERSATIONS, by_policy=True)
    if not tightener.total.checks:
        obstacle = "no check is on record"
    if obstacle:
        notes.append(Note.warning(f"Only repairs are drafted, and what they block is unknown: {obstacle}."))
    else:
        best = tightener.best(top + 1, tolerance)
        drafts += best[:top]
        period = db.query("review/extent", scope=scope.value).row(0, named=True)
        notes.append(
            f"The record runs from {period['first_time']:%Y-%m-%d} to {period['last_time']:%Y-%m-%d}. "
            "What is needed more rarely than that looks unused."
        )
        if best[top:]:
            notes.append(Note("There are more drafts.", terminal="Raise --top."))
    notes += Reevaluation(past, policy).warnings()
    tests = [
        Drafter(past.old, Evaluator(draft.policy), traffic.tools).of_tightening(draft.flows)
        for draft in drafts
    ]
    return Tightenings(policy, drafts, tests, None if obstacle else tightener.total, notes + tightener.notes)


def repair_id(broken: Judgement) -> str:
    return guard_id(repairs.KIND, broken.guard.name)
