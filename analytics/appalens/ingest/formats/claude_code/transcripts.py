"""Reads one transcript into rows of `raw_transcript_calls`. No prompt and no result is kept."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from appalens.ingest.files import limits
from appalens.ingest.formats.claude_code.outcomes import SUCCEEDED, outcome_of
from appalens.ingest.formats.claude_code.records import (
    ABSENT,
    Block,
    Message,
    Progress,
    Record,
    decode_record,
    is_transcript,
    records_of,
)
from appalens.ingest.formats.readers import FileReader
from appalens.ingest.records import keyed
from appalens.ingest.records.model import Origin
from appalens.ingest.records.rows import BATCH_ROWS, MALFORMED, Rows
from appalens.ingest.records.runtime_tables import TranscriptCall, table_of

_HOST = "host/claude-code/"
_BASH = f"{_HOST}Bash"
_STARTS_SUBAGENT = frozenset(_HOST + name for name in ("Agent", "Task", "Workflow", "Skill"))
_FETCHES_ANSWER = frozenset(_HOST + name for name in ("TaskOutput", "AgentOutputTool"))
_FINISHED_TASK = re.compile(r"<task-notification>.{0,10}?<task-id>([\w-]+)", re.DOTALL)


class Lane(NamedTuple):
    """One agent of one session. `agent` is None for the main one."""

    session: str
    agent: str | None


@lru_cache(maxsize=4096)
def canonical_id(name: str) -> str:
    """The id under which OpenAPPA knows one of Claude Code's tools."""
    if name == "mcp__appa__execute_remedy_plan":
        return "appa/execute_remedy_plan"
    parts = re.fullmatch(r"mcp__(.+?)__(.+)", name)
    return f"mcp/{parts[1]}/{parts[2]}" if parts else _HOST + name


class ClaudeCodeTranscript(FileReader):
    format = "claude-code-transcript"

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._calls: dict[tuple[str, str], TranscriptCall] = {}  # by session and call id
        self._lanes: dict[str | None, Lane] = {}  # by the uuid of each record so far
        self._latest_ns: defaultdict[Lane, int] = defaultdict(int)
        self._last_hook: dict[str | None, str] = {}  # by call id
        # By session and task id, the call that began the task.
        self._in_background: dict[tuple[str, str], TranscriptCall] = {}
        self._fetching: dict[str, str] = {}  # by call id, the task whose answer it asks for
        self._sessions: set[str] = set()
        self._fidelity, self._needs_arguments = out.rules.arguments_fidelity, out.rules.needs_arguments

    @staticmethod
    def recognises(head: bytes, path: Path) -> bool:
        return is_transcript(head)

    def read(self, file: Path | bytes) -> None:
        if only_calls_to := self.out.context.only_calls_to:
            for tool, arguments in _calls_in(file):
                only_calls_to(tool, arguments)
            return
        lane = Lane("", None)
        for line, record in records_of(file, self._unreadable):
            self.out.line = line
            try:
                if record.is_sidechain or record.session_id != lane.session or record.agent_id != lane.agent:
                    if not record.session_id:
                        if any(block.type == "tool_use" for block in record.blocks):
                            self.out.reject("the call names no session", record.uuid)
                        continue
                    lane = self._lane_of(record, record.session_id)
                self._lanes[record.uuid or ""] = lane
                if record.message is not None:
                    self._read_message(record, record.message, lane)
                elif record.data is not None:
                    self._read_progress(record, record.data, lane)
                elif self._in_background and record.type == "attachment":
                    self._note_finished_tasks(bytes(record.attachment).decode(errors="replace"), record, lane)
            except MALFORMED:
                self.out.reject("a field has the wrong type or an unreadable value", record.uuid)
        self._emit()

    def _unreadable(self, number: int, line: bytes) -> None:
        self.out.line = number
        if line.endswith(b"\n"):
            self.out.reject("the line is not a whole record", line)
        else:
            self.out.tally.remarks.append("its last line is still being written")

    def _lane_of(self, record: Record, session: str) -> Lane:
        parent = self._lanes.get(record.parent_uuid or record.logical_parent_uuid)
        if record.uuid and session not in self._sessions:
            self._sessions.add(session)
            if parent and not record.is_sidechain:
                self._inherit(parent.session, session)
        if record.agent_id or not record.is_sidechain:
            return Lane(session, record.agent_id)
        # Early versions wrote a subagent among the main agent's records, known only by its chain of parents.
        return parent if parent and parent.agent else Lane(session, record.uuid or "subagent")

    def _inherit(self, earlier: str, session: str) -> None:
        """A session that resumes another under a new id has seen all that the other had."""
        for (of_session, call_id), call in list(self._calls.items()):
            if of_session == earlier:
                identity = _identity(session, call_id)
                self._calls[session, call_id] = replace(
                    call, identity=identity, session=session, is_inherited=True
                )
        self._latest_ns[Lane(session, None)] = self._latest_ns[Lane(earlier, None)]

    def _read_progress(self, record: Record, progress: Progress, lane: Lane) -> None:
        if progress.hook_event:
            self._last_hook[record.parent_call_id] = progress.hook_event
            return
        relayed = _relayed(record)
        if relayed is None or relayed.message is None:
            return
        starter = self._calls.get((lane.session, record.parent_call_id or ""))
        if starter and starter.tool != f"{_HOST}Workflow":  # which starts many
            starter.started_agent = progress.agent_id
        relayed.timestamp = relayed.timestamp or record.timestamp
        relayed.version, relayed.forked_from = record.version, record.forked_from
        self._read_message(relayed, relayed.message, Lane(lane.session, progress.agent_id), is_relayed=True)

    def _read_message(self, record: Record, message: Message, lane: Lane, is_relayed: bool = False) -> None:
        if isinstance(message.content, list):
            for block in message.content:
                if block.type == "tool_use":
                    self._read_call(block, record, lane, is_relayed)
                elif block.type == "tool_result" and block.tool_use_id:
                    self._read_result(block.tool_use_id, block, record, lane)
        if self._in_background and record.type == "user":
            self._note_finished_tasks(message.prose, record, lane)

    def _read_call(self, block: Block, record: Record, lane: Lane, is_relayed: bool) -> None:
        if not block.id or not block.name or len(block.id) + len(block.name) > limits.NAME_LENGTH:
            self.out.reject("a call's id or tool is missing or too long", record.uuid)
            return
        call = self._call(lane, block.id)
        if call.tool is not None:  # a history that was appended again
            return
        call.tool, call.line, call.is_relayed = canonical_id(block.name), self.out.line or 0, is_relayed
        call.time_ns = _nanoseconds(record.timestamp)
        call.order_ns = self._advance(lane, call.time_ns)
        call.is_inherited = record.forked_from is not None
        call.origin_id = self.out.origin(_origin(record.version))
        arguments = str(block.input, errors="replace")
        call.call = keyed.call(call.tool, arguments)
        if self._needs_arguments:
            call.arguments, call.arguments_redacted = self.out.rules.keep_arguments(arguments)
        if call.tool in _FETCHES_ANSWER:
            members = _members(block.input)
            self._fetching[block.id] = str(members.get("task_id") or members.get("agentId"))

    def _read_result(self, call_id: str, block: Block, record: Record, lane: Lane) -> None:
        call = self._call(lane, call_id)
        if call.outcome is not None:
            return
        met_hook = self._last_hook.pop(call_id, None) == "PreToolUse" and call.tool == _BASH
        outcome = outcome_of(block, record.tool_denial_kind, shell_met_hook=met_hook)
        call.outcome, call.refused_by = outcome
        call.ended_ns = _nanoseconds(record.timestamp)
        now_ns = self._advance(lane, call.ended_ns)
        if outcome is not SUCCEEDED:
            return
        if call.tool in _STARTS_SUBAGENT or call.tool is None:
            result = _members(record.tool_use_result)
            if isinstance(result.get("agentId"), str):
                call.started_agent = result["agentId"]
            if result.get("status") == "async_launched":
                self._in_background[lane.session, str(result.get("agentId") or result.get("taskId"))] = call
            else:
                call.answered_ns = now_ns
        elif task := self._fetching.pop(call.call_id, None):
            status = _members(record.tool_use_result).get("retrieval_status", "success")
            if status == "success":
                self._note_answer(lane, task, now_ns)

    def _note_finished_tasks(self, text: str, record: Record, lane: Lane) -> None:
        for task in _FINISHED_TASK.findall(text):
            self._note_answer(lane, task, self._advance(lane, _nanoseconds(record.timestamp)))

    def _note_answer(self, lane: Lane, task: str, now_ns: int) -> None:
        if starter := self._in_background.pop((lane.session, task), None):
            starter.answered_ns = now_ns

    def _call(self, lane: Lane, call_id: str) -> TranscriptCall:
        """The call of this id, which is added if it is new."""
        key = (lane.session, call_id)
        if key not in self._calls:
            self._calls[key] = TranscriptCall(_identity(*key), *lane, call_id, fidelity=self._fidelity)
        return self._calls[key]

    def _advance(self, lane: Lane, time_ns: int | None) -> int:
        """The latest time of this agent so far, which does not go back when a clock does."""
        if time_ns and time_ns > self._latest_ns[lane]:
            self._latest_ns[lane] = time_ns
            return time_ns
        return self._latest_ns[lane]

    def _emit(self) -> None:
        out, calls = self.out, list(self._calls.values())
        out.tally.formats.add(self.format)
        if out.rules.redacts:
            calls = [self._redacted(call) for call in calls]
        for start in range(0, len(calls), BATCH_ROWS):
            out.table(*table_of(calls[start : start + BATCH_ROWS]))

    def _redacted(self, call: TranscriptCall) -> TranscriptCall:
        """Names are hidden as OpenAPPA's records hide them, so that the two still join."""
        hide = self.out.rules.redactor.structure
        return replace(
            call,
            session=hide(call.session, "appa.trajectory.root"),
            agent=hide(call.agent, "appa.trajectory.id"),
            started_agent=hide(call.started_agent, "appa.trajectory.id"),
            call_id=hide(call.call_id, "appa.tool.call.id"),
            tool=hide(call.tool, "appa.tool.name"),
        )


def _calls_in(file: Path | bytes) -> Iterator[tuple[str, str]]:
    """The tool and the arguments of each call."""
    for _, record in records_of(file, unreadable=lambda number, line: None):
        if record.type == "user":
            continue
        try:
            blocks = (_relayed(record) or record).blocks
        except MALFORMED:
            continue
        for block in blocks:
            if block.type == "tool_use" and block.name:
                yield canonical_id(block.name), str(block.input, errors="replace")


def _relayed(record: Record) -> Record | None:
    """The subagent's record that a record of progress repeats, if it is one."""
    if record.data is None or not record.data.agent_id or record.data.message == ABSENT:
        return None
    return decode_record(record.data.message)


@lru_cache(maxsize=64)  # `Rows` knows at once an origin that is the same object as the last
def _origin(version: str | None) -> Origin:
    return Origin(
        resource={"service.name": "claude-code"} | ({"service.version": version} if version else {})
    )


def _identity(session: str, call_id: str) -> int:
    return xxh3_64_intdigest(f"{session}\0{call_id}".encode())


def _members(value: Raw) -> dict[str, Any]:
    decoded = json.loads(bytes(value).decode(errors="replace"))
    return decoded if isinstance(decoded, dict) else {}


def _nanoseconds(timestamp: str | None) -> int | None:
    """None for a time that is missing or impossible: the call itself still counts."""
    try:
        time = datetime.fromisoformat(timestamp or "")
    except ValueError:
        return None
    time_ns = round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1e6) * 1000
    return time_ns if 0 < time_ns < limits.LATEST_NS else None
