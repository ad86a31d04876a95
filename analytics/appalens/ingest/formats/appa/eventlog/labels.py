"""As much of the label lattice as it takes to follow a trajectory through the log."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from appalens.ingest.records.check_values import EVERYONE, LEVELS, Audience, Readers, RecordedLabel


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
