"""Tightening drafts as rows, and as a folder of patches and tests with an index."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from appalens.analysis.stats.rates import rate
from appalens.policy.drafts.patch import patch_of
from appalens.policy.drafts.tighten import Tightening, Tightenings
from appalens.policy.walking.traffic import Count
from appalens.policy.wording import counted, listed
from appalens.report.escape import for_markdown
from appalens.report.proposals import INDEX, UNVERIFIED
from appalens.report.values import percent
from appalens.table import Table

_COLUMNS: dict[str, Any] = {
    "kind": pl.String,
    "subject": pl.String,
    "closes": pl.List(pl.String),
    "blocked_checks": pl.Int64,
    "patch": pl.String,
    "blocked_conversations": pl.Int64,
    "maybe_blocked_checks": pl.Int64,
    "maybe_blocked_conversations": pl.Int64,
    "checks": pl.Int64,
    "conversations": pl.Int64,
    "change": pl.String,
    "evidence": pl.String,
    "caution": pl.String,
    "tests": pl.List(pl.String),
    "id": pl.String,
}


def table(found: Tightenings, folder: Path | None = None) -> Table:
    """Paths need a folder."""
    rows = []
    for number, draft in enumerate(found.drafts):
        fix = draft.fix
        row: dict[str, Any] = {"kind": fix.kind, "subject": draft.subject, "closes": list(draft.closes)}
        row |= {"change": fix.change, "evidence": _evidence(draft, found.traffic), "caution": fix.caution}
        if found.traffic:
            row |= draft.calls._asdict()
            for name, count in (("blocked", draft.blocked), ("maybe_blocked", draft.in_doubt)):
                row |= {f"{name}_checks": count.checks, f"{name}_conversations": count.conversations}
        if folder is not None:
            patch_file, *tests = (str(folder / name) for name in _names(found, number))
            row |= {"patch": patch_file, "tests": tests}
        row["id"] = draft.id
        rows.append([row.get(name) for name in _COLUMNS])
    closing = UNVERIFIED if rows else "Nothing was found that could be closed without blocking recorded work."
    return Table.of(pl.DataFrame(rows, _COLUMNS, orient="row"), *found.notes, closing)


def _amount(count: Count) -> str:
    return f"{counted(count.checks, 'check')} in {counted(count.conversations, 'conversation')}"


def _evidence(draft: Tightening, traffic: Count | None) -> str:
    """What it would have blocked, and how much traffic stands behind that."""
    if traffic is None:
        return "What it would have blocked is unknown."
    blocked = f"It would have blocked {_amount(draft.blocked) if draft.blocked.checks else 'nothing'}"
    if draft.in_doubt.checks:
        blocked += f", and perhaps {_amount(draft.in_doubt)}"
    behind = f"That rests on {_amount(traffic)}"
    if draft.calls.checks:
        behind += f", of which {draft.calls.conversations:,} called a tool that it bears on"
    stopped = np.arange(traffic.conversations) < draft.cost
    if (most := rate(stopped, np.ones(traffic.conversations)).high) is not None:
        behind += f"; of similar conversations it may stop up to {percent(most)}"
    return f"{blocked}. {behind}."


def _names(found: Tightenings, number: int) -> list[str]:
    """The patch and the tests. Of a subject only letters and digits are used."""
    draft = found.drafts[number]
    words = re.findall("[A-Za-z0-9]+", f"{draft.fix.kind} {re.sub('^(mcp|host)/', '', draft.subject)}")
    folder = f"{number + 1}-{'-'.join(words)[:70]}"
    tests = [f"{folder}/{n}-{script.stem}.appa" for n, script in enumerate(found.tests[number], 1)]
    return [f"{folder}/change.patch", *tests]


def files(found: Tightenings) -> dict[str, str]:
    texts = {INDEX: "\n".join(_index(found)) + "\n"}
    for number, draft in enumerate(found.drafts):
        change = patch_of(found.policy, draft.policy.texts[found.policy.root])
        contents = [change, *(script.text for script in found.tests[number])]
        texts |= zip(_names(found, number), contents, strict=True)
    return texts


def _index(found: Tightenings) -> Iterator[str]:
    text = for_markdown
    yield f"# Tightening {text(found.policy.root)}\n"
    yield "Repairs of broken guards come first, then the drafts that close most for what they would have"
    yield f"blocked. Each patch is against the policy as it is now. {UNVERIFIED}"
    yield "For one patch with those you take:\n"
    yield "```text\nappalens policy change POLICY --take ID --take ID -o change\n```"
    for number, draft in enumerate(found.drafts):
        patch_file, *tests = _names(found, number)
        yield f"\n## {number + 1}. {text(draft.fix.change)}\n\n- Id: `{draft.id}`"
        yield f"- Closes: {text(listed(draft.closes, most=10))}"
        yield f"- Evidence: {text(_evidence(draft, found.traffic))}\n- Caution: {text(draft.fix.caution)}"
        yield f"- [Patch]({patch_file}), and {'tests:' if tests else 'no test that can be decided offline.'}"
        for script, name in zip(found.tests[number], tests, strict=True):
            yield f"  - [{text(script.title)}]({name})"
    if found.notes:
        yield "\n## Notes\n"
    yield from (f"- {text(note)}" for note in found.notes)
