"""Checks the hash chain of an audit trail, from the lines as they were written."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from appalens.ingest.formats.awp.structure import Record, count, word

ALGORITHMS = {64: "sha256", 96: "sha384", 128: "sha512"}  # by the number of hex digits
CLOSING = "workflow.complete"


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    entry: Record | None  # None if the line is not a JSON object
    hash_ok: bool


@dataclass
class Verdict:
    entries: int = 0
    valid: bool | None = True  # None where the hashes can be neither confirmed nor refuted
    first_bad_line: int | None = None
    first_bad_seq: int | None = None
    reason: str | None = None
    detail: str | None = None
    algorithm: str | None = None
    head: str | None = None
    closed: bool = False
    torn_line: int | None = None
    warnings: list[str] = field(default_factory=list)


def entry_hash(entry: Record, algorithm: str = "sha256") -> str:
    """What AWP's writer hashes is the entry's other fields, as Python's encoder sorts and spells them."""
    text = json.dumps({key: value for key, value in entry.items() if key != "hash"}, sort_keys=True)
    return hashlib.new(algorithm, text.encode()).hexdigest()


def event_key(entry: Record) -> str | None:
    """The field with the entry's type. As documented, `event_type` may be a security event's sort."""
    keys = [key for key in ("event", "type", "name", "event_type") if isinstance(entry.get(key), str)]
    if "details" in entry and "seq" in entry and "event_type" in keys and "." in entry["event_type"]:
        return "event_type"
    return next((key for key in keys if "." in entry[key]), keys[-1] if keys else None)


def event_of(entry: Record) -> str | None:
    return word(entry.get(event_key(entry) or ""))


def read_lines(text: Iterable[str]) -> Iterator[Line]:
    """The lines that are not blank."""
    for number, line in enumerate(text, 1):
        if line := line.strip(" \t\r\n\ufeff"):
            try:
                entry = json.loads(line, object_pairs_hook=_object)
                algorithm = ALGORITHMS.get(len(stated)) if (stated := hex_digest(entry.get("hash"))) else None
                yield Line(number, line, entry, bool(algorithm and entry_hash(entry, algorithm) == stated))
            except (ValueError, AttributeError, RecursionError):
                yield Line(number, line, None, False)


def _object(pairs: list[tuple[str, Any]]) -> Record:
    """The writer never repeats a key, and the hash would cover only its last value."""
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _is_torn(text: str) -> bool:
    """Whether the line is the start of an entry, as an interrupted write leaves it. An edit leaves more."""
    text = text.rstrip("\0\ufffd")
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        ends_early = error.msg.startswith("Unterminated") or re.fullmatch(r"\\?[\w.+-]*", text[error.pos :])
        return text[:1] in ("{", "") and error.msg != "Extra data" and bool(ends_early)
    except (ValueError, RecursionError):
        pass
    return False


def judge(lines: list[Line], expect_head: str | None = None) -> Verdict:
    verdict = Verdict()
    if lines and lines[-1].entry is None and _is_torn(lines[-1].text):
        verdict.torn_line, lines = lines[-1].number, lines[:-1]
        verdict.warnings.append(f"line {verdict.torn_line}, the last, is torn; the verdict covers the rest")
    entries = [line.entry for line in lines if line.entry is not None]
    verdict.entries = len(entries)
    verdict.head = hex_digest(entries[-1].get("hash")) if entries else None
    verdict.algorithm = ALGORITHMS.get(len(verdict.head or ""))
    verdict.closed = bool(entries) and event_of(entries[-1]) == CLOSING
    if not verdict.closed:
        verdict.warnings.append(f"no closing entry ({CLOSING}): the run did not end, or the tail was cut")

    recomputes = any(line.hash_ok for line in lines)
    chained = any("prev_hash" in entry for entry in entries)
    if faults := list(_faults(lines, recomputes, chained)):
        _blame(verdict, faults)
    elif expect_head and expect_head != verdict.head:
        verdict.valid, verdict.reason = False, "head"
        earlier = [line.number for line in lines if line.entry and line.entry.get("hash") == expect_head]
        verdict.detail = (
            f"the expected head is on line {earlier[0]}: entries were added since"
            if earlier
            else "the expected head is not in the file: the tail was cut or the chain rewritten"
        )
    elif entries and not chained:
        verdict.valid, verdict.reason = None, "no chain"
        verdict.detail = "the entries are not linked, so nothing can be checked"
    elif entries and not recomputes:
        verdict.valid, verdict.reason = None, "unknown scheme"
        verdict.detail = "the links hold, but no entry's hash can be recomputed"
    return verdict


_RESTART = "link (writer restarted)"
_DETAILS = {
    "hash": "the entry differs from what was hashed",
    "link": "the entry does not follow the one before: entries were removed, added or moved",
    "unreadable line": "the line is not a JSON object, or repeats a key",
    _RESTART: "a second writer began a new chain here; each chain holds by itself",
}


def _faults(lines: list[Line], recomputes: bool, chained: bool) -> Iterator[tuple[Line, str]]:
    """Each line that fails, with the check it fails. The link is checked before the hash."""
    previous: Record | None = None
    for line in lines:
        if line.entry is None:
            yield line, "unreadable line"
            continue
        link = line.entry.get("prev_hash")
        starts = _is_zero(link) or (not recomputes and not link)
        if previous is None:  # another scheme may start from any constant, but not from a digest
            linked = starts or not (recomputes or len(hex_digest(link) or "") in ALGORITHMS)
        else:
            linked = bool(link) and link == previous.get("hash")
        hashed = line.hash_ok or not recomputes
        if chained and not linked:
            yield line, _RESTART if starts and hashed and line.entry.get("seq", 1) == 1 else "link"
        elif not hashed:
            yield line, "hash"
        previous = line.entry


def _blame(verdict: Verdict, faults: list[tuple[Line, str]]) -> None:
    line, reason = faults[0]
    verdict.valid, verdict.first_bad_line = False, line.number
    verdict.first_bad_seq = count((line.entry or {}).get("seq"))
    verdict.reason, verdict.detail = reason, _DETAILS[reason]
    later = next((fault for fault in faults if fault[1] != _RESTART), None)
    if reason == _RESTART and later:  # a restart must not excuse an edit further down
        verdict.reason = "link"
        verdict.detail = f"a new chain begins here, and on line {later[0].number} {_DETAILS[later[1]]}"


def hex_digest(value: Any) -> str | None:
    return value if isinstance(value, str) and re.fullmatch("[0-9a-fA-F]{32,128}", value) else None


def _is_zero(link: Any) -> bool:
    return isinstance(link, str) and len(link) in ALGORITHMS and not link.strip("0")
