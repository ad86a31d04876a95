"""Reads what only protocol messages hold: token usage, cost, why the agent stopped, and a call's input."""

from __future__ import annotations

import re
import shlex
from typing import Any, NamedTuple

from appalens.ingest.files import json_text
from appalens.ingest.records.model import Attributes, Log, text_of

# The names that agents give each count, in lower case and without underscores. ACP's own comes first.
_TOKEN_NAMES = {
    "input_tokens": ("inputtokens", "prompttokens"),
    "output_tokens": ("outputtokens", "completiontokens"),
    "thought_tokens": ("thoughttokens", "thoughtstokens", "reasoningoutputtokens", "reasoningtokens"),
    "cached_read_tokens": ("cachedreadtokens", "cachedinputtokens", "cachedtokens", "cachereadinputtokens"),
    "cached_write_tokens": ("cachedwritetokens", "cachewriteinputtokens", "cachecreationinputtokens"),
    "total_tokens": ("totaltokens",),
}
_SHELL = re.compile(r"(.*/)?(ba|da|z)?sh -l?c")


class PlacedLog(Log, kw_only=True):
    """A log with the turn that its place in the file assigns it to. That is no part of its identity."""

    turn_id: str | None = None


class _Start(NamedTuple):
    turn_id: str | None
    session_id: Any
    time_ns: int


class Turns:
    """Follows one log file, which is one process, to tell which turn a protocol message belongs to."""

    def __init__(self) -> None:
        self._current: _Start | None = None
        self._by_request: dict[str | None, _Start | None] = {}
        self._running: dict[str | None, str | None] = {}  # the turn of each session that is in one

    def place(self, log: Log) -> str | None:
        method, request = log.attributes.get("acp.protocol.method"), log.attributes.get("acp.protocol.id")
        session = log.attributes.get("acp.session.id")
        if log.event_name == "acp.turn.started":
            self._current = _Start(text_of(log.attributes.get("acp.turn.id")), session, log.time_ns or 0)
            self._running[text_of(session)] = self._current.turn_id
        elif "acp.turn.outcome" in log.attributes:
            if self._running.get(text_of(session)) == text_of(log.attributes.get("acp.turn.id")):
                self._running.pop(text_of(session), None)
        elif method == "initialize":  # the next process, where files were joined
            self._current, self._by_request = None, {}
        elif method == "session/prompt":
            self._by_request[text_of(request)] = self._current
        # The reply to a prompt that timed out can arrive during the next turn.
        turn = self._by_request.get(text_of(request), self._current)
        # In a file that was sorted or merged, the place proves nothing. The model then goes by ids and times.
        if not turn or turn.time_ns > (log.time_ns or 0):
            return None
        candidates = set(self._running) if session is None else {text_of(session)}
        return turn.turn_id if candidates <= {text_of(turn.session_id)} else None


def inbound_message(log: Log) -> Any:
    """The JSON-RPC message that the agent sent, or None."""
    if log.attributes.get("acp.protocol.direction") != "inbound":
        return None
    return json_text.held_in(log.body)  # the runtime's captureContent may leave it out or cut it short


def reported(message: Any, log: Log) -> Attributes:
    """The figures in a message from the agent, under the names that a turn's span gives them."""
    facts: Attributes = {}
    match message:
        # The draft of the protocol's version 2 ends a turn with an update, not with the prompt's reply.
        case {"result": dict(end)} | {"params": {"update": {"sessionUpdate": "state_update"} as end}}:
            facts = _end_of_turn(end)
        case {"params": {"update": {"sessionUpdate": "usage_update"} as update}}:
            facts = _context_and_cost(update)
        case {"params": {"update": {"_meta": {"usage": usage}}}} if counts := _tokens(usage):
            facts = _usage(counts) | {"acp.usage.per_model_call": "true"}
    if facts and isinstance(log, PlacedLog) and log.turn_id:
        facts["acp.turn.id"] = log.turn_id
    return facts


def tool_call_in(message: Any) -> dict[str, Any]:
    """The call that a message announces, updates or asks permission for. Empty if there is none."""
    match message:
        case {"params": {"toolCall": dict(call)} | {"update": dict(call)}} if "toolCallId" in call:
            return call
    return {}


def asked_for(raw_input: Any) -> str | None:
    """The command, path or URL in a call's raw input, if it has one. A span holds it as JSON text."""
    if isinstance(raw_input, str):
        raw_input = json_text.held_in(raw_input)
    match raw_input:
        case {"command": str(program), "args": list(arguments)}:
            return " ".join([program, *(shlex.quote(str(argument)) for argument in arguments)])
        case {"command": list(words)} | {"cmd": list(words)}:
            words = [str(word) for word in words]
            return (
                words[2] if len(words) == 3 and _SHELL.fullmatch(" ".join(words[:2])) else shlex.join(words)
            )
        case {"command": str(text)} | {"cmd": str(text)} if "path" not in raw_input:  # else an editor's verb
            return text
        case {"file_path": str(text)} | {"filePath": str(text)} | {"path": str(text)} | {"url": str(text)}:
            return text
    return None


def _end_of_turn(end: dict[Any, Any]) -> Attributes:
    facts = _usage(_tokens(end.get("usage")) or _tokens(end.get("_meta")))
    reason = end.get("stopReason")
    if isinstance(reason, str) and re.fullmatch(r"[a-z_]{1,32}", reason):
        facts["acp.turn.stop_reason"] = reason
    return facts


def _tokens(value: Any) -> dict[str, float]:
    """The token counts in `value`, at any depth. A list has those of several models, which are added up."""
    if isinstance(value, list):
        per_model = [_tokens(item) for item in value]
        given = [name for name in _TOKEN_NAMES if any(name in counts for counts in per_model)]
        return {name: sum(counts.get(name, 0) for counts in per_model) for name in given}
    if not isinstance(value, dict):
        return {}
    numbers = {key.replace("_", "").lower(): n for key, n in value.items() if type(n) in (int, float)}
    counts = {name: numbers[key] for name, keys in _TOKEN_NAMES.items() for key in keys if key in numbers}
    if not counts:
        totals_first = sorted(value.values(), key=lambda item: isinstance(item, list))
        return next(filter(None, map(_tokens, totals_first)), {})
    if "input_tokens" in counts and "output_tokens" in counts:
        counts.setdefault("total_tokens", counts["input_tokens"] + counts["output_tokens"])
    return counts


def _context_and_cost(update: dict[Any, Any]) -> Attributes:
    facts = _usage({"context_used_tokens": update.get("used"), "context_window_tokens": update.get("size")})
    match update.get("cost"):
        case {"amount": amount, "currency": str(currency)} if currency.upper() == "USD":
            facts |= _usage({"cost_usd": amount})
        case {"amount": amount, "currency": str(currency)} if re.fullmatch("[A-Za-z]{3}", currency):
            facts |= _usage({"cost": amount}) | {"acp.usage.cost_currency": currency.upper()}
    return facts


def _usage(figures: dict[str, Any]) -> Attributes:
    return {f"acp.usage.{name}": text_of(n) for name, n in figures.items() if type(n) in (int, float)}
