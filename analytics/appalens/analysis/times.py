"""Times as people type them."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from appalens.errors import UsageError

_UNITS = {
    spelling: unit
    for unit, spellings in {
        "seconds": "s sec secs second seconds",
        "minutes": "m min mins minute minutes",
        "hours": "h hr hrs hour hours",
        "days": "d day days",
        "weeks": "w wk wks week weeks",
        "months": "mo mos mon month months",
        "years": "y yr yrs year years",
    }.items()
    for spelling in spellings.split()
}
_AMOUNT = rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})(?![a-z])"
_AGO = re.compile(rf"(?:now ?- ?|-|last )?((?:{_AMOUNT} ?)+)(?:ago)?", re.IGNORECASE)
_MAX_LENGTH = 64


def parse_time(
    value: str | date | None, name: str, *, now: datetime | None = None, for_deletion: bool = False
) -> datetime | None:
    """`value` as a UTC time without a zone, as the store keeps times. `name` is the argument's.

    A time without a zone is UTC, a day is its first moment, and an age such as 7d counts back from `now`.
    With `for_deletion`, 3m is refused: someone who means months would lose everything.
    """
    if value is None:
        return None
    try:
        moment = _moment(" ".join(str(value).split()), now or datetime.now(UTC), for_deletion)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except UsageError as error:
        raise UsageError(f"{name} cannot be {value!r}: {error}") from None
    except (ValueError, ArithmeticError):
        raise UsageError(
            f"{name} cannot be {value!r}; write a time as 2026-09-21, 2026-09-21T14:30+02:00, 36h, 7d or 3mo"
        ) from None


def _moment(text: str, now: datetime, for_deletion: bool) -> datetime:
    if len(text) > _MAX_LENGTH:
        raise ValueError(text)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if named := {"now": now, "today": today, "yesterday": today - timedelta(days=1)}.get(text.lower()):
        return named
    if age := _AGO.fullmatch(text):
        amounts = re.findall(_AMOUNT, age[1], re.IGNORECASE)
        return now - sum((_length(number, unit, for_deletion) for number, unit in amounts), relativedelta())
    if text.isdecimal() and len(text) in (10, 13, 16, 19):  # since the epoch, from seconds to nanoseconds
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(text.ljust(16, "0")[:16]))
    return _calendar_time(text)


def _length(number: str, spelling: str, for_deletion: bool) -> relativedelta:
    if spelling == "M" or (spelling == "m" and for_deletion):  # Grafana writes a month as M
        raise UsageError(f"write {number}mo for months or {number}min for minutes")
    unit, amount = _UNITS[spelling.lower()], float(number)
    if unit not in ("months", "years"):
        return relativedelta() + timedelta(**{unit: amount})
    months = amount * 12 if unit == "years" else amount
    if not months.is_integer():
        raise UsageError("that is no whole number of months; write it in days")
    return relativedelta(months=int(months))


def _calendar_time(text: str) -> datetime:
    # dateutil reads UTC+2 as POSIX does, two hours west, and an offset straight after a day as a time.
    text = re.sub(r" ?(?:UTC|GMT) ?(?=[+-]\d)", "", text, flags=re.IGNORECASE)
    text = re.sub(r"^(\d{4}-\d\d-\d\d) ?(?=[+-]\d|Z$|UTC$)", r"\1T00:00", text, flags=re.IGNORECASE)
    if not re.search(r"\b\d{4}(?:\d{4})?(?!\d)", text):
        raise ValueError(text)
    day_first = [False] if re.match(r"\d{4}", text) else [False, True]
    readings = {
        parser.parse(text, default=datetime(year, 1, 1), dayfirst=first, tzinfos=_zone)
        for first in day_first
        for year in (1904, 1908)
    }
    if any(reading.year < 1970 for reading in readings):  # it named no year
        raise ValueError(text)
    if len(readings) > 1:
        raise UsageError(
            f"it could be {' or '.join(f'{day:%Y-%m-%d}' for day in sorted(readings))}; write one of those"
        )
    return readings.pop()


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise UsageError(f"{name} names no single time zone; write an offset such as +02:00, or Z")
    return offset
