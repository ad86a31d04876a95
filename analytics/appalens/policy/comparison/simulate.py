"""What `policy simulate` shows: what becomes of each recorded call under a candidate."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from appalens.english import counted, listed
from appalens.policy.calls import SELECTOR_MISS, UNDECLARED, UNUSABLE_ARGUMENTS, Call, PolicyDecision
from appalens.policy.comparison.changes import CLOSING, IN_DOUBT, CheckChange
from appalens.policy.comparison.impact import Impact, OnTool, Reevaluation, effect_of
from appalens.policy.comparison.reevaluation import Reevaluated
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.model.answers import YES
from appalens.policy.model.policy import Policy
from appalens.policy.walking.caveats import version_notes
from appalens.policy.walking.fidelity import MISMATCH, Agreement
from appalens.policy.walking.history import CallResult, History
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count, Walk
from appalens.policy.walking.trial import Tried
from appalens.policy.wording import commonest_first, named_calls
from appalens.table import Table

_SAME_CALLS = (
    "The agents are taken to make the same calls in the same order, which after a change they may not."
)
_WITHOUT_A_RULE = {
    UNDECLARED: "its tool has no rule",
    SELECTOR_MISS: "it matches no selector",
    UNUSABLE_ARGUMENTS: "its arguments do not fit the rule",
}
_COUNTS: dict[str, Any] = dict.fromkeys(Count._fields, pl.Int64)
_CHANGE_COLUMNS: dict[str, Any] = (
    dict.fromkeys(("tool", "was", "change"), pl.String)
    | _COUNTS
    | {each.value: pl.Int64 for each in Agreement}
    | {"now": pl.String, "calls": pl.List(pl.String), "causes": pl.List(pl.String), "opened_flows": pl.Int64}
)
_OPENED_COLUMNS = (
    dict.fromkeys(("source", "sink", "label", "now"), pl.String)
    | _COUNTS
    | dict.fromkeys(("before", "after"), pl.String)
)


class Simulated(NamedTuple):
    changes: Table
    opened: Table
    fidelity: Table
    on_fidelity: str  # a sentence on how far the simulation can be trusted
    on_opened: str  # a sentence on what the edit opens or, with no old policy, on what the policy costs


class _Row(NamedTuple):
    tool: str
    was: str
    change: CheckChange
    now: Passage | None  # how far a call gets that the candidate blocks


class _Check(NamedTuple):
    row: _Row
    fidelity: Agreement
    has_causes: bool  # it had a gap under the policy of the `Past`, or may have had one


def simulate(impact: Impact) -> Simulated:
    assert impact.reevaluation, "a simulation needs recorded calls"
    old, new, past = impact.old, impact.new, impact.reevaluation.past
    flows = list(dict.fromkeys(map(str, impact.tried)))
    opened = [
        (flow.source, flow.sink, flow.label, flow.now, *count, str(flow.before), str(flow.after))
        for flow, count in impact.tried.items()
    ]

    def check(call: Call, verdict: Reevaluated) -> _Check:
        now = verdict.needs if verdict.change in CLOSING else None
        row = _Row(call.tool, _what_it_was(call), verdict.change, now)
        return _Check(row, verdict.fidelity, call.was_stopped)

    changes, fidelity = _tables(past, impact.reevaluation.verdicts, check, len(flows))
    notes = [
        *old.warnings,
        *new.warnings,
        *past.traffic.notes,
        *_caveats(past, new, changes),
        *version_notes(old, past.traffic),
        *version_notes(new, past.traffic),
    ]
    on_fidelity = f"Both policies were tried on {counted(int(changes['checks'].sum()), 'call')}."
    if past.trial is None:
        notes.append(_SAME_CALLS)
        shares = ", ".join(f"{checks:,} {name.replace('_', ' ')}" for name, checks, _ in fidelity.rows())
        on_fidelity = f"The recorded checks, decided again under the old policy: {shares}."
    tables = (changes, pl.DataFrame(opened, _OPENED_COLUMNS, orient="row"), fidelity)
    return Simulated._make(
        [*(Table.of(each, *notes) for each in tables), on_fidelity, _on_opened(flows, changes)]
    )


def simulate_first(past: Past) -> Simulated:
    """For calls that no policy checked: what the policy of `past` would have done with them."""
    assert past.trial, "only calls with no decision are tried"
    policy = past.old.policy

    def check(call: Call, tried: Tried) -> _Check:
        if not tried.stopped:
            row = _Row(call.tool, _what_it_was(call), CheckChange.UNCHANGED, None)
        else:
            change = CheckChange.NOW_BLOCKED if tried.stopped is YES else CheckChange.MAYBE_BLOCKED
            row = _Row(call.tool, PolicyDecision.ALLOWED.value, change, tried.needs)
        return _Check(row, Agreement.NOT_REPLAYABLE, bool(tried.stopped))

    changes, fidelity = _tables(past, past.trial, check, opened_flows=0)
    notes = [*policy.warnings, *past.traffic.notes, *version_notes(policy, past.traffic)]
    if CheckChange.MAYBE_BLOCKED.value in changes["change"]:
        notes.append("A block is `maybe` where it hangs on an annotator's answer or on a group's members.")
        notes += past.traffic.lacking_arguments(policy)
    cost = Cost.of(past)
    tables = (changes, pl.DataFrame(schema=_OPENED_COLUMNS), fidelity)
    on_calls = f"{policy.root} was tried on {cost.total}."
    return Simulated._make([*(Table.of(each, *notes) for each in tables), on_calls, str(cost)])


def kinds_affected(reevaluation: Reevaluation) -> dict[OnTool, list[str]]:
    """For each row of `Reevaluation.by_tool`, its kinds of call, commonest first."""

    def keys(call: Call, verdict: Reevaluated) -> list[tuple[OnTool, str]]:
        effect = effect_of(call, verdict)
        return [(OnTool(effect, call.tool), call.kind)] if effect and call.kind else []

    kinds = {key: Counter[str]() for key in reevaluation.by_tool}
    tools = {key.tool for key in kinds}
    named = reevaluation.traffic.with_kinds(lambda call: call.tool in tools)
    for (key, kind), count in named.count(keys, reevaluation.verdicts).items():
        kinds[key][kind] = count.checks
    return {key: commonest_first(each) for key, each in kinds.items()}


class Cost(NamedTuple):
    """What a policy would have done to calls that ran with none."""

    total: Count
    refused: Count
    needs_a_person: Count
    needs_a_program: Count
    maybe: Count

    @classmethod
    def of(cls, past: Past) -> Cost:
        def keys(call: Call, tried: Tried) -> Iterator[object]:
            yield "all"
            if tried.stopped:
                yield tried.needs if tried.stopped is YES else "maybe"

        assert past.trial
        counts = past.traffic.count(keys, past.trial)
        order = ("all", Passage.REFUSED, Passage.PERSON, Passage.PROGRAM, "maybe")
        return cls(*(counts.get(key, NOTHING) for key in order))

    def __str__(self) -> str:
        done = [f"blocked {self.refused}" if self.refused.checks else "blocked no call outright"]
        if self.needs_a_person.checks:
            done.append(f"sent {self.needs_a_person} to a person")
        if self.needs_a_program.checks:
            done.append(f"sent {self.needs_a_program} to a program")
        sentence = f"It would have {listed(done)}."
        return f"{sentence} It may also have stopped {self.maybe}." if self.maybe.checks else sentence


def _what_it_was(call: Call) -> str:
    if call.decision is not None:
        return call.decision.value
    if call.ran:
        return PolicyDecision.ALLOWED.value
    return "refused" if call.refused_by else "not_run"


def _tables(
    past: Past, walk: Walk[Any], check_of: Callable[[Call, Any], _Check], opened_flows: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The changes and the fidelity, where `check_of` reads what `walk` said of a call."""
    changing: set[Call] = set()

    def keys(call: Call, said: Any) -> list[tuple[_Row | None, Agreement | None]]:
        row, fidelity, _ = check_of(call, said)
        if row.change is not CheckChange.UNCHANGED:
            changing.add(call)
        return [(None, fidelity), (row, None), (row, fidelity)]

    counts = past.traffic.count(keys, walk)
    totals = {row: count for (row, fidelity), count in counts.items() if row and fidelity is None}
    kinds, causes = _kinds_and_causes(past, walk, check_of, changing)

    def order(row: _Row) -> tuple[int, int, _Row]:
        return list(CheckChange).index(row.change), -totals[row].checks, row

    rows = []
    for row in sorted(totals, key=order):
        by_fidelity = [counts.get((row, each), NOTHING).checks for each in Agreement]
        now = None if row.now is None else str(row.now)
        named = commonest_first(kinds[row]), commonest_first(causes[row])
        rows.append(
            (row.tool, row.was, row.change.value, *totals[row], *by_fidelity, now, *named, opened_flows)
        )
    classes = [(each.value, *counts.get((None, each), NOTHING)) for each in Agreement]
    return (
        pl.DataFrame(rows, _CHANGE_COLUMNS, orient="row"),
        pl.DataFrame(classes, {"fidelity": pl.String} | _COUNTS, orient="row"),
    )


def _kinds_and_causes(
    past: Past, walk: Walk[Any], check_of: Callable[[Call, Any], _Check], changing: set[Call]
) -> tuple[dict[_Row, Counter[str]], dict[_Row, Counter[str]]]:
    """For each row that changes, how often each kind of call is in it, and each cause of its blocks."""
    kinds, causes = defaultdict[_Row, Counter[str]](Counter), defaultdict[_Row, Counter[str]](Counter)
    if not changing:
        return kinds, causes
    causes_of = cache(lambda history, call: list(_causes(past, history, call)))

    def keys(call: Call, said: Any, history: History) -> Iterator[tuple[_Row, str | None, str | None]]:
        row, _, has_causes = check_of(call, said)
        if row.change is not CheckChange.UNCHANGED:
            yield row, call.kind, None
            yield from ((row, None, cause) for cause in (causes_of(history, call) if has_causes else ()))

    named = past.with_kinds(past.traffic, changing.__contains__)
    for (row, kind, cause), count in named.count(keys, walk, named.walk(past.walker)).items():
        if kind:
            kinds[row][kind] = count.checks
        if cause:
            causes[row][cause] = count.checks
    return kinds, causes


def _causes(past: Past, history: History, call: Call) -> Iterator[str]:
    """Why the policy of `past` stops the call, in a few words for each cause."""
    if call.has_no_rule:
        yield from (_WITHOUT_A_RULE[gap] for gap in call.gaps)
        return
    for gap in past.blamer.gaps(history, call):
        blame = past.blamer.blame(history, call, gap)
        annotators = {each.rule.annotator for each in blame.unmet.gaps if each.annotated and not each.certain}
        if annotators:
            yield from (f"the annotator {name}" for name in annotators)
        elif blame.causes:
            prefix = "the effect of " if gap == "no_prior" else ""
            yield from (prefix + _in_words(each) for each in blame.results)
        else:
            yield from (f"the rule at {each.rule.place}" for each in blame.unmet.gaps)


def _in_words(cause: CallResult) -> str:
    if "annotator" in cause.left.doubts:
        return f"an annotator's label on {cause.tool}"
    words = named_calls(cause.tool, [cause.kind])
    return f"{words} by a subagent" if cause.by_subagent else words


def _on_opened(flows: list[str], changes: pl.DataFrame) -> str:
    if flows:
        return f"The change opens {listed(flows)}."
    freed = changes.filter(pl.col("was") != "narrowing", pl.col("change") == CheckChange.NOW_ALLOWED.value)
    if causes := freed["causes"].explode().drop_nulls().unique(maintain_order=True).to_list():
        return f"The change lets calls through that were blocked by this: {listed(causes, 'or')}."
    if unknown := int(changes.filter(change=CheckChange.UNKNOWN.value)["checks"].sum()):
        return f"The change is not known to open anything, with {counted(unknown, 'check')} in doubt."
    return "The change opens nothing that this traffic tried."


def _caveats(past: Past, new: Policy, changes: pl.DataFrame) -> Iterator[str]:
    traffic, old = past.traffic, past.old.policy
    wrong = Counter[str]()
    for tool, checks in changes.filter(pl.col("contradicted") > 0).select("tool", "contradicted").rows():
        wrong[tool] += checks
    if wrong:
        tools = listed(tool for tool, _ in wrong.most_common())
        yield f"{old.root} contradicts {counted(wrong.total(), 'recorded check')}, of {tools}. {MISMATCH}"
    if IN_DOUBT.intersection(changes["change"]):
        lacking = traffic.lacking_arguments(old, new)
        yield from lacking
        if past.trial is None and not traffic.is_recorded:
            yield "Some changes are in doubt: telemetry lacks arguments and the answers of annotators."
        elif not lacking:
            yield "Some changes are in doubt: nothing records a changed annotator, group or sanitizer."
    stricter = [tool for tool in traffic.tools if _has_new_schema(old, new, tool)]
    if stricter and past.trial is None:
        yield f"The `parameters` of {listed(stricter)} change; calls are taken to meet the new schema."


def _has_new_schema(old: Policy, new: Policy, tool: str) -> bool:
    schemas = [rule.parameters for rule in old.candidates(tool)]
    return any(rule.parameters and rule.parameters not in schemas for rule in new.candidates(tool))
