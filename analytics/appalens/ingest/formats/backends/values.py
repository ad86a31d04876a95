"""Times, numbers and sizes as back ends write them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from appalens.ingest.records.model import Attributes
from appalens.ingest.records.rows import Rows

_FRACTION = re.compile(r"(?<=:\d\d)[.,](\d+)")
_ROUND_LIMITS = (100, 500, 1000, 2000, 5000, 10_000, 30_000, 50_000)
_EPOCH_NUMBER = re.compile(r"\d{9,20}(\.\d+)?")
# The least number that is taken for a time in that unit, and the nanoseconds in the unit.
_EPOCH_UNITS = ((10**17, 1), (10**14, 10**3), (10**11, 10**6), (0, 10**9))


def iso_ns(text: str, *, default_zone: tzinfo | None = None) -> int:
    """An RFC 3339 time in epoch nanoseconds. `datetime` alone would keep only microseconds."""
    moment = datetime.fromisoformat(text.strip())
    moment = moment.replace(tzinfo=moment.tzinfo or default_zone)
    if moment.tzinfo is None:
        raise ValueError("the time has no zone; export it in UTC or with its offset")
    fraction = _FRACTION.search(text)
    seconds = int(moment.replace(microsecond=0).timestamp())
    return seconds * 10**9 + (int(fraction[1][:9].ljust(9, "0")) if fraction else 0)


def epoch_ns(number: str | float) -> int:
    """A time since the epoch in nanoseconds. Its size tells the unit, for any time from 1973 on."""
    value = Decimal(str(number))
    if not 0 <= value < 2**64:
        raise ValueError("the time is out of range")
    nanoseconds_per_unit = next(size for least, size in _EPOCH_UNITS if value >= least)
    return int(value * nanoseconds_per_unit)


def time_ns(cell: str | float) -> int:
    """A time that is either a number since the epoch or RFC 3339."""
    text = str(cell).strip()
    if _EPOCH_NUMBER.fullmatch(text):
        return epoch_ns(text)
    if not re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text):
        raise ValueError("the time is missing, rounded or in a local form; export again, and do not edit it")
    return iso_ns(text)


def micros_ns(number: Any) -> int | None:
    if number is None:
        return None
    whole, fraction = divmod(float(number), 1)  # a double holds every microsecond, but not every nanosecond
    return int(whole) * 1000 + round(fraction * 1000)


def rows_in(document: Any) -> list[Any]:
    """One line of JSON Lines, all lines as `jq --slurp` leaves them, or ClickHouse's format JSON."""
    match document:
        case {"meta": list(), "data": list(rows)} | list(rows):
            return rows
    return [document]


def first_object(document: Any) -> dict[str, Any]:
    """The first object of an array, by which its format is recognised; empty for anything else."""
    items = document if isinstance(document, list) else []
    return next((item for item in items if isinstance(item, dict)), {})


def flat_attributes(values: Mapping[str, Any], prefix: str = "") -> Attributes:
    """With the names of nested objects joined by dots."""
    flat: Attributes = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= flat_attributes(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


class RowLimit(NamedTuple):
    """How many results a tool gives unless it is asked for more, and how to get them all."""

    default: int
    things: str
    fix: str

    def warn_if_reached(self, out: Rows, count: int) -> None:
        """No back end marks a result that it cut short, so a count at a usual limit is the only sign."""
        if count == self.default or count in _ROUND_LIMITS:
            out.warn(
                f"it holds exactly {count} {self.things}, so it was probably cut at that limit; {self.fix}"
            )
