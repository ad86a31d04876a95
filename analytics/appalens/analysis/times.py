"""Times as people type them."""

from __future__ import annotations

from datetime import UTC, date, datetime

from appalens.errors import UsageError


def parse_time(value: str | date | None, name: str) -> datetime | None:
    """`value` as a UTC time without a zone, as the store keeps times. `name` is the argument's."""
    if value is None:
        return None
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise UsageError(f"{name} cannot be {value!r}; write a time as 2026-09-21 or 7d") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
