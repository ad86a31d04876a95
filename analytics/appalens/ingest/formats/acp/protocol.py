"""What protocol messages tell that no other log does: token usage, cost, and why the agent stopped."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from appalens.ingest.files import json_text
from appalens.ingest.records.model import Attributes, Log, text_of

TOKENS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "thoughtTokens": "thought_tokens",
    "cachedReadTokens": "cached_read_tokens",
    "cachedWriteTokens": "cached_write_tokens",
    "totalTokens": "total_tokens",
}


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


def reported(log: Log) -> Attributes:
    """The figures in a message from the agent, under the names that a turn's span gives them."""
    if log.attributes.get("acp.protocol.direction") != "inbound":
        return {}
    try:
        message = json_text.loads(log.body)
    except (TypeError, ValueError):  # left out or cut short by the runtime's captureContent
        return {}
    facts: Attributes = {}
    match message:
        # The draft of the protocol's version 2 ends a turn with an update, not with the prompt's reply.
        case {"result": dict(end)} | {"params": {"update": {"sessionUpdate": "state_update"} as end}}:
            facts = _end_of_turn(end)
        case {"params": {"update": {"sessionUpdate": "usage_update"} as update}}:
            facts = _context_and_cost(update)
    if facts and isinstance(log, PlacedLog) and log.turn_id:
        facts["acp.turn.id"] = log.turn_id
    return facts


def _end_of_turn(end: dict[Any, Any]) -> Attributes:
    facts: Attributes = {}
    if isinstance(usage := end.get("usage"), dict):
        facts = _usage({name: usage.get(key) for key, name in TOKENS.items()})
    reason = end.get("stopReason")
    if isinstance(reason, str) and re.fullmatch(r"[a-z_]{1,32}", reason):
        facts["acp.turn.stop_reason"] = reason
    return facts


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
