"""Which findings come first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from appalens.report.review.model import SEVERITIES, Finding, Kind

TOP, MOST_LISTED = 5, 30
# How many of one kind go before the other kinds have had their turn.
MOST_IN_TOP, MOST_SECURITY_IN_TOP, MOST_IN_LIST = 2, 3, 8


class Ranked(NamedTuple):
    top: list[Finding]
    more: list[Finding]
    unlisted: list[Finding]
    set_aside: list[Finding]


def rank(findings: Sequence[Finding]) -> Ranked:
    """The top holds nothing minor, gone or decided, and never passes over a finding for a less severe one.

    Among equally severe findings, neither security nor one kind crowds out the rest.
    """
    set_aside = sorted((each for each in findings if each.is_set_aside), key=gravity)
    ordered = sorted((each for each in findings if not each.is_set_aside), key=gravity)
    place_in_kind = _places_in_kind(ordered)
    pressing = [each for each in ordered if each.severity != "low" and each.status == "open"]
    first_of_security = [each for each in pressing if each.kind.is_security and place_in_kind[each.id] == 1]
    others = [each for each in pressing if not each.kind.is_security]
    varied = [each for each in pressing if place_in_kind[each.id] <= _most_in_top(each.kind)]
    candidates = [*first_of_security[: TOP - 1], *others[:1], *varied, *pressing]
    top, _ = _first(TOP, sorted(candidates, key=lambda each: SEVERITIES.index(each.severity)))
    in_top = {each.id for each in top}
    rest = [each for each in ordered if each.id not in in_top]
    grave = [each for each in rest if each.kind.is_security and each.severity == "high"]
    varied = [each for each in rest if place_in_kind[each.id] <= MOST_IN_LIST]
    more, unlisted = _first(MOST_LISTED, [*grave, *varied, *rest])
    return Ranked(top, more, unlisted, set_aside)


def _most_in_top(kind: Kind) -> int:
    return MOST_SECURITY_IN_TOP if kind.is_security else MOST_IN_TOP


def gravity(finding: Finding) -> tuple[bool, int, bool, int, int, int, str]:
    """Sorts the gravest first. Among equally severe findings, what is new, worse or back goes first."""
    return (
        finding.status == "gone",
        SEVERITIES.index(finding.severity),
        not finding.is_news,
        finding.kind.rank,
        -(finding.size.conversations or 0),
        -(finding.size.cases or 0),
        finding.id,
    )


def _first(count: int, candidates: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The first `count` distinct candidates and the others, each with the gravest first."""
    distinct = list({each.id: each for each in candidates}.values())
    return sorted(distinct[:count], key=gravity), sorted(distinct[count:], key=gravity)


def _places_in_kind(ordered: list[Finding]) -> dict[str, int]:
    counts = Counter[tuple[str, str]]()
    places = {}
    for each in ordered:
        counts[each.kind.name, each.status] += 1
        places[each.id] = counts[each.kind.name, each.status]
    return places
