"""Reads `runtime.stderr.log`: the runtime's telemetry events as lines of text, with no trace or span ids."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from appalens.errors import CutShort
from appalens.ingest.files.sources import STDERR_LOG
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.line_shapes import ShapeParser
from appalens.ingest.formats.readers import TextReader
from appalens.ingest.records.rows import MALFORMED, reason_of
from appalens.ingest.records.runtime_tables import StderrLine

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_QUOTED = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_SPAN_FIELDS = rf'\{{(?:[^"{{}}]++|{_QUOTED}|\{{[^{{}}]*+\}})*+\}}'
_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+Z"
_LEVEL = r" +(?:TRACE|DEBUG|INFO|WARN|ERROR) "
_OF_THE_RUNTIME = rf"{_LEVEL}(?:appa\.\w+[:{{.]|appa_(?:telemetry|runtime)\b)"
_OWN_LINE = re.compile(rf"^{_TIME}{_OF_THE_RUNTIME}", re.MULTILINE)
_TIME_AT_START = re.compile(rf"(?:{_COLOUR.pattern})*({_TIME})")
# The logger's target must follow the spans at once, so a value in another line cannot imitate it.
_SPANS = rf"(?:[\w.]++(?:{_SPAN_FIELDS})?:(?!:))* ?"
_AFTER_TIME = re.compile(rf"{_LEVEL}({_SPANS}appa_telemetry: .*)")
_OF_ANY_TARGET = re.compile(rf"{_LEVEL}{_SPANS}\w+(?:::\w+)*: ")
_FIELD = re.compile(rf"(?<![\w.])([\w.]++)=({_QUOTED}|\{{[^}}]*+\}}|\[[^\]]*+\]|[^ }}]*+)")
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,6})\}|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
_EPOCH = datetime.fromisoformat("1970-01-01T00:00:00Z")
_MICROSECOND = timedelta(microseconds=1)
# With its time and event, these tell one line from another.
_TELLING_FIELDS = (
    *("appa.trajectory.root", "appa.trajectory.id", "appa.tool.name", "appa.tool.call.id"),
    *("appa.external.name", "appa.offer.id", "appa.component", "appa.hook.event"),
)

_EVENTS = {
    "policy check completed": "appa.policy.decision",
    "runtime flow refused": "appa.runtime.failure",
    "remedy completed": "appa.remedy.completed",
    "external call completed": "appa.external.completed",
    "hook completed": "appa.hook.completed",
}
# The field without which a line of this event is not whole.
_LAST_FIELDS = {
    "appa.policy.decision": "appa.duration.seconds",
    "appa.runtime.failure": "appa.error.type",
    "appa.remedy.completed": "appa.outcome",
    "appa.external.completed": "appa.outcome",
    "appa.hook.completed": "appa.outcome",
}

_REMEMBERED_LINES, _LONGEST_REMEMBERED = 1024, 2048


class _Untimed(Struct, array_like=True, gc=False):
    """What a line says after its time."""

    line: StderrLine  # without `time_ns`, `identity` and `duration_s`
    telling: str  # with the time, this tells the line from any other
    duration: str | None
    units_per_second: int


class StderrLog(TextReader):
    format = "appa-stderr-log"

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        return bool(_OWN_LINE.search(_COLOUR.sub("", head))) or path.name == STDERR_LOG

    def read(self, text: TextIO) -> None:
        out, output = self.out, Output(self.out)
        self._name = output.name
        # Redaction looks at the values, so it cannot go by shapes.
        parse = self._untimed if out.rules.redacts else ShapeParser(self._untimed, _Untimed).parse
        # Most lines are of hooks, and differ from an earlier one only in their time.
        self._remembered = lru_cache(maxsize=_REMEMBERED_LINES)(parse)
        for out.line, written in enumerate(text, 1):
            if "appa_telemetry" not in written:  # lines of other targets may hold values
                continue
            try:  # as `out.record` does, which would take a tenth of the time
                if line := self._line(written):
                    output.add(line)
            except MALFORMED as error:
                out.reject(reason_of(error), out.line)
            output.flush_if_full()
        output.flush()
        self.lines = out.line or 0
        if not out.tally.handled:
            out.skip("it has no telemetry lines: the runtime is too old for them, or RUST_LOG hides them")

    def _line(self, written: str) -> StderrLine | None:
        start = _TIME_AT_START.match(written)
        if not start:
            return None
        time, rest = start[1], written[start.end() :]
        untimed = self._remembered(rest) if len(rest) <= _LONGEST_REMEMBERED else self._untimed(rest)
        if not untimed:
            return None
        time_ns = (datetime.fromisoformat(time) - _EPOCH) // _MICROSECOND * 1000
        identity = xxh3_64_intdigest(f"{time}{untimed.telling}".encode())
        duration_s = _duration(untimed.duration, untimed.units_per_second) if untimed.duration else None
        return replace(untimed.line, time_ns=time_ns, identity=identity, duration_s=duration_s)

    def _untimed(self, written: str) -> _Untimed | None:
        plain = _COLOUR.sub("", written)
        found = _AFTER_TIME.match(plain)
        if not found:
            is_an_event = " appa_telemetry: " in plain and 'appa.event.name="' in plain
            if is_an_event and re.match(_OF_THE_RUNTIME, plain) and not _OF_ANY_TARGET.match(plain):
                raise ValueError("the line is damaged")
            return None
        rest = found[1]
        fields = dict(_FIELD.findall(rest.rstrip()))
        event = fields.get("appa.event.name", "").strip('"') or _event_by_message(rest)
        if event not in _LAST_FIELDS:
            return None
        ended = written.endswith(("\n", "\r"))
        if not fields.get(_LAST_FIELDS[event]):
            if ended:
                raise ValueError(CutShort("the line is cut short"))
            return None  # still being written

        texts = {key: _unquoted(text) for key, text in fields.items()}
        if self.out.rules.redacts:
            texts = {key: text and self._name(key, text) for key, text in texts.items()}
        value = texts.get
        seconds, millis = fields.get("appa.duration.seconds"), fields.get("appa.duration.ms")
        narrowing = fields.get("appa.policy.narrowing")
        who = tuple(map(fields.get, _TELLING_FIELDS))
        line = StderrLine(
            time_ns=0,
            event=event,
            root=value("appa.trajectory.root"),
            trajectory=value("appa.trajectory.id"),
            tool=value("appa.tool.name"),
            call_id=value("appa.tool.call.id"),
            policy_id=value("appa.policy.id"),
            outcome=value("appa.outcome"),
            gaps=value("appa.policy.gaps"),
            narrowing=narrowing == "true" if narrowing else None,
            offer_ids=value("appa.offer.ids"),
            duration_s=None,
            subject=value("appa.external.name") or value("appa.offer.id"),
            role=value("appa.external.role"),
            component=value("appa.component"),
            error_type=value("appa.error.type"),
            operation=value("appa.operation"),
            hook_event=value("appa.hook.event"),
            identity=0,
            # A last line with no end may lack digits of its duration, so a later copy replaces it.
            fidelity=(2 if self.out.rules.redacts else 0) + (1 if ended else 0),
        )
        return _Untimed(line, f"{event}{who}", seconds or millis, 1 if seconds else 1000)


def _event_by_message(rest: str) -> str | None:
    return next((event for message, event in _EVENTS.items() if f"appa_telemetry: {message}" in rest), None)


def _unquoted(text: str) -> str | None:
    if text.startswith('"'):
        text = _ESCAPE.sub(_unescaped, text[1:-1])
    return text or None


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _ESCAPED.get(escape[2], escape[2])


def _duration(text: str, per_second: int) -> float | None:
    try:
        seconds = float(text) / per_second
    except ValueError:
        return None
    return seconds if 0 <= seconds <= 1e12 else None
