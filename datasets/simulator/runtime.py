"""The telemetry that APPA emits while it serves one conversation."""

import json
from collections.abc import Mapping
from random import Random

from . import story
from .decisions import Decision, Offer, State, decide, sanitized
from .records import SECOND, SNAPSHOT_SCOPE, Attributes, Check, Log, Measurement, Span, Trace
from .rules import Call, Contract, Policy
from .steps import Finished, Forked, Proposed, Remedied, Returned, Step

_REVIEW_TIMEOUT_S = 600


class Runtime:
    """Each public method serves one request at `now`, adds its trace to `traces` and moves `now` on."""

    def __init__(self, random: Random, policy: Policy, now: int, outage: range) -> None:
        self.random, self.policy, self.now = random, policy, now
        self.outage = outage  # when the annotator is mostly down
        self.root = self.trajectory = f"cc:{random.randbytes(12).hex()}"
        self.label = policy.starting_label  # of the trajectory that is being served
        self.effects = frozenset[str]()
        self._running: list[Proposed] = []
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

    def check(self, call: Call, *, remedy: Remedied | None = None) -> Proposed:
        """Decide a proposed call. `remedy` has just been executed for a denial of it."""
        tool, contract, cleared = call.tool, self.policy.contract(call), remedy is not None
        spawn = tool == story.SPAWN and self.policy.isolates_subagents
        hook_id, hook_start = self._open()
        span_id, start = self.random.randbytes(8), self._spend(20e-6)
        # APPA rebuilds its state from the whole log, so a check slows down with depth.
        depth = len(self.checks)
        self._spend(280e-6 + 16e-6 * depth + 0.11e-6 * depth**2)
        busy_ns = self.now - start
        logs: list[Log] = []
        decision = None
        if not self.policy.declares(tool):
            check = self._fail(tool, "undeclared_tool", start, logs)
        elif not cleared and self.random.random() < 0.002:
            logs.append(self._store_fault("storage"))
            check = self._fail(tool, "storage", start, logs)
        elif contract and contract.annotator and not self._annotate(contract.annotator, span_id):
            check = self._fail(tool, "annotation_refused", start, logs)
        else:
            decision = self._decision(tool, contract, spawn) if contract else None
            check = self._announce(tool, decision, cleared, start, logs)

        call_id = f"toolu_{self.random.randbytes(8).hex()}"
        attributes: Attributes = (
            self._root,
            ("appa.trajectory.id", self.trajectory),
            ("appa.tool.name", tool),
            ("appa.tool.call.id", call_id),
            ("appa.policy.id", self.policy.id),
        )
        if check.outcome == "denied" and decision:
            gaps = "{" + json.dumps(check.gaps)[1:-1] + "}"
            attributes += (("appa.policy.gaps", gaps), ("appa.policy.narrowing", check.narrowing))
        attributes += (("appa.outcome", check.outcome),)
        self._span("appa.policy.check", span_id, hook_id, start, logs, attributes, busy_ns)
        self._measure("appa.policy.check.duration", (("outcome", check.outcome),), check.seconds)
        self.checks.append(check)
        answer = "refused" if check.error == "storage" else "denied" if check.error else check.outcome
        self._close_hook(hook_id, hook_start, "tool_call", answer, [])
        proposed = Proposed(
            self.trajectory, self.policy, call, call_id, contract, decision, spawn, self.label, check, remedy
        )
        if check.outcome == "allowed":
            self._running.append(proposed)
        self.steps.append(proposed)
        return proposed

    def finish(self, release: Proposed, *, failed: bool = False) -> None:
        """Take in the result of a call that ran: only now do the label and the effects move."""
        assert release.contract
        self._running.remove(release)
        label = None
        if not failed:
            label = sanitized(release.policy, release.sanitizer, release.contract.result)
            self.label = self.label.met_with(label)
            self.effects |= release.contract.effects
        self.steps.append(Finished(release, label))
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
        spawn = fork.spawn
        assert spawn.contract
        self._running.remove(spawn)
        self.effects |= spawn.contract.effects
        answer = None
        if answers:
            answer = sanitized(spawn.policy, spawn.sanitizer, self.label).met_with(spawn.contract.result)
        self.steps.append(Returned(fork, answer))
        self.label = spawn.before.met_with(answer) if answer else spawn.before
        self.trajectory = spawn.trajectory
        self.hook("spawn_result")

    def remedy(
        self, denial: Proposed, *, position: int = 0, verdicts: Mapping[str, str] | None = None
    ) -> Remedied:
        """Execute the offer at this position of a denial.

        `verdicts` has the outcome that each authority causes: executed, declined or no_answer. Without
        it, they are drawn by chance.
        """
        assert denial.decision
        offer, offer_id = denial.decision.offers[position], denial.check.offers[position]
        self.hook("tool_call", "pass_control")
        span_id, start = self._open()
        self._spend(600e-6)
        luck = self.random.random()
        outcome = "refused" if luck < 0.02 and not offer.approvals else "executed"
        by_chance = "no_answer" if luck < 0.16 else "declined" if luck < 0.22 else "executed"
        asked = []
        for authority, _ in offer.approvals:
            asked.append(authority)
            outcome = verdicts[authority] if verdicts else by_chance
            self._consult(authority, span_id, answers=outcome != "no_answer")
            if outcome != "executed":
                break
        milliseconds = (self.now - start) // 1_000_000
        attributes = (
            ("appa.event.name", "appa.remedy.completed"),
            self._root,
            ("appa.offer.id", offer_id),
            ("appa.outcome", outcome),
            ("appa.duration.ms", milliseconds),
        )
        self._span("appa.remedy", span_id, b"", start, [Log(self.now, "remedy completed", attributes)])
        self._measure("appa.remedy.attempts", (("outcome", outcome),))
        self._measure("appa.remedy.duration", (("outcome", outcome),), milliseconds / 1000)
        self.remedies.append(outcome)
        remedy = Remedied(denial, offer, offer_id, outcome, tuple(asked))
        self.steps.append(remedy)
        return remedy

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

    def _consult(self, authority: str, parent_id: bytes, *, answers: bool) -> None:
        seconds = min(self.random.lognormvariate(4.4, 0.9), _REVIEW_TIMEOUT_S - 1)
        if self.policy.builtin_of(authority) != "hitl":
            seconds /= 100
        if answers:
            self._external(authority, "authority", parent_id, seconds, "")
        else:
            self._external(authority, "authority", parent_id, _REVIEW_TIMEOUT_S, "timeout")

    def _decision(self, tool: str, contract: Contract, spawn: bool) -> Decision | None:
        reserved = {effect for each in self._running if each.contract for effect in each.contract.effects}
        state = State(self.label, self.effects, frozenset(reserved))
        decision = decide(self.policy, contract, state, spawn=spawn, confined=tool in self.policy.confined)
        if decision and decision.offers == (Offer(accepts=True),) and self.policy.revision is None:
            # The finance story's runtime has a second offer, which stands for the use of a subagent.
            return decision._replace(offers=decision.offers * 2)
        return decision

    def _announce(
        self, tool: str, decision: Decision | None, cleared: bool, start: int, logs: list[Log]
    ) -> Check:
        seconds = (self.now - start) / SECOND
        if decision is None:
            check = Check(start, tool, "denied", seconds, explained=False)
        elif cleared or decision.allowed:
            check = Check(start, tool, "allowed", seconds)
        else:
            offers = tuple(self.random.randbytes(8).hex() for _ in decision.offers)
            check = Check(start, tool, "denied", seconds, decision.gap_kinds, decision.narrowing, offers)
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
