"""Reads the rows of one root in order, and turns their facts into proposals and facts for the store."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from appalens.ingest.formats.appa.eventlog import facts, parsing
from appalens.ingest.formats.appa.eventlog.checks import OpenCheck, finished
from appalens.ingest.formats.appa.eventlog.labels import meet
from appalens.ingest.formats.appa.eventlog.offers import Offers, Remedy
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.state import RootState
from appalens.ingest.records import keyed
from appalens.ingest.records.check_values import RecordedLabel
from appalens.ingest.records.rows import MALFORMED
from appalens.ingest.records.runtime_tables import Fact, Proposal

STEPS_PER_ROW = 2**20
OFFER_DIGITS = 16  # as in telemetry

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
_INHERITED = 0  # stands for the calls of the root from which this one was forked


class UnreadableRow(Exception):
    """The message says what is wrong with the row, and quotes nothing from it."""


class RootPlace(NamedTuple):
    """Where a root lies, by which checks that have no times are put in order."""

    among_roots: int | None = None  # of its database
    archived_ms: int | None = None  # when that database was set aside
    installation: str | None = None  # which of its machine's runtimes keeps that database


class _Fork(NamedTuple):
    parent: str
    dispatch: int | None
    seed: RecordedLabel


class RootWalk:
    """Give it the rows with `read`, then call `finish`.

    To go on where an earlier load ended, first give it that load's `lasting` rows with `recall`.
    """

    state: RootState  # from the opening fact on

    def __init__(self, root: str, policies: RecordedPolicies, output: Output, place: RootPlace) -> None:
        self.policies, self.output, self.place = policies, output, place
        self.provisional = False  # a policy's text was missing, so a later load may know better
        self.root = output.name("appa.trajectory.root", root)
        self._real_root = root
        self.history = 0  # a hash of the root and its first batch, which differs after a reset
        self.records = 0
        self.follows: int | None = None  # the last batch, as later rows name it
        self.batch_seq = -1  # its row
        self._opening: facts.TrajectoryOpened | None = None
        self._revision: int | None = None
        self._policy_id: str | None = None
        self._seq = self._step = 0
        self._recalling = False
        self._lasting: set[int] = set()
        self._facts: list[Fact] = []  # not yet handed to the output
        self._batch = ""
        self._checks: list[OpenCheck] = []  # of that batch
        self._offers = Offers()
        self._remedies: dict[int, Remedy | None] = {}  # by the dispatch that is about to open
        # The dispatches and subagents whose result is sanitized or withheld, each with the row that says so.
        self._softened: dict[int | str, int] = {}
        self._forks: dict[bytes, _Fork] = {}
        # Several facts in a row name one dispatch. Format 2 stored its plain hash, so that is what is keyed,
        # and an upgrade can key the old ones.
        self._keyed = lru_cache(maxsize=16)(lambda plain: keyed.number(str(plain)))

    def read(self, seq: int, data: bytes | str) -> None:
        if isinstance(data, bytes) and data.startswith(facts.ENCRYPTED):
            raise UnreadableRow("is encrypted")
        self._seq, self._step = seq, seq * STEPS_PER_ROW
        try:
            found, host = facts.decode_row(data)
            for fact in found:
                self._HANDLERS[type(fact)](self, fact)
            if host:
                self._host_noted(host)
        except (msgspec.DecodeError, *MALFORMED):
            self._facts.clear()
            if self.batch_seq == seq:
                self._checks = []
            raise UnreadableRow("is corrupt") from None
        if self._opening and self.state.changed:
            self._lasting.add(seq)
            self.state.changed = False
        if self._facts and self.history:
            self._hand_over_facts()

    def recall(self, seq: int, data: bytes | str) -> None:
        """Take up what a row that is already in the store did to the root."""
        self._recalling = True
        self.read(seq, data)
        self._recalling = False

    def finish(self) -> None:
        self._close_batch()

    def lasting(self) -> list[int]:
        """The rows on which the reading of any later one depends."""
        return sorted(self._lasting | self._offers.seqs() | set(self._softened.values()))

    def _hand_over_facts(self) -> None:
        for fact in self._facts:
            fact.history = self.history  # known only from the first batch, which follows the opening
            self.output.add(fact)
        self.records += len(self._facts)
        self._facts.clear()

    def _fact(self, trajectory: str | None, kind: str) -> Fact:
        self._step += 1
        trajectory = trajectory and self.output.name("appa.trajectory.id", trajectory)
        fact = Fact(self.root, self.history, self._step, trajectory, kind, self.follows, self.output.fidelity)
        if not self._recalling:
            self._facts.append(fact)
        return fact

    def _dispatch(self, dispatch: facts.DispatchId) -> int:
        key = f"{dispatch.trajectory}/{dispatch.digest}/{dispatch.occurrence}"
        return self._keyed(xxh3_64_intdigest(key.encode(), self.history))

    def _label(self, raw: msgspec.Raw) -> RecordedLabel:
        return self.state.policy.label(bytes(raw))

    # The root and its policy

    def _opened(self, opening: facts.TrajectoryOpened) -> None:
        self._opening, self._revision = opening, opening.revision
        policy_id = (
            f"{opening.deployment}@{opening.revision}" if opening.deployment else opening.policy_file_key
        )
        self._policy_id = policy_id and self.output.name("appa.policy.id", policy_id)
        self.state = state = RootState(self.policies.get(policy_id, opening.policy_file_key))
        label = self._label(opening.profile.starting_label)
        fact = self._fact(opening.trajectory, "opened")
        fact.outcome = "root"
        if parent := opening.forked_from:
            if bytes(parent.label) != b"null":
                label = meet(label, self._label(parent.label))
            state.commit(tuple(parsing.effect_names(parent.effects)))
            state.reserve(_INHERITED, tuple(parsing.effect_names(parent.reservations)))
            fact.outcome, fact.effects = "fork", state.effects
            fact.other = parent.parent_root and self.output.name("appa.trajectory.root", parent.parent_root)
        state.set_label(opening.trajectory, label)
        fact.label_after = state.stored_text(label)

    def _basis_advanced(self, fact: facts.BasisAdvanced) -> None:
        if fact.revision in (None, self._revision) or not (self._opening and self._opening.deployment):
            return
        self._close_batch()
        policy_id = f"{self._opening.deployment}@{fact.revision}"
        self._revision, self._policy_id = fact.revision, self.output.name("appa.policy.id", policy_id)
        self.state.move_to(self.policies.get(policy_id, None))

    # Checks

    def _decided(self, batch: facts.ProposalBatchDecided) -> None:
        self._close_batch()
        state, name = self.state, self.output.name
        batch_hash = xxh3_64_intdigest(batch.batch.encode())
        if not self.history:
            self.history, state.changed = xxh3_64_intdigest(self._real_root.encode(), batch_hash), True
        self._batch, self.batch_seq = batch.batch, self._seq
        follows = self.follows
        if batch.proposals:
            self.follows = batch_hash ^ self._seq
        if state.policy.text is None:
            self.provisional = True
            for call in batch.proposals:
                state.note_arguments(call.arguments)
        if self._recalling:
            return
        label = state.labels[batch.trajectory]
        evidence = None if batch.evidence is facts.NULL else state.policy.evidence(bytes(batch.evidence))
        spawn = batch.spawn.index if isinstance(batch.spawn, facts.Spawn) else batch.spawn
        for position, call in enumerate(batch.proposals):
            self._step += 1
            row = Proposal(
                root=self.root,
                history=self.history,
                step=self._step,
                trajectory=name("appa.trajectory.id", batch.trajectory),
                batch=batch_hash,
                follows=follows,
                root_place=self.place.among_roots,
                archived_ms=self.place.archived_ms,
                installation=self.place.installation,
                tool=name("appa.tool.name", call.tool),
                call=keyed.call(call.tool, call.arguments),
                policy_id=self._policy_id,
                policy_key=state.policy.key,
                spawn=position == spawn,
                effects=state.effects,
                reserved_effects=state.reserved_effects,
                fidelity=self.output.fidelity,
            )
            self._checks.append(OpenCheck(row, call, label, evidence))

    def _check_at(self, call: facts.CallPosition | None) -> OpenCheck | None:
        return self._checks[call.position] if call and self._checks and call.batch == self._batch else None

    def _close_batch(self) -> None:
        checks, self._checks = self._checks, []
        principal = self._opening.principal if self._opening else None
        for check in checks:
            try:
                self.output.add(finished(check, self.state, principal, self.output))
                self.records += 1
            except MALFORMED:
                self.output.lose(self.root, self.batch_seq, "has a call of an unknown shape", 1)

    def _dispatch_opened(self, fact: facts.DispatchOpened) -> None:
        state, dispatch = self.state, self._dispatch(fact.dispatch)
        remedy = self._remedies.pop(dispatch, None)
        if fact.receiving is not facts.NULL:  # the label that the engine recorded overrides ours
            receiving = self._label(fact.receiving)
            if receiving.trust != state.labels[fact.trajectory].trust:
                self.output.warn(
                    "a trajectory's trust changed with no fact to explain it; the record was followed"
                )
            state.set_label(fact.trajectory, receiving)
        if fact.proposed_effects:
            state.reserve(dispatch, fact.proposed_effects)
        if check := self._check_at(fact.subject.call):
            check.row.dispatch, check.remedy, check.label = dispatch, remedy, state.labels[fact.trajectory]
            for sibling in self._checks:
                if sibling.row.step > check.row.step:
                    sibling.row.reserved_effects = state.reserved_effects

    def _host_noted(self, host: facts.Host) -> None:
        if host.kind not in ("call_bound", "call_denied") or not host.call_id or self._recalling:
            return
        call_id = self.output.name("appa.tool.call.id", str(host.call_id))
        dispatch = self._dispatch(facts.decode_dispatch(host.dispatch)) if host.kind == "call_bound" else None
        if self.batch_seq == self._seq and (dispatch or host.batch == self._batch):
            for check in self._checks:
                if check.row.dispatch == dispatch:
                    check.row.call_id = call_id
                    return
        fact = self._fact(host.trajectory and str(host.trajectory), "call_id")
        fact.dispatch, fact.other = dispatch, call_id
        if dispatch is None:
            fact.batch = xxh3_64_intdigest(host.batch.encode())

    # Remedies

    def _offer_opened(self, fact: facts.OfferOpened) -> None:
        if isinstance(fact.subject, facts.Subject) and fact.subject.call:
            offer, plan = fact.offer[:OFFER_DIGITS], self.state.policy.plan(bytes(fact.plan))
            self._offers.open(offer, fact.subject.call, plan, self._seq)
            if check := self._check_at(fact.subject.call):
                check.row.offers += (self.output.name("appa.offer.id", offer),)
                check.plans += (plan,)

    def _offer_accepted(self, accepted: facts.OfferAccepted) -> None:
        self._close_batch()  # offers that follow are later steps, and not the denial's own
        self._offers.accept(accepted.offer[:OFFER_DIGITS], self._seq)
        fact = self._attempt(accepted.trajectory, accepted.offer, "executed")
        fact.other = "agent" if accepted.initiator == "agent" else None

    def _offer_denied(self, denied: facts.OfferDenied) -> None:
        self._close_batch()
        self._offers.close(denied.offer[:OFFER_DIGITS])
        fact = self._attempt(denied.trajectory, denied.offer, "declined")
        fact.other = denied.authority and self.output.name("appa.external.name", denied.authority)

    def _attempt(self, trajectory: str, offer: str, outcome: str) -> Fact:
        fact = self._fact(trajectory, "remedy")
        fact.offer, fact.outcome = self.output.name("appa.offer.id", offer[:OFFER_DIGITS]), outcome
        return fact

    def _offer_invalidated(self, fact: facts.OfferInvalidated) -> None:
        self._offers.close(fact.offer[:OFFER_DIGITS])

    def _approval_consumed(self, fact: facts.CallApprovalConsumed) -> None:
        self._note_remedy(fact.dispatch, self._offers.use(fact.offer[:OFFER_DIGITS]))

    def _candidate_consumed(self, fact: facts.CandidateConsumed) -> None:
        if isinstance(fact.subject, facts.Subject) and fact.subject.call:
            self._note_remedy(fact.dispatch, self._offers.use_for(fact.subject.call))

    def _note_remedy(self, dispatch_id: facts.DispatchId, remedy: Remedy | None) -> None:
        """The fact can come before or after the one that opens the dispatch."""
        dispatch = self._dispatch(dispatch_id)
        for check in self._checks:
            if check.row.dispatch == dispatch:
                check.remedy = check.remedy or remedy
                return
        if remedy:
            self._remedies[dispatch] = remedy

    # Results

    def _output_bound(self, fact: facts.OutputBound) -> None:
        self._softened[self._dispatch(fact.dispatch)] = self._seq

    def _candidate_derived(self, fact: facts.CandidateDerived) -> None:
        if (result := fact.derived.get("Result")) and result.dispatch:
            self._softened[self._dispatch(result.dispatch)] = self._seq

    def _dispatch_succeeded(self, succeeded: facts.DispatchSucceeded) -> None:
        fact = self._fact(succeeded.trajectory, "closed")
        fact.dispatch, fact.outcome = self._dispatch(succeeded.dispatch), "checkpoint"
        fact.effects = succeeded.effects
        self.state.release(fact.dispatch)
        self.state.commit(succeeded.effects)

    def _dispatch_closed(self, closed: facts.DispatchClosed) -> None:
        fact = self._fact(closed.trajectory, "closed")
        tag = closed.outcome if isinstance(closed.outcome, str) else next(iter(closed.outcome), "")
        fact.dispatch, fact.outcome = self._dispatch(closed.dispatch), _OUTCOMES.get(tag, "indeterminate")
        fact.effects = ()
        if fact.outcome == "indeterminate":
            return
        reserved = self.state.release(fact.dispatch)
        if fact.outcome != "failure":
            fact.effects = (
                facts.decode_effects(closed.outcome[tag]).effects
                if isinstance(closed.outcome, dict)
                else reserved
            )
            if fact.effects:
                self.state.commit(fact.effects)

    def _value_admitted(self, admitted: facts.ValueAdmitted) -> None:
        fact = self._admit(admitted.trajectory, self._label(admitted.value.label))
        fact.outcome = "other"
        if isinstance(admitted.provenance, str):
            return
        for tag, source in admitted.provenance.items():
            fact.outcome = _PROVENANCES.get(tag, "other")
            if source.dispatch:
                fact.dispatch = self._dispatch(source.dispatch)
                fact.softened = self._softened.pop(fact.dispatch, None) is not None
            elif source.child:
                fact.other = self.output.name("appa.trajectory.id", source.child)
                fact.softened = self._softened.pop(source.child, None) is not None
            elif source.tool:
                fact.other, fact.effects = self.output.name("appa.tool.name", source.tool), source.effects
                self.state.commit(source.effects)

    def _admit(self, trajectory: str, label: RecordedLabel) -> Fact:
        state, fact = self.state, self._fact(trajectory, "admitted")
        before = state.labels[trajectory]
        after = state.admit(trajectory, label)
        fact.label, fact.label_before = state.stored_text(label), state.stored_text(before)
        fact.lowered, fact.softened = after != before, False
        fact.label_after = state.stored_text(after) if fact.lowered else fact.label_before
        return fact

    # Subagents

    def _fork_prepared(self, fact: facts.ForkPrepared) -> None:
        spawn = fact.fork.get("Spawn", fact.fork)  # early builds give the dispatch alone
        spawn = fact.fork["Member"]["spawn"] if "Member" in fact.fork else spawn
        dispatch = self._dispatch(msgspec.convert(spawn, facts.DispatchId)) if "digest" in spawn else None
        self._forks[_fork_key(fact.fork)] = _Fork(fact.trajectory, dispatch, self._label(fact.snapshot.seed))
        self.state.changed = True

    def _fork_opened(self, opened: facts.ForkOpened) -> None:
        fork = self._forks[_fork_key(opened.fork)]
        self.state.set_label(opened.trajectory, fork.seed)
        fact = self._fact(opened.trajectory, "opened")
        fact.outcome, fact.dispatch = "subagent", fork.dispatch
        fact.other = self.output.name("appa.trajectory.id", fork.parent)
        fact.label_after = self.state.stored_text(fork.seed)

    def _child_returned(self, fact: facts.ChildReturn) -> None:
        if fact.derivation != "Raw":
            self._softened[fact.trajectory] = self._seq

    def _boundary(self, boundary: facts.Boundary) -> None:
        if isinstance(boundary.kind, dict) and "Resume" in boundary.kind:
            seed = self._label(facts.decode_seeded(boundary.kind["Resume"]).seed)
            self._admit(boundary.trajectory, seed).outcome = "resume"

    def _unknown(self, unknown: facts.Unknown) -> None:
        self._fact(None, "unknown").other = unknown.kind
        if not self._recalling:
            self.output.unknown_kinds[unknown.kind] += 1

    _HANDLERS: ClassVar[dict[type, Callable[[RootWalk, Any], None]]] = {
        facts.TrajectoryOpened: _opened,
        facts.BasisAdvanced: _basis_advanced,
        facts.ProposalBatchDecided: _decided,
        facts.DispatchOpened: _dispatch_opened,
        facts.OfferOpened: _offer_opened,
        facts.OfferAccepted: _offer_accepted,
        facts.OfferDenied: _offer_denied,
        facts.OfferInvalidated: _offer_invalidated,
        facts.CallApprovalConsumed: _approval_consumed,
        facts.CandidateConsumed: _candidate_consumed,
        facts.OutputBound: _output_bound,
        facts.CandidateDerived: _candidate_derived,
        facts.DispatchSucceeded: _dispatch_succeeded,
        facts.DispatchClosed: _dispatch_closed,
        facts.ValueAdmitted: _value_admitted,
        facts.ForkPrepared: _fork_prepared,
        facts.ForkOpened: _fork_opened,
        facts.ChildReturn: _child_returned,
        facts.Boundary: _boundary,
        facts.Unknown: _unknown,
    }


def _fork_key(fork: dict[str, Any]) -> bytes:
    return msgspec.json.encode(fork, order="sorted")
