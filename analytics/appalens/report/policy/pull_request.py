"""The gate's view of an edit: as one sentence, as rows, and as the page of a pull request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from appalens.english import counted, listed
from appalens.policy.checks.testing import StepResult
from appalens.policy.comparison.diff import DiffRow
from appalens.policy.comparison.gate import Gate
from appalens.policy.comparison.impact import Effect, GuardChange, Impact, Reevaluation
from appalens.policy.comparison.openings import Opened
from appalens.policy.comparison.simulate import kinds_affected
from appalens.policy.guards import telling
from appalens.policy.guards.verify import Verdict
from appalens.policy.walking.fidelity import Agreement
from appalens.policy.walking.traffic import NOTHING, Count
from appalens.report.policy import markdown
from appalens.report.policy.markdown import section

MOST_ROWS = 10


class _Words(NamedTuple):
    in_a_table: str
    in_the_verdict: str  # with a place for the number of conversations


_EFFECTS = {
    Effect.FREED: _Words("freed", "frees {}"),
    Effect.REMEDIABLE: _Words("has an easier remedy", "gives {} an easier remedy"),
    Effect.MAYBE_FREED: _Words("may be freed", "may free {}"),
    Effect.NEWLY_BLOCKED: _Words("newly blocked", "blocks {}"),
    Effect.NEEDS_APPROVAL: _Words("newly needs approval", "adds an approval in {}"),
    Effect.HARDER: _Words("has a harder remedy", "makes a remedy harder in {}"),
    Effect.MAYBE_BLOCKED: _Words("may be blocked", "may block {}"),
    Effect.UNKNOWN: _Words("in doubt", "leaves {} in doubt"),
}


def verdict(gate: Gate) -> str:
    """One sentence: why the edit fails or on what it passes, and then what it does."""
    if objections := gate.open_objections:
        opening = f"Fails: {listed(dict.fromkeys(each.words for each in objections), most=3)}"
    else:
        opening = f"Passes: {listed(_grounds(gate)) or 'there is no objection'}"
    return f"{opening}; the edit {listed(_deeds(gate.impact), most=10)}."


def _grounds(gate: Gate) -> Iterator[str]:
    if gate.objections:
        yield f"a reviewer accepted {counted(len(gate.objections), 'objection')}, and there is no other"
        return
    if gate.guards:
        verdicts = [each.after.verdict for each in gate.guards]
        left = [
            f"{verdicts.count(each):,} {words}"
            for each, words in ((Verdict.BROKEN, "still broken"), (Verdict.DEPENDS, "not proved"))
            if each in verdicts
        ]
        yield "no guard gets weaker" + (f" ({', '.join(left)})" if left else "")
    if gate.steps:
        undecided = len(_steps_that(gate, "undecided"))
        yield "no test fails" + (f" ({counted(undecided, 'step')} undecided)" if undecided else "")


def _deeds(impact: Impact) -> Iterator[str]:
    if not impact.changes:
        yield "decides every call as before"
        return
    if impact.flows:
        yield from _openings(impact)
    elif all(change.direction == "tightens" for change in impact.changes):
        yield "only tightens"
    else:
        yield "may loosen the policy"
    if impact.reevaluation is None:
        yield "has an unknown effect on real traffic"
    elif not impact.reevaluation.effects:
        yield "frees and blocks no recorded conversation"
    else:
        for effect, words in _EFFECTS.items():
            if count := impact.reevaluation.effects.get(effect):
                yield words.in_the_verdict.format(counted(count.conversations, "conversation"))


def _openings(impact: Impact) -> Iterator[str]:
    new = {flow.ends for flow in impact.flows if not flow.was_possible}
    untried = len(new - {flow.ends for flow in impact.tried}) if impact.reevaluation else 0
    if untried == len(new) > 0:
        yield f"opens {counted(len(new), 'flow')} that no conversation tried"
    elif new:
        yield f"opens {counted(len(new), 'flow')}" + (f" ({untried:,} never tried)" if untried else "")
    if settled := {flow.ends for flow in impact.flows} - new:
        is_sure = any(flow.is_certain for flow in impact.flows if flow.ends in settled)
        verb = "allows for certain" if is_sure else "may ease"
        yield f"{verb} {counted(len(settled), 'flow')} that hung on an annotator or the like"


def _steps_that(gate: Gate, outcome: str) -> list[StepResult]:
    return [step for step in gate.steps if step.outcome == outcome]


class _Row(NamedTuple):
    part: str
    subject: str | None
    result: str
    detail: str | None = None
    checks: int | None = None
    conversations: int | None = None
    id: str | None = None
    example: str | None = None


def table(gate: Gate) -> pl.DataFrame:
    """Every line of the page, with none left out."""
    impact = gate.impact
    rows = [_Row("verdict", None, "passed" if gate.passed else "failed", verdict(gate))]
    rows += [
        _Row(
            "objection",
            each.subject,
            "accepted" if each.id in gate.accept else each.fault,
            each.words,
            id=each.id,
        )
        for each in gate.objections
    ]
    rows += [_Row("refusal", each.subject, "refused", each.reason) for each in gate.refusals]
    rows += [_Row("diff", each.subject, each.direction, each.change, id=each.id) for each in impact.changes]
    rows += [
        _Row("flow", str(flow), flow.now, flow.label, *count, example=_example(impact, flow))
        for flow, count in impact.tried.items()
    ]
    rows += [
        _Row("untried_flow", str(flow), flow.now, flow.label, example=_example(impact, flow))
        for flow in impact.untried
    ]
    if reevaluation := impact.reevaluation:
        rows += [_Row("effect", None, each.value, None, *n) for each, n in reevaluation.effects.items()]
        kinds = kinds_affected(reevaluation)  # not on the page, which quotes no more than its patch
        rows += [
            _Row("effect", key.tool, key.effect.value, listed(kinds[key]) or None, *count)
            for key, count in reevaluation.by_tool.items()
        ]
        rows += [
            _Row("fidelity", None, each, None, *reevaluation.fidelity.get(each, NOTHING))
            for each in Agreement
        ]
    for change in gate.guards:
        rows.append(_Row("guard", change.after.guard.name, change.after.verdict, _movement(impact, change)))
    rows += [_Row("test", f"{step.file}:{step.line}", step.outcome, step.detail) for step in gate.steps]
    schema: dict[str, Any] = dict.fromkeys(_Row._fields, pl.String) | dict.fromkeys(Count._fields, pl.Int64)
    return pl.DataFrame(rows, schema, orient="row")


def _example(impact: Impact, flow: Opened) -> str | None:
    runs = impact.openings.witness(flow)
    return telling.story(runs, in_full=True) if runs else None


def page(gate: Gate, notes: Sequence[str], why: Iterable[str] = ()) -> str:
    """Markdown. `why` has paragraphs that go between the verdict and the rest."""
    return markdown.page(
        f"Change to {gate.impact.new.root}",
        *markdown.bold(verdict(gate)),
        *_objections(gate),
        *why,
        *_changes(gate),
        *_flows(gate.impact),
        *_conversations(gate.impact.reevaluation),
        *_guards(gate),
        *_tests(gate),
        *_trust(gate.impact.reevaluation),
        *markdown.bullets(notes),
    )


def _first_rows(
    header: Sequence[str], rows: Sequence[Sequence[object]], most: int = MOST_ROWS
) -> Iterator[str]:
    yield from markdown.table(header, rows[:most])
    if len(rows) > most:
        yield f"And {len(rows) - most:,} more; `policy impact --format json` lists all."


def _objections(gate: Gate) -> Iterator[str]:
    if gate.objections:
        yield from section("Objections", "A reviewer who agrees to one passes it with --accept and its id.")
        rows = [
            (each.words, each.change, each.id, "yes" if each.id in gate.accept else "no")
            for each in gate.objections
        ]
        yield from markdown.table(("Objection", "Change", "Id", "Accepted"), rows)


def _changes(gate: Gate) -> Iterator[str]:
    if gate.refusals:
        yield from section("APPA will not load it", "A refused reload leaves the old policy serving.")
        yield from _first_rows(("Subject", "Why", "Where"), gate.refusals)
    if not gate.impact.changes:
        yield from section("What changes", "Nothing: the two policies decide every call alike.")
        return
    yield from section("What changes")
    alike: dict[tuple[object, ...], list[DiffRow]] = {}  # one new rule can take calls from many
    for row in gate.impact.changes:
        alike.setdefault(
            (row.subject, row.direction, row.new_place, row.change.rpartition("): ")[2]), []
        ).append(row)
    rows = [
        (
            c.subject,
            c.direction,
            c.change + (f"; and {len(more):,} more like it" if more else ""),
            c.new_place or c.old_place,
        )
        for c, *more in alike.values()
    ]
    yield from _first_rows(("Subject", "Direction", "Change", "Where"), rows)


def _flows(impact: Impact) -> Iterator[str]:
    def row(flow: Opened, conversations: object) -> tuple[object, ...]:
        now = str(flow.after) if flow.is_certain else f"{flow.after}, in some cases"
        before = f"{flow.before}, in some cases" if flow.was_possible else str(flow.before)
        return flow.source or "–", flow.sink, flow.label, before, now, conversations

    rows = [row(flow, count.conversations) for flow, count in impact.tried.items()]
    rows += [row(flow, "none tried it" if impact.reevaluation else "unknown") for flow in impact.untried]
    if not rows:
        yield from section("Flows opened", "None was found between one source and one sink.")
        return
    example = _example(impact, impact.flows[0])
    yield from section("Flows opened", *([f"For example: {example}."] if example else []))
    yield from _first_rows(("After", "The call", "Data", "Before", "Now", "Conversations"), rows)


def _conversations(reevaluation: Reevaluation | None) -> Iterator[str]:
    title = "Conversations freed and newly blocked"
    if reevaluation is None:
        yield from section(title, "Unknown, as there is no recorded traffic under the old policy.")
        return
    always = (Effect.FREED, Effect.NEWLY_BLOCKED)
    totals = [
        f"{reevaluation.effects.get(effect, NOTHING).conversations:,} {words.in_a_table}"
        for effect, words in _EFFECTS.items()
        if effect in always or effect in reevaluation.effects
    ]
    yield from section(
        title, f"Of {counted(reevaluation.total.conversations, 'conversation')}: {', '.join(totals)}."
    )
    rows = [
        (key.tool, _EFFECTS[key.effect].in_a_table, count.conversations, count.checks)
        for key, count in reevaluation.by_tool.items()
    ]
    yield from _first_rows(("Tool", "Effect", "Conversations", "Checks"), rows)


def _guards(gate: Gate) -> Iterator[str]:
    if not gate.guards:
        yield from section("Guards", "There are none, so nothing was proved. They belong in appalens.toml.")
        return
    yield from section("Guards")
    ordered = sorted(
        gate.guards,
        key=lambda each: (not each.is_weaker, -each.after.verdict.weakness, -each.before.verdict.weakness),
    )
    rows = [
        (each.after.guard.name, each.before.verdict, each.after.verdict, _movement(gate.impact, each))
        for each in ordered
    ]
    weaker = sum(each.is_weaker for each in ordered)
    yield from _first_rows(("Guard", "Before", "After", "Remark"), rows, max(MOST_ROWS, weaker))


def _movement(impact: Impact, change: GuardChange) -> str | None:
    before, after = change.before, change.after
    how = f"{', then '.join(after.steps)}; {after.reason}" if after.steps else after.reason
    if change.has_fallen:
        return f"weaker: {how}"
    if change.new_ways:
        ways = listed(dict.fromkeys(map(str, change.new_ways)))
        example = _example(impact, change.new_ways[0])
        return f"did not hold before either, but this edit opens another way: {ways}" + (
            f"; for example, {example}" if example else ""
        )
    if after.verdict.weakness < before.verdict.weakness:
        return f"stronger: {how}" if how else "stronger"
    if after.verdict is Verdict.BROKEN:
        return f"already broken: {how}"
    return how


def _tests(gate: Gate) -> Iterator[str]:
    if not gate.steps:
        yield from section("Tests", "There are none. They belong in policy-tests/, beside the policy.")
        return
    counts = (f"{len(_steps_that(gate, each)):,} {each}" for each in ("passed", "failed", "undecided"))
    files = counted(len({step.file for step in gate.steps}), "file")
    yield from section("Tests", f"The steps of {files}, under the new policy: {', '.join(counts)}.")
    steps = [*_steps_that(gate, "failed"), *_steps_that(gate, "undecided")]
    rows = [(f"{s.file}:{s.line}", s.tool, s.outcome, s.expected, s.got or s.detail) for s in steps]
    yield from _first_rows(("Step", "Tool", "Outcome", "Expected", "Got"), rows)


def _trust(reevaluation: Reevaluation | None) -> list[str]:
    sentences = ["No recorded check was decided again."]
    if reevaluation and reevaluation.past.trial:
        sentences = ["No policy checked these calls, so both policies were tried on them."]
    elif reevaluation:
        checks = {each: reevaluation.fidelity.get(each, NOTHING).checks for each in Agreement}
        shares = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in checks.items())
        sentences = [
            f"The old policy on its own {counted(reevaluation.total.checks, 'recorded check')}: {shares}."
        ]
        if checks[Agreement.CONTRADICTED]:
            sentences.append("It may not be the text that ran, so do not rely on the counts above.")
        sentences.append("Agents are taken to make the same calls in the same order.")
    sentences.append("Guards and tests are decided by appalens's evaluator, not by the real appa replay.")
    return section("How far to trust this", *sentences)
