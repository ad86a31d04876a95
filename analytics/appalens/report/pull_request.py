"""The impact of an edit as one sentence, as rows, and as the page of a pull request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from appalens.policy.comparison.impact import Effect, Impact, Reevaluation
from appalens.policy.comparison.simulate import Opened
from appalens.policy.guards.verify import Shift, Verdict
from appalens.policy.walking.traffic import NOTHING, Count
from appalens.policy.wording import counted, listed
from appalens.report.escape import for_markdown

MOST_ROWS = 10
_FIDELITIES = ("reproduced", "consistent", "not_replayable", "contradicted")
_WAYS = {"runs": "runs", "may_run": "may run", "with_remedy": "runs after a remedy"}
_EFFECTS = {
    Effect.FREED: "freed",
    Effect.REMEDIABLE: "can ask for a remedy",
    Effect.MAYBE_FREED: "may be freed",
    Effect.NEWLY_BLOCKED: "newly blocked",
    Effect.MAYBE_BLOCKED: "may be blocked",
    Effect.UNKNOWN: "in doubt",
}
_CLAUSES = {
    Effect.FREED: "frees {}",
    Effect.REMEDIABLE: "gives {} a remedy",
    Effect.MAYBE_FREED: "may free {}",
    Effect.NEWLY_BLOCKED: "blocks {}",
    Effect.MAYBE_BLOCKED: "may block {}",
    Effect.UNKNOWN: "leaves {} in doubt",
}


def verdict(impact: Impact) -> str:
    """One sentence: why the edit fails or on what it passes, and then what it does."""
    faults = [f"the guard {shift.after.guard.name!r} gets weaker" for shift in impact.weaker_guards]
    if failed := impact.steps_that("failed"):
        faults.append(f"{counted(len(failed), 'test step')} of {len(impact.steps or ()):,} failed")
    if faults:
        opening = f"Fails: {listed(faults, most=3)}"
    elif impact.guards or impact.steps:
        opening = f"Passes: {listed(_grounds(impact))}"
    else:
        opening = "Unchecked: there are no guards and no tests"
    refused = ", but APPA will not load the new policy" if impact.refusals else ""
    return f"{opening}; the edit {listed(_deeds(impact), most=10)}{refused}."


def _grounds(impact: Impact) -> Iterator[str]:
    if impact.guards:
        broken = sum(shift.after.verdict is Verdict.BROKEN for shift in impact.guards)
        yield "no guard gets weaker" + (f" ({broken:,} still broken)" if broken else "")
    if impact.steps:
        undecided = len(impact.steps_that("undecided"))
        yield "no test fails" + (f" ({counted(undecided, 'step')} undecided)" if undecided else "")


def _deeds(impact: Impact) -> Iterator[str]:
    if not impact.changes:
        yield "decides every call as before"
        return
    if flows := {str(flow) for flow in (*impact.opened, *impact.untried_flows)}:
        yield f"opens {counted(len(flows), 'flow')}"
    elif all(change.direction == "tightens" for change in impact.changes):
        yield "only tightens"
    else:
        yield "may loosen the policy"
    for guard in impact.new_ways:
        yield f"opens another way past the guard {guard.name!r}"
    if impact.reevaluation is None:
        yield "has an unknown effect on real traffic"
    elif not impact.reevaluation.effects:
        yield "frees and blocks no recorded conversation"
    else:
        for effect, clause in _CLAUSES.items():
            if count := impact.reevaluation.effects.get(effect):
                yield clause.format(counted(count.conversations, "conversation"))


class _Row(NamedTuple):
    part: str
    subject: str | None
    result: str
    detail: str | None = None
    checks: int | None = None
    conversations: int | None = None


def table(impact: Impact) -> pl.DataFrame:
    """Every line of the page, with none left out."""
    rows = [_Row("verdict", None, "passed" if impact.passed else "failed", verdict(impact))]
    rows += [_Row("refusal", each.subject, "refused", each.reason) for each in impact.refusals]
    rows += [_Row("diff", each.subject, each.direction, each.change) for each in impact.changes]
    rows += [_Row("flow", str(flow), flow.now, flow.label, *n) for flow, n in impact.opened.items()]
    rows += [_Row("untried_flow", str(flow), flow.now) for flow in impact.untried_flows]
    if reevaluation := impact.reevaluation:
        rows += [_Row("effect", None, each.value, None, *n) for each, n in reevaluation.effects.items()]
        rows += [
            _Row("effect", key.tool, key.effect.value, None, *n) for key, n in reevaluation.by_tool.items()
        ]
        rows += [
            _Row("fidelity", None, each, None, *reevaluation.fidelity.get(each, NOTHING))
            for each in _FIDELITIES
        ]
    for shift in impact.guards:
        rows.append(
            _Row("guard", shift.after.guard.name, shift.after.verdict.value, _movement(impact, shift))
        )
    rows += [
        _Row("test", f"{step.file}:{step.line}", step.outcome, step.detail) for step in impact.steps or ()
    ]
    schema: dict[str, Any] = dict.fromkeys(_Row._fields, pl.String) | dict.fromkeys(Count._fields, pl.Int64)
    return pl.DataFrame(rows, schema, orient="row")


def page(impact: Impact, notes: Sequence[str], why: Iterable[str] = ()) -> str:
    """Markdown. `why` has lines of Markdown that go between the verdict and the rest."""
    lines = [
        f"# Change to {for_markdown(impact.new.root)}",
        "",
        f"**{for_markdown(verdict(impact))}**",
        *why,
        *_changes(impact),
        *_flows(impact),
        *_conversations(impact.reevaluation),
        *_guards(impact),
        *_tests(impact),
        *_trust(impact.reevaluation, notes),
    ]
    return "\n".join(lines) + "\n"


def section(title: str, *sentences: str) -> list[str]:
    return ["", f"## {title}", *(["", for_markdown(" ".join(sentences))] if sentences else [])]


def rows_of(header: Sequence[str], rows: Sequence[Sequence[object]], most: int = MOST_ROWS) -> list[str]:
    """A table of the first rows, which says how many are left out."""
    if not rows:
        return []
    lines = ["", _line(header), "|" + "---|" * len(header), *map(_line, rows[:most])]
    if len(rows) > most:
        lines += ["", f"And {len(rows) - most:,} more; `policy impact --format json` lists all."]
    return lines


def _line(cells: Iterable[object]) -> str:
    texts = (f"{cell:,}" if isinstance(cell, int) else for_markdown(str(cell or "")) for cell in cells)
    return f"| {' | '.join(texts)} |"


def _changes(impact: Impact) -> Iterator[str]:
    if impact.refusals:
        yield from section("APPA will not load it", "A refused reload leaves the old policy serving.")
        yield from rows_of(("Subject", "Why", "Where"), impact.refusals)
    if not impact.changes:
        yield from section("What changes", "Nothing: the two policies decide every call alike.")
        return
    yield from section("What changes")
    rows = [(c.subject, c.direction, c.change, c.new_place or c.old_place) for c in impact.changes]
    yield from rows_of(("Subject", "Direction", "Change", "Where"), rows)


def _flows(impact: Impact) -> Iterator[str]:
    def row(flow: Opened, conversations: object) -> tuple[object, ...]:
        return flow.source or "–", flow.sink, flow.label, _WAYS[flow.now], conversations

    rows = [row(flow, count.conversations) for flow, count in impact.opened.items()]
    rows += [
        row(flow, "none tried it" if impact.reevaluation else "unknown") for flow in impact.untried_flows
    ]
    if rows:
        yield from section("Flows opened")
    else:
        yield from section("Flows opened", "None was found between one source and one sink.")
    yield from rows_of(("After", "The call", "Data", "Now", "Conversations"), rows)


def _conversations(reevaluation: Reevaluation | None) -> Iterator[str]:
    title = "Conversations freed and newly blocked"
    if reevaluation is None:
        yield from section(title, "Unknown, as there is no recorded traffic under the old policy.")
        return
    always = (Effect.FREED, Effect.NEWLY_BLOCKED)
    totals = [
        f"{reevaluation.effects.get(effect, NOTHING).conversations:,} {words}"
        for effect, words in _EFFECTS.items()
        if effect in always or effect in reevaluation.effects
    ]
    yield from section(
        title, f"Of {counted(reevaluation.total.conversations, 'conversation')}: {', '.join(totals)}."
    )
    rows = [
        (key.tool, _EFFECTS[key.effect], n.conversations, n.checks) for key, n in reevaluation.by_tool.items()
    ]
    yield from rows_of(("Tool", "Effect", "Conversations", "Checks"), rows)


def _guards(impact: Impact) -> Iterator[str]:
    shifts = impact.guards
    if not shifts:
        yield from section("Guards", "There are none, so nothing was proved. They belong in appalens.toml.")
        return
    yield from section("Guards")
    ordered = sorted(
        shifts, key=lambda s: (not s.weaker, -s.after.verdict.weakness, -s.before.verdict.weakness)
    )
    rows = [
        (each.after.guard.name, each.before.verdict, each.after.verdict, _movement(impact, each))
        for each in ordered
    ]
    weaker = sum(shift.weaker for shift in shifts)
    yield from rows_of(("Guard", "Before", "After", "Remark"), rows, max(MOST_ROWS, weaker))


def _movement(impact: Impact, shift: Shift) -> str | None:
    before, after = shift
    how = f"{', then '.join(after.steps)}; {after.reason}" if after.steps else after.reason
    if shift.weaker:
        return f"weaker: {how}"
    if ways := impact.new_ways.get(after.guard):
        return f"did not hold before either, but this edit opens another way: {listed(map(str, ways))}"
    if after.verdict.weakness < before.verdict.weakness:
        return f"stronger: {how}" if how else "stronger"
    if after.verdict is Verdict.BROKEN:
        return f"already broken: {how}"
    return how


def _tests(impact: Impact) -> Iterator[str]:
    if impact.steps is None:
        yield from section("Tests", "None were given.")
        return
    counts = (f"{len(impact.steps_that(each)):,} {each}" for each in ("passed", "failed", "undecided"))
    files = counted(len({step.file for step in impact.steps}), "file")
    yield from section("Tests", f"The steps of {files}, under the new policy: {', '.join(counts)}.")
    steps = [*impact.steps_that("failed"), *impact.steps_that("undecided")]
    rows = [(f"{s.file}:{s.line}", s.tool, s.outcome, s.expected, s.got or s.detail) for s in steps]
    yield from rows_of(("Step", "Tool", "Outcome", "Expected", "Got"), rows)


def _trust(reevaluation: Reevaluation | None, notes: Sequence[str]) -> Iterator[str]:
    sentences = ["No recorded check was decided again."]
    if reevaluation:
        checks = {each: reevaluation.fidelity.get(each, NOTHING).checks for each in _FIDELITIES}
        shares = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in checks.items())
        sentences = [
            f"The old policy on its own {counted(reevaluation.total.checks, 'recorded check')}: {shares}."
        ]
        if checks["contradicted"]:
            sentences.append("It may not be the text that ran, so do not rely on the counts above.")
        sentences.append("Agents are taken to make the same calls in the same order.")
    sentences.append("Guards and tests are decided by appalens's evaluator, not by the real appa replay.")
    yield from section("How far to trust this", *sentences)
    if notes:
        yield ""
        yield from (f"- {for_markdown(note)}" for note in notes)
