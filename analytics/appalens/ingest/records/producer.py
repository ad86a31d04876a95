"""What appalens knows of one program whose telemetry it reads. `ingest/producers.py` lists them all."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from appalens.ingest.records.model import Log, Origin, Span


class Marks(NamedTuple):
    """The parts of a span or log by which its producer is recognised."""

    name: str  # the span's, or the log's event name
    keys: Collection[str]  # of its attributes
    origin: Origin

    @classmethod
    def of(cls, record: Span | Log) -> Marks:
        name = record.name if isinstance(record, Span) else record.event_name
        return cls(name or "", record.attributes, record.origin)


def _never(marks: Marks) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class Producer:
    name: str  # in `--producer` and in the column `producer`
    label: str  # in sentences

    # How its spans and logs are recognised, in any format. A test may be given only one attribute key.
    is_named_in: Callable[[Marks], bool] = _never  # the record is this producer's, and no other's
    has_marked: Callable[[Marks], bool] = _never  # a weaker sign, tried if no producer is named

    # Removes the content from one of its records and returns it by field. None if they hold none.
    take_content: Callable[[Span | Log], dict[str, Any]] | None = None
    subject_field: str = "subject_id"  # the field under which `--redact-field` finds its documents' subject

    # The attribute in which its spans and logs name their conversation, for `forget`. A producer for which
    # that is not enough has a file in `queries/forget/owners/` instead.
    conversation_key: str | None = None

    # What it can answer, beyond who was allowed or denied what.
    has_policies: bool = False  # decisions carry a policy id
    has_denial_kinds: bool = False  # denials have a kind and gaps
    has_decision_metrics: bool = False  # counters and histograms can stand in for its decisions
    has_runtime_events: bool = False  # remedies, external calls, failures, hooks and reports
    times_decisions: bool = True
    has_lone_refusals: bool = False  # a file may hold only its refusals, which then have no duration
    latency_note: str | None = None  # what its durations are, if not the time that a check took

    @property
    def identifier(self) -> str:
        """Its name as SQL and Python can spell it: that of its folders, and in the names of its views."""
        return self.name.replace("-", "_")


def owners(producers: Sequence[Producer], marks: Marks) -> list[Producer]:
    """Whose record this is. One producer may run inside another, and then each tags the other's records."""
    for producer in producers:
        if producer.is_named_in(marks):
            return [producer]
    return [producer for producer in producers if producer.has_marked(marks)]


def may_hold_content(
    producers: Sequence[Producer], names: Iterable[str], keys: Iterable[str], origins: Sequence[Origin]
) -> bool:
    """Whether any record put together from these names, attribute keys and origins could hold content."""

    def holds_content(marks: Marks) -> bool:
        return any(producer.take_content for producer in owners(producers, marks))

    nowhere = Origin()
    telling = [key for key in keys if holds_content(Marks("", [key], nowhere))]
    return any(holds_content(Marks(name, telling, origin)) for name in names for origin in origins)
