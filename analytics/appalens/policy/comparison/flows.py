"""Which tools ran after untrusted or private data was read, where, and which of those flows are new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from appalens.notes import Note
from appalens.policy.comparison.openings import Openings, RecordedEnd
from appalens.policy.config import Guard
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.breaches import CERTAINTY, Breaches
from appalens.policy.model.answers import NO
from appalens.policy.model.policy import Policy
from appalens.policy.model.senders import sends_out
from appalens.policy.walking.admissions import Admissions, Admitted, first_of
from appalens.policy.walking.caveats import missing_arguments
from appalens.policy.walking.choice import EVERY_FLOW, FlowChoice
from appalens.policy.walking.history import History, HistoryWalker, SourceCall
from appalens.policy.walking.steps import Event
from appalens.policy.walking.traffic import Count, Traffic
from appalens.policy.wording import counted, listed
from appalens.table import Table

_COLUMNS: dict[str, Any] = {
    "source": pl.String,
    "sink": pl.String,
    "label": pl.String,
    "checks": pl.Int64,
    "conversations": pl.Int64,
    "new": pl.Boolean,
    "certainty": pl.String,
    "label_value": pl.String,
    "judged_by": pl.String,
    "sends_out": pl.Boolean,
}
_OF_CONVERSATIONS = ("label", "checks", "new", "certainty", "sends_out")
_NO_PROOF = "A flow is an order of calls, not proof that any data moved."

_Reads = frozenset[SourceCall]  # the calls of one tool that gave one kind of label


class _Flow(NamedTuple):
    source: str | None  # None for a guard that forbids its sinks whatever came before
    sink: str
    label: str | None  # None for a guard's source that the policy does not label
    new: bool | None
    certainty: str
    judged_by: str


def flows(
    traffic: Traffic,
    policy: Policy,
    previous: Policy | None = None,
    choice: FlowChoice = EVERY_FLOW,
    guard: Guard | None = None,
) -> Table:
    """`new` is true where `previous` refused the sink after the source, or asked for an approval first.

    A source that only `previous` labels is listed for its new flows: dropping a label opens them too.
    With a `guard`, the rows are those of the calls that broke it.
    """
    finder = _Finder(traffic, policy, previous, choice)
    if guard:
        breaches = Breaches(finder.traffic, policy, guard, choice)
        counts, on_guard = finder.of_breaches(breaches), list(breaches.notes())
    else:
        counts, on_guard = finder.traffic.count_runs(finder.histories, finder.reads, finder.flow), []
    rows = [
        finder.row(flow) | count._asdict() | {"label_value": _either(finder.label_values[flow])}
        for flow, count in counts.items()
    ]
    frame = _ranked(pl.DataFrame(rows, _COLUMNS), -pl.col("conversations"), "source", "sink", "label")
    return Table.of(frame, *policy.warnings, *traffic.notes, *on_guard, *finder.notes(frame))


def flow_conversations(
    traffic: Traffic,
    policy: Policy,
    previous: Policy | None = None,
    choice: FlowChoice = EVERY_FLOW,
    guard: Guard | None = None,
) -> Table:
    """A row for each conversation of each row of `flows`, with its first source call and first sink call.

    With a `guard` there is one row for each conversation that broke it.
    """
    if guard:
        return Table.of(Breaches(traffic, policy, guard, choice).conversations(), _NO_PROOF)
    finder = _Finder(traffic, policy, previous, choice)
    reads = cache(finder.reads)

    @cache
    def flows_into(event: Event, history: History) -> list[_Flow]:
        return list(filter(None, (finder.flow(event, each) for each in reads(history)))) if event.ran else []

    rows: list[dict[str, Any]] = []
    walker = Admissions(finder.history_walker.labels_left)
    for number, checks in finder.traffic.follow(walker, finder.histories, flows_into):
        firsts, calls = {}, Counter[_Flow]()
        for event, history, admitted in checks:
            for flow in flows_into(event._replace(position=None), history):
                calls[flow] += 1
                if flow not in firsts:
                    firsts[flow] = {
                        "source_position": _position(flow, admitted),
                        "sink_position": event.position,
                    }
        rows += (
            finder.row(flow) | firsts[flow] | {"conversation": number, "checks": calls[flow]}
            for flow in calls
        )
    frame = finder.traffic.placed(
        rows, ["source", "sink"], {name: _COLUMNS[name] for name in _OF_CONVERSATIONS}
    )
    frame = _ranked(frame, "source", "sink", "label", "sink_time", "conversation")
    return Table.of(frame, *policy.warnings, *traffic.notes, *finder.notes(frame))


def _position(flow: _Flow, admitted: Admitted) -> int | None:
    first = first_of(each for each in admitted if (each.tool, each.mark) == (flow.source, flow.label))
    return first.position if first else None


def _ranked(frame: pl.DataFrame, *then: str | pl.Expr) -> pl.DataFrame:
    """Tools that send data out come first. Within each half: new flows, then private data that is sent."""
    is_private_and_sent = pl.col("sends_out") & pl.col("label").eq_missing("private")
    return frame.sort(
        ~pl.col("sends_out"), pl.col("new").ne_missing(True), "new", ~is_private_and_sent, "certainty", *then
    )


def _either(values: set[str | None]) -> str | None:
    return None if None in values or not values else listed(sorted(map(str, values)), "or", most=3)


class _Finder:
    def __init__(self, traffic: Traffic, policy: Policy, previous: Policy | None, choice: FlowChoice) -> None:
        self._policy, self._previous, self._choice = policy, previous, choice
        self.traffic = traffic.knowing(policy, previous) if previous else traffic.knowing(policy)
        self.history_walker = HistoryWalker(Evaluator(policy), Evaluator(previous) if previous else None)
        self.histories = self.traffic.walk(self.history_walker)
        self.label_values: dict[_Flow, set[str | None]] = defaultdict(set)
        self._openings = Openings(previous, policy) if previous else None
        self._sends_out = cache(sends_out)

    def reads(self, history: History) -> list[_Reads]:
        found: dict[tuple[str, str], set[SourceCall]] = defaultdict(set)
        for source in self.history_walker.sources(history):
            if self._choice.has_source(source.tool):
                found[source.tool, source.label].add(source)
        return list(map(frozenset, found.values()))

    def flow(self, event: Event, reads: _Reads) -> _Flow | None:
        if not self._choice.has_sink(event.tool):
            return None
        sources = [read for read in reads if not read.only_under_other] or list(reads)
        first = sources[0]
        answers = {self._is_new(RecordedEnd(read.tool, read.call), event) for read in reads}
        new = next(answer for answer in (True, None, False) if answer in answers)
        if first.only_under_other and new is False:
            return None
        certainty = CERTAINTY[max(read.marking.certain for read in sources)]
        judged_by = "previous" if first.only_under_other else "current"
        found = _Flow(first.tool, event.tool, first.label, new, certainty, judged_by)
        self.label_values[found].update(read.marking.value for read in sources)
        return found

    def of_breaches(self, breaches: Breaches) -> dict[_Flow, Count]:
        """The guard names its sources, so they count with a label or without."""

        def keys(event: Event, admitted: Admitted, history: History) -> Iterator[_Flow]:
            broken = breaches.broken(event, admitted)
            if broken is NO:
                return
            if not admitted:
                yield _Flow(None, event.tool, None, None, CERTAINTY[broken], "current")
            labelled = list(filter(None, (self.flow(event, reads) for reads in self.reads(history))))
            for tool in sorted(filter(self._choice.has_source, {each.tool for each in admitted})):
                reached = max(each.certain for each in admitted if each.tool == tool)
                certainty = CERTAINTY[min(broken, reached)]
                new = self._is_new(RecordedEnd(tool), event)
                unlabelled = _Flow(tool, event.tool, None, new, certainty, "current")
                for flow in [each for each in labelled if each.source == tool] or [unlabelled]:
                    found = flow._replace(certainty=certainty)
                    self.label_values[found] |= self.label_values[flow]
                    yield found

        return breaches.traffic.count(keys, breaches.walk, self.histories)

    def row(self, flow: _Flow) -> dict[str, Any]:
        return flow._asdict() | {"sends_out": self._sends_out(self._policy, flow.sink)}

    def notes(self, frame: pl.DataFrame) -> Iterator[str]:
        yield _NO_PROOF
        if self._previous is None:
            yield Note(
                "Which flows are new is unknown, as no earlier policy is known.",
                terminal="Give --against, or add its text.",
            )
        else:
            new = counted(frame.filter(new=True).n_unique(["source", "sink"]), "such flow")
            yield f"A flow is new if {self._previous.root} refused it or asked for an approval: {new} ran."
            if frame["new"].has_nulls():
                yield "Whether a flow is new is unknown where that hangs on arguments or an annotator."
                yield from missing_arguments(self.traffic, self._policy, self._previous)
        if "possible" in frame["certainty"]:
            yield "A flow is `possible` where it hangs on arguments, an annotator, a remedy or a subagent."

    def _is_new(self, source: RecordedEnd, sink: Event) -> bool | None:
        if self._openings is None:
            return None
        return self._openings.is_new(source, RecordedEnd(sink.tool, sink.record and sink.record.call))
