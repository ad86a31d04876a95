"""The view of an `Impact` that `policy simulate` shows: what becomes of each recorded check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from appalens.policy.comparison.changes import IN_DOUBT, CheckChange
from appalens.policy.comparison.impact import Impact
from appalens.policy.comparison.reevaluation import Reevaluated
from appalens.policy.model.policy import Policy
from appalens.policy.walking.caveats import missing_arguments, version_notes
from appalens.policy.walking.fidelity import MISMATCH, Agreement
from appalens.policy.walking.steps import Event
from appalens.policy.walking.traffic import NOTHING, Count, Traffic
from appalens.policy.wording import counted, listed
from appalens.table import Table

_COUNTS: dict[str, Any] = dict.fromkeys(Count._fields, pl.Int64)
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
    on_opened: str  # a sentence on what the edit opens


class _Row(NamedTuple):
    tool: str
    was: str | None
    change: CheckChange


class _Key(NamedTuple):
    """The checks of one row, of one fidelity, or of both."""

    row: _Row | None
    fidelity: Agreement | None


def simulate(impact: Impact) -> Simulated:
    assert impact.reevaluation, "a simulation needs recorded calls"
    old, new, traffic = impact.old, impact.new, impact.reevaluation.past.traffic
    opened = pl.DataFrame(
        [
            (flow.source, flow.sink, flow.label, flow.now, *count, str(flow.before), str(flow.after))
            for flow, count in impact.tried.items()
        ],
        _OPENED_COLUMNS,
        orient="row",
    )

    def keys(event: Event, verdict: Reevaluated) -> list[_Key]:
        row = _Row(event.tool, event.was, verdict.change)
        return [_Key(None, verdict.fidelity), _Key(row, None), _Key(row, verdict.fidelity)]

    counts = traffic.count(keys, impact.reevaluation.verdicts)
    flows = list(dict.fromkeys(map(str, impact.tried)))
    changes = _changes(counts).with_columns(opened_flows=pl.lit(len(flows), pl.Int64))
    classes = [(each.value, *counts.get(_Key(None, each), NOTHING)) for each in Agreement]
    fidelity = pl.DataFrame(classes, {"fidelity": pl.String} | _COUNTS, orient="row")

    notes = [
        *old.warnings,
        *new.warnings,
        *traffic.notes,
        *_caveats(traffic, old, new, changes),
        *version_notes(old, traffic),
        *version_notes(new, traffic),
        "The agents are taken to make the same calls in the same order, which after a change they may not.",
    ]
    shares = ", ".join(f"{checks:,} {name.replace('_', ' ')}" for name, checks, _ in classes)
    return Simulated(
        Table.of(changes, *notes),
        Table.of(opened, *notes),
        Table.of(fidelity, *notes),
        f"The recorded checks, decided again under the old policy: {shares}.",
        _on_opened(flows, changes),
    )


def _on_opened(flows: list[str], changes: pl.DataFrame) -> str:
    if flows:
        return f"The change opens {listed(flows)}."
    if unknown := int(changes.filter(change=CheckChange.UNKNOWN.value)["checks"].sum()):
        return f"The change is not known to open anything, with {counted(unknown, 'check')} in doubt."
    return "The change opens nothing that this traffic tried."


def _changes(counts: dict[_Key, Count]) -> pl.DataFrame:
    totals = {key.row: count for key, count in counts.items() if key.row and key.fidelity is None}

    def order(row: _Row) -> tuple[int, int, str, str]:
        return list(CheckChange).index(row.change), -totals[row].checks, row.tool, row.was or ""

    rows = []
    for row in sorted(totals, key=order):
        by_fidelity = [counts.get(_Key(row, each), NOTHING).checks for each in Agreement]
        rows.append((row.tool, row.was, row.change.value, *totals[row], *by_fidelity))
    columns = dict.fromkeys(_Row._fields, pl.String) | _COUNTS | {each.value: pl.Int64 for each in Agreement}
    return pl.DataFrame(rows, columns, orient="row")


def _caveats(traffic: Traffic, old: Policy, new: Policy, changes: pl.DataFrame) -> Iterator[str]:
    wrong = Counter[str]()
    for tool, checks in changes.filter(pl.col("contradicted") > 0).select("tool", "contradicted").rows():
        wrong[tool] += checks
    if wrong:
        tools = listed(tool for tool, _ in wrong.most_common())
        yield f"{old.root} contradicts {counted(wrong.total(), 'recorded check')}, of {tools}. {MISMATCH}"
    if IN_DOUBT.intersection(changes["change"]):
        lacking = list(missing_arguments(traffic, old, new))
        yield from lacking
        if not traffic.is_recorded:
            yield "Some changes are in doubt: telemetry lacks arguments and the answers of annotators."
        elif not lacking:
            yield "Some changes are in doubt: nothing records a changed annotator, group or sanitizer."
    if stricter := [tool for tool in traffic.tools if _has_new_schema(old, new, tool)]:
        yield f"The `parameters` of {listed(stricter)} change; calls are taken to meet the new schema."


def _has_new_schema(old: Policy, new: Policy, tool: str) -> bool:
    schemas = [rule.parameters for rule in old.candidates(tool)]
    return any(rule.parameters and rule.parameters not in schemas for rule in new.candidates(tool))
