"""Notes that the answers about a policy's traffic share."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.model.policy import Policy
from appalens.policy.walking.fidelity import outcome_of
from appalens.policy.walking.steps import Event
from appalens.policy.walking.traffic import Traffic
from appalens.policy.wording import listed, version_unknown


def version_notes(policy: Policy, traffic: Traffic) -> Iterator[str]:
    """A note where the runtime's version is unknown and matters to one of the checks."""
    if len(policy.releases) == 1:
        return
    plain = Evaluator(policy)
    split = {tool for tool in traffic.tools if "generation" in plain.check(plain.start, tool).depends_on}
    evaluator = RecordEvaluator(plain)
    tools = {event.tool for event in traffic.events if event.tool in split and _may_differ(evaluator, event)}
    if tools:
        yield version_unknown(
            f"Versions of OpenAPPA read {policy.root} differently for {listed(sorted(tools))}."
        )


def _may_differ(evaluator: RecordEvaluator, event: Event) -> bool:
    """Whether the releases can decide this check in two ways, given what its record settles."""
    if event.record is None:
        return event.was != "error" or event.undeclared
    at_the_start = evaluator.branches(evaluator.evaluator.start, event.tool, event.record)
    branches = [*at_the_start, *evaluator.as_recorded(event.tool, event.record)]
    outcomes = {
        frozenset(outcome_of(branch) for branch in branches if branch.release is release)
        for release in evaluator.policy.releases
    }
    return len(outcomes) > 1


def missing_arguments(traffic: Traffic, *policies: Policy) -> Iterator[str]:
    """For an answer that is in doubt: a note if it lacks arguments that these policies ask about."""
    return iter(traffic.lacking_arguments(*policies))
