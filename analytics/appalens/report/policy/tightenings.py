"""`policy tighten` as rows, and as a folder of patches and tests with an index."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from appalens.analysis.stats.rates import rate
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.patch import patch_of
from appalens.policy.drafts.price import SideEffect, amount
from appalens.policy.drafts.tighten import Tightenings
from appalens.policy.walking.traffic import Count
from appalens.report.policy import drafts
from appalens.report.values import percent
from appalens.table import Table

_INTRODUCTION = (
    "Repairs of guards come first, then the drafts that close most for what they would have stopped."
)
_NOTHING_FOUND = "Nothing was found that could be closed without blocking recorded work."
_STOPS = {
    "blocked": SideEffect.NEWLY_BLOCKED,
    "needs_approval": SideEffect.NEEDS_APPROVAL,
    "maybe_blocked": SideEffect.MAYBE_BLOCKED,
}
_COLUMNS: dict[str, Any] = {
    "kind": pl.String,
    "subject": pl.String,
    "closes": pl.List(pl.String),
    "blocked_checks": pl.Int64,
    "patch": pl.String,
    **{f"{name}_{unit}": pl.Int64 for name in _STOPS for unit in Count._fields},
    **dict.fromkeys(Count._fields, pl.Int64),
    "evidence": pl.String,
    **drafts.COLUMNS,
    "other_flows": pl.List(pl.String),
    **drafts.FILE_COLUMNS,
}


def publish(found: Tightenings, path: Path | None) -> Table:
    """A row for each draft. With a `path`, their files are written into that folder."""
    rows, notes = [_row(option, found.traffic) for option in found.options], list(found.notes)
    if path:
        folder = drafts.DraftsFolder(path, f"Tightening {found.policy.root}", _INTRODUCTION)
        for number, (option, row) in enumerate(zip(found.options, rows, strict=True), 1):
            row.update(folder.add(f"## {number}.", row, _files_of(number, option)))
        notes += folder.write(notes)
    return Table.of(drafts.frame(rows, _COLUMNS), *notes, drafts.UNVERIFIED if rows else _NOTHING_FOUND)


def _row(option: Option, traffic: Count | None) -> dict[str, Any]:
    row: dict[str, Any] = {"kind": option.draft.kind, "subject": option.need.subject, "closes": option.closes}
    row |= drafts.columns(option, is_priced=traffic is not None)
    row["other_flows"] = drafts.flows(option.also_opens)
    if traffic is None:
        return row | {"evidence": "What it would have blocked is unknown."}
    for name, effect in _STOPS.items():
        row |= {f"{name}_{unit}": value for unit, value in option.price[effect]._asdict().items()}
    return row | option.calls_affected._asdict() | {"evidence": _evidence(option, traffic)}


def _evidence(option: Option, traffic: Count) -> str:
    """How much traffic stands behind its price."""
    words = f"That rests on {amount(traffic)}"
    if option.calls_affected.checks:
        words += f", of which {option.calls_affected.conversations:,} called a tool that it bears on"
    stopped = np.arange(traffic.conversations) < option.price.stopped_conversations
    if (most := rate(stopped, np.ones(traffic.conversations)).high) is not None:
        words += f"; of similar conversations it may stop up to {percent(most)}"
    return f"{words}."


def _files_of(number: int, option: Option) -> dict[str, str]:
    """The texts of its patch and its tests, by name."""
    subject = re.sub("^(mcp|host)/", "", option.need.subject)
    folder = f"{number}-{drafts.slug(f'{option.draft.kind} {subject}')}"
    tests = {f"{folder}/{n}-{script.stem}.appa": script.text for n, script in enumerate(option.tests, 1)}
    return {f"{folder}/{drafts.PATCH}": patch_of(option.before, option.policy), **tests}
