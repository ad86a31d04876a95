"""acp-runtime as a producer: how its spans and logs are recognised, and which parts of them are content."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from appalens.ingest.formats.acp import protocol
from appalens.ingest.records.model import Attributes, Log, Span, text_of
from appalens.ingest.records.producer import Marks, Producer

SCOPE = "@saaskit-dev/acp-runtime"
ASKED_FOR = "acp.tool.asked_for"  # a content field of our own: the command, path or URL in a call's raw input

# The attributes that hold ids, counts or words of a fixed vocabulary. Any other attribute of the runtime is
# content, so one that a later version adds stays out of the store. A dot also matches the underscore that
# some back ends put in its place.
STRUCTURE = re.compile(
    r"""acp.(
        agent.(id|type|mode) | auth.(method_id|skipped) | content.kind
      | session.(id|action|reused|list.count)
      | turn.(id|outcome|output_part_count)
      | prompt.(kind|text_length|part_count|message_count)
      | operation.(id|kind|phase|outcome|target.type)
      | permission.(id|kind|phase|decision|outcome|scope|triggered_by)
      | protocol.(id|direction|method|transport|has_error)
      | tool.(tool_call_id|diff.\d+.change_type|terminal.\d+.(id|status))
      | usage.(\w+_tokens|cost_usd)
    ) | (exception|error).type""",
    re.VERBOSE,
)
# Attributes outside these families were added by the host or a Collector, and are kept.
FAMILIES = re.compile(r"(acp|exception|error)[._]|log.record.original")


def take_content(record: Span | Log) -> dict[str, Any]:
    """Remove the content from a record of this producer and return it by field."""
    if isinstance(record, Log):
        message = protocol.inbound_message(record)
        facts = protocol.reported(message, record)
        content = _take(record.attributes) | {"body": record.body}
        if call := protocol.tool_call_in(message):
            facts["acp.tool.tool_call_id"] = text_of(call["toolCallId"])
            content[ASKED_FOR] = protocol.asked_for(call.get("rawInput"))
        record.attributes, record.body = facts | record.attributes, None
        return content
    content = _take(record.attributes) | {"status_message": record.status_message}
    content[ASKED_FOR] = protocol.asked_for(content.get("acp.tool.raw_input"))
    record.status_message = None
    for number, event in enumerate(record.events, 1):
        content |= _take(event.attributes, f"events.{number}.")
    for number, link in enumerate(record.links, 1):
        content |= _take(link.get("attributes") or {}, f"links.{number}.")
    return content


def _take(attributes: Attributes, prefix: str = "") -> dict[str, Any]:
    return {prefix + key: attributes.pop(key) for key in list(attributes) if _is_content(key)}


@lru_cache(maxsize=1024)
def _is_content(key: str) -> bool:
    return bool(FAMILIES.match(key)) and not STRUCTURE.fullmatch(key)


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
