"""OpenAPPA as a producer. Its spans and logs hold no content."""

from __future__ import annotations

from appalens.ingest.records.identity import EVENT_NAME
from appalens.ingest.records.producer import Marks, Producer


def _is_named_in(marks: Marks) -> bool:
    return marks.name.startswith("appa.") or EVENT_NAME in marks.keys


APPA = Producer(
    name="appa",
    label="APPA",
    is_named_in=_is_named_in,
    has_policies=True,
    has_denial_kinds=True,
    has_decision_metrics=True,
    has_runtime_events=True,
)
