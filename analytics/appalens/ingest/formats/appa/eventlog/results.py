"""Follows what comes back into a root's trajectories: the results of calls, and subagents."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from appalens.ingest.formats.appa.eventlog import facts
from appalens.ingest.formats.appa.eventlog.trail import Trail
from appalens.ingest.records.check_values import RecordedLabel
from appalens.ingest.records.runtime_tables import Fact

_OUTCOMES = {
    "Success": "success",
    "SuccessAbandoned": "abandoned",
    "Failure": "failure",
    "FailureWithBody": "failure",
}
_PROVENANCES = {
    "ToolResult": "tool_result",
    "ChildReturn": "child_return",
    "ProviderRun": "provider_run",
    "PeerMessage": "peer_message",
}


class _Fork(NamedTuple):
    parent: str
    dispatch: int | None
    seed: RecordedLabel


class Results:
    def __init__(self, trail: Trail) -> None:
        self._trail, self._name = trail, trail.output.name
        # The dispatches and subagents whose result is sanitized or withheld, each with the row that says so.
        self.softened: dict[int | str, int] = {}
        self._forks: dict[bytes, _Fork] = {}

    def handlers(self) -> dict[type, Callable[[Any], None]]:
        return {
            facts.OutputBound: self._output_bound,
            facts.CandidateDerived: self._candidate_derived,
            facts.DispatchSucceeded: self._dispatch_succeeded,
            facts.DispatchClosed: self._dispatch_closed,
            facts.ValueAdmitted: self._value_admitted,
            facts.ForkPrepared: self._fork_prepared,
            facts.ForkOpened: self._fork_opened,
            facts.ChildReturn: self._child_returned,
            facts.Boundary: self._boundary,
        }

    def _output_bound(self, fact: facts.OutputBound) -> None:
        self.softened[self._trail.dispatch(fact.dispatch)] = self._trail.seq

    def _candidate_derived(self, fact: facts.CandidateDerived) -> None:
        if (result := fact.derived.get("Result")) and result.dispatch:
            self.softened[self._trail.dispatch(result.dispatch)] = self._trail.seq

    def _dispatch_succeeded(self, succeeded: facts.DispatchSucceeded) -> None:
        fact = self._trail.fact(succeeded.trajectory, "closed")
        fact.dispatch, fact.outcome = self._trail.dispatch(succeeded.dispatch), "checkpoint"
        fact.effects = succeeded.effects
        self._trail.state.release(fact.dispatch)
        self._trail.state.commit(succeeded.effects)

    def _dispatch_closed(self, closed: facts.DispatchClosed) -> None:
        fact = self._trail.fact(closed.trajectory, "closed")
        tag = closed.outcome if isinstance(closed.outcome, str) else next(iter(closed.outcome), "")
        fact.dispatch, fact.effects = self._trail.dispatch(closed.dispatch), ()
        fact.outcome = _OUTCOMES.get(tag, "indeterminate")
        if fact.outcome == "indeterminate":
            return
        reserved = self._trail.state.release(fact.dispatch)
        if fact.outcome != "failure":
            fact.effects = (
                facts.decode_effects(closed.outcome[tag]).effects
                if isinstance(closed.outcome, dict)
                else reserved
            )
            if fact.effects:
                self._trail.state.commit(fact.effects)

    def _value_admitted(self, admitted: facts.ValueAdmitted) -> None:
        fact = self._admit(admitted.trajectory, self._trail.label(admitted.value.label))
        fact.outcome = "other"
        if isinstance(admitted.provenance, str):
            return
        for tag, source in admitted.provenance.items():
            fact.outcome = _PROVENANCES.get(tag, "other")
            if source.dispatch:
                fact.dispatch = self._trail.dispatch(source.dispatch)
                fact.softened = self.softened.pop(fact.dispatch, None) is not None
            elif source.child:
                fact.other = self._name("appa.trajectory.id", source.child)
                fact.softened = self.softened.pop(source.child, None) is not None
            elif source.tool:
                fact.other, fact.effects = self._name("appa.tool.name", source.tool), source.effects
                self._trail.state.commit(source.effects)

    def _admit(self, trajectory: str, label: RecordedLabel) -> Fact:
        state, fact = self._trail.state, self._trail.fact(trajectory, "admitted")
        before = state.labels[trajectory]
        after = state.admit(trajectory, label)
        fact.label, fact.label_before = state.stored_text(label), state.stored_text(before)
        fact.lowered, fact.softened = after != before, False
        fact.label_after = state.stored_text(after) if fact.lowered else fact.label_before
        return fact

    # Subagents

    def _fork_prepared(self, fact: facts.ForkPrepared) -> None:
        trail = self._trail
        spawn = fact.fork.get("Spawn", fact.fork)  # early builds give the dispatch alone
        spawn = fact.fork["Member"]["spawn"] if "Member" in fact.fork else spawn
        dispatch = trail.dispatch(msgspec.convert(spawn, facts.DispatchId)) if "digest" in spawn else None
        self._forks[_fork_key(fact.fork)] = _Fork(fact.trajectory, dispatch, trail.label(fact.snapshot.seed))
        trail.state.changed = True

    def _fork_opened(self, opened: facts.ForkOpened) -> None:
        fork = self._forks[_fork_key(opened.fork)]
        self._trail.state.set_label(opened.trajectory, fork.seed)
        fact = self._trail.fact(opened.trajectory, "opened")
        fact.outcome, fact.dispatch = "subagent", fork.dispatch
        fact.other = self._name("appa.trajectory.id", fork.parent)
        fact.label_after = self._trail.state.stored_text(fork.seed)

    def _child_returned(self, fact: facts.ChildReturn) -> None:
        if fact.derivation != "Raw":
            self.softened[fact.trajectory] = self._trail.seq

    def _boundary(self, boundary: facts.Boundary) -> None:
        if isinstance(boundary.kind, dict) and "Resume" in boundary.kind:
            seed = self._trail.label(facts.decode_seeded(boundary.kind["Resume"]).seed)
            self._admit(boundary.trajectory, seed).outcome = "resume"


def _fork_key(fork: dict[str, Any]) -> bytes:
    return msgspec.json.encode(fork, order="sorted")
