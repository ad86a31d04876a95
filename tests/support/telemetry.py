"""Builds small OpenAPPA exports for tests: `load(*Traffic().check("a", "Read").documents())`."""

import json

import appalens

START_NS = 1_790_000_000 * 10**9  # 2026-09-21 14:13:20 UTC


def attributes(values):
    def typed(value):
        if isinstance(value, bool):
            return {"boolValue": value}
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"doubleValue": value} if isinstance(value, float) else {"stringValue": value}

    return [{"key": key, "value": typed(value)} for key, value in values.items() if value is not None]


def request(signal, records, resource=None, scope="appa-runtime"):
    """An OTLP/JSON request. `signal` is Spans, Logs or Metrics."""
    key = {"Spans": "spans", "Logs": "logRecords", "Metrics": "metrics"}[signal]
    group = {"resource": {"attributes": attributes(resource or {"service.name": "appa-runtime"})}}
    return {f"resource{signal}": [group | {f"scope{signal}": [{"scope": {"name": scope}, key: records}]}]}


class Traffic:
    """Each call adds one trace, a second after the last unless `at` gives its seconds from the start."""

    def __init__(self, policy="p1", resource=None, first_id=1):
        self.policy, self.resource = policy, resource
        self.spans, self.logs = [], []
        self.clock, self.next_id = 0.0, first_id

    def check(self, root, tool, outcome="allowed", *, gaps=None, narrowing=None, offers=(), error=None,
              seconds=0.001, policy=None, trajectory=None, externals=(), at=None):  # fmt: skip
        """`externals` are (name, outcome, start, seconds), timed from the start of the check."""
        if gaps is not None or narrowing is not None:
            gaps, narrowing = "{" + json.dumps(sorted(gaps or ()))[1:-1] + "}", bool(narrowing)
        outcome = "error" if error else outcome
        span = self.span("appa.policy.check", seconds, at, {
            "appa.trajectory.root": root, "appa.trajectory.id": trajectory or root, "appa.tool.name": tool,
            "appa.tool.call.id": f"call-{self.next_id}", "appa.policy.id": policy or self.policy,
            "appa.policy.gaps": gaps, "appa.policy.narrowing": narrowing, "appa.outcome": outcome,
        })  # fmt: skip
        if error:
            self.log(
                span, "appa.runtime.failure", {"appa.component": "policy_check", "appa.error.type": error}
            )
        else:
            self.log(span, "appa.policy.decision", {
                "appa.tool.name": tool, "appa.outcome": outcome, "appa.offer.ids": json.dumps(list(offers)),
                "appa.duration.seconds": float(seconds),
            })  # fmt: skip
        for name, answer, start, length in externals:
            self.external(root, name, answer, seconds=length, at=self.clock + start, parent=span)
        return self

    def block(self, root, tool, *gaps, **more):
        return self.check(root, tool, "denied", gaps=gaps or ["trust_floor"], **more)

    def narrow(self, root, tool, **more):
        return self.check(root, tool, "denied", narrowing=True, **more)

    def remedy(self, root, offer, outcome="executed", *, seconds=0.01, at=None):
        return self.log(self.span("appa.remedy", seconds, at), "appa.remedy.completed", {
            "appa.trajectory.root": root, "appa.offer.id": offer, "appa.outcome": outcome,
            "appa.duration.ms": round(seconds * 1000),
        })  # fmt: skip

    def approval(self, root, offer, outcome="executed", *, authority="owner", seconds=20, at=None):
        """A remedy attempt that waits for an authority."""
        self.remedy(root, offer, outcome, seconds=seconds, at=at)
        answered = "no_answer" if outcome == "no_answer" else "answered"
        self.external(root, authority, answered, role="authority", seconds=seconds - 0.01, at=self.clock,
                      parent=self.spans[-1])  # fmt: skip
        self.clock += seconds
        return self

    def hook(self, root, event="tool_call", outcome="allowed", *, at=None):
        values = {"appa.trajectory.root": root, "appa.hook.event": event, "appa.outcome": outcome}
        return self.log(self.span("appa.hook", 0.001, at), "appa.hook.completed", values)

    def external(
        self, root, name, outcome="answered", *, role="annotator", seconds=0.01, at=None, parent=None
    ):
        named = {"appa.trajectory.root": root, "appa.external.name": name}
        span = self.span("appa.external.call", seconds, at, named | {"appa.trajectory.id": root}, parent)
        return self.log(span, "appa.external.completed", named | {
            "appa.external.role": role, "appa.outcome": outcome, "appa.duration.ms": round(seconds * 1000),
            "appa.error.type": "" if outcome == "answered" else "timeout",
        })  # fmt: skip

    def report(self, root, report_id, message, *, at=None):
        return self.log(self.span("appa.yell", 0.001, at), "appa.yell.report", {
            "appa.trajectory.root": root, "appa.report.source": "agent", "appa.report.id": report_id,
            "appa.report.message": message,
        })  # fmt: skip

    def store_fault(self, root, error="storage", operation="append", *, before_ns=0):
        """A store failure in the latest span, `before_ns` before its end."""
        span = self.spans[-1]
        return self.log(span | {"endTimeUnixNano": str(int(span["endTimeUnixNano"]) - 1000 - before_ns)},
                        "appa.runtime.failure", {
            "appa.component": "store", "appa.error.type": error, "appa.operation": operation,
            "appa.trajectory.root": root,
        })  # fmt: skip

    def in_hook(self, root, outcome="allowed"):
        """Puts the latest span inside a tool_call hook."""
        inner = self.spans[-1]
        ids = {"traceId": inner["traceId"], "spanId": ""}
        hook = self.span("appa.hook", 0.5, self.clock, parent=ids)
        inner["parentSpanId"] = hook["spanId"]
        values = {"appa.trajectory.root": root, "appa.hook.event": "tool_call", "appa.outcome": outcome}
        return self.log(hook, "appa.hook.completed", values)

    def snapshot(self, root, report_id, chunks, *, send=None, length=None):
        """Logs for the latest span, of the chunks whose indexes are in `send`."""
        for index in range(len(chunks)) if send is None else send:
            self.log(self.spans[-1], "appa.yell.snapshot", {
                "appa.trajectory.root": root, "appa.report.id": report_id, "appa.report.chunk": chunks[index],
                "appa.report.chunk.index": index, "appa.report.chunk.count": len(chunks),
                "appa.report.bytes": length or len("".join(chunks).encode()),
            }, as_event=False)  # fmt: skip
        return self

    def lose(self, *parts):
        """Drops the "span", the "events" or the "logs" of the latest span."""
        span = self.spans.pop() if "span" in parts else self.spans[-1]
        if "events" in parts:
            span["events"] = []
        if "logs" in parts:
            self.logs = [log for log in self.logs if log["spanId"] != span["spanId"]]
        return self

    def span(self, name, seconds, at=None, values=None, parent=None):
        if parent is None:
            self.clock = at = self.clock + 1 if at is None else at
        start, self.next_id = START_NS + round(at * 1e9), self.next_id + 1
        span = {
            "traceId": parent["traceId"] if parent else f"{self.next_id:032x}",
            "spanId": f"{self.next_id:016x}",
            "parentSpanId": parent["spanId"] if parent else "",
            "name": name,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(start + round(seconds * 1e9)),
            "attributes": attributes(values or {}),
            "events": [],
        }
        self.spans.append(span)
        return span

    def log(self, span, event, values, *, as_event=True):
        """A log at the end of `span`, and its copy as a span event."""
        shared, end = attributes({"appa.event.name": event} | values), span["endTimeUnixNano"]
        ids = {"traceId": span["traceId"], "spanId": span["spanId"]}
        self.logs.append(ids | {"observedTimeUnixNano": end, "severityNumber": 9, "attributes": shared})
        if as_event:
            span["events"].append({"timeUnixNano": end, "name": event, "attributes": shared})
        return self

    def traces(self):
        return request("Spans", self.spans, self.resource)

    def log_records(self):
        return request("Logs", self.logs, self.resource, "appa_telemetry")

    def documents(self):
        return [self.traces(), self.log_records()]


def store_of(folder, *documents):
    """A new store in `folder` that holds `documents`. For fixtures that several tests share."""
    path = folder / "input.jsonl"
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(path)
    return lens


def rows(frame, columns):
    """The named columns of each row: `rows(frame, "tool denied")`."""
    return frame.select(columns.split()).rows()
