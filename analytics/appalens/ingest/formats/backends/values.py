"""Times, numbers and sizes as back ends write them."""

from __future__ import annotations

import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from appalens.ingest.records.rows import Rows

_FRACTION = re.compile(r"(?<=:\d\d)[.,](\d+)")
_ROUND_LIMITS = (100, 500, 1000, 2000, 5000, 10_000)


def iso_ns(text: str) -> int:
    """An RFC 3339 time in epoch nanoseconds. `datetime` alone would keep only microseconds."""
    moment = datetime.fromisoformat(text.strip())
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
    return int(value * next((10**n for n in (9, 6, 3) if value < 10 ** (20 - n)), 1))


def micros_ns(number: Any) -> int | None:
    if number is None:
        return None
    whole, fraction = divmod(float(number), 1)  # a double holds every microsecond, but not every nanosecond
    return int(whole) * 1000 + round(fraction * 1000)


def first_object(document: Any) -> dict[str, Any]:
    """The first object of an array, by which its format is recognised; empty for anything else."""
    items = document if isinstance(document, list) else []
    return next((item for item in items if isinstance(item, dict)), {})


def warn_if_cut(out: Rows, count: int, things: str, fix: str, *, default: int) -> None:
    """No back end marks a result that it cut short, so a count that equals a usual limit is the only sign."""
    if count == default or count in _ROUND_LIMITS:
        out.warn(f"it holds exactly {count} {things}, so it was probably cut at that limit; {fix}")
