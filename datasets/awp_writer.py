"""Writes simulated runs in the layout and shapes of AWP's two engines."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any


@dataclass
class Workflow:
    """A workflow's folder, with the clock and the chance that its runs share."""

    folder: Path
    now: datetime
    random: Random
    text: str = "simulated"  # stands wherever a real run has a task, prompt, reply or argument
    worker_model: str = "simulated-small"

    def tick(self, seconds: float = 0.0, digits: str = "microseconds") -> str:
        self.now += timedelta(seconds=seconds)
        return self.now.isoformat(timespec=digits)

    def hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def write(self, path: Path, *records: Any, append: bool = False) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / path).open("a" if append else "w", encoding="utf-8", newline="") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)


def chained(entries: list[dict[str, Any]], algorithm: str = "sha256") -> list[dict[str, Any]]:
    """The entries, numbered and linked as AWP's audit writer does it."""
    trail: list[dict[str, Any]] = []
    for seq, entry in enumerate(entries, 1):
        linked = {"seq": seq} | entry | {"prev_hash": trail[-1]["hash"] if trail else "0" * 64}
        digest = hashlib.new(algorithm, json.dumps(linked, sort_keys=True).encode()).hexdigest()
        trail.append(linked | {"hash": digest})
    return trail


class Dag:
    """A run of the DAG engine, which writes its files when it ends."""

    def __init__(self, flow: Workflow) -> None:
        self.flow, self.id, self.root = flow, flow.hex(12), flow.hex(16)
        self.began, self.state = flow.now, dict[str, Any](task=flow.text)
        self.entries: list[dict[str, Any]] = []
        self.spans: list[dict[str, Any]] = []
        self.counters: dict[str, float] = {}
        self.audit("workflow.start", "", task=flow.text, run_id=self.id)

    def audit(self, event: str, agent: str, /, **details: Any) -> None:
        entry = {"timestamp": self.flow.tick(0.001), "event_type": event, "agent_id": agent}
        self.entries.append(entry | {"details": details})

    def agent(
        self, agent: str, confidence: float = 0.0, *, error: str | None = None, quiet: bool = False
    ) -> None:
        """One attempt. A `quiet` error shows in the state alone, as a failed model call does."""
        attempt = sum(span["name"] == f"agent.{agent}" for span in self.spans)
        self.audit("agent.start", agent, attempt=attempt)
        start, seconds = self.flow.now, round(self.flow.random.uniform(2, 9), 2)
        self.flow.tick(seconds)
        status = "error" if error and not quiet else "ok"
        result: dict[str, Any] = {"error": error} if status == "error" else {"duration_s": seconds}
        if status == "error":
            self.audit("agent.error", agent, **result, attempt=attempt)
        else:
            self.audit("agent.complete", agent, **result, confidence=confidence)
        self._span(
            self.root, f"agent.{agent}", start, status, {"agent_id": agent, "attempt": attempt} | result
        )
        key = f"agent.executions{{agent={agent},status={status}}}"
        self.counters[key] = self.counters.get(key, 0.0) + 1
        self.state[agent] = ({"error": error} if error else {"summary": self.flow.text}) | {
            "confidence": confidence
        }

    def checkpoint(self, agent: str) -> None:
        record = {"agent_id": agent, "timestamp": self.flow.tick(), "state": self.state}
        self.flow.write(Path(f"data/state/{self.id}/{agent}.json"), record)

    def finish(self) -> None:
        flow, seconds = self.flow, round((self.flow.now - self.began).total_seconds(), 2)
        self.audit("workflow.complete", "", duration_s=seconds)
        self._span(
            None, "workflow.run", self.began, "ok", {"workflow.name": flow.folder.name, "run_id": self.id}
        )
        took = {"count": 1, "sum": seconds, "min": seconds, "max": seconds, "values": [seconds]}
        metrics = {
            "counters": self.counters,
            "histograms": {f"workflow.duration_s{{workflow={flow.folder.name}}}": took},
        }
        flow.write(Path(f"data/audit/{self.id}.jsonl"), *chained(self.entries))
        flow.write(Path(f"data/traces/{self.id}.jsonl"), *self.spans)
        flow.write(
            Path(f"data/metrics/{self.id}.json"), {"run_id": self.id, "timestamp": flow.tick()} | metrics
        )
        flow.write(Path(f"data/state/{self.id}/final.json"), {"timestamp": flow.tick(), "state": self.state})

    def _span(self, parent: str | None, name: str, start: datetime, status: str, attributes: Any) -> None:
        ids = {"span_id": self.flow.hex(16) if parent else self.root, "parent_id": parent, "name": name}
        times = {"start_time": start.isoformat(), "end_time": self.flow.tick()}
        duration_ms = (self.flow.now - start) / timedelta(milliseconds=1)
        self.spans.append(
            ids | times | {"duration_ms": duration_ms, "status": status, "attributes": attributes}
        )


@dataclass
class Loop:
    """A run of the delegation loop, which writes as it goes."""

    flow: Workflow
    max_tokens: int = 200_000
    parent: Loop | None = None
    stands_for: str = ""  # the parent's worker
    iteration: int = 0
    used: dict[str, int] = field(default_factory=lambda: {"tokens": 0, "workers": 0, "tool_calls": 0})

    def __post_init__(self) -> None:
        flow, parent = self.flow, self.parent
        self.began, self.id = flow.now, f"{flow.now:%Y-%m-%d_%H-%M-%S}_{flow.hex(8)}"
        self.home: Path = (parent.step(self.stands_for) if parent else Path("workspace")) / "runs" / self.id
        self.logs: Path = (
            parent.logs / f"sub_{self.stands_for}__{self.id}" if parent else Path("logs", self.id)
        )
        manifest = {"run_id": self.id, "task": flow.text, "started": flow.tick()}
        budget = {"max_loops": 10, "max_total_tokens": (parent or self).max_tokens}
        models = {"manager": "simulated-large", "worker": flow.worker_model}
        flow.write(self.home / "run_manifest.json", manifest | {"models": models, "budget": budget})
        self.event("run", "started", run_id=self.id, task_preview=flow.text)

    def step(self, worker: str | None = None) -> Path:
        folder = self.home / f"iterations/{self.iteration:03}"
        return folder / "delegations" / worker if worker else folder

    def decide(self, decision: str, confidence: float | None = None, *, tokens: int = 3000) -> None:
        self.iteration += 1
        self.metric(
            "budget", tokens_used=self.used["tokens"], loops_used=self.iteration, max_tokens=self.max_tokens
        )
        self.model_call(None, tokens)
        stated = {"decision": decision, "confidence": confidence, "reasoning": self.flow.text}
        self.event("manager", f"iter {self.iteration}", iteration=self.iteration, **stated)

    def spawn(self, worker: str) -> None:
        self._spend("workers", 1)
        self.event(
            "worker",
            f"spawn {worker}",
            iteration=self.iteration,
            worker=worker,
            instructions_preview=self.flow.text,
        )

    def tool(self, worker: str, tool: str, error: str | None = None) -> None:
        self._spend("tool_calls", 1)
        took = round(self.flow.random.uniform(0.3, 40), 2)
        call = {
            "iteration": str(self.iteration),
            "tool": tool,
            "ok": not error,
            "duration_ms": took,
            "error": error,
        }
        self._line("tool_calls", {"worker_id": worker} | call | {"arguments": {"path": self.flow.text}})
        self.event("tool", tool, worker=worker, **call)
        self.metric("tool_call", worker_id=worker, tool_name=tool, latency_ms=took, success=not error)

    def done(self, worker: str, confidence: float, critique: float, evaluation: float) -> None:
        who = {"iteration": self.iteration, "worker": worker}
        self.event("worker", f"done  {worker}", **who, confidence=confidence, critique_score=None, error=None)
        self.event("critique", f"worker={worker}", **who, score=critique)
        self.metric("eval", worker_id=worker, score=evaluation)

    def reject(self, gate: str) -> None:
        for name, triggered in [(gate, True), ("completion_rejection_counter", False)]:
            self.event(
                "gate", name, gate=name, triggered=triggered, reason=self.flow.text, iteration=self.iteration
            )
            self.metric(
                "gate", gate=name, verdict="rejected" if triggered else "passed", reason=self.flow.text
            )

    def passes(self, gate: str) -> None:
        """A sub-run's gate files lie among the top-level runs."""
        record = {
            "iteration": self.iteration,
            "gate": gate,
            "passed": True,
            "timestamp": self.flow.tick(0.01),
        }
        self.flow.write(Path(f"workspace/runs/{self.id}/gates/{self.iteration:03}/{gate}.json"), record)

    def model_call(self, worker: str | None, tokens: int) -> None:
        self._spend("tokens", tokens)
        seconds, text = round(self.flow.random.uniform(1, 6), 3), self.flow.text
        usage = {
            "prompt_tokens": tokens - tokens // 10,
            "completion_tokens": tokens // 10,
            "total_tokens": tokens,
        }
        model = self.flow.worker_model if worker else "simulated-large"
        call: dict[str, Any] = {"model": model, "usage": usage}
        call |= {"messages_in": [{"role": "user", "content": text}], "response": {"content": text}}
        timing = {
            "latency_ms": round(seconds * 1000),
            "finish_reason": "stop",
            "timestamp": self.flow.tick(seconds),
        }
        trace = self.step(worker) / ("llm_trace" if worker else "manager_trace")
        self.flow.write(trace / "call_001.json", call | timing)

    def finish(self, status: str, reason: str, *, untraced_tokens: int = 0) -> None:
        self._spend("tokens", untraced_tokens)
        budget = {
            "loops": {"used": self.iteration, "max": 10},
            "workers": {"spawned": self.used["workers"], "max": 12},
            "tokens": {"consumed": self.used["tokens"], "max": self.max_tokens},
            "tool_calls": {"used": self.used["tool_calls"], "max": 50},
            "wall_time": {"elapsed_s": round((self.flow.now - self.began).total_seconds(), 1), "max_s": 600},
        }
        ending = {"run_id": self.id, "status": status, "total_iterations": self.iteration}
        self.event("completion", status, **ending, tokens=self.used["tokens"])
        more = {
            "reason": reason,
            "final_budget": budget,
            "completed": self.flow.tick(),
            "task": self.flow.text,
        }
        self.flow.write(self.home / "run_completion.json", ending | more)

    def event(self, category: str, msg: str, **fields: Any) -> None:
        self._line("events", {"level": "INFO", "category": category, "msg": msg, "fields": fields})

    def metric(self, kind: str, **fields: Any) -> None:
        self._line("metrics", {"kind": f"metric.{kind}", "iteration": self.iteration} | fields)

    def _line(self, stream: str, record: dict[str, Any]) -> None:
        stamped = {"ts": self.flow.tick(0.002, "milliseconds")} | record
        self.flow.write(self.logs / f"{stream}.jsonl", stamped, append=True)

    def _spend(self, resource: str, amount: int) -> None:
        self.used[resource] += amount
        if self.parent:
            self.parent._spend(resource, amount)
