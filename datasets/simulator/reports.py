"""The reports that agents send with `yell`, and their snapshots."""

import json
import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from .records import SECOND, Attributes, Check
from .runtime import Runtime

_CHUNK_BYTES = 16384


class Reporter:
    """Sends reports. Of every ten snapshots that take several chunks, the first loses one on the way."""

    def __init__(self) -> None:
        self.snapshots = Counter({"complete": 0, "incomplete": 0})
        self._chunked = 0

    def report(self, runtime: Runtime, message: str) -> None:
        report_id = str(uuid.UUID(bytes=runtime.random.randbytes(16), version=4))
        document = _document(runtime, report_id, message)
        encoded = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
        pieces = list(_cut(encoded))
        chunks: list[Attributes] = [
            (
                ("appa.report.chunk", piece),
                ("appa.report.chunk.index", index),
                ("appa.report.chunk.count", len(pieces)),
                ("appa.report.bytes", len(encoded)),
            )
            for index, piece in enumerate(pieces)
        ]
        if len(chunks) > 1:
            if self._chunked % 10 == 0:
                del chunks[1]
            self._chunked += 1
        self.snapshots["complete" if len(chunks) == len(pieces) else "incomplete"] += 1
        runtime.report(report_id, message, chunks)


def _cut(encoded: bytes) -> Iterator[str]:
    while encoded:
        piece = encoded[:_CHUNK_BYTES].decode(errors="ignore")  # leaves half a character to the next piece
        yield piece
        encoded = encoded[len(piece.encode()) :]


def _document(runtime: Runtime, report_id: str, message: str) -> dict[str, Any]:
    facts = [
        fact for number, check in enumerate(runtime.checks) for fact in _facts(check, f"digest-{number}")
    ]
    events = [
        (check.time, {"kind": "hook", "event": "tool_call", "outcome": check.outcome, "tool": check.tool})
        for check in runtime.checks
        if not check.error
    ]
    policy = {"document": runtime.policy.document, "digest": runtime.policy.id}
    return {
        "schema": "openappa.yell.v1",
        "report_id": report_id,
        "created_at": _rfc3339(runtime.now),
        "origin": {"kind": "agent", "pseudonymized": False},
        "message": message,
        "build": {
            "version": "0.31.1",
            "source": {"kind": "local"},
            "platform": {"os": "linux", "arch": "x86_64"},
        },
        "runtime": {"serving": {"harness": "claude-code", "policy": policy}},
        "trajectory": {
            "branches": [{"id": "trajectory-1", "parent": None, "yelling": True}],
            "trust_chain": ["suspicious", "trusted"],
            "replay_refused": None,
            "facts": [{"seq": seq, "fact": fact} for seq, fact in enumerate(facts)],
            "runtime_events": [
                {"seq": seq, "at": _rfc3339(time), "event": event} for seq, (time, event) in enumerate(events)
            ],
            "truncated_before_seq": None,
        },
        "unclassified": [],
    }


def _facts(check: Check, call: str) -> Iterator[dict[str, Any]]:
    if check.error:
        return
    about = {"trajectory": "trajectory-1", "dispatch": call}
    released = [call] if check.outcome == "allowed" else []
    proposal = {"tool": check.tool, "argument_keys": ["argument-1"]}
    yield {
        "ProposalBatchDecided": {"trajectory": "trajectory-1", "proposals": [proposal], "released": released}
    }
    if released:
        yield {"DispatchOpened": {**about, **proposal}}
        yield from ({kind: about} for kind in ("DispatchSucceeded", "ValueAdmitted", "DispatchClosed"))


def _rfc3339(time: int) -> str:
    return (
        datetime.fromtimestamp(time / SECOND, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )
