"""Follows a root's policy, checks and remedies, and turns them into proposals and facts for the store."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from appalens.ingest.formats.appa.eventlog import facts, parsing
from appalens.ingest.formats.appa.eventlog.checks import OpenCheck, finished
from appalens.ingest.formats.appa.eventlog.labels import meet
from appalens.ingest.formats.appa.eventlog.offers import Offers, Remedy
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.state import RootState
from appalens.ingest.formats.appa.eventlog.trail import Trail
from appalens.ingest.records import keyed
from appalens.ingest.records.rows import MALFORMED
from appalens.ingest.records.runtime_tables import Fact, Proposal

OFFER_DIGITS = 16  # as in telemetry

_INHERITED = 0  # stands for the calls of the root from which this one was forked


class RootPlace(NamedTuple):
    """Where a root lies, by which checks that have no times are put in order."""

    among_roots: int | None = None  # of its database
    archived_ms: int | None = None  # when that database was set aside
    installation: str | None = None  # which of its machine's runtimes keeps that database


class RootWalk:
    def __init__(self, trail: Trail, policies: RecordedPolicies, place: RootPlace) -> None:
        self._trail, self._name, self._policies, self._place = trail, trail.output.name, policies, place
        self.provisional = False  # a policy's text was missing, so a later load may know better
        self.opening: facts.TrajectoryOpened | None = None
        self._revision: int | None = None
        self._policy_id: str | None = None
        self._batch, self.batch_seq = "", -1  # the last one, and its row
        self.checks: list[OpenCheck] = []  # of that batch
        self.offers = Offers()
        self._remedies: dict[int, Remedy | None] = {}  # by the dispatch that is about to open

    def handlers(self) -> dict[type, Callable[[Any], None]]:
        return {
            facts.TrajectoryOpened: self._opened,
            facts.BasisAdvanced: self._basis_advanced,
            facts.ProposalBatchDecided: self._decided,
            facts.DispatchOpened: self._dispatch_opened,
            facts.OfferOpened: self._offer_opened,
            facts.OfferAccepted: self._offer_accepted,
            facts.OfferDenied: self._offer_denied,
            facts.OfferInvalidated: self._offer_invalidated,
            facts.CallApprovalConsumed: self._approval_consumed,
            facts.CandidateConsumed: self._candidate_consumed,
            facts.Host: self._host_noted,
            facts.Unknown: self._unknown,
        }

    # The root and its policy

    def _opened(self, opening: facts.TrajectoryOpened) -> None:
        self.opening, self._revision = opening, opening.revision
        policy_id = (
            f"{opening.deployment}@{opening.revision}" if opening.deployment else opening.policy_file_key
        )
        self._policy_id = policy_id and self._name("appa.policy.id", policy_id)
        self._trail.state = state = RootState(self._policies.get(policy_id, opening.policy_file_key))
        label = self._trail.label(opening.profile.starting_label)
        fact = self._trail.fact(opening.trajectory, "opened")
        fact.outcome = "root"
        if parent := opening.forked_from:
            if bytes(parent.label) != b"null":
                label = meet(label, self._trail.label(parent.label))
            state.commit(tuple(parsing.effect_names(parent.effects)))
            state.reserve(_INHERITED, tuple(parsing.effect_names(parent.reservations)))
            fact.outcome, fact.effects = "fork", state.effects
            fact.other = parent.parent_root and self._name("appa.trajectory.root", parent.parent_root)
        state.set_label(opening.trajectory, label)
        fact.label_after = state.stored_text(label)

    def _basis_advanced(self, fact: facts.BasisAdvanced) -> None:
        if fact.revision in (None, self._revision) or not (self.opening and self.opening.deployment):
            return
        self.close_batch()
        policy_id = f"{self.opening.deployment}@{fact.revision}"
        self._revision, self._policy_id = fact.revision, self._name("appa.policy.id", policy_id)
        self._trail.state.move_to(self._policies.get(policy_id, None))

    def _unknown(self, unknown: facts.Unknown) -> None:
        self._trail.fact(None, "unknown").other = unknown.kind
        if not self._trail.is_recalling:
            self._trail.output.unknown_kinds[unknown.kind] += 1

    # Checks

    def _decided(self, batch: facts.ProposalBatchDecided) -> None:
        self.close_batch()
        trail, state, name = self._trail, self._trail.state, self._name
        batch_hash = xxh3_64_intdigest(batch.batch.encode())
        if not trail.history:
            trail.history, state.changed = xxh3_64_intdigest(trail.real_root.encode(), batch_hash), True
        self._batch, self.batch_seq = batch.batch, trail.seq
        follows = trail.follows
        if batch.proposals:
            trail.follows = batch_hash ^ trail.seq
        if state.policy.text is None:
            self.provisional = True
            for call in batch.proposals:
                state.note_arguments(call.arguments)
        if trail.is_recalling:
            return
        label = state.labels[batch.trajectory]
        evidence = None if batch.evidence is facts.NULL else state.policy.evidence(bytes(batch.evidence))
        spawn = batch.spawn.index if isinstance(batch.spawn, facts.Spawn) else batch.spawn
        for position, call in enumerate(batch.proposals):
            trail.step += 1
            row = Proposal(
                root=trail.root,
                history=trail.history,
                step=trail.step,
                trajectory=name("appa.trajectory.id", batch.trajectory),
                batch=batch_hash,
                follows=follows,
                root_place=self._place.among_roots,
                archived_ms=self._place.archived_ms,
                installation=self._place.installation,
                tool=name("appa.tool.name", call.tool),
                call=keyed.call(call.tool, call.arguments),
                policy_id=self._policy_id,
                policy_key=state.policy.key,
                spawn=position == spawn,
                effects=state.effects,
                reserved_effects=state.reserved_effects,
                fidelity=trail.output.fidelity,
            )
            self.checks.append(OpenCheck(row, call, label, evidence))

    def _check_at(self, call: facts.CallPosition | None) -> OpenCheck | None:
        return self.checks[call.position] if call and self.checks and call.batch == self._batch else None

    def close_batch(self) -> None:
        checks, self.checks = self.checks, []
        principal = self.opening.principal if self.opening else None
        for check in checks:
            try:
                self._trail.output.add(finished(check, self._trail.state, principal, self._trail.output))
                self._trail.records += 1
            except MALFORMED:
                self._trail.output.lose(self._trail.root, self.batch_seq, "has a call of an unknown shape", 1)

    def _dispatch_opened(self, fact: facts.DispatchOpened) -> None:
        state, dispatch = self._trail.state, self._trail.dispatch(fact.dispatch)
        remedy = self._remedies.pop(dispatch, None)
        if fact.receiving is not facts.NULL:  # the label that the engine recorded overrides ours
            receiving = self._trail.label(fact.receiving)
            if receiving.trust != state.labels[fact.trajectory].trust:
                self._trail.output.warn(
                    "a trajectory's trust changed with no fact to explain it; the record was followed"
                )
            state.set_label(fact.trajectory, receiving)
        if fact.proposed_effects:
            state.reserve(dispatch, fact.proposed_effects)
        if check := self._check_at(fact.subject.call):
            check.row.dispatch, check.remedy, check.label = dispatch, remedy, state.labels[fact.trajectory]
            for sibling in self.checks:
                if sibling.row.step > check.row.step:
                    sibling.row.reserved_effects = state.reserved_effects

    def _host_noted(self, host: facts.Host) -> None:
        trail = self._trail
        if host.kind not in ("call_bound", "call_denied") or not host.call_id or trail.is_recalling:
            return
        call_id = self._name("appa.tool.call.id", str(host.call_id))
        dispatch = trail.dispatch(facts.decode_dispatch(host.dispatch)) if host.kind == "call_bound" else None
        if self.batch_seq == trail.seq and (dispatch or host.batch == self._batch):
            for check in self.checks:
                if check.row.dispatch == dispatch:
                    check.row.call_id = call_id
                    return
        fact = trail.fact(host.trajectory and str(host.trajectory), "call_id")
        fact.dispatch, fact.other = dispatch, call_id
        if dispatch is None:
            fact.batch = xxh3_64_intdigest(host.batch.encode())

    # Remedies

    def _offer_opened(self, fact: facts.OfferOpened) -> None:
        if isinstance(fact.subject, facts.Subject) and fact.subject.call:
            offer, plan = fact.offer[:OFFER_DIGITS], self._trail.state.policy.plan(bytes(fact.plan))
            self.offers.open(offer, fact.subject.call, plan, self._trail.seq)
            if check := self._check_at(fact.subject.call):
                check.row.offers += (self._name("appa.offer.id", offer),)
                check.plans += (plan,)

    def _offer_accepted(self, accepted: facts.OfferAccepted) -> None:
        self.close_batch()  # offers that follow are later steps, and not the denial's own
        self.offers.accept(accepted.offer[:OFFER_DIGITS], self._trail.seq)
        fact = self._attempt(accepted.trajectory, accepted.offer, "executed")
        fact.other = "agent" if accepted.initiator == "agent" else None

    def _offer_denied(self, denied: facts.OfferDenied) -> None:
        self.close_batch()
        self.offers.close(denied.offer[:OFFER_DIGITS])
        fact = self._attempt(denied.trajectory, denied.offer, "declined")
        fact.other = denied.authority and self._name("appa.external.name", denied.authority)

    def _attempt(self, trajectory: str, offer: str, outcome: str) -> Fact:
        fact = self._trail.fact(trajectory, "remedy")
        fact.offer, fact.outcome = self._name("appa.offer.id", offer[:OFFER_DIGITS]), outcome
        return fact

    def _offer_invalidated(self, fact: facts.OfferInvalidated) -> None:
        self.offers.close(fact.offer[:OFFER_DIGITS])

    def _approval_consumed(self, fact: facts.CallApprovalConsumed) -> None:
        self._note_remedy(fact.dispatch, self.offers.use(fact.offer[:OFFER_DIGITS]))

    def _candidate_consumed(self, fact: facts.CandidateConsumed) -> None:
        if isinstance(fact.subject, facts.Subject) and fact.subject.call:
            self._note_remedy(fact.dispatch, self.offers.use_for(fact.subject.call))

    def _note_remedy(self, dispatch_id: facts.DispatchId, remedy: Remedy | None) -> None:
        """The fact can come before or after the one that opens the dispatch."""
        dispatch = self._trail.dispatch(dispatch_id)
        for check in self.checks:
            if check.row.dispatch == dispatch:
                check.remedy = check.remedy or remedy
                return
        if remedy:
            self._remedies[dispatch] = remedy
