"""Which tools ran after untrusted or private data was read, and which of those flows are new."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import polars as pl

from appalens.policy.evaluation.decisions import Branch, Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.remedies import covers
from appalens.policy.model.answers import YES, Answer
from appalens.policy.model.policy import Policy
from appalens.policy.traffic.history import Historian, History, Marking, labels
from appalens.policy.traffic.recorded import Traffic
from appalens.policy.traffic.reevaluation import same_rules
from appalens.table import Table

_COLUMNS = {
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
_FREE, _ON_REQUEST, _ON_APPROVAL, _BARRED = range(4)
_APPROVERS = {"approve": _ON_REQUEST, None: _BARRED}  # one always says yes, an unbound one never answers


def flows(traffic: Traffic, policy: Policy, previous: Policy | None = None) -> Table:
    """`new` is true where `previous` refused the sink after the source, or asked for an approval first.

    A source that only `previous` labels is listed for its new flows: dropping a label opens them too.
    """
    evaluators = [Evaluator(each) for each in (policy, previous) if each]

    @cache
    def marks(source: str) -> dict[str, tuple[Marking, Policy]]:
        return {
            label: (marking, each.policy)
            for each in reversed(evaluators)
            for label, marking in labels(each, source).items()
        }

    def keys(history: History) -> Iterator[tuple[str, str, Answer]]:
        for source, reached in history.sources.items():
            for label, (marking, _) in marks(source).items():
                yield source, label, min(reached, marking.certain)

    counts = traffic.count_runs(traffic.walk(Historian(*evaluators)), keys)
    rows = []
    for (sink, (source, label, sure)), count in counts.items():
        marking, judge = marks(source)[label]
        new = _is_new(evaluators[1], evaluators[0], source, sink) if previous else None
        if judge is policy or new is not False:
            certainty = "certain" if sure is YES else "possible"
            judged_by = "current" if judge is policy else "previous"
            rows.append((source, sink, label, *count, new, certainty, marking.value, judged_by))
    frame = pl.DataFrame(rows, _COLUMNS, orient="row").sort(
        pl.col("new").ne_missing(True),
        "new",
        "certainty",
        -pl.col("conversations"),
        "source",
        "sink",
        "label",
    )
    notes = ["A flow is an order of calls, not proof that any data moved."]
    if previous is None:
        notes.append("`new` is NULL, as no earlier policy is known; give --previous, or add its text.")
    else:
        notes.append(f"`new` marks the flows that {previous.root} refused, or let through only on approval.")
        if frame["new"].has_nulls():
            notes.append("`new` is NULL where that hangs on arguments or an annotator.")
    if "possible" in frame["certainty"]:
        notes.append(
            "A flow is `possible` where its label hangs on arguments, an annotator, a remedy or a subagent."
        )
    return Table.of(frame, *policy.warnings, *traffic.notes, *notes)


def _is_new(old: Evaluator, new: Evaluator, source: str, sink: str) -> bool | None:
    before, after = (_obstacles(each, source, sink) for each in (old, new))
    if min(before) > min(after):
        return True
    unchanged = before == after and all(same_rules(old.policy, new.policy, tool) for tool in (source, sink))
    return False if max(before) <= min(after) or unchanged else None


def _obstacles(evaluator: Evaluator, source: str, sink: str) -> set[int]:
    """How hard it may be to call `source` and then `sink`. Any effect that they need may have come first."""

    def levels(branch: Branch) -> set[int]:
        gaps = [gap for gap in branch.gaps if gap.kind != "prior"]
        if branch.refused:
            return {_BARRED}
        return {level(branch, [gap for gap in gaps if gap.certain]), level(branch, gaps)}

    def level(branch: Branch, gaps: list[Gap]) -> int:
        hardest = max((approval(gap, branch.generation) for gap in gaps), default=_FREE)
        return min(hardest, _ON_APPROVAL) if branch.offered("sanitizer") else hardest

    def approval(gap: Gap, generation: str) -> int:
        policy = evaluator.policy
        able = (each for each in policy.authorities.values() if covers(policy, each, gap, generation))
        ways = (_APPROVERS.get(policy.builtin("authorities", each), _ON_APPROVAL) for each in able)
        return min(ways, default=_BARRED)

    reading = evaluator.check(evaluator.start, source)
    reached = {_BARRED if levels(branch) == {_BARRED} else _FREE for branch in reading.branches}
    return {
        max(first, second)
        for first in reached
        for branch in evaluator.check(reading.after, sink).branches
        for second in levels(branch)
    }
