"""Writes simulated transcripts in the shape that Claude Code 2.1 gives them."""

from __future__ import annotations

import itertools
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Record = dict[str, Any]

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
REFUSAL = "The user doesn't want to proceed with this tool use."


class Session:
    """One agent's records. Each takes one second, on a clock that its subagents share."""

    def __init__(self, id: str, start: datetime = START, agent: str | None = None) -> None:
        self.id, self.start, self.agent = id, start, agent
        self.records: list[Record] = []
        self.subagents: list[Session] = []
        self._seconds: Iterator[int] = itertools.count()

    def add(self, type: str, **fields: Any) -> Record:
        second = next(self._seconds)
        time = self.start + timedelta(seconds=second)
        record = {
            "parentUuid": self.records[-1]["uuid"] if self.records else None,
            "isSidechain": self.agent is not None,
            "userType": "external",
            "cwd": "/home/dev/app",
            "sessionId": self.id,
            "version": "2.1.39",
            "gitBranch": "main",
            **({"agentId": self.agent} if self.agent else {}),
            "type": type,
            **fields,
            "uuid": f"{self.id}-{second}",
            "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}.000Z",
        }
        self.records.append(record)
        return record

    def say(self, text: str) -> None:
        self.add("user", message={"role": "user", "content": text})

    def ask(self, tool: str, arguments: Record | None = None, id: str | None = None) -> str:
        """A call with no result yet. Gives its id."""
        id = id or f"toolu_{self.id}_{self.agent or 'main'}_{len(self.records)}"
        block = {"type": "tool_use", "id": id, "name": tool, "input": arguments or {}}
        self.add("assistant", message=_reply(block))
        return id

    def answer(self, call_id: str, text: str = "Done.", *, is_error: bool = False, **fields: Any) -> None:
        block = {"tool_use_id": call_id, "type": "tool_result", "content": text, "is_error": is_error}
        self.add("user", message={"role": "user", "content": [block]}, **fields)

    def call(
        self, tool: str, arguments: Record | None = None, *, id: str | None = None, error: str | None = None
    ) -> str:
        id = self.ask(tool, arguments, id)
        self.answer(id, error or "Done.", is_error=error is not None)
        return id

    def run(self, command: str, *, id: str | None = None, error: str | None = None) -> str:
        return self.call("Bash", {"command": command}, id=id, error=error)

    def hook(self, event: str, call_id: str) -> None:
        data = {"type": "hook_progress", "hookEvent": event, "command": "./check.sh"}
        self.add("progress", data=data, toolUseID=call_id, parentToolUseID=call_id)

    def subagent(self, agent: str) -> Session:
        child = Session(self.id, self.start, agent)
        child._seconds = self._seconds
        self.subagents.append(child)
        return child

    def relay(self, child: Session, call_id: str) -> None:
        """Repeat the subagent's records as progress of the call that started it."""
        for record in child.records:
            inner = {key: record[key] for key in ("type", "message", "uuid", "timestamp")}
            data = {"type": "agent_progress", "agentId": child.agent, "message": inner}
            self.add("progress", data=data, parentToolUseID=call_id)

    def text(self) -> str:
        lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in self.records)
        return "".join(f"{line}\n" for line in lines)

    def write(self, folder: Path) -> Path:
        """The session's file, and its subagents' files in a folder beside it."""
        name = f"{self.id}/subagents/agent-{self.agent}" if self.agent else self.id
        file = folder / f"{name}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.text(), encoding="utf-8")
        for child in self.subagents:
            child.write(folder)
        return file


def _reply(block: Record) -> Record:
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": 41_000,
        "output_tokens": 120,
        "service_tier": "standard",
    }
    return {"model": "simulated", "type": "message", "role": "assistant", "content": [block], "usage": usage}


_CODE = 'def total(items):\n    return sum(item["price"] for item in items)  # in cents → whole\n\n'
_COMMANDS = ("pytest -q", "git status", "git diff --stat", "cd app && npm test 2>&1 | tail -20", "git push")


def simulate_history(folder: Path, size: int, seed: int = 1) -> dict[str, int]:
    """Write at least `size` bytes of a coding agent's sessions. Gives the writer's own counts."""
    chance = random.Random(seed)
    counts = {"conversations": 0, "calls": 0, "refused": 0, "bytes": 0}
    while counts["bytes"] < size:
        number = counts["conversations"]
        session = Session(f"{chance.getrandbits(128):032x}", START + timedelta(hours=number))
        session.say("Please fix the failing test.")
        for _ in range(chance.randint(20, 300)):
            if chance.random() < 0.01:
                counts["calls"] += _delegate(session, chance)
            else:
                counts["refused"] += _work(session, chance)
                counts["calls"] += 1
        project = folder / f"-home-dev-app{number % 7}"
        files = [session.write(project), *project.glob(f"{session.id}/subagents/*")]
        counts["conversations"] += 1
        counts["bytes"] += sum(file.stat().st_size for file in files)
    return counts


def _work(session: Session, chance: random.Random) -> bool:
    """One call, with the prose and progress around it. Gives whether a person refused it."""
    path, output = f"/home/dev/app/m{chance.randrange(500)}.py", _CODE * int(chance.expovariate(1 / 25))
    tool, arguments = chance.choice(
        [
            ("Bash", {"command": chance.choice(_COMMANDS)}),
            ("Read", {"file_path": path}),
            ("Edit", {"file_path": path, "old_string": _CODE * 2, "new_string": _CODE * 4}),
        ]
    )
    session.add(
        "assistant", message=_reply({"type": "text", "text": "Now I will look at the next part. " * 5})
    )
    call_id = session.ask(tool, arguments)
    session.hook("PreToolUse", call_id)
    if chance.random() < 0.01:
        session.answer(call_id, REFUSAL, is_error=True)
        return True
    session.answer(call_id, output, toolUseResult={"stdout": output, "stderr": "", "interrupted": False})
    session.hook("PostToolUse", call_id)
    return False


def _delegate(session: Session, chance: random.Random) -> int:
    """A subagent that reads the web. Gives the number of calls."""
    call_id = session.ask("Task", {"prompt": "Look it up."})
    child = session.subagent(f"a{chance.getrandbits(32):08x}")
    pages = chance.randint(1, 12)
    for page in range(pages):
        child.answer(child.ask("WebFetch", {"url": f"https://docs.example/{page}"}), _CODE * 20)
    session.relay(child, call_id)
    session.answer(call_id, toolUseResult={"status": "completed", "agentId": child.agent})
    return pages + 1
