"""Splits a record into structure, which is always stored, and content, which is stored on request.

Only what a shape lists counts as structure, and only if its value is of the listed sort. So a field that
AWP adds, or free text where a number was expected, is content.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

Record = dict[str, Any]
Sort = Callable[[Any], Any]  # gives the part of a value that is structure, or None
Shape = dict[str, Sort | tuple[str, Sort]]  # field: its sort, or (the name it is stored under, its sort)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_CUT_LENGTH = 200  # of an error in events.jsonl
# The workflow's directory follows this, and may have a quote in its name.
_REFUSED_PATH = re.compile(r"path '.*' is (outside the workflow directory|forbidden)", re.DOTALL)

# Tried in order on an error's text, in which quoted parts, such as paths, have been blanked.
_FAILURES = {
    "unknown_tool": r"^unknown tool",
    "bad_arguments": r"^invalid arguments",
    "not_found": r"^(\w+ ){0,2}not found",
    "denied": r"outside the workflow directory|is forbidden|^(denied|forbidden|refused|access.denied)\b",
    "rate_limited": r"^rate.limit",
    "circuit_breaker": r"^circuit.breaker",
    "http_error": r"^(client|server) error",
    "timeout": r"timed out|timeout",
}


def name(value: Any) -> str | None:
    """An id, or the name of a tool, worker or model."""
    if type(value) not in (str, int):
        return None
    return str(value) or None


def word(value: Any) -> str | None:
    """A value from a vocabulary, known to us or not, as opposed to a sentence."""
    return value if isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w.]{0,63}", value, re.A) else None


def code(value: Any) -> str | None:
    """The code in a reason: all of `budget_exhausted`, the start of `error: ...` or `max_runs reached`."""
    found = isinstance(value, str) and re.match(r"[a-z]+(_[a-z]+)*\Z|error(?=:)|max(_[a-z]+)+(?= )", value)
    return found[0] if found else None


def number(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) < 2**53 and math.isfinite(value) else None


def count(value: Any) -> int | None:
    """A whole number, which AWP sometimes writes as text. It writes -1 for unknown."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}", value):
        return int(value)
    return int(value) if number(value) is not None and value >= 0 else None


def length(value: Any) -> int | None:
    return len(value) if isinstance(value, list) else count(value)


def flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def failure(value: Any) -> str | None:
    """The class of an error, from its text."""
    if not value:
        return None
    text = str(value)[:2000].lower()
    if _REFUSED_PATH.match(text):
        return "denied"
    if len(text) >= _CUT_LENGTH and text.startswith("path '") and not re.search(r"' .{40}", text):
        return "cut_short"  # the path took up the room for what was wrong with it
    text = re.sub(r"'.*'", "''", text)
    return next((kind for kind, pattern in _FAILURES.items() if re.search(pattern, text)), "other")


def nanoseconds(value: Any) -> int | None:
    """Epoch nanoseconds from ISO 8601, which is UTC where it has no zone, or from epoch seconds."""
    if value is None:
        return None
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else _EPOCH + timedelta(0, value)
    except (ValueError, TypeError, OverflowError):
        raise ValueError("a timestamp is not ISO 8601") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000


def opened(record: Record, container: str) -> Record:
    """`record` with the fields of the object `container` in place of that object. Its own fields prevail."""
    if not isinstance(inner := record.get(container), dict):
        return record
    outer = {key: value for key, value in record.items() if key != container}
    return {f"{container}.{k}" if k in outer else k: v for k, v in inner.items()} | outer


def split(record: Record, shape: Shape) -> tuple[Record, Record]:
    """The structure of `record` and its content. A dot in a shape's field may reach into an object."""
    data: Record = {}
    content = {key: value for key, value in record.items() if value not in (None, "", [], {})}
    for field, rule in shape.items():
        stored, sort = rule if isinstance(rule, tuple) else (field, rule)
        value = _reach(record, field)
        if (kept := sort(value)) is not None:
            data.setdefault(stored, kept)
            if kept == value or sort is count:
                content.pop(field, None)
    return data, content


def _reach(record: Any, field: str) -> Any:
    if not isinstance(record, dict):
        return None
    outer, dot, inner = field.partition(".")
    return record.get(field) if field in record or not dot else _reach(record.get(outer), inner)
