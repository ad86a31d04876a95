"""Whether a policy lets a source and then a sink through more easily than its predecessor did."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from appalens.ingest.formats.appa.eventlog.values import RecordedLabel
from appalens.policy.comparison.sameness import same_rules
from appalens.policy.evaluation.decisions import Branch, Gap
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.recorded import Record, RecordEvaluator
from appalens.policy.evaluation.remedies import covers
from appalens.policy.model.policy import Policy


class _Obstacle(IntEnum):
    FREE = 0
    ON_REQUEST = 1
    ON_APPROVAL = 2
    BARRED = 3


# `approve` always says yes, and an authority that nothing is bound to never answers.
_APPROVERS = {"approve": _Obstacle.ON_REQUEST, None: _Obstacle.BARRED}


class FlowCall(NamedTuple):
    tool: str
    record: Record | None

    @classmethod
    def of(cls, tool: str, call: KnownCall | None) -> FlowCall:
        return cls(tool, Record(call, RecordedLabel()) if call else None)


def is_new(old: RecordEvaluator, new: RecordEvaluator, source: FlowCall, sink: FlowCall) -> bool | None:
    before, after = _obstacles(old, source, sink), _obstacles(new, source, sink)
    if min(before) > min(after):
        return True
    has_same_rules = all(same_rules(old.policy, new.policy, call.tool) for call in (source, sink))
    if max(before) <= min(after) or (before == after and has_same_rules):
        return False
    return None


def _obstacles(evaluator: RecordEvaluator, source: FlowCall, sink: FlowCall) -> set[_Obstacle]:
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
