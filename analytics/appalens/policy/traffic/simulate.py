"""A candidate policy against the recorded conversations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import YES, Answer
from appalens.policy.model.policy import Policy
from appalens.policy.traffic.explain import MISMATCH, generation_notes
from appalens.policy.traffic.history import LABELS, Blamer, Historian, History, labels, may_soften
from appalens.policy.traffic.recorded import Count, Event, Traffic, Walk
from appalens.policy.traffic.reevaluation import FIDELITIES, OPENING, Replay, Verdict, comparable, same_rules
from appalens.policy.wording import counted, listed
from appalens.table import Table

CHANGES = (*OPENING, "now_blocked", "maybe_blocked", "still_blocked", "unknown", "unchanged")
WAYS = ("runs", "may_run", "with_remedy")
_WAYS = {"now_allowed": "runs", "now_narrows": "runs", "maybe_allowed": "may_run"}
_COUNTS = dict.fromkeys(Count._fields, pl.Int64)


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


class Simulator:
    """The traffic under the policy that it ran under. Candidates share the work that this takes."""

    def __init__(self, traffic: Traffic, policy: Policy) -> None:
        self.traffic, self.old = traffic, Evaluator(policy)
        self.blame = cache(Blamer(self.old).blame)
        self._refusals = cache(self._refused_labels)
        self._labels = cache(lambda tool: labels(self.old, tool))

    @cached_property
    def histories(self) -> Walk[History]:
        return self.traffic.walk(Historian(self.old))

    def verdicts(self, candidate: Evaluator) -> Walk[Verdict]:
        return self.traffic.walk(Replay(self.old, candidate))

    def opened(self, candidate: Evaluator, verdicts: Walk[Verdict]) -> dict[Opened, Count]:
        """What the candidate lets through, with the sources that the old policy's labels point to."""
        found = self.traffic.count(
            partial(self._opened, cache(partial(_still_bars, self.old, candidate))),
            verdicts,
            self.histories,
            only=lambda v: v.change in OPENING or v.remediable or v.after,
        )
        order = sorted(
            found, key=lambda flow: (WAYS.index(flow.now), -found[flow].conversations, str(flow[:3]))
        )
        return {flow: found[flow] for flow in order}

    def _opened(
        self, still_bars: Callable[[str, str, str], bool], event: Event, verdict: Verdict, history: History
    ) -> Iterator[Opened]:
        sink = event.tool
        if event.refused and (verdict.change in OPENING or verdict.remediable):
            now = _WAYS.get(verdict.change, "with_remedy")
            found = [
                (source, LABELS.get(gap))
                for gap in event.gaps & {*LABELS, "no_prior"}
                for source in self.blame(history, sink, gap).causes
                if verdict.remediable or not still_bars(source, sink, gap)
            ]
            if not event.gaps <= LABELS.keys():  # it was refused whatever had been read: every read is news
                found += [(source, label) for source in history.sources for label in self._labels(source)]
            yield from (Opened(source, sink, label, now) for source, label in found)
            if not found:
                yield Opened(None, sink, None, now)
        # The old policy never met these sources here, as it refused them; it would have refused what follows.
        for source in verdict.after - history.sources.keys() if verdict.runs else ():
            for label, refused in self._refusals(source, sink):
                yield Opened(source, sink, label, "runs" if min(verdict.runs, refused) is YES else "may_run")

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
    return (untouched and comparable(old.policy, new.policy)) or (
        new.check(new.result(source), sink).raises(gap) is YES
    )


def simulate(traffic: Traffic, old: Policy, new: Policy) -> Simulated:
    """What `new` would have made of the checks that were recorded under `old`."""
    simulator, new = Simulator(traffic, old), new.succeeding(old)
    candidate = Evaluator(new)
    verdicts = simulator.verdicts(candidate)

    flows = simulator.opened(candidate, verdicts)
    columns = dict.fromkeys(Opened._fields, pl.String) | _COUNTS
    opened = pl.DataFrame([(*flow, *count) for flow, count in flows.items()], columns, orient="row")

    def keys(event: Event, verdict: Verdict) -> list[tuple[str | None, ...]]:
        row = (event.tool, event.was, verdict.change)
        return [(verdict.fidelity,), row, (*row, verdict.fidelity)]

    counts, nothing = traffic.count(keys, verdicts), Count(0, 0)
    rows: list[tuple[Any, ...]] = [
        (*key, *count, *(counts.get((*key, each), nothing).checks for each in FIDELITIES))
        for key, count in counts.items()
        if len(key) == 3
    ]
    rows.sort(key=lambda row: (CHANGES.index(str(row[2])), -counts[row[:3]].checks, row[0], row[1] or ""))
    columns = (
        dict.fromkeys(("tool", "was", "change"), pl.String) | _COUNTS | dict.fromkeys(FIDELITIES, pl.Int64)
    )
    changes = pl.DataFrame(rows, columns, orient="row")

    classes = [(each, *counts.get((each,), nothing)) for each in FIDELITIES]
    fidelity = pl.DataFrame(classes, {"fidelity": pl.String} | _COUNTS, orient="row")

    notes = [
        *old.warnings,
        *new.warnings,
        *traffic.notes,
        *_caveats(old, changes),
        *generation_notes(old, traffic.tools),
        *generation_notes(new, traffic.tools),
        "The agents are taken to make the same calls in the same order, which after a change they may not.",
    ]
    return Simulated(*(Table.of(frame, *notes) for frame in (changes, opened, fidelity)))


def _caveats(old: Policy, changes: pl.DataFrame) -> Iterator[str]:
    wrong = Counter[str]()
    for tool, checks in changes.filter(pl.col("contradicted") > 0).select("tool", "contradicted").rows():
        wrong[tool] += checks
    if wrong:
        tools = listed(tool for tool, _ in wrong.most_common())
        yield f"{old.root} contradicts {counted(wrong.total(), 'recorded check')}, of {tools}. {MISMATCH}"
    if changes["change"].is_in(["maybe_allowed", "maybe_blocked", "unknown"]).any():
        yield "Some changes stay in doubt: telemetry lacks arguments and what annotators and subagents say."


def summary(simulated: Simulated) -> tuple[str, str]:
    """Two sentences: how far the simulation can be trusted, and what the change opens."""
    shares = (f"{checks:,} {name.replace('_', ' ')}" for name, checks, _ in simulated.fidelity.rows())
    unknown = int(simulated.changes.filter(change="unknown")["checks"].sum())
    nothing = "The change opens nothing that this traffic tried"
    if unknown:
        nothing = f"The change is not known to open anything, with {counted(unknown, 'check')} in doubt"
    flows = dict.fromkeys(str(Opened(*row[:4])) for row in simulated.opened.rows())
    return (
        f"The recorded checks, replayed under the old policy: {', '.join(shares)}.",
        f"The change opens {listed(flows)}." if flows else f"{nothing}.",
    )
