"""Labels: how they combine along a trajectory, and how they and the values that hold them are stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache

from msgspec.structs import replace

from appalens.ingest.records.check_values import (
    EVERYONE,
    LEVELS,
    Annotation,
    Audience,
    MembershipEvidence,
    Plan,
    Readers,
    RecordedLabel,
    to_text,
)


def ranked(trust: int | None, audience: Audience, chain: tuple[str, ...]) -> RecordedLabel:
    known = trust is not None and trust < len(chain)
    return RecordedLabel(trust, audience, chain[trust or 0] if known else None)


@lru_cache(maxsize=4096)
def meet(first: RecordedLabel, second: RecordedLabel) -> RecordedLabel:
    """The label of a trajectory that has read both."""
    second_is_lower = second.trust is not None and (first.trust is None or second.trust < first.trust)
    lower = second if second_is_lower else first
    return RecordedLabel(lower.trust, simplified([*first.audience, *second.audience]), lower.rank)


def simplified(lists: Iterable[Readers]) -> Audience:
    """The intersection, in which lists of plain readers are merged and a list around another is dropped."""
    distinct = {frozenset(each) for each in lists if each != EVERYONE}
    plain = {each for each in distinct if all(map(_is_plain, each))}
    kept = distinct - plain
    if plain:
        kept.add(frozenset.intersection(*plain))
    narrowest = (each for each in kept if not any(_covered(other) < _covered(each) for other in kept))
    return tuple(sorted(tuple(sorted(each)) for each in narrowest))


def _is_plain(name: str) -> bool:
    return name not in LEVELS and not name.startswith("@") and ":" not in name


def _covered(readers: frozenset[str]) -> frozenset[str]:
    return readers | {"self"} if "internal" in readers else readers


Storable = RecordedLabel | Annotation | MembershipEvidence | Plan | tuple[Plan, ...]
Naming = Callable[[str], str]  # from a reader or group to what is stored for it


def stored_text(value: Storable, name: Naming) -> str:
    """The text that the store keeps, with stand-ins for names that could come from arguments."""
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
