"""Checks the hash chain of an audit trail, from the lines as they were written."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from appalens.ingest.formats.awp.structure import Record, count, word

ALGORITHMS = {64: "sha256", 96: "sha384", 128: "sha512"}  # by the number of hex digits
CLOSING = "workflow.complete"


@dataclass(frozen=True)
class AuditLine:
    number: int
    text: str
    entry: Record | None  # None if the line is not a JSON object
    hash_ok: bool


@dataclass
class ChainVerdict:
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


def read_lines(text: Iterable[str]) -> Iterator[AuditLine]:
    """The lines that are not blank."""
    for number, line in enumerate(text, 1):
        if line := line.strip(" \t\r\n"):
            try:
                entry = json.loads(line, object_pairs_hook=_object)
                yield AuditLine(number, line, entry, _hash_holds(entry))
            except (ValueError, AttributeError, RecursionError):
                yield AuditLine(number, line, None, False)


def _hash_holds(entry: Record) -> bool:
    stated = hex_digest(entry.get("hash"))
    if stated is None or len(stated) not in ALGORITHMS:
        return False
    return entry_hash(entry, ALGORITHMS[len(stated)]) == stated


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


def judge(lines: list[AuditLine], expect_head: str | None = None) -> ChainVerdict:
    verdict = ChainVerdict()
    if lines and lines[-1].entry is None and _is_torn(lines[-1].text):
        verdict.torn_line = lines[-1].number
        verdict.warnings.append(f"line {verdict.torn_line}, the last, is torn; the verdict covers the rest")
        lines = lines[:-1]
    entries = [line.entry for line in lines if line.entry is not None]
    verdict.entries = len(entries)
    if entries:
        verdict.head = hex_digest(entries[-1].get("hash"))
        verdict.algorithm = ALGORITHMS.get(len(verdict.head or ""))
        verdict.closed = event_of(entries[-1]) == CLOSING
    if not verdict.closed:
        verdict.warnings.append(f"no closing entry ({CLOSING}): the run did not end, or the tail was cut")

    recomputes = any(line.hash_ok for line in lines)
    chained = any("prev_hash" in entry for entry in entries)
    if faults := list(_faults(lines, recomputes, chained)):
        _blame(verdict, faults)
    elif entries and not chained:
        verdict.valid, verdict.reason = None, "no chain"
        verdict.detail = "the entries are not linked, so nothing can be checked"
    elif entries and not recomputes:
        verdict.valid, verdict.reason = None, "unknown scheme"
        verdict.detail = (
            "the links hold, but no entry's hash can be recomputed: "
            "another writer made them, or every entry was edited"
        )
    if expect_head and not faults:
        _confirm_head(verdict, lines, expect_head)
    return verdict


def _confirm_head(verdict: ChainVerdict, lines: list[AuditLine], expected: str) -> None:
    """The expected head proves a trail only if every entry's hash is recomputed and leads up to it."""
    if verdict.head != expected:
        verdict.valid, verdict.reason = False, "head"
        earlier = [line.number for line in lines if line.entry and line.entry.get("hash") == expected]
        if earlier:
            verdict.detail = f"the expected head is on line {earlier[0]}: entries were added since"
        else:
            verdict.detail = "the expected head is not in the file: the tail was cut or the chain rewritten"
    elif verdict.valid is None:
        verdict.valid, verdict.reason = False, "head unconfirmed"
        verdict.detail = f"the last entry states the expected head, which proves nothing: {verdict.detail}"


class _Check(StrEnum):
    HASH = "hash"
    LINK = "link"
    UNREADABLE = "unreadable line"
    RESTART = "link (writer restarted)"


_DETAILS = {
    _Check.HASH: "the entry differs from what was hashed",
    _Check.LINK: "the entry does not follow the one before: entries were removed, added or moved",
    _Check.UNREADABLE: "the line is not a JSON object, or repeats a key",
    _Check.RESTART: "a second writer began a new chain here; each chain holds by itself",
}


class _ChainFault(NamedTuple):
    line: AuditLine
    failed: _Check


def _faults(lines: list[AuditLine], recomputes: bool, chained: bool) -> Iterator[_ChainFault]:
    """Each line that fails, with the check it fails. The link is checked before the hash."""
    previous: Record | None = None
    for line in lines:
        if line.entry is None:
            yield _ChainFault(line, _Check.UNREADABLE)
            continue
        link = line.entry.get("prev_hash")
        begins_chain = _is_zero(link) or (not recomputes and not link)
        if previous is not None:
            linked = bool(link) and link == previous.get("hash")
        elif recomputes:
            linked = begins_chain
        else:  # another scheme may start from any constant, but not from a digest
            linked = begins_chain or len(hex_digest(link) or "") not in ALGORITHMS
        hash_fails = recomputes and not line.hash_ok
        if chained and not linked:
            is_restart = begins_chain and not hash_fails and line.entry.get("seq", 1) == 1
            yield _ChainFault(line, _Check.RESTART if is_restart else _Check.LINK)
        elif hash_fails:
            yield _ChainFault(line, _Check.HASH)
        previous = line.entry


def _blame(verdict: ChainVerdict, faults: list[_ChainFault]) -> None:
    first = faults[0]
    verdict.valid, verdict.first_bad_line = False, first.line.number
    verdict.first_bad_seq = count((first.line.entry or {}).get("seq"))
    verdict.reason, verdict.detail = first.failed.value, _DETAILS[first.failed]
    edit = next((fault for fault in faults if fault.failed is not _Check.RESTART), None)
    if first.failed is _Check.RESTART and edit:  # a restart must not excuse an edit further down
        verdict.reason = _Check.LINK.value
        verdict.detail = f"a new chain begins here, and on line {edit.line.number} {_DETAILS[edit.failed]}"


def hex_digest(value: Any) -> str | None:
    return value if isinstance(value, str) and re.fullmatch("[0-9a-fA-F]{32,128}", value) else None


def _is_zero(link: Any) -> bool:
    return isinstance(link, str) and len(link) in ALGORITHMS and not link.strip("0")
