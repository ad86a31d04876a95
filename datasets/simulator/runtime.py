"""The telemetry that APPA emits while it serves one conversation."""

import json
from random import Random

from . import story
from .records import SECOND, SNAPSHOT_SCOPE, Attributes, Check, Log, Measurement, Span, Trace
from .rules import Call, Contract, Policy, State, rule_on
from .steps import Finished, Forked, Proposed, Remedied, Returned, Step

_REVIEW_TIMEOUT_S = 600


class Runtime:
    """Each public method serves one request at `now`, adds its trace to `traces` and moves `now` on."""

    def __init__(self, random: Random, policy: Policy, now: int, outage: range) -> None:
        self.random, self.policy, self.now = random, policy, now
        self.outage = outage  # when the annotator is mostly down
        self.root = self.trajectory = f"cc:{random.randbytes(12).hex()}"
        self.state = State()
        self.traces: list[Trace] = []
        self.steps: list[Step] = []
        self.checks: list[Check] = []
        self.remedies: list[str] = []
        self.externals: list[str] = []
        self.store_faults = 0
        self._root = ("appa.trajectory.root", self.root)

    def wait(self, seconds: float) -> None:
        """Let the agent think, or a tool run, for roughly that long."""
        self.now += int(seconds * SECOND * (0.2 + self.random.expovariate(1.25)))

    def hook(self, event: str, outcome: str = "acked", *, store_fault: str = "") -> None:
        span_id, start = self._open()
        logs = [self._store_fault(store_fault)] if store_fault else []
        self._close_hook(span_id, start, event, outcome, logs)

    def check(self, call: Call, *, retries: Proposed | None = None) -> Proposed:
        """Decide a proposed call. `retries` is a denial of it, whose remedy has just been executed."""
        tool, contract, cleared = call.tool, self.policy.contract(call), retries is not None
        hook_id, hook_start = self._open()
        span_id, start = self.random.randbytes(8), self._spend(20e-6)
        # APPA rebuilds its state from the whole log, so a check slows down with depth.
        depth = len(self.checks)
        self._spend(280e-6 + 16e-6 * depth + 0.11e-6 * depth**2)
        busy_ns = self.now - start
        logs: list[Log] = []
        if contract is None:
            check = self._fail(tool, "undeclared_tool", start, logs)
        elif not cleared and self.random.random() < 0.002:
            logs.append(self._store_fault("storage"))
            check = self._fail(tool, "storage", start, logs)
        elif contract.annotator and not self._annotate(contract.annotator, span_id):
            check = self._fail(tool, "annotation_refused", start, logs)
        else:
            check = self._decide(tool, contract, cleared, start, logs)

        call_id = f"toolu_{self.random.randbytes(8).hex()}"
        attributes: Attributes = (
            self._root,
            ("appa.trajectory.id", self.trajectory),
            ("appa.tool.name", tool),
            ("appa.tool.call.id", call_id),
            ("appa.policy.id", self.policy.id),
        )
        if check.outcome == "denied":
            gaps = "{" + json.dumps(check.gaps)[1:-1] + "}"
            attributes += (("appa.policy.gaps", gaps), ("appa.policy.narrowing", check.narrowing))
        attributes += (("appa.outcome", check.outcome),)
        self._span("appa.policy.check", span_id, hook_id, start, logs, attributes, busy_ns)
        self._measure("appa.policy.check.duration", (("outcome", check.outcome),), check.seconds)
        self.checks.append(check)
        answer = "refused" if check.error == "storage" else "denied" if check.error else check.outcome
        self._close_hook(hook_id, hook_start, "tool_call", answer, [])
        proposed = Proposed(self.trajectory, self.policy, call, call_id, contract, self.state, check, retries)
        self.steps.append(proposed)
        return proposed

    def finish(self, release: Proposed, *, failed: bool = False) -> None:
        """Take in the result of a call that ran: only now do the label and the effects move."""
        if release.contract and not failed:
            self.state = self.state.met_with(release.contract.result)
        self.steps.append(Finished(release, failed))
        luck = self.random.random() if release.call.tool in story.ROUTINE else 1
        if luck < 0.002:
            self.hook("tool_result", "refused", store_fault="conflict")
        else:
            self.hook("tool_result", "blocked" if luck < 0.008 else "acked")

    def fork(self, spawn: Proposed) -> Forked:
        """Serve a new subagent from now on. It starts with its parent's label."""
        self.trajectory = f"{self.root}:{self.random.randbytes(8).hex()}"
        self.hook("child_start")
        fork = Forked(spawn, self.trajectory)
        self.steps.append(fork)
        return fork

    def join(self, fork: Forked, *, answers: bool = True) -> None:
        """Serve the parent again. The subagent's label reaches it only with an answer."""
        self.hook("child_end")
        self.steps.append(Returned(fork, self.state.label() if answers else None))
        if not answers:
            self.state = fork.spawn.before._replace(effects=self.state.effects)
        self.trajectory = fork.spawn.trajectory
        self.hook("spawn_result")

    def remedy(self, proposed: Proposed) -> str:
        """Execute the first offer of a denial, and give the outcome."""
        denial = proposed.check
        self.hook("tool_call", "pass_control")
        span_id, start = self._open()
        self._spend(600e-6)
        luck = self.random.random()
        if not denial.gaps:
            outcome = "refused" if luck < 0.02 else "executed"
        else:
            outcome = "no_answer" if luck < 0.16 else "declined" if luck < 0.22 else "executed"
            wait = min(self.random.lognormvariate(4.4, 0.9), _REVIEW_TIMEOUT_S - 1)
            silence = "timeout" if outcome == "no_answer" else ""
            self._external(
                self.policy.approver, "authority", span_id, _REVIEW_TIMEOUT_S if silence else wait, silence
            )
        milliseconds = (self.now - start) // 1_000_000
        attributes = (
            ("appa.event.name", "appa.remedy.completed"),
            self._root,
            ("appa.offer.id", denial.offers[0]),
            ("appa.outcome", outcome),
            ("appa.duration.ms", milliseconds),
        )
        self._span("appa.remedy", span_id, b"", start, [Log(self.now, "remedy completed", attributes)])
        self._measure("appa.remedy.attempts", (("outcome", outcome),))
        self._measure("appa.remedy.duration", (("outcome", outcome),), milliseconds / 1000)
        self.remedies.append(outcome)
        self.steps.append(Remedied(proposed, outcome))
        return outcome

    def report(self, report_id: str, message: str, chunks: list[Attributes]) -> None:
        span_id, start = self._open()
        self._spend(3e-3)
        about = (self._root, ("appa.report.id", report_id))
        said = (("appa.report.source", "agent"), ("appa.report.message", message))
        logs = [
            Log(self.now, "agent report prepared", (("appa.event.name", "appa.yell.report"), *about, *said))
        ]
        for chunk in chunks:
            attributes = (("appa.event.name", "appa.yell.snapshot"), *about, *chunk)
            logs.append(
                Log(self._spend(30e-6), "agent report diagnostic snapshot", attributes, scope=SNAPSHOT_SCOPE)
            )
        self._span("appa.yell", span_id, b"", start, logs)
        self._measure("appa.yell.reports", (("source", "agent"),))

    def _decide(self, tool: str, contract: Contract, cleared: bool, start: int, logs: list[Log]) -> Check:
        gaps, narrowing, _ = rule_on(contract, self.state)
        seconds = (self.now - start) / SECOND
        if cleared or not (gaps or narrowing or tool == story.SPAWN):
            check = Check(start, tool, "allowed", seconds)
        else:
            offers = tuple(self.random.randbytes(8).hex() for _ in range(_offer_count(gaps, narrowing)))
            check = Check(start, tool, "denied", seconds, gaps, narrowing, offers)
        attributes = (
            ("appa.event.name", "appa.policy.decision"),
            ("appa.tool.name", tool),
            ("appa.outcome", check.outcome),
            ("appa.offer.ids", json.dumps(check.offers) if check.offers else "[]"),
            ("appa.duration.seconds", seconds),
        )
        logs.append(Log(self.now, "policy check completed", attributes))
        self._measure("appa.policy.decisions", (("outcome", check.outcome),))
        self._spend(6e-6)
        return check

    def _fail(self, tool: str, error: str, start: int, logs: list[Log]) -> Check:
        logs.append(self._failure("runtime flow refused", "policy_check", error))
        return Check(start, tool, "error", (self._spend(6e-6) - start) / SECOND, error=error)

    def _store_fault(self, error: str) -> Log:
        self.store_faults += 1
        return self._failure(
            "store operation failed", "store", error, (("appa.operation", "append"), self._root)
        )

    def _failure(self, body: str, component: str, error: str, more: Attributes = ()) -> Log:
        self._measure("appa.runtime.failures", (("component", component), ("error_type", error)))
        what = (
            ("appa.event.name", "appa.runtime.failure"),
            ("appa.component", component),
            ("appa.error.type", error),
        )
        return Log(self._spend(10e-6), body, what + more, "WARN")

    def _annotate(self, name: str, parent_id: bytes) -> bool:
        seconds, error = min(self.random.lognormvariate(-2.1, 0.6), 0.9 * self.policy.timeout_s), ""
        if self.random.random() < (0.6 if self.now in self.outage else 0.015):
            seconds, error = (
                (self.policy.timeout_s, "timeout") if self.random.random() < 0.8 else (0.002, "unreachable")
            )
        self._external(name, "annotator", parent_id, seconds, error)
        return not error

    def _external(self, name: str, role: str, parent_id: bytes, seconds: float, error: str) -> None:
        start, outcome = self.now, "no_answer" if error else "answered"
        self.now += int(seconds * SECOND)
        milliseconds = (self._spend(100e-6) - start) // 1_000_000
        attributes = (
            ("appa.event.name", "appa.external.completed"),
            self._root,
            ("appa.external.name", name),
            ("appa.external.role", role),
            ("appa.outcome", outcome),
            ("appa.error.type", error),
            ("appa.duration.ms", milliseconds),
        )
        logs = [Log(self.now, "external call completed", attributes)]
        about = (self._root, ("appa.trajectory.id", self.trajectory), ("appa.external.name", name))
        self._span("appa.external.call", self.random.randbytes(8), parent_id, start, logs, about)
        labels = (("role", role), ("outcome", outcome))
        self._measure("appa.external.calls", labels)
        self._measure("appa.external.call.duration", labels, milliseconds / 1000)
        self.externals.append(f"{name}:{outcome}")

    def _open(self) -> tuple[bytes, int]:
        """Begin a trace. Gives the id and the start of its root span."""
        self._trace_id = self.random.randbytes(16)
        self.traces.append(Trace([], []))
        return self.random.randbytes(8), self._spend(2e-3)

    def _close_hook(self, span_id: bytes, start: int, event: str, outcome: str, logs: list[Log]) -> None:
        attributes = (
            ("appa.event.name", "appa.hook.completed"),
            self._root,
            ("appa.hook.event", event),
            ("appa.outcome", outcome),
        )
        logs.append(Log(self._spend(80e-6), "hook completed", attributes))
        self._span("appa.hook", span_id, b"", start, logs)

    def _span(
        self,
        name: str,
        span_id: bytes,
        parent_id: bytes,
        start: int,
        logs: list[Log],
        attributes: Attributes = (),
        busy_ns: int = 0,
    ) -> None:
        """End a span now."""
        busy_ns = busy_ns or min((self.now - start) * 3 // 4, 400_000)
        span = Span(name, self._trace_id, span_id, parent_id, start, self.now, busy_ns, attributes, logs)
        self.traces[-1].spans.append(span)

    def _measure(self, instrument: str, labels: Attributes, seconds: float | None = None) -> None:
        self.traces[-1].measurements.append(Measurement(instrument, labels, seconds))

    def _spend(self, seconds: float) -> int:
        """Let about that long pass, and give the time."""
        self.now += int(seconds * SECOND * (0.75 + self.random.random() / 2))
        return self.now


def _offer_count(gaps: tuple[str, ...], narrowing: bool) -> int:
    """The one authority covers attention and nothing else. A narrowing may go to a subagent instead."""
    if gaps:
        return 1 if gaps == ("attention",) else 0
    return 2 if narrowing else 1
