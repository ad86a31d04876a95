"""How values read to a person, and how they are written for a program. Nothing here escapes text."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec
import polars as pl

from appalens.questions.units import Unit, unit_of

MISSING = "–"

_POLICY_HASH = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{52}\b")
# A unit, its length in seconds, and the first amount that reads better in the next unit.
_UNITS = (("µs", 1e-6, 999.5), ("ms", 1e-3, 999.5), ("s", 1, 120), ("min", 60, 120), ("h", 3600, 48))
_JSON = msgspec.json.Encoder(decimal_format="number")  # writes NaN and infinities as null


def number(value: float | Decimal | None, *, digits: int = 4) -> str:
    """With thousands separators; a fraction is rounded to `digits` significant digits."""
    if value is None:
        return MISSING
    if isinstance(value, int | Decimal):
        return f"{value:,}"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def percent(share: float | None) -> str:
    """A percentage to one decimal, or to more if it would otherwise round to 0% or 100%."""
    if share is None:
        return MISSING
    decimals = 1
    while decimals < 6 and abs(share) not in (0, 1) and round(abs(share) * 100, decimals) in (0, 100):
        decimals += 1
    return f"{share:,.{decimals}%}"


def duration(seconds: float | None) -> str:
    """To three significant digits, in the unit that suits it."""
    if seconds is None:
        return MISSING
    seconds = float(seconds)
    if seconds == 0 or not math.isfinite(seconds):
        return f"{seconds:g} s"
    for unit, length, limit in _UNITS:
        if abs(seconds) / length < limit:
            return f"{number(seconds / length, digits=3)} {unit}"
    return f"{number(seconds / 86400, digits=3)} d"


def dollars(amount: float | None) -> str:
    """To the cent or, below ten cents, to two significant digits."""
    if amount is None:
        return MISSING
    size = abs(float(amount))
    decimals = 1 - math.floor(math.log10(size)) if 0 < size < 0.1 else 2
    return f"{'-' if amount < 0 else ''}${size:,.{decimals}f}"


def short_policy(text: str) -> str:
    """`text` with each 64-digit policy id cut to its first 12 digits, which `--policy` accepts."""
    return _POLICY_HASH.sub(r"\1", text)


def display(value: Any) -> str:
    """Any value of a frame, going by its type alone."""
    match value:
        case str():
            return value
        case None:
            return MISSING
        case bool():
            return "yes" if value else "no"
        case int() | float() | Decimal():
            return number(value)
        case datetime():
            return _utc(value).isoformat(" ", "seconds")
        case timedelta():
            return duration(value.total_seconds())
        case list():
            return ", ".join(
                f"[{display(item)}]" if isinstance(item, list) else display(item) for item in value
            )
        case dict():
            return to_json(value)
    return str(plain(value))


def formatter(column: str, *, has_unit: bool = True) -> Callable[[Any], str]:
    """The function that displays the values of a column, in the unit of its name or else as they are."""
    match unit_of(column) if has_unit else Unit.LABEL:
        case Unit.SHARE:
            return _numbers_as(percent)
        case Unit.SECONDS:
            return _numbers_as(duration)
        case Unit.DOLLARS:
            return _numbers_as(dollars)
        case Unit.LABEL:
            return _numbers_as(str)
        case Unit.POLICY:
            return lambda value: short_policy(display(value))
        case Unit.PLAIN:
            return display


def is_numeric(column: pl.Series) -> bool:
    """Whether a column is aligned to the right."""
    return column.dtype.is_numeric() or column.dtype == pl.Duration


def plain(value: Any) -> Any:
    """`value` in JSON's types, unrounded: times in ISO 8601 UTC, durations in seconds, bytes in hex."""
    match value:
        case str() | int() | float() | Decimal() | None:
            return value
        case datetime():
            return f"{_utc(value).isoformat()}Z"
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return value.hex()
        case list() | tuple():
            return [plain(item) for item in value]
        case dict():
            return {str(plain(key)): plain(item) for key, item in value.items()}
    return str(value)


def to_json(value: Any) -> str:
    """`value` as compact, valid JSON."""
    return _JSON.encode(plain(value)).decode()


def _numbers_as(show: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda value: show(value) if type(value) in (int, float, Decimal) else display(value)


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
