"""The rows that APPA's event log holds of one conversation."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from .decisions import Decision, Gap, Offer, sanitized
from .labels import ANY_RANK, LEVELS, PUBLIC, Label, Readers, is_address
from .policy_files import hash_of_text
from .rules import Contract
from .steps import Finished, Forked, Proposed, Remedied, Returned, Step

RESULT_TEXT = "simulated result, with the password swordfish-in-a-result"

Json = dict[str, Any]
Row = list[Json] | Json

_BASIS = {"family": 0, "flow": 0, "subject": 0}


def rows(root: str, steps: Sequence[Step]) -> Iterator[bytes]:
    """A check that ends in an error, or in a denial with no gaps to give, leaves no row."""
    first = next(step for step in steps if isinstance(step, Proposed))
    journal = _Journal(root)
    for row in (_opening(root, first), *map(journal.row, steps)):
        if row:
            yield json.dumps(row, separators=(",", ":")).encode()


def _opening(root: str, first: Proposed) -> Row:
    policy, key = first.policy, hash_of_text(first.policy.text)
    profile = {
        "starting_label": _label(policy.starting_label),
        "context_control": policy.isolates_subagents,
        "dispatch": "enforced",
        "confined_results": policy.confined,
        "binding": "harness",
    }
    if policy.revision is None:
        layout = {"dialect": 2, "policy_digest": key, "open_vectors": []}
    else:
        layout = {"deployment": policy.deployment, "revision": policy.revision}
    return [_fact("TrajectoryOpened", root, profile=profile, policy_file_key=key, **layout)]


class _Journal:
    def __init__(self, root: str) -> None:
        self.root = root
        self._occurrences: Counter[tuple[str, str]] = Counter()
        self._dispatches: dict[Proposed, Json] = {}

    def row(self, step: Step) -> Row:
        match step:
            case Proposed() if step.check.outcome == "allowed":
                return self._release(step)
            case Proposed() if step.decision:
                return _denial(step)
            case Remedied():
                return _remedy(step)
            case Finished():
                return self._result(step)
            case Forked():
                return [_fact("ForkOpened", step.child, fork={"Spawn": self._dispatches[step.spawn]})]
            case Returned():
                return self._return(step)
        return []

    def _release(self, step: Proposed) -> Row:
        who, digest, contract = step.trajectory, _digest(step), _contract(step)
        dispatch = {"trajectory": who, "digest": digest, "occurrence": self._occurrences[who, digest]}
        self._occurrences[who, digest] += 1
        self._dispatches[step] = dispatch
        facts = _decision(step, [dispatch])
        if remedy := step.remedy:
            offer = _whole_id(remedy.offer_id)
            facts.append(_fact("CallApprovalConsumed", who, offer=offer, dispatch=dispatch))
            facts += [_fact("Ruling", who, dispatch=dispatch, plan=0, **each) for each in _rulings(remedy)]
            if remedy.offer.accepts:
                narrowing = _narrowing(remedy.denial, remedy.offer)
                facts.append(_fact("Acceptance", who, dispatch=dispatch, plan=0, narrowing=narrowing))
        if step.policy.revision is None:
            rule: Json = {"declaration": contract.position}
        else:
            rule = {"terms": {"delta": _delta(contract.result)}}
        facts.append(
            _fact(
                "DispatchOpened",
                who,
                dispatch=dispatch,
                **_call(step),
                receiving=_label(step.before),
                proposed_label=_label(step.before.met_with(contract.result)),
                proposed_effects=sorted(contract.effects),
                subject=_subject(step),
                **rule,
            )
        )
        if step.spawn:
            fork = {
                "snapshot": {"seed": _label(step.before)},
                "return_policy": _return_policy(step.sanitizer),
            }
            facts.append(_fact("ForkPrepared", who, fork={"Spawn": dispatch}, **fork))
        elif step.sanitizer:
            result = _label(sanitized(step.policy, step.sanitizer, contract.result))
            bound = {"plan": 0, "sanitizer": step.sanitizer, "contribution": result}
            facts.append(_fact("OutputSanitizerBound", who, dispatch=dispatch, **bound))
        host = {"kind": "call_bound", "trajectory": who, "call_id": step.call_id, "dispatch": dispatch}
        return {"facts": facts, "host": host}

    def _result(self, step: Finished) -> Row:
        who, dispatch = step.release.trajectory, self._dispatches.pop(step.release)
        if step.label is None:
            return [_fact("DispatchClosed", who, dispatch=dispatch, outcome="Failure")]
        return [
            _fact(
                "DispatchClosed",
                who,
                dispatch=dispatch,
                outcome={"Success": {"effects": sorted(_contract(step.release).effects)}},
            ),
            _fact(
                "ValueAdmitted",
                who,
                value={"body": RESULT_TEXT, "label": _label(step.label)},
                provenance={"ToolResult": {"dispatch": dispatch}},
            ),
        ]

    def _return(self, step: Returned) -> Row:
        parent, child = step.fork.spawn.trajectory, step.fork.child
        dispatch = self._dispatches.pop(step.fork.spawn)
        success = {"Success": {"effects": sorted(_contract(step.fork.spawn).effects)}}
        closed = _fact("DispatchClosed", parent, dispatch=dispatch, outcome=success)
        if step.label is None:
            return [_fact("Boundary", child, kind="VoidReturn"), closed]
        answer = {"child": child, "occurrence": 0}
        value = {"body": RESULT_TEXT, "label": _label(step.label)}
        sanitizer = step.fork.spawn.sanitizer
        derivation = {"Sanitized": {"sanitizer": sanitizer}} if sanitizer else "Raw"
        return [
            _fact("ChildReturn", child, id=answer, value=value, derivation=derivation),
            _fact(
                "ValueAdmitted",
                parent,
                value=value,
                provenance={"ChildReturn": {"child": child, "id": answer}},
            ),
            _fact("Boundary", parent, kind={"Merge": {"child_return": answer}}),
            closed,
        ]


def _denial(step: Proposed) -> Row:
    facts = _decision(step, [])
    for number, (offer, offer_id) in enumerate(zip(_decided(step).offers, step.check.offers, strict=True)):
        required = _required(step, offer)
        facts.append(
            _fact(
                "OfferOpened",
                step.trajectory,
                offer=_whole_id(offer_id),
                block=hash_of_text(f"block {step.call_id}"),
                act={"Proposals": _batch(step)},
                call=_digest(step),
                subject=_subject(step),
                plan={"id": number, "steps": _plan_steps(step, offer), "required": required},
                basis=_BASIS,
            )
        )
    if step.policy.revision is None:  # builds that pin their policy do not name the id of a denied call
        return facts
    host = {
        "kind": "call_denied",
        "trajectory": step.trajectory,
        "call_id": step.call_id,
        "batch": _batch(step),
    }
    return {"facts": facts, "host": host}


def _plan_steps(denial: Proposed, offer: Offer) -> list[Json]:
    steps: list[Json] = [{"Accept": _narrowing(denial, offer)}] if offer.accepts else []
    steps += [{"Authorize": approval.authority} for approval in offer.approvals]
    if denial.spawn:
        steps.append({"Return": {"Sanitized": offer.sanitizer} if offer.sanitizer else "Raw"})
    elif offer.sanitizer:
        steps.append({"Sanitize": offer.sanitizer})
    return steps


def _remedy(step: Remedied) -> Row:
    denial, offer = step.denial, step.offer
    who, taken = denial.trajectory, _whole_id(step.offer_id)
    if step.outcome == "declined":
        return [_fact("OfferDenied", who, offer=taken, authority=step.asked[-1])]
    if step.outcome != "executed":
        return []
    others = [_whole_id(other) for other in denial.check.offers if other != step.offer_id]
    return [
        _fact("OfferAccepted", who, offer=taken),
        *(_fact("OfferInvalidated", who, offer=other) for other in others),
        _fact(
            "CallApproved",
            who,
            offer=taken,
            call=_call(denial),
            plan=0,
            acceptance=_narrowing(denial, offer) if offer.accepts else None,
            rulings=_rulings(step),
            output={"Sanitize": offer.sanitizer} if offer.sanitizer and not denial.spawn else None,
            return_policy=_return_policy(offer.sanitizer) if denial.spawn else None,
            basis=_BASIS,
        ),
    ]


def _return_policy(sanitizer: str | None) -> Json:
    """The parent takes an answer with any label."""
    return {"Crossing": {"floor": {"trust": 0, "audience": [{}]}, "sanitizer": sanitizer}}


def _decision(step: Proposed, released: list[Json]) -> list[Json]:
    advance: Json = {
        "act": {"Proposals": _batch(step)},
        "advance": {"family": False, "flows": [], "subjects": []},
    }
    if step.policy.revision is not None:
        advance["revision"] = step.policy.revision
    sources = []
    for source, members in sorted(_decided(step).members.items()):
        provider, _, selector = source.partition(":")
        sources.append({"provider": provider, "selector": selector, "members": sorted(members)})
    evidence = {"evidence": {"sources": sources}} if sources else {}
    return [
        _fact("BasisAdvanced", step.trajectory, **advance),
        _fact(
            "ProposalBatchDecided",
            step.trajectory,
            batch=_batch(step),
            proposals=[_call(step)],
            spawn={"index": 0, "kind": "Single"} if step.spawn else None,
            released=released,
            **evidence,
        ),
    ]


def _call(step: Proposed) -> Json:
    annotation, contract = None, _contract(step)
    if contract.annotator:
        audience = [{"Includes": {"Static": _declared(contract.readers)}}] if contract.readers else []
        label = {"trust_floor": contract.floor, "audience": audience}
        produced = {
            "delta": _delta(contract.result),
            "emits": [],
            "requires": {"label": label, "history": [], "attention": []},
        }
        annotation = {"annotator": contract.annotator, "call": _digest(step), "produced": produced}
    return {"tool": step.call.tool, "arguments": step.call.arguments, "annotation": annotation}


def _required(denial: Proposed, offer: Offer) -> list[Json]:
    return [
        {"authority": authority, "covers": [_gap(gap, denial) for gap in covers]}
        for authority, covers in offer.approvals
    ]


def _rulings(remedy: Remedied) -> list[Json]:
    denial = remedy.denial
    reviewed = {"tool": denial.call.tool, "trajectory_label": _label(denial.before)}
    return [each | {"reviewed": reviewed} for each in _required(denial, remedy.offer)]


def _gap(gap: Gap, denial: Proposed) -> Json:
    """Only a gap that an authority covers is ever written."""
    if isinstance(gap.needs, int):
        actual = denial.before.met_with(_contract(denial).result).trust
        return {"TrustFloor": {"required": gap.needs, "actual": actual}}
    if isinstance(gap.needs, frozenset):
        return {"Includes": {"recipients": _declared(gap.needs)}}
    return {"Attention" if gap.kind == "attention" else "NoPrior": gap.needs}


def _narrowing(denial: Proposed, offer: Offer) -> Json:
    result = sanitized(denial.policy, None if denial.spawn else offer.sanitizer, _contract(denial).result)
    return {"from": _label(denial.before), "to": _label(denial.before.met_with(result))}


def _label(label: Label) -> Json:
    return {"trust": label.trust, "audience": [_clause(each) for each in sorted(label.audience, key=sorted)]}


def _delta(result: Label) -> Json:
    audience = next(map(_declared, result.audience), None)  # a rule gives one list at most
    return {"trust": None if result.trust == ANY_RANK else result.trust, "audience": audience}


def _declared(readers: Readers) -> Json | str:
    return "Public" if readers == PUBLIC else {"Union": _clause(readers)}


def _clause(readers: Readers) -> Json:
    clause = {
        "chain": next((level for level in LEVELS if level in readers), None),
        "groups": sorted(entry for entry in readers if entry.startswith("@")),
        "readers": sorted(filter(is_address, readers)),
    }
    return {key: value for key, value in clause.items() if value}


def _contract(step: Proposed) -> Contract:
    assert step.contract, "only a call that has a rule reaches the log"
    return step.contract


def _decided(step: Proposed) -> Decision:
    assert step.decision, "only a decided call reaches the log"
    return step.decision


def _subject(step: Proposed) -> Json:
    return {"Call": {"trajectory": step.trajectory, "batch": _batch(step), "position": 0}}


def _batch(step: Proposed) -> str:
    return hash_of_text(f"batch {step.call_id}")


def _digest(step: Proposed) -> str:
    return hashlib.sha256(f"{step.call.tool}\0{step.call.arguments}".encode()).hexdigest()


def _whole_id(offer_id: str) -> str:
    """Telemetry shows the first 16 of an offer's 64 digits."""
    return offer_id + hash_of_text(offer_id)[16:]


def _fact(fact: str, trajectory: str, /, **fields: Any) -> Json:
    return {fact: {"trajectory": trajectory, **fields}}
