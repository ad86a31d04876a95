"""The text that the store keeps for a value, with stand-ins for names that could come from arguments."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from appalens.ingest.records.check_values import (
    Annotation,
    Audience,
    MembershipEvidence,
    Plan,
    Readers,
    RecordedLabel,
    to_text,
)

Storable = RecordedLabel | Annotation | MembershipEvidence | Plan | tuple[Plan, ...]
Naming = Callable[[str], str]  # from a reader or group to what is stored for it


def stored_text(value: Storable, name: Naming) -> str:
    if isinstance(value, RecordedLabel):
        return to_text(_label(value, name))
    if isinstance(value, Annotation):
        return to_text(_annotation(value, name))
    if isinstance(value, MembershipEvidence):
        return to_text(_evidence(value, name))
    if isinstance(value, Plan):
        return to_text(_plan(value, name))
    return to_text([_plan(plan, name) for plan in value])


def _readers(readers: Readers, name: Naming) -> Readers:
    return tuple(sorted(map(name, readers)))


def _lists(lists: Audience, name: Naming) -> Audience:
    return tuple(sorted(_readers(each, name) for each in lists))


def _label(label: RecordedLabel, name: Naming) -> RecordedLabel:
    return replace(label, audience=_lists(label.audience, name))


def _annotation(annotation: Annotation, name: Naming) -> Annotation:
    return replace(
        annotation,
        delta=_label(annotation.delta, name),
        forwards=_label(annotation.forwards, name),
        includes=_lists(annotation.includes, name),
        caps=_lists(annotation.caps, name),
    )


def _evidence(evidence: MembershipEvidence, name: Naming) -> MembershipEvidence:
    return MembershipEvidence(
        members=tuple((name(group), _readers(members, name)) for group, members in evidence.members),
        principals=tuple(
            (name(member), address and name(address)) for member, address in evidence.principals
        ),
    )


def _plan(plan: Plan, name: Naming) -> Plan:
    covers = (
        replace(need, names=_readers(need.names, name)) if need.kind == "includes" else need
        for need in plan.covers
    )
    return replace(plan, covers=tuple(covers))
