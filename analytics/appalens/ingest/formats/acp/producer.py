"""acp-runtime as a producer."""

from __future__ import annotations

from appalens.ingest.formats.acp.private_text import take_content
from appalens.ingest.records.producer import Marks, Producer

SCOPE = "@saaskit-dev/acp-runtime"


def _is_named_in(marks: Marks) -> bool:
    return marks.name.startswith("acp.")


def _has_marked(marks: Marks) -> bool:
    """By scope or, since a back end may lose that too, by attributes."""
    if (marks.origin.scope_name or "").startswith(SCOPE):
        return True
    return any(key.startswith(("acp.", "acp_")) for key in marks.keys)


ACP = Producer(
    name="acp",
    label="ACP",
    is_named_in=_is_named_in,
    has_marked=_has_marked,
    take_content=take_content,
    has_lone_refusals=True,
    latency_note="For ACP these are waits for the answer to a permission request, often a person's.",
)
