"""The judgements of guards as rows, and as test files."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from appalens.notes import Note
from appalens.policy.config import Guard
from appalens.policy.guards.telling import script
from appalens.policy.guards.verify import Judgement, Verdict
from appalens.policy.wording import host_unknown, version_unknown
from appalens.table import Table

_COLUMNS = pl.Schema(
    {
        "guard": pl.String(),
        "verdict": pl.String(),
        "steps": pl.List(pl.String),
        "reason": pl.String(),
        "test": pl.String(),
    }
)


def test_files(judgements: Sequence[Judgement]) -> dict[str, str]:
    """The text of a test for each broken guard that one can show, by file name."""
    files = {}
    for number, judgement in enumerate(judgements, 1):
        if judgement.verdict is Verdict.BROKEN and (
            text := script(judgement.runs, _heading(judgement.guard), "deny")
        ):
            files[_file_name(number, judgement)] = text
    return files


def table(judgements: Sequence[Judgement], folder: Path | None) -> Table:
    """One row per guard. `folder` is where `test_files` were written, if they were."""
    files = test_files(judgements)
    rows = []
    notes: list[str] = [Note.warning(warning) for judgement in judgements for warning in judgement.warnings]
    for number, judgement in enumerate(judgements, 1):
        name, test = judgement.guard.name, None
        if folder is not None and _file_name(number, judgement) in files:
            test = str(folder / _file_name(number, judgement))
        elif folder is not None and judgement.verdict is Verdict.BROKEN:
            notes.append(
                f"guard {name!r} has no test: an .appa file cannot hold its subagent, sanitizers or arguments"
            )
        rows.append((name, judgement.verdict.value, judgement.steps, judgement.reason, test))
    if any("generation" in judgement.varies_with for judgement in judgements):
        notes.append(version_unknown())
    if any("host" in judgement.varies_with for judgement in judgements):
        notes.append(host_unknown())
    return Table.of(pl.DataFrame(rows, schema=_COLUMNS, orient="row"), *notes)


def _heading(guard: Guard) -> list[str]:
    lines = [f"Guard {json.dumps(guard.name, ensure_ascii=False)}: the last step fails while it can run."]
    if guard.unless_person:
        lines.append("If the repair is to ask a person, make it `expect authority NAME`.")
    return lines


def _file_name(number: int, judgement: Judgement) -> str:
    words = re.findall(r"[a-z0-9]+", judgement.guard.name.lower()[:60])
    return "-".join(["guard", str(number), *words]) + ".appa"
