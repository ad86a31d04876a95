"""The ids by which reviews and `appalens.toml` name findings."""

import hashlib
from urllib.parse import quote

# The families that edits are drafted for.
STUCK, UNDECLARED = "stuck_conversations", "undeclared_tool"
BROKEN_GUARD = "broken_guard"
CONSTANT_ANNOTATOR = "constant_annotator"
ALWAYS_APPROVED = "always_approved"

_LONGEST = 120


def gap_entry(gap: str) -> str:
    """How a decision on stuck conversations records a gap that it covers."""
    return f"the gap {gap}"


def guard_id(family: str, name: str) -> str:
    return finding_id(family, name.replace(" ", "-"))


def content_id(text: str) -> str:
    """What stands for a command, path or URL in an id. Ids are committed and shared, so they hold no content.

    Mask the text's secrets first: a weak password could be guessed from its hash.
    """
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def finding_id(family: str, *subjects: str | None) -> str:
    """Such as `stuck_conversations:mcp/mail/send`. Names come from telemetry, so anything that a shell or
    a page could act on is percent-encoded, and a long id ends in a hash."""
    parts = [quote(each, safe="/:@=", errors="backslashreplace") for each in subjects if each is not None]
    whole = ":".join([family, *parts])
    if len(whole) <= _LONGEST:
        return whole
    return f"{whole[: _LONGEST - 13]}.{hashlib.sha256(whole.encode()).hexdigest()[:12]}"
