"""Writes simulated log files in the shapes of acp-runtime's command line. No agent runs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

Record = dict[str, Any]
Context = dict[str, str]

PERMISSION_KINDS = {"write_file": "filesystem", "execute_command": "terminal", "network_request": "network"}


@dataclass(frozen=True)
class Call:
    """A tool call. `answer` is None where it asks for no permission, and `end` where it never ends."""

    kind: str
    title: str
    answer: str | None = None  # allowed, denied or unanswered
    end: str | None = "completed"  # or failed, or permission_denied
    wait_ms: int = 0
    work_ms: int = 100
    target: str | None = None  # the command, path or URL


class Run:
    """One process, which opens one session. Its clock `now` counts epoch milliseconds."""

    def __init__(self, session: str, now: int, *, agent: str = "demo-agent", traced: bool = True) -> None:
        self.session, self.now, self.agent, self.traced = session, now, agent, traced
        self.logs: list[Record] = []
        self.spans: list[Record] = []
        self._random = Random(f"{session} {now}")
        self._opening = self._context()
        self._host = {"acp.agent.type": agent, "acp.agent.command": agent, "acp.session.cwd": "/srv/ledger"}
        self._requests = 0

    def open(self, action: str = "start", error: str | None = None) -> Run:
        start, name = self.now, f"acp.session.{action}"
        values = self._host | {"acp.session.action": action}
        if not (error and action == "start"):
            values["acp.session.id"] = self.session
        self.now += 50
        self._log(f"{name}.failed" if error else name, self._opening, values, "Session opened.", error)
        self._span(name, self._opening, start, values, error and f"{action.upper()}_ERROR")
        return self

    def turn(
        self,
        prompt: str,
        calls: Sequence[Call] = (),
        *,
        outcome: str = "completed",
        error: str | None = None,
        tokens: tuple[int, int] | None = None,
        cost: float | None = None,
        think_ms: int = 1000,
    ) -> Run:
        """A turn. `tokens` are input and output; `cost` is sent as given. A denial makes the turn fail."""
        start, context = self.now, self._context()
        ids = {"acp.session.id": self.session, "acp.turn.id": f"{self._random.getrandbits(128):032x}"}
        about = ids | {"acp.agent.type": self.agent, "acp.prompt.kind": "string"}
        self._log("acp.turn.queued", context, about, prompt)
        if outcome == "coalesced":
            return self
        if outcome != "withdrawn":
            self._log("acp.turn.started", context, about, prompt)
            self._requests += 1
            params = {"sessionId": self.session, "prompt": [{"type": "text", "text": prompt}]}
            self._message("outbound", {"id": self._requests, "method": "session/prompt", "params": params})
            self.now += think_ms
            for number, call in enumerate(calls, 1):
                self._call(call, number, context, ids)
            about |= self._report(tokens, cost)
        if any(call.answer == "denied" or call.end == "permission_denied" for call in calls):
            error = "PERMISSION_DENIED"
        ended = {"acp.turn.outcome": "failed" if error else outcome}
        self._log(f"acp.turn.{ended['acp.turn.outcome']}", context, ids | ended, "Done.", error)
        self._span("acp.turn", context, start, about | ended | {"acp.prompt.content": prompt}, error)
        return self

    def write(self, log: Path) -> None:
        """Replace the transcript `log` and the files beside it."""
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(
            f"[runtime] log file: {log.name}\n[runtime] simulated\n", encoding="utf-8", newline="\n"
        )
        files = {"jsonl": self.logs}
        if self.traced:
            files["spans.jsonl"] = self.spans
            files["errors.jsonl"] = [record for record in self.logs if record["severityNumber"] >= 13]
        for suffix, records in files.items():
            lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
            log.with_name(f"{log.name}.{suffix}").write_text(lines, encoding="utf-8", newline="\n")

    def _call(self, call: Call, number: int, turn: Context, ids: Record) -> None:
        start, operation = self.now, {"acp.operation.id": f"op-{number}"}
        values = operation | {"acp.operation.kind": call.kind, "acp.operation.title": call.title}
        values["acp.operation.phase"] = "proposed"
        if call.target is not None:
            values["acp.operation.target.value"] = call.target
        self._log("acp.tool.started", turn, ids | values, call.title)
        if call.answer:
            request = operation | {"acp.permission.id": f"perm-{number}", "acp.permission.title": call.title}
            request["acp.permission.kind"] = PERMISSION_KINDS.get(call.kind, "unknown")
            self._log("acp.permission.requested", turn, ids | request, call.title)
            self.now += call.wait_ms
            if call.answer == "unanswered":
                request["acp.permission.outcome"] = "unfinished"
            else:
                request["acp.permission.decision"] = call.answer
                self._log("acp.permission.resolved", turn, ids | request, call.title)
            self._span("acp.permission", self._context(turn), start, request, parent=turn)
        self.now += call.work_ms
        error = {"failed": "PROTOCOL_ERROR", "permission_denied": "PERMISSION_DENIED"}.get(call.end or "")
        values["acp.operation.outcome"] = call.end or "unfinished"
        if call.end:
            values["acp.operation.phase"] = phase = "failed" if error else "completed"
            self._log(f"acp.tool.{phase}", turn, ids | values, call.title, error)
        self._span("acp.tool", self._context(turn), start, values, error, turn)

    def _report(self, tokens: tuple[int, int] | None, cost: float | None) -> Record:
        """Send the agent's last messages, and return what the turn's span repeats of them."""
        usage: Record = {}
        result: Record = {"stopReason": "end_turn" if tokens else "cancelled"}
        if cost is not None:
            update = {"sessionUpdate": "usage_update", "cost": {"amount": cost, "currency": "USD"}}
            params = {"sessionId": self.session, "update": update}
            self._message("inbound", {"method": "session/update", "params": params})
            usage["acp.usage.cost_usd"] = cost
        if tokens:
            counts = {"input": tokens[0], "output": tokens[1], "total": sum(tokens)}
            result["usage"] = {f"{name}Tokens": count for name, count in counts.items()}
            usage |= {f"acp.usage.{name}_tokens": count for name, count in counts.items()}
        self._message("inbound", {"id": self._requests, "result": result})
        return usage

    def _message(self, direction: str, message: Record) -> None:
        values = self._host | {"acp.protocol.direction": direction}
        values |= {f"acp.protocol.{key}": message[key] for key in ("id", "method") if key in message}
        if "params" in message:
            values["acp.session.id"] = self.session
        self._log("acp.protocol.message", self._opening, values, json.dumps({"jsonrpc": "2.0"} | message))

    def _context(self, parent: Context | None = None) -> Context:
        trace = parent["traceId"] if parent else f"{self._random.getrandbits(128):032x}"
        return {"traceId": trace, "spanId": f"{self._random.getrandbits(64):016x}"}

    def _log(self, name: str, context: Context, values: Record, body: str, error: str | None = None) -> None:
        warns = name.endswith(("cancelled", "withdrawn")) or values.get("acp.permission.decision") == "denied"
        severity = 17 if error else 13 if warns else 5 if name == "acp.protocol.message" else 9
        record = {
            "attributes": values | _exception(error),
            "body": "It failed." if error else body,
            "eventName": name,
            "hrTime": _time(self.now),
            "instrumentationScope": {"name": "@saaskit-dev/acp-runtime"},
            "severityNumber": severity,
        }
        self.logs.append(record | ({"spanContext": context} if self.traced else {}))

    def _span(
        self,
        name: str,
        context: Context,
        start: int,
        values: Record,
        error: str | None = None,
        parent: Context | None = None,
    ) -> None:
        exception = {"name": "exception", "time": _time(self.now), "attributes": _exception(error)}
        record = {
            "kind": "otel_span",
            "eventName": name,
            "startTime": _time(start),
            "endTime": _time(self.now),
            "attributes": values,
            "status": {"code": 2, "message": "It failed."} if error else {"code": 0},
            "events": [exception] if error else [],
        }
        self.spans.append(record | context | ({"parentSpanId": parent["spanId"]} if parent else {}))


def _exception(code: str | None) -> Record:
    return {"exception.type": code, "exception.message": "It failed."} if code else {}


def _time(ms: int) -> list[int]:
    return [ms // 1000, ms % 1000 * 10**6]
