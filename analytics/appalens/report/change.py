"""One combined change as rows, and as a folder with its patch, its tests and its pull request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from appalens.policy.comparison.gate import Gate
from appalens.policy.drafts.change import Combined, Outcome, Status
from appalens.policy.drafts.draft_tests import Script
from appalens.policy.drafts.patch import patch_of
from appalens.policy.wording import counted
from appalens.report import pull_request
from appalens.report.escape import for_markdown

PATCH, PAGE, TESTS = "change.patch", "pull-request.md", "tests"
_COLUMNS: dict[str, Any] = {
    "finding": pl.String,
    "gaps": pl.List(pl.String),
    "status": pl.String,
    "change": pl.String,
    "conversations": pl.Int64,
    "helped_conversations": pl.Int64,
    "caution": pl.String,
    "passed_over": pl.List(pl.String),
    "id": pl.String,
}


def table(combined: Combined) -> pl.DataFrame:
    """A row for each group of blocks, guard or id that was to be dealt with."""
    rows = []
    for outcome in combined.outcomes:
        row: dict[str, Any] = {"finding": outcome.task.finding, "passed_over": list(outcome.obstacles)}
        row |= {"status": outcome.status.value, "change": _change(outcome)}
        if problem := outcome.task.problem:
            row |= {"gaps": sorted(problem.gaps), "conversations": problem.count.conversations}
            row["helped_conversations"] = combined.combination.helped(problem)
        if outcome.taken:
            row |= {"id": outcome.taken.id, "caution": outcome.taken.fix.caution}
        rows.append([row.get(name) for name in _COLUMNS])
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _change(outcome: Outcome) -> str | None:
    if outcome.taken:
        return outcome.taken.fix.change
    return "none of its own, as the other edits fix it" if outcome.status is Status.FIXED else None


def test_files(scripts: Sequence[Script]) -> dict[str, str]:
    return {f"{TESTS}/{number:02}-{each.stem}.appa": each.text for number, each in enumerate(scripts, 1)}


def files(combined: Combined, gate: Gate, page: str) -> dict[str, str]:
    """There is no patch if nothing could be taken."""
    texts = {PAGE: page, **test_files(combined.tests)}
    if combined.combination.fixes:
        texts[PATCH] = patch_of(gate.impact.old, gate.impact.new.texts[gate.impact.old.root])
    return texts


def verdict(combined: Combined, gate: Gate) -> str:
    if combined.combination.fixes:
        return pull_request.verdict(gate)
    return "Nothing could be changed safely." if combined.was_refused else "There is nothing to change."


def page(combined: Combined, gate: Gate, notes: Sequence[str]) -> str:
    if combined.combination.fixes:
        return pull_request.page(gate, notes, _why(combined))
    heading = f"# No change to {for_markdown(gate.impact.old.root)}"
    return "\n".join([heading, "", f"**{verdict(combined, gate)}**", *_why(combined), ""])


def _why(combined: Combined) -> Iterator[str]:
    """The sections of the page that an edit by hand lacks."""
    fixed, unfixed = [], []
    for outcome in combined.outcomes:
        task, taken = outcome.task, outcome.taken
        name = task.finding or (task.candidates[0].id if task.candidates else None)
        if task.problem and sum(other.task.finding == name for other in combined.outcomes) > 1:
            name = f"{name} ({task.problem.name})"
        if outcome.status is not Status.FIXED:
            unfixed.append((name, "; ".join(outcome.obstacles)))
            continue
        change = _change(outcome)
        if task.problem:
            whole = counted(task.problem.count.conversations, "conversation")
            change = f"{change}, which helps {combined.combination.helped(task.problem):,} of {whole}"
        reason = task.decision.reason if task.decision else "It was taken by its id."
        fixed.append((name, reason, change, taken.fix.caution if taken else None))
    if fixed:
        yield from pull_request.section("Why")
        yield from pull_request.rows_of(("For", "Reason", "Edit", "Caution"), fixed, len(fixed))
    if unfixed:
        yield from pull_request.section("Not fixed")
        yield from pull_request.rows_of(("For", "Why not"), unfixed, len(unfixed))
