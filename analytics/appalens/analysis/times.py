"""Times as people type them."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

from appalens.errors import UsageError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
# A lone M is left out: it is a month in Grafana and a minute elsewhere.
_AMOUNT = (
    r"(\d+(?:\.\d+)?) ?(s|sec|second|(?-i:m)|min|minute|h|hr|hour|d|day|w|week)(?:(?<=\w\w\w)s|(?<=hr)s)?"
)
_AGO = re.compile(rf"(?:now ?- ?|-|last )?((?:{_AMOUNT} ?)+)(?:ago)?", re.IGNORECASE)
_MAX_LENGTH = 64


def parse_time(value: str | date | None, name: str, *, now: datetime | None = None) -> datetime | None:
    """`value` as a UTC time without a zone, as the store keeps times. `name` is the argument's.

    A time without a zone is UTC, a day is its first moment, and an age such as 7d counts back from `now`.
    """
    if value is None:
        return None
    try:
        moment = _moment(" ".join(str(value).split()), now or datetime.now(UTC))
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except UsageError as error:
        raise UsageError(f"{name} cannot be {value!r}: {error}") from None
    except (ValueError, ArithmeticError):
        raise UsageError(
            f"{name} cannot be {value!r}; write a time as 2026-09-21, 2026-09-21T14:30+02:00, 36h or 7d"
        ) from None


def _moment(text: str, now: datetime) -> datetime:
    if len(text) > _MAX_LENGTH:
        raise ValueError(text)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if named := {"now": now, "today": today, "yesterday": today - timedelta(days=1)}.get(text.lower()):
        return named
    if age := _AGO.fullmatch(text):
        amounts = re.findall(rf"{_AMOUNT}(?![a-z])", age[1], re.IGNORECASE)
        return now - timedelta(seconds=sum(float(n) * _SECONDS[unit[0].lower()] for n, unit in amounts))
    if text.isdecimal() and len(text) in (10, 13, 16, 19):  # since the epoch, from seconds to nanoseconds
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(text.ljust(16, "0")[:16]))
    return _calendar_time(text)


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
