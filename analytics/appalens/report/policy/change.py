"""`policy change` as rows, and as a folder with its patch, its tests and its pull request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from appalens.english import counted
from appalens.policy.drafts.change import Combined, Outcome, Status
from appalens.policy.drafts.patch import patch_of
from appalens.report.policy import drafts, markdown, pull_request

PAGE = "pull-request.md"
_BY_THE_OTHERS = "none of its own, as the other edits fix it"
_COLUMNS: dict[str, Any] = {
    "finding": pl.String,
    "gaps": pl.List(pl.String),
    "status": pl.String,
    "change": pl.String,
    "conversations": pl.Int64,
    "helped_conversations": pl.Int64,
    "passed_over": pl.List(pl.String),
    **drafts.COLUMNS,
}


def table(combined: Combined) -> pl.DataFrame:
    """A row for each group of blocks, guard or id that was to be dealt with."""
    return drafts.frame((_row(combined, each) for each in combined.outcomes), _COLUMNS)


def _row(combined: Combined, outcome: Outcome) -> dict[str, Any]:
    task, need = outcome.task, outcome.task.need
    row: dict[str, Any] = {"finding": task.finding, "status": outcome.status.value}
    row["passed_over"] = list(filter(None, [outcome.why_not, *map(str, outcome.passed_over)]))
    if need and need.gaps:
        helped = combined.last.helped(need) if combined.last else 0
        row |= {
            "gaps": sorted(need.gaps),
            "conversations": need.count.conversations,
            "helped_conversations": helped,
        }
    if outcome.option:
        row |= drafts.columns(outcome.option, is_priced=bool(outcome.option.bench.total.checks))
    elif outcome.status is Status.FIXED:
        row["change"] = _BY_THE_OTHERS
    return row | ({"id": task.taken_id} if task.taken_id else {})


def notes_on_taking_more(combined: Combined) -> list[str]:
    """An option that was left was judged on top of those that were taken, and --take starts from none."""
    taken = [f"--take {each.option.id}" for each in combined.outcomes if each.option]
    if taken and any(left.can_be_taken for each in combined.outcomes for left in each.passed_over):
        return [f"To add an option that was left, name it together with {' '.join(taken)}."]
    return []


def files(combined: Combined, page: str) -> dict[str, str]:
    """There is no patch if nothing could be taken."""
    texts = {PAGE: page, **combined.tests}
    if last := combined.last:
        texts[drafts.PATCH] = patch_of(last.bench.policy, last.policy)
    return texts


def verdict(combined: Combined) -> str:
    if combined.last:
        return pull_request.verdict(combined.gate)
    return "Nothing could be changed safely." if combined.was_refused else "There is nothing to change."


def page(combined: Combined, notes: Sequence[str]) -> str:
    if combined.last:
        return pull_request.page(combined.gate, notes, _why(combined))
    title = f"No change to {combined.gate.impact.old.root}"
    return markdown.page(title, *markdown.bold(verdict(combined)), *_why(combined))


def _why(combined: Combined) -> Iterator[str]:
    """The sections that an edit by hand lacks. They quote no recorded argument that the patch does not."""
    fixed, unfixed = [], []
    for outcome in combined.outcomes:
        task, row = outcome.task, _row(combined, outcome)
        name = task.finding or (task.need and task.need.subject)
        if row.get("gaps") and sum(other.task.finding == name for other in combined.outcomes) > 1:
            name = f"{name} ({' + '.join(row['gaps'])})"
        left = [each.without_arguments for each in outcome.passed_over]
        if outcome.status is not Status.FIXED:
            unfixed.append((name, " ".join(filter(None, [outcome.why_not, "; ".join(left)]))))
            continue
        change = row["change"]
        if row.get("conversations"):
            whole = counted(row["conversations"], "conversation")
            change = f"{change}, which helps {row['helped_conversations']:,} of {whole}"
        reason = task.decision.reason if task.decision else "It was taken by its id."
        fixed.append((name, reason, change, row.get("effect"), row.get("caution")))
    if fixed:
        yield from markdown.section("Why")
        yield from markdown.table(("For", "Reason", "Edit", "Effect", "Caution"), fixed)
    if unfixed:
        yield from markdown.section("Not fixed")
        yield from markdown.table(("For", "Left, and why"), unfixed)
