"""Shortens names to fit a chart, and keeps the part in which they differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from appalens.report.labels import clipped


def shortened(names: Iterable[str], length: int) -> dict[str, str]:
    """Each name within `length` characters."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[clipped(name, length)].append(name)
    short = {}
    for usual, group in alike.items():
        for name in group:
            others = [other for other in group if other != name]
            if others and len(name) > length:
                parting = max(_first_difference(name, other) for other in others)
                short[name] = _around(name, parting, length)
            else:
                short[name] = usual
    return short


def _first_difference(one: str, other: str) -> int:
    differences = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(one), len(other)))


def _around(name: str, position: int, length: int) -> str:
    """The beginning and the end of `name`, and what lies around `position`."""
    edge = length // 4
    middle = length - 2 * edge - 2
    start = max(edge, min(position - middle // 2, len(name) - edge - middle))
    return f"{name[:edge]}…{name[start : start + middle]}…{name[-edge:]}"
