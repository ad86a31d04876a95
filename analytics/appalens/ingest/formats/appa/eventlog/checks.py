"""One proposal, from the fact that decides it to its row in the store."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from appalens.ingest.formats.appa.eventlog import facts
from appalens.ingest.formats.appa.eventlog.offers import Remedy
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.state import RootState
from appalens.ingest.records.check_values import Annotation, MembershipEvidence, Plan, RecordedLabel
from appalens.ingest.records.judging import CallJudgement, RecordedCall
from appalens.ingest.records.rows import MALFORMED
from appalens.ingest.records.runtime_tables import Proposal


class OpenCheck(Struct, gc=False):
    """A proposal whose release or offers may still follow."""

    row: Proposal
    call: facts.Call
    label: RecordedLabel
    evidence: MembershipEvidence | None
    plans: tuple[Plan, ...] = ()
    remedy: Remedy | None = None


def finished(check: OpenCheck, state: RootState, principal: str | None, output: Output) -> Proposal:
    """The check's row, with all that needs its arguments worked out."""
    row, call, stored = check.row, check.call, state.stored_text
    row.label = stored(check.label)
    if principal:
        row.principal = state.stored_name(principal)
    if check.evidence:
        row.evidence = stored(check.evidence)
    if check.plans:
        row.plans = stored(check.plans)
    if check.remedy:
        row.retry_of = output.name("appa.offer.id", check.remedy.offer)
        row.remedy = stored(check.remedy.plan)
    if held := _held_label(call, state):
        row.held = stored(held)
    if annotation := _annotation(call, state, output):
        row.annotation = stored(annotation)
        row.unrestricted = _restricts_nothing(annotation, state.policy.chain)
    if call.annotation:
        row.annotator = output.name("appa.external.name", call.annotation.annotator)
    if output.needs_arguments:
        row.arguments, row.arguments_redacted = output.keep_arguments(call.arguments)

    judgement = None
    if judge := state.policy.judge:
        judgement = judge.judge(
            RecordedCall(
                tool=call.tool,
                arguments=call.arguments,
                label=check.label,
                effects=row.effects,
                reserved_effects=row.reserved_effects,
                held=held,
                annotation=annotation,
                evidence=check.evidence,
                principal=principal,
                spawn=row.spawn,
                allowed=row.dispatch is not None,
                plans=check.plans,
                remedy=check.remedy.plan if check.remedy else None,
            )
        )
        row.rule, row.rule_index = judgement.rule, judgement.rule_index
        row.agreement = judgement.agreement
        row.detail = judgement.detail and state.policy.with_spelled_names(judgement.detail)
        row.reproduction = output.text(judgement.reproduction)
    if row.dispatch is None:
        row.denial_kind, row.gaps, row.narrowing = _denial_of(check.plans, judgement)
    return row


def _held_label(call: facts.Call, state: RootState) -> RecordedLabel | None:
    if call.held is facts.NULL and call.file_basis is facts.NULL:
        return None
    return state.policy.held_label(bytes(call.held)) or state.policy.held_label(bytes(call.file_basis))


def _annotation(call: facts.Call, state: RootState, output: Output) -> Annotation | None:
    if call.annotation is None:
        return None
    try:
        return state.policy.annotation(call.annotation.annotator, bytes(call.annotation.produced))
    except MALFORMED:
        output.warn("some annotators' answers are of an unknown shape, and count as not recorded")
        return None


def _restricts_nothing(answer: Annotation, chain: tuple[str, ...]) -> bool:
    """Whether the answer could neither lower a label nor deny a call, and has no effect."""
    highest = len(chain) - 1
    for label in (answer.delta, answer.forwards):
        if label.audience or label.trust not in (None, highest):
            return False
    requires = answer.trust_floor or answer.includes or answer.caps or answer.attention
    return not (requires or answer.prior or answer.no_prior or answer.emits)


class Denial(NamedTuple):
    kind: str
    gaps: tuple[str, ...] | None
    narrowing: bool | None


def _denial_of(plans: tuple[Plan, ...], judgement: CallJudgement | None) -> Denial:
    """Why a call was denied. The log has no list of gaps, so this follows from the evaluator or the offers.

    The record wins wherever the evaluator contradicts it or is in doubt.
    """
    narrows = any(plan.accepts or plan.output_sanitizer or plan.withholds for plan in plans)
    if any(not plan.authorities and not plan.input_sanitizer for plan in plans):
        # The agent could go on by itself, so no requirement was unmet.
        return Denial("narrowing" if narrows else "spawn", (), narrows)
    if judgement and judgement.agreement != "contradicted":
        narrowing = True if narrows else judgement.narrowing
        if judgement.gaps:
            return Denial("blocked", judgement.gaps, narrowing)
        if judgement.gaps is not None and narrowing:
            return Denial("narrowing", (), True)
    for plan in plans:
        if plan.covers and not plan.input_sanitizer:  # such a plan rules on every gap
            return Denial("blocked", tuple(sorted({need.kind for need in plan.covers})), narrows)
    return Denial("blocked", None, True if narrows else None)
