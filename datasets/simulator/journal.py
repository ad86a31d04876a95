"""The rows that APPA's event log holds of one conversation."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from . import story
from .rules import Contract, State, hash_of_text
from .steps import Finished, Forked, Proposed, Remedied, Returned, Step

RESULT_TEXT = "simulated result, with the password swordfish-in-a-result"
DEPLOYMENT = "default"

Json = dict[str, Any]
Row = list[Json] | Json

_NO_RESTRICTION = 255
_BASIS = {"family": 0, "flow": 0, "subject": 0}


def rows(root: str, steps: Sequence[Step]) -> Iterator[bytes]:
    """A check that ends in an error leaves no row."""
    first = next(step for step in steps if isinstance(step, Proposed))
    journal = _Journal(root)
    for row in (_opening(root, first), *map(journal.row, steps)):
        if row:
            yield json.dumps(row, separators=(",", ":")).encode()


def _opening(root: str, first: Proposed) -> Row:
    policy, key = first.policy, hash_of_text(first.policy.text)
    profile = {
        "starting_label": _label(State()),
        "context_control": True,
        "dispatch": "enforced",
        "confined_results": [],
        "binding": "harness",
    }
    if policy.revision is None:
        layout = {"dialect": 2, "policy_digest": key, "open_vectors": []}
    else:
        layout = {"deployment": DEPLOYMENT, "revision": policy.revision}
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
            case Proposed() if step.check.outcome == "denied":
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
        if denial := step.retries:
            facts.append(_fact("CallApprovalConsumed", who, offer=_offers(denial)[0], dispatch=dispatch))
            facts += [_fact("Ruling", who, dispatch=dispatch, plan=0, **each) for each in _rulings(denial)]
            if denial.check.narrowing:
                facts.append(
                    _fact("Acceptance", who, dispatch=dispatch, plan=0, narrowing=_narrowing(denial))
                )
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
                proposed_effects=sorted(contract.result.effects),
                subject=_subject(step),
                **rule,
            )
        )
        if step.call.tool == story.SPAWN:
            snapshot = {"seed": _label(step.before)}
            facts.append(
                _fact("ForkPrepared", who, fork={"Spawn": dispatch}, snapshot=snapshot, return_policy="Raw")
            )
        host = {"kind": "call_bound", "trajectory": who, "call_id": step.call_id, "dispatch": dispatch}
        return {"facts": facts, "host": host}

    def _result(self, step: Finished) -> Row:
        who, dispatch = step.release.trajectory, self._dispatches.pop(step.release)
        if step.failed:
            return [_fact("DispatchClosed", who, dispatch=dispatch, outcome="Failure")]
        result = _contract(step.release).result
        label = _label(result) | {"trust": _NO_RESTRICTION if result.trusted else 0}
        return [
            _fact(
                "DispatchClosed",
                who,
                dispatch=dispatch,
                outcome={"Success": {"effects": sorted(result.effects)}},
            ),
            _fact(
                "ValueAdmitted",
                who,
                value={"body": RESULT_TEXT, "label": label},
                provenance={"ToolResult": {"dispatch": dispatch}},
            ),
        ]

    def _return(self, step: Returned) -> Row:
        parent, child = step.fork.spawn.trajectory, step.fork.child
        dispatch = self._dispatches.pop(step.fork.spawn)
        closed = _fact("DispatchClosed", parent, dispatch=dispatch, outcome={"Success": {"effects": []}})
        if step.label is None:
            return [_fact("Boundary", child, kind="VoidReturn"), closed]
        answer = {"child": child, "occurrence": 0}
        value = {"body": RESULT_TEXT, "label": _label(step.label)}
        return [
            _fact("ChildReturn", child, id=answer, value=value, derivation="Raw"),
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
    if step.check.gaps:
        plan_step: Json = {"Authorize": step.policy.approver}
    elif step.check.narrowing:
        plan_step = {"Accept": _narrowing(step)}
    else:
        plan_step = {"Return": "Raw"}
    required = [{"authority": each["authority"], "covers": each["covers"]} for each in _rulings(step)]
    for number, offer in enumerate(_offers(step)):
        facts.append(
            _fact(
                "OfferOpened",
                step.trajectory,
                offer=offer,
                block=hash_of_text(f"block {step.call_id}"),
                act={"Proposals": _batch(step)},
                call=_digest(step),
                subject=_subject(step),
                plan={"id": number, "steps": [plan_step], "required": required},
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


def _remedy(step: Remedied) -> Row:
    denial = step.denial
    who, (taken, *others) = denial.trajectory, _offers(denial)
    if step.outcome == "declined":
        return [_fact("OfferDenied", who, offer=taken, authority=denial.policy.approver)]
    if step.outcome != "executed":
        return []
    return [
        _fact("OfferAccepted", who, offer=taken),
        *(_fact("OfferInvalidated", who, offer=offer) for offer in others),
        _fact(
            "CallApproved",
            who,
            offer=taken,
            call=_call(denial),
            plan=0,
            acceptance=_narrowing(denial) if denial.check.narrowing else None,
            rulings=_rulings(denial),
            output=None,
            return_policy="Raw" if denial.call.tool == story.SPAWN else None,
            basis=_BASIS,
        ),
    ]


def _decision(step: Proposed, released: list[Json]) -> list[Json]:
    advance: Json = {
        "act": {"Proposals": _batch(step)},
        "advance": {"family": False, "flows": [], "subjects": []},
    }
    if step.policy.revision is not None:
        advance["revision"] = step.policy.revision
    return [
        _fact("BasisAdvanced", step.trajectory, **advance),
        _fact(
            "ProposalBatchDecided",
            step.trajectory,
            batch=_batch(step),
            proposals=[_call(step)],
            spawn={"index": 0, "kind": "Single"} if step.call.tool == story.SPAWN else None,
            released=released,
        ),
    ]


def _call(step: Proposed) -> Json:
    annotation, answer = None, step.call.answer
    if annotator := _contract(step).annotator:
        floor: Json = {"trust_floor": 1 if answer.needs_trust else None, "audience": []}
        produced = {
            "delta": _delta(State(trusted=not answer.untrusted)),
            "emits": [],
            "requires": {"label": floor, "history": [], "attention": []},
        }
        annotation = {"annotator": annotator, "call": _digest(step), "produced": produced}
    return {"tool": step.call.tool, "arguments": step.call.arguments, "annotation": annotation}


def _rulings(denial: Proposed) -> list[Json]:
    if not denial.check.gaps:
        return []
    covers = [{"Attention": mark} for mark in _contract(denial).marks]
    reviewed = {"tool": denial.call.tool, "trajectory_label": _label(denial.before)}
    return [{"authority": denial.policy.approver, "covers": covers, "reviewed": reviewed}]


def _narrowing(step: Proposed) -> Json:
    return {"from": _label(step.before), "to": _label(step.before.met_with(_contract(step).result))}


def _label(state: State) -> Json:
    audience = [] if state.audience is None else [_clause(state.audience)]
    return {"trust": 1 if state.trusted else 0, "audience": audience}


def _delta(result: State) -> Json:
    audience = None if result.audience is None else {"Union": _clause(result.audience)}
    return {"trust": None if result.trusted else 0, "audience": audience}


def _clause(readers: frozenset[str]) -> Json:
    return {"readers": sorted(readers)} if readers else {}


def _contract(step: Proposed) -> Contract:
    assert step.contract, "only a declared tool reaches the log"
    return step.contract


def _subject(step: Proposed) -> Json:
    return {"Call": {"trajectory": step.trajectory, "batch": _batch(step), "position": 0}}


def _batch(step: Proposed) -> str:
    return hash_of_text(f"batch {step.call_id}")


def _digest(step: Proposed) -> str:
    return hashlib.sha256(f"{step.call.tool}\0{step.call.arguments}".encode()).hexdigest()


def _offers(denial: Proposed) -> list[str]:
    """Telemetry shows the first 16 of an offer's 64 digits."""
    return [offer + hash_of_text(offer)[16:] for offer in denial.check.offers]


def _fact(fact: str, trajectory: str, /, **fields: Any) -> Json:
    return {fact: {"trajectory": trajectory, **fields}}
