"""Which tools ran after untrusted or private data was read, where, and which of those flows are new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from appalens.english import counted, listed
from appalens.notes import Note
from appalens.policy.calls import OUTSIDE_VALUES, Call
from appalens.policy.comparison.cases import RecordedEnd
from appalens.policy.comparison.openings import Openings
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.breaches import Breaches
from appalens.policy.model.answers import MAYBE, NO
from appalens.policy.model.policy import Policy
from appalens.policy.model.senders import sends_out
from appalens.policy.walking.admissions import Admissions, Admitted, first_of
from appalens.policy.walking.choice import EVERY_FLOW, FlowChoice
from appalens.policy.walking.history import History, HistoryWalker, SourceCall
from appalens.policy.walking.single_calls import locate, with_positions
from appalens.policy.walking.traffic import Count, Traffic, Walk
from appalens.policy.wording import certainty, commonest_first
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
    "source_calls": pl.List(pl.String),
    "sink_calls": pl.List(pl.String),
}
_OF_CONVERSATIONS = ("label", "checks", "new", "certainty", "sends_out")
NO_PROOF = "A flow is an order of calls, not proof that any data moved."

_Reads = frozenset[SourceCall]  # the calls of one tool that gave one kind of label


class _Flow(NamedTuple):
    source: str | None  # None for a guard that forbids its sinks whatever came before
    sink: str
    label: str | None  # None for a guard's source that no policy labels
    new: bool | None
    certainty: str
    judged_by: str = "current"


class _Part(NamedTuple):
    """The calls of a flow or, with a kind, those of them whose source or sink is of that kind."""

    flow: _Flow
    source_kind: str | None = None
    sink_kind: str | None = None


def flows(
    traffic: Traffic, policy: Policy, previous: Policy | None = None, choice: FlowChoice = EVERY_FLOW
) -> Table:
    """`new` is true where `previous` refused the sink after the source, or asked for an approval first.

    A source that only `previous` labels is listed for its new flows: dropping a label opens them too.
    """
    finder = _Finder(traffic, policy, previous, choice)
    frame = _rows(finder.count(), finder)
    return Table.of(frame, *policy.warnings, *traffic.notes, *finder.notes(frame))


def forbidden_flows(breaches: Breaches, previous: Policy | None = None) -> Table:
    """The rows of `flows` for the calls that broke a guard. It names its sources, so they need no label."""
    policy, choice = breaches.policy, breaches.choice
    finder = _Finder(breaches.traffic, policy, previous, choice) if policy else None
    traffic = (finder or breaches).traffic.with_kinds(breaches.is_about)

    def parts(call: Call, admitted: Admitted, history: History | None = None) -> Iterator[_Part]:
        broken = breaches.broken(call, admitted)
        if broken is NO:
            return
        if not admitted:
            flow = _Flow(None, call.tool, None, None, certainty(broken))
            yield from (_Part(flow), _Part(flow, sink_kind=call.kind))
        for tool in filter(choice.has_source, sorted({each.tool for each in admitted})):
            source = max((each for each in admitted if each.tool == tool), key=lambda each: each.certain)
            unlabelled = _Flow(tool, call.tool, None, None, certainty(min(broken, source.certain)))
            for flow in finder.labelled(unlabelled, call, history) if finder and history else [unlabelled]:
                yield from (_Part(flow), _Part(flow, source.kind), _Part(flow, sink_kind=call.kind))

    walks: list[Walk[Any]] = [traffic.walk(breaches.walker)]
    if finder:
        walks.append(finder.histories)
    frame = _rows(traffic.count(parts, *walks), finder)
    return Table.of(frame, *breaches.notes(), *(finder.notes(frame) if finder else [NO_PROOF]))


def flow_conversations(
    traffic: Traffic, policy: Policy, previous: Policy | None = None, choice: FlowChoice = EVERY_FLOW
) -> Table:
    """A row for each conversation of each row of `flows`, with its first source call and first sink call."""
    finder = _Finder(traffic, policy, previous, choice)
    reads = cache(finder.reads)

    @cache
    def flows_into(call: Call, history: History) -> list[_Flow]:
        return [flow for each in reads(history) for flow in finder.flow(call, each)] if call.ran else []

    rows: list[dict[str, Any]] = []
    walker = Admissions(finder.walker.labels_left, sanitized_answers_count=MAYBE)
    for number, calls in with_positions(finder.traffic, walker, finder.histories, flows_into):
        firsts, counts = {}, Counter[_Flow]()
        for call, history, admitted in calls:
            for flow in flows_into(call._replace(position=None), history):
                counts[flow] += 1
                if flow not in firsts:
                    firsts[flow] = {
                        "source_position": _position(flow, admitted),
                        "sink_position": call.position,
                    }
        for flow, checks in counts.items():
            amounts = {"conversation": number, "checks": checks, "sends_out": finder.sends_out(flow.sink)}
            rows.append(flow._asdict() | firsts[flow] | amounts)
    frame = locate(
        finder.traffic, rows, ["source", "sink"], {name: _COLUMNS[name] for name in _OF_CONVERSATIONS}
    )
    frame = _ranked(frame, "source", "sink", "label", "sink_time", "conversation")
    return Table.of(frame, *policy.warnings, *traffic.notes, *finder.notes(frame))


def _position(flow: _Flow, admitted: Admitted) -> int | None:
    first = first_of(each for each in admitted if (each.tool, each.mark) == (flow.source, flow.label))
    return first.position if first else None


def _rows(counts: Mapping[_Part, Count], finder: _Finder | None) -> pl.DataFrame:
    source_kinds, sink_kinds = (defaultdict[_Flow, Counter[str]](Counter) for _ in range(2))
    totals = {}
    for (flow, source_kind, sink_kind), count in counts.items():
        if source_kind:
            source_kinds[flow][source_kind] = count.conversations
        elif sink_kind:
            sink_kinds[flow][sink_kind] = count.conversations
        else:
            totals[flow] = count
    rows = [
        flow._asdict()
        | count._asdict()
        | {
            "label_value": finder.label_value(flow) if finder else None,
            "sends_out": finder.sends_out(flow.sink) if finder else sends_out(None, flow.sink),
            "source_calls": commonest_first(source_kinds[flow]),
            "sink_calls": commonest_first(sink_kinds[flow]),
        }
        for flow, count in totals.items()
    ]
    return _ranked(pl.DataFrame(rows, _COLUMNS), -pl.col("conversations"), "source", "sink", "label")


def _ranked(frame: pl.DataFrame, *then: str | pl.Expr) -> pl.DataFrame:
    """Tools that send data out come first. Within each half: new flows, then private data that is sent."""
    is_private_and_sent = pl.col("sends_out") & pl.col("label").eq_missing("private")
    return frame.sort(
        ~pl.col("sends_out"), pl.col("new").ne_missing(True), "new", ~is_private_and_sent, "certainty", *then
    )


class _Finder:
    """Finds the flows from the results that a policy labels."""

    def __init__(self, traffic: Traffic, policy: Policy, previous: Policy | None, choice: FlowChoice) -> None:
        self._policy, self._previous, self._choice = policy, previous, choice
        self.traffic = traffic.knowing(policy, previous) if previous else traffic.knowing(policy)
        self.walker = HistoryWalker(Evaluator(policy), Evaluator(previous) if previous else None)
        self.histories = self.traffic.walk(self.walker)
        self._label_values: dict[_Flow, set[str | None]] = defaultdict(set)
        self._openings = Openings(previous, policy) if previous else None
        self.sends_out = cache(lambda tool: sends_out(policy, tool))

    def count(self) -> dict[_Part, Count]:
        """Of the sinks, only the calls that may send data out are named: the others are most of the work."""
        flow_of = cache(self.flow)

        def by_sink(call: Call, reads: _Reads) -> list[_Part]:
            found = flow_of(call._replace(kind=None), reads)
            return [_Part(flow, sink_kind=kind) for flow in found for kind in {None, call.kind}]

        sinks = self.traffic.with_kinds(
            lambda call: call.ran and self.sends_out(call.tool), only_senders=True
        )
        counts = sinks.count_runs(self.histories, self.reads, by_sink)

        flows_by_ends = defaultdict(list)
        for flow in {part.flow for part in counts}:
            flows_by_ends[flow.source, flow.label, flow.sink].append(flow)

        def kinds_in(history: History) -> set[tuple[str, str, str]]:
            sources = self.walker.sources(history)
            return {(each.result.tool, each.label, each.result.kind) for each in sources if each.result.kind}

        def by_source(call: Call, source: tuple[str, str, str]) -> list[_Part]:
            tool, label, kind = source
            return [_Part(flow, source_kind=kind) for flow in flows_by_ends[tool, label, call.tool]]

        sources = self.traffic.with_kinds(self.walker.may_leave_something)
        if sources is not self.traffic:
            counts |= self.traffic.count_runs(sources.walk(self.walker), kinds_in, by_source)
        return counts

    def reads(self, history: History) -> list[_Reads]:
        found: dict[tuple[str, str], set[SourceCall]] = defaultdict(set)
        for source in self.walker.sources(history):
            if self._choice.has_source(source.result.tool):
                found[source.result.tool, source.label].add(source)
        return list(map(frozenset, found.values()))

    def flow(self, call: Call, reads: _Reads) -> list[_Flow]:
        """The flow from these reads into the call, if it is one to list."""
        if not self._choice.has_sink(call.tool):
            return []
        sources = [read for read in reads if not read.only_under_other] or list(reads)
        first = sources[0]
        answers = {self._is_new(RecordedEnd(read.result.tool, read.result.known), call) for read in reads}
        new = None if None in answers and True not in answers else True in answers
        if first.only_under_other and new is False:
            return []
        sure = certainty(max(read.marking.certain for read in sources))
        judged_by = "previous" if first.only_under_other else "current"
        found = _Flow(first.result.tool, call.tool, first.label, new, sure, judged_by)
        self._label_values[found].update(read.marking.value for read in sources)
        return [found]

    def labelled(self, forbidden: _Flow, call: Call, history: History) -> list[_Flow]:
        """A flow that a guard forbids, once for each label that its source left, or once with none."""
        found = []
        for flow in (each for reads in self.reads(history) for each in self.flow(call, reads)):
            if flow.source == forbidden.source:
                found.append(flow._replace(certainty=forbidden.certainty))
                self._label_values[found[-1]] |= self._label_values[flow]
        assert forbidden.source
        return found or [forbidden._replace(new=self._is_new(RecordedEnd(forbidden.source), call))]

    def label_value(self, flow: _Flow) -> str | None:
        values = self._label_values[flow]
        return None if None in values or not values else listed(sorted(map(str, values)), "or", most=3)

    def notes(self, frame: pl.DataFrame) -> Iterator[str]:
        yield NO_PROOF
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
                yield from self.traffic.lacking_arguments(self._policy, self._previous)
        if "possible" in frame["certainty"]:
            yield "A flow is `possible` where it hangs on arguments, an annotator, a remedy or a subagent."

    def _is_new(self, source: RecordedEnd, sink: Call) -> bool | None:
        if self._openings is None or source.tool in OUTSIDE_VALUES.values():
            return None
        return self._openings.is_new(source, RecordedEnd(sink.tool, sink.known))
