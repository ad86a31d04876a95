"""AWP as a producer."""

from __future__ import annotations

import re

from appalens.ingest.formats.awp.private_text import OTHER_PRODUCERS, take_content
from appalens.ingest.formats.awp.signals import SCOPE
from appalens.ingest.records.producer import Marks, Producer
from appalens.notes import Note


def _has_marked(marks: Marks) -> bool:
    origin, words = marks.origin, (*marks.keys, marks.name)
    if origin.scope_name == SCOPE or any(word.partition(".")[0] == "awp" for word in words):
        return True
    # The other producers may run inside a workflow, and then have its resource.
    if any(word.startswith(OTHER_PRODUCERS) for word in words):
        return False
    names = [*origin.resource, origin.scope_name, origin.resource.get("service.name")]
    return any(re.match(r"awp\b", str(text)) for text in names)


AWP = Producer(
    name="awp",
    label="AWP",
    has_marked=_has_marked,
    take_content=take_content,
    subject_field="run_id",
    times_decisions=False,
    latency_note=Note(
        "AWP does not time its checks, so it has no latency.",
        terminal="`appalens runs` shows how long runs took.",
        python="`runs()` shows how long runs took.",
    ),
)
