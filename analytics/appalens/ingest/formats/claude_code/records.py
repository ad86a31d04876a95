"""The records of a transcript, with only the fields that bear on a call. All else is skipped undecoded."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from appalens.ingest.files import limits

ABSENT = Raw(b"null")
_BUFFER_BYTES = 64 * 1024

# How a record begins. The first line of a file can be longer than the head by which it is recognised.
_RECORD_START = re.compile(r'\{"parentUuid":|\{"type":"(?:file-history-snapshot|queue-operation)"')
_CONVERSATION_TYPES = ("user", "assistant", "progress")


class Block(Struct, gc=False):
    """A call (`tool_use`), its result (`tool_result`), or prose."""

    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str | None = None
    is_error: bool | None = None
    content: Raw = ABSENT
    text: Raw = ABSENT


class Message(Struct, gc=False):
    content: list[Block] | str | None = None

    @property
    def prose(self) -> str:
        """What is said besides calls and results. JSON's escapes may be left in it."""
        if isinstance(self.content, list):
            return "".join(bytes(block.text).decode(errors="replace") for block in self.content)
        return self.content or ""


class Progress(Struct, gc=False, rename="camel"):
    agent_id: str | None = None
    message: Raw = ABSENT  # a record of that subagent
    hook_event: str | None = None


class Record(Struct, gc=False, rename="camel"):
    type: str = ""
    session_id: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None  # in place of `parent_uuid`, after a compaction
    is_sidechain: bool | None = None
    agent_id: str | None = None
    timestamp: str | None = None
    version: str | None = None
    message: Message | None = None
    tool_use_result: Raw = ABSENT
    tool_denial_kind: str | None = None
    forked_from: object = None
    attachment: Raw = ABSENT
    data: Progress | None = None
    parent_call_id: str | None = msgspec.field(default=None, name="parentToolUseID")

    @property
    def blocks(self) -> list[Block]:
        content = self.message.content if self.message else None
        return content if isinstance(content, list) else []


decode_record = msgspec.json.Decoder(Record).decode


def is_transcript(head: bytes) -> bool:
    if not any(key in head for key in (b'"sessionId"', b'"parentUuid"', b'"leafUuid"', b'"messageId"')):
        return False
    for line in head.split(b"\n", 50)[:50]:
        if _RECORD_START.match(line[:64].decode(errors="replace")):
            return True
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            record = msgspec.json.decode(line, type=dict)
            if record.get("type") in _CONVERSATION_TYPES and "sessionId" in record:
                return True
            if record.get("type") == "summary" and "leafUuid" in record:
                return True
    return False


def records_of(file: Path | bytes, unreadable: Callable[[int, bytes], None]) -> Iterator[tuple[int, Record]]:
    """Each record with the number of its line. `unreadable` is told of each line of which some is lost."""
    with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb", _BUFFER_BYTES) as lines:
        for number, line in enumerate(iter(partial(lines.readline, limits.MESSAGE_BYTES), b""), start=1):
            try:
                yield number, decode_record(line)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                records, is_whole = _salvaged(line)
                yield from ((number, record) for record in records)
                if not is_whole:
                    unreadable(number, line)


def _salvaged(line: bytes) -> tuple[list[Record], bool]:
    """The records of a line that is not one plain record, and whether they are all of it.

    Two writers can put two records on a line, or one into the middle of another. And JavaScript leaves half a
    surrogate pair where it shortens a text.
    """
    if limits.has_too_many_values(line):
        return [], False
    text = line.decode(errors="replace").strip()
    records: list[Record] = []
    is_whole, position = True, 0
    while position < len(text):
        try:
            value, end = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError):
            following = _RECORD_START.search(text, position + 1)
            is_whole, position = False, following.start() if following else len(text)
            continue
        try:
            compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            records.append(decode_record(compact.encode(errors="replace")))
        except (msgspec.DecodeError, RecursionError):
            if not isinstance(value, dict) or value.get("type") in _CONVERSATION_TYPES:
                is_whole = False
        position = len(text) - len(text[end:].lstrip())
    return records, is_whole
