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
    Need,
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
    return to_text(_renamed(value, name))


def _renamed(value: Storable | Need, name: Naming) -> object:
    def readers(names: Readers) -> Readers:
        return tuple(sorted(map(name, names)))

    def lists(audience: Audience) -> Audience:
        return tuple(sorted(map(readers, audience)))

    match value:
        case RecordedLabel():
            return replace(value, audience=lists(value.audience))
        case Annotation():
            labels = {"delta": _renamed(value.delta, name), "forwards": _renamed(value.forwards, name)}
            return replace(value, **labels, includes=lists(value.includes), caps=lists(value.caps))
        case MembershipEvidence():
            return MembershipEvidence(
                tuple((name(group), readers(members)) for group, members in value.members),
                tuple((name(member), address and name(address)) for member, address in value.principals),
            )
        case Plan():
            return replace(value, covers=tuple(_renamed(need, name) for need in value.covers))
        case Need():
            return replace(value, names=readers(value.names)) if value.kind == "includes" else value
    return [_renamed(plan, name) for plan in value]
