"""Puts the codes with which a producer records its failures into words."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from appalens.english import counted

_MOST_REASONS = 3


class Reason(NamedTuple):
    words: str  # a clause that can follow "In 3 runs,"
    next_step: str


def unknown_reason(code: str | None, next_step: str) -> Reason:
    """A code that appalens does not know is quoted as it was recorded."""
    return Reason(f"the record says only “{code}”" if code else "no reason is recorded", next_step)


def commonest(counts: Counter[Reason]) -> Reason:
    return _ranked(counts)[0]


def in_words(counts: Counter[Reason], noun: str) -> str:
    """One sentence for each of the commonest reasons. `noun` is what was counted, such as "turn"."""
    ranked = _ranked(counts)
    sentences = [f"In {counted(counts[each], noun)}, {each.words}." for each in ranked[:_MOST_REASONS]]
    if others := sum(counts[each] for each in ranked[_MOST_REASONS:]):
        sentences.append(f"Other reasons account for {counted(others, noun)}.")
    return " ".join(sentences)


def _ranked(counts: Counter[Reason]) -> list[Reason]:
    """Equal counts go by their words, so that the order of the records does not matter."""
    return sorted(counts, key=lambda reason: (-counts[reason], reason))
