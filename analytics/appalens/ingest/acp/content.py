"""Tells content from structure in spans and logs, whichever format they arrive in."""

from typing import Any

from appalens.ingest.records import Log, Span


def take_content(record: Span | Log) -> dict[str, Any]:
    """Remove the content from a record of this producer and return it by field. Others are left alone."""
    return {}
