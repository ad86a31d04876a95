"""Which tools ran after untrusted or private data was read, and which of those flows are new."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from appalens.ingest.formats.appa.eventlog.values import Label
from appalens.policy.evaluation.decisions import Branch, Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.recorded import Record, RecordEvaluator
from appalens.policy.evaluation.remedies import covers
from appalens.policy.model.answers import YES
from appalens.policy.model.policy import Policy
from appalens.policy.traffic.caveats import missing_arguments
from appalens.policy.traffic.history import Historian, History, Source
from appalens.policy.traffic.recorded import Traffic
from appalens.policy.traffic.sameness import same_rules
from appalens.policy.traffic.steps import Event
from appalens.policy.wording import listed
from appalens.table import Table

_COLUMNS: dict[str, Any] = {
    "source": pl.String,
    "sink": pl.String,
    "label": pl.String,
    "checks": pl.Int64,
    "conversations": pl.Int64,
    "new": pl.Boolean,
    "certainty": pl.String,
    "label_value": pl.String,
    "judged_by": pl.String,
}


class _Obstacle(IntEnum):
    FREE = 0
    ON_REQUEST = 1
    ON_APPROVAL = 2
    BARRED = 3


# `approve` always says yes, and an authority that nothing is bound to never answers.
_APPROVERS = {"approve": _Obstacle.ON_REQUEST, None: _Obstacle.BARRED}


class _Flow(NamedTuple):
    source: str
    sink: str
    label: str
    new: bool | None
    certainty: str
    judged_by: str


class _Call(NamedTuple):
    tool: str
    record: Record | None

    @classmethod
    def of(cls, tool: str, call: KnownCall | None) -> _Call:
        return cls(tool, Record(call, Label()) if call else None)


def flows(traffic: Traffic, policy: Policy, previous: Policy | None = None) -> Table:
    """`new` is true where `previous` refused the sink after the source, or asked for an approval first.

    A source that only `previous` labels is listed for its new flows: dropping a label opens them too.
    """
    policies = [policy, previous] if previous else [policy]
    historian = Historian(Evaluator(policy), Evaluator(previous) if previous else None)
    values: dict[_Flow, set[str | None]] = {}

    @cache
    def is_new(source: _Call, sink: _Call) -> bool | None:
        return _is_new(historian.other, historian.own, source, sink) if historian.other else None

    def by_tool_and_label(history: History) -> Iterator[frozenset[Source]]:
        found: dict[tuple[str, str], set[Source]] = {}
        for source in historian.sources(history):
            found.setdefault((source.tool, source.label), set()).add(source)
        return map(frozenset, found.values())

    def flow(event: Event, reads: frozenset[Source]) -> _Flow | None:
        """`reads` are the calls of one tool that gave one kind of label."""
        sink = _Call(event.tool, event.record and event.record._replace(label=Label()))
        sources = [read for read in reads if not read.only_under_other] or list(reads)
        first = sources[0]
        answers = {is_new(_Call.of(read.tool, read.call), sink) for read in reads}
        new = True if True in answers else None if None in answers else False
        if first.only_under_other and new is False:
            return None
        certainty = "certain" if any(read.marking.certain is YES for read in sources) else "possible"
        judged_by = "previous" if first.only_under_other else "current"
        found = _Flow(first.tool, event.tool, first.label, new, certainty, judged_by)
        values.setdefault(found, set()).update(read.marking.value for read in sources)
        return found

    known = traffic.knowing(*policies)
    counts = known.count_runs(known.walk(historian), by_tool_and_label, flow)
    rows = [
        found._asdict() | count._asdict() | {"label_value": _either(values[found])}
        for found, count in counts.items()
    ]
    frame = pl.DataFrame(rows, _COLUMNS).sort(
        pl.col("new").ne_missing(True),
        "new",
        "certainty",
        -pl.col("conversations"),
        "source",
        "sink",
        "label",
    )
    return Table.of(frame, *policy.warnings, *traffic.notes, *_notes(traffic, frame, policy, previous))


def _either(values: set[str | None]) -> str | None:
    return None if None in values else listed(sorted(map(str, values)), "or", most=3)


def _notes(traffic: Traffic, frame: pl.DataFrame, policy: Policy, previous: Policy | None) -> Iterator[str]:
    yield "A flow is an order of calls, not proof that any data moved."
    if previous is None:
        yield "`new` is NULL, as no earlier policy is known; give --previous, or add its text."
    else:
        yield f"`new` marks the flows that {previous.root} refused, or let through only on approval."
        if frame["new"].has_nulls():
            yield "`new` is NULL where that hangs on arguments or an annotator."
            yield from missing_arguments(traffic, policy, previous)
    if "possible" in frame["certainty"]:
        yield "A flow is `possible` where its label hangs on arguments, an annotator, a remedy or a subagent."


def _is_new(old: RecordEvaluator, new: RecordEvaluator, source: _Call, sink: _Call) -> bool | None:
    before, after = _obstacles(old, source, sink), _obstacles(new, source, sink)
    if min(before) > min(after):
        return True
    has_same_rules = all(same_rules(old.policy, new.policy, call.tool) for call in (source, sink))
    if max(before) <= min(after) or (before == after and has_same_rules):
        return False
    return None


def _obstacles(evaluator: RecordEvaluator, source: _Call, sink: _Call) -> set[_Obstacle]:
    """How hard it may be to call `source` and then `sink`. Any effect that they need may have come first."""
    policy, start = evaluator.policy, evaluator.evaluator.start
    reading = evaluator.branches(start, source.tool, source.record)
    results = [branch.after for branch in reading if not branch.refused]
    after = evaluator.lattice.join(*results, doubt="selector") if results else start
    found = set()
    for branch in reading:
        if _levels(policy, branch) == {_Obstacle.BARRED}:
            found.add(_Obstacle.BARRED)
        else:
            for sending in evaluator.branches(after, sink.tool, sink.record):
                found |= _levels(policy, sending)
    return found


def _levels(policy: Policy, branch: Branch) -> set[_Obstacle]:
    """How hard a call is if only its certain gaps arise, and if all do."""
    if branch.refused:
        return {_Obstacle.BARRED}
    gaps = [gap for gap in branch.gaps if gap.kind != "prior"]
    found = set()
    for arising in ([gap for gap in gaps if gap.certain], gaps):
        hardest = max((_approval(policy, gap, branch.generation) for gap in arising), default=_Obstacle.FREE)
        found.add(min(hardest, _Obstacle.ON_APPROVAL) if branch.offered("sanitizer") else hardest)
    return found


def _approval(policy: Policy, gap: Gap, generation: str) -> _Obstacle:
    able = [each for each in policy.authorities.values() if covers(policy, each, gap, generation)]
    ways = [_APPROVERS.get(policy.builtin("authorities", each), _Obstacle.ON_APPROVAL) for each in able]
    return min(ways, default=_Obstacle.BARRED)
