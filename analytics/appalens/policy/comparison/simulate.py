"""A candidate policy against the recorded conversations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from appalens.policy.comparison.changes import IN_DOUBT, OPENING, CheckChange
from appalens.policy.comparison.reevaluation import Reevaluated, Reevaluator
from appalens.policy.comparison.sameness import comparable, same_rules
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import YES, Answer
from appalens.policy.model.policy import Policy
from appalens.policy.walking.blame import Blamer
from appalens.policy.walking.caveats import generation_notes, missing_arguments
from appalens.policy.walking.fidelity import MISMATCH, Agreement
from appalens.policy.walking.history import LABELS, Historian, History, may_soften
from appalens.policy.walking.steps import Event
from appalens.policy.walking.traffic import NOTHING, Count, Traffic, Walk
from appalens.policy.wording import counted, listed
from appalens.table import Table

WAYS = ("runs", "may_run", "with_remedy")
_WAYS = {
    CheckChange.NOW_ALLOWED: "runs",
    CheckChange.NOW_NARROWS: "runs",
    CheckChange.MAYBE_ALLOWED: "may_run",
}
_COUNTS: dict[str, Any] = dict.fromkeys(Count._fields, pl.Int64)


class Opened(NamedTuple):
    """Calls of `sink` that the old policy refused. `source` is None where no earlier call bears on that."""

    source: str | None
    sink: str
    label: str | None
    now: str  # one of WAYS

    def __str__(self) -> str:
        return f"{self.source} → {self.sink}" if self.source else self.sink


class Simulated(NamedTuple):
    changes: Table
    opened: Table
    fidelity: Table


class _Row(NamedTuple):
    tool: str
    was: str | None
    change: CheckChange


class _Key(NamedTuple):
    """The checks of one row, of one fidelity, or of both."""

    row: _Row | None
    fidelity: Agreement | None


class Simulator:
    """The traffic under the policy that it ran under. Candidates share the work that this takes."""

    def __init__(self, traffic: Traffic, policy: Policy) -> None:
        self.traffic, self.old = traffic.knowing(policy), Evaluator(policy)
        self.historian = Historian(self.old)
        self._blamer = Blamer(self.historian.own)
        self.blame, self.state = cache(self._blamer.blame), self._blamer.state
        self._refusals = cache(self._refused_labels)

    @cached_property
    def histories(self) -> Walk[History]:
        return self.traffic.walk(self.historian)

    def verdicts(self, candidate: Evaluator) -> Walk[Reevaluated]:
        return self.traffic.knowing(candidate.policy).walk(Reevaluator(self.old, candidate))

    def opened(self, candidate: Evaluator, verdicts: Walk[Reevaluated]) -> dict[Opened, Count]:
        """What the candidate lets through, with the sources that the old policy's labels point to."""
        found = self.traffic.count(
            partial(self._opened, cache(partial(_still_bars, self.old, candidate))),
            verdicts,
            self.histories,
            only=lambda verdict: verdict.change in OPENING or verdict.remediable or verdict.after,
        )

        def order(flow: Opened) -> tuple[int, int, str, str]:
            return WAYS.index(flow.now), -found[flow].conversations, str(flow), flow.label or ""

        return {flow: found[flow] for flow in sorted(found, key=order)}

    def sort_out(
        self, opened: Mapping[Opened, Count], by_text: Iterable[Opened]
    ) -> tuple[dict[Opened, Count], list[Opened]]:
        """Of the further flows that the texts show to open: those that conversations tried, and the rest.

        A flow can have been tried though no recorded block is freed, as when it ran on approval.
        """
        known = {(source, flow.sink) for flow in opened for source in (flow.source, None)}
        further = [flow for flow in by_text if (flow.source, flow.sink) not in known]
        if not further:
            return {}, []
        alone = self.traffic.count(lambda event: [event.tool])
        after = self.traffic.count_pairs((flow.source, flow.sink) for flow in further if flow.source)
        tried = {}
        for flow in further:
            if count := after.get((flow.source, flow.sink)) if flow.source else alone.get(flow.sink):
                tried[flow] = count
        return tried, [flow for flow in further if flow not in tried]

    def _opened(
        self,
        still_bars: Callable[[str, str, str], bool],
        event: Event,
        verdict: Reevaluated,
        history: History,
    ) -> Iterator[Opened]:
        sink, sources = event.tool, list(self.historian.sources(history))
        if event.refused and (verdict.change in OPENING or verdict.remediable):
            now, gaps = _WAYS.get(verdict.change, "with_remedy"), self._blamer.kinds(history, event)
            found = [
                Opened(source, sink, LABELS.get(gap), now)
                for gap in gaps
                for source in self.blame(history, event, gap).causes
                if verdict.remediable or not still_bars(source, sink, gap)
            ]
            if not LABELS.keys() >= set(gaps):  # it was refused whatever had been read: every read is news
                found += [Opened(source.tool, sink, source.label, now) for source in sources]
            yield from found or [Opened(None, sink, None, now)]
        if not verdict.runs:
            return
        # The old policy never met these sources here, as it refused them; it would have refused what follows.
        for tool in verdict.after - {source.tool for source in sources}:
            for label, refused in self._refusals(tool, sink):
                yield Opened(tool, sink, label, "runs" if min(verdict.runs, refused) is YES else "may_run")

    def _refused_labels(self, source: str, sink: str) -> list[tuple[str, Answer]]:
        """The labels of `source` for which the old policy's own requirements refuse `sink`."""
        old = self.old
        gaps = old.check(old.lattice.meet(old.start, old.result(source)), sink).gaps
        blamed = {
            (gap.kind, old.blames(source, gap)) for gap in gaps if gap.kind in LABELS and not gap.annotated
        }
        return [(LABELS[kind], answer) for kind, answer in sorted(blamed) if answer]


def _still_bars(old: Evaluator, new: Evaluator, source: str, sink: str, gap: str) -> bool:
    """Whether a label or effect of `source` that raised `gap` at `sink` under the old policy still does."""
    if may_soften(new, source):
        return False
    untouched = all(same_rules(old.policy, new.policy, tool) for tool in (source, sink))
    if untouched and comparable(old.policy, new.policy):
        return True
    return new.check(new.result(source), sink).raises(gap) is YES


def simulate(traffic: Traffic, old: Policy, new: Policy) -> Simulated:
    """What `new` would have made of the checks that were recorded under `old`."""
    simulator, new = Simulator(traffic, old), new.succeeding(old)
    candidate = Evaluator(new)
    verdicts = simulator.verdicts(candidate)

    flows = simulator.opened(candidate, verdicts)
    columns = dict.fromkeys(Opened._fields, pl.String) | _COUNTS
    opened = pl.DataFrame([(*flow, *count) for flow, count in flows.items()], columns, orient="row")

    def keys(event: Event, verdict: Reevaluated) -> list[_Key]:
        row = _Row(event.tool, event.was, verdict.change)
        return [_Key(None, verdict.fidelity), _Key(row, None), _Key(row, verdict.fidelity)]

    counts = simulator.traffic.count(keys, verdicts)
    changes = _changes(counts).with_columns(opened_flows=pl.lit(len(set(map(str, flows))), pl.Int64))
    classes = [(each.value, *counts.get(_Key(None, each), NOTHING)) for each in Agreement]
    fidelity = pl.DataFrame(classes, {"fidelity": pl.String} | _COUNTS, orient="row")

    notes = [
        *old.warnings,
        *new.warnings,
        *traffic.notes,
        *_caveats(traffic, old, new, changes),
        *generation_notes(old, traffic),
        *generation_notes(new, traffic),
        "The agents are taken to make the same calls in the same order, which after a change they may not.",
    ]
    return Simulated(*(Table.of(frame, *notes) for frame in (changes, opened, fidelity)))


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


def summary(simulated: Simulated) -> tuple[str, str]:
    """Two sentences: how far the simulation can be trusted, and what the change opens."""
    shares = (f"{checks:,} {name.replace('_', ' ')}" for name, checks, _ in simulated.fidelity.rows())
    agreement = f"The recorded checks, decided again under the old policy: {', '.join(shares)}."
    flows = dict.fromkeys(str(Opened(*row)) for row in simulated.opened.select(Opened._fields).rows())
    if flows:
        return agreement, f"The change opens {listed(flows)}."
    if unknown := int(simulated.changes.filter(change=CheckChange.UNKNOWN.value)["checks"].sum()):
        return (
            agreement,
            f"The change is not known to open anything, with {counted(unknown, 'check')} in doubt.",
        )
    return agreement, "The change opens nothing that this traffic tried."
