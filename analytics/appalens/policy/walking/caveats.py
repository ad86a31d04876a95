"""Notes that the answers about a policy's traffic share."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.english import listed
from appalens.policy.calls import Call
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.model.policy import Policy
from appalens.policy.walking.fidelity import outcome_of
from appalens.policy.walking.traffic import Traffic
from appalens.policy.wording import version_unknown


def version_notes(policy: Policy, traffic: Traffic) -> Iterator[str]:
    """A note where the runtime's version is unknown and matters to one of the checks."""
    if len(policy.releases) == 1:
        return
    plain = Evaluator(policy)
    split = {tool for tool in traffic.tools if "generation" in plain.check(plain.start, tool).depends_on}
    evaluator = RecordEvaluator(plain)
    tools = {call.tool for call in traffic.calls if call.tool in split and _may_differ(evaluator, call)}
    if tools:
        yield version_unknown(
            f"Versions of OpenAPPA read {policy.root} differently for {listed(sorted(tools))}."
        )


def _may_differ(evaluator: RecordEvaluator, call: Call) -> bool:
    """Whether the releases can decide this check in two ways, given what its record settles."""
    if call.known is None:
        return not call.is_error or call.undeclared
    branches = evaluator.branches(evaluator.evaluator.start, call)
    if call.record:
        branches += evaluator.as_recorded(call)
    outcomes = {
        frozenset(outcome_of(branch) for branch in branches if branch.release is release)
        for release in evaluator.policy.releases
    }
    return len(outcomes) > 1
