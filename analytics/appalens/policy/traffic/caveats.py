"""Notes that the answers about a policy's traffic share."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.notes import Note
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.policy import Policy
from appalens.policy.traffic.recorded import Traffic
from appalens.policy.wording import listed


def generation_notes(policy: Policy, tools: list[str]) -> Iterator[str]:
    """A warning where the policy's generation is a guess, or is open and matters to one of these tools."""
    if policy.generation_guessed:
        reason = policy.generation_reason
        yield f"{policy.root} is read as G3 because of {reason}; if G2 ran, give --generation."
    evaluator = Evaluator(policy)
    if split := [tool for tool in tools if "generation" in evaluator.check(evaluator.start, tool).depends_on]:
        yield f"G2 and G3 read {policy.root} differently for {listed(split)}; --generation says which ran."


def missing_arguments(traffic: Traffic, *policies: Policy) -> Iterator[str]:
    """For an answer that is in doubt: a note if loading the event log's arguments would help."""
    return arguments_would_help(traffic.lacking_arguments(*policies))


def arguments_would_help(tools: list[str]) -> Iterator[str]:
    if tools:
        yield Note(
            f"A new selector or placeholder reads the arguments of {listed(tools)}, "
            "which are not in the store or were redacted.",
            terminal="Ingest the event log again with --content full.",
            python='Ingest the event log again with content="full".',
        )
