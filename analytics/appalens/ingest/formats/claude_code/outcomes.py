"""How a call ended. A transcript marks a refusal and a failure alike, so mostly the text has to tell."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from appalens.ingest.formats.claude_code.records import Block


class Outcome(NamedTuple):
    name: str  # `claude_code_calls.outcome` explains each
    refused_by: str | None = None


SUCCEEDED, FAILED = Outcome("succeeded"), Outcome("failed")

_BY_DENIAL_KIND = {
    "user-rejected": Outcome("refused", "person"),
    "automode-blocked": Outcome("refused", "classifier"),
    "interrupted": Outcome("interrupted"),
}
_BY_TEXT = [
    (re.compile(start), outcome)
    for start, outcome in (
        (r"The user doesn['’]t want to proceed|User denied tool use", Outcome("refused", "person")),
        (r"Permission for this tool use was denied", Outcome("refused", "person")),  # of a subagent's call
        (r"Permission for this action .{0,60}(?:classifier|Reason:)", Outcome("refused", "classifier")),
        (
            # A server's own error can also begin with "Permission to", and that call ran.
            r"Permission (?:to (?:read|edit|write) (?s:.*) has been|for this action (?s:.*))\s*denied"
            r"|Permission to use |Claude requested permissions"
            r"|This (?:Bash )?command .{0,80}requires? approval|File is in a directory that is denied",
            Outcome("refused", "rule"),
        ),
        (
            r"(?:Hook )?PreToolUse:\S+ (?:hook|denied)|(?:\w+ operation b|B)locked by hook"
            r"|Execution stopped by PreToolUse hook",
            Outcome("refused", "hook"),
        ),
        (
            r"Sibling tool call errored|Cancelled: parallel|The user doesn['’]t want to take this action",
            Outcome("cancelled"),
        ),
        (r"\[Request interrupted|Interrupted by user", Outcome("interrupted")),
    )
]
_INVALID = "<tool_use_error>"
_COMMAND_RAN = re.compile(r"(?:Error: )?(?:Exit code|Command (?:timed out|failed|was aborted))")


def outcome_of(result: Block, denial_kind: str | None, *, shell_met_hook: bool) -> Outcome:
    """`shell_met_hook` says that the call is to Bash, and that a hook ran before it and none after it."""
    if denial_kind in _BY_DENIAL_KIND:
        return _BY_DENIAL_KIND[denial_kind]
    if not result.is_error and not denial_kind:
        return SUCCEEDED
    text = _text_of(result)
    words = text.removeprefix(_INVALID).removeprefix("Error: ")
    for start, outcome in _BY_TEXT:
        if start.match(words):
            return outcome
    if denial_kind:
        return Outcome("refused", "classifier" if denial_kind.startswith("automode") else "rule")
    if text.startswith(_INVALID):
        return Outcome("invalid")
    # Some versions give a hook's own words with no mark. Only Bash shows that it ran, by its exit code.
    if shell_met_hook and not _COMMAND_RAN.match(text):
        return Outcome("stopped")
    return FAILED


def _text_of(result: Block) -> str:
    content = json.loads(bytes(result.content).decode(errors="replace"))
    if isinstance(content, list):
        content = next((part["text"] for part in content if isinstance(part, dict) and "text" in part), "")
    return content.lstrip() if isinstance(content, str) else ""
