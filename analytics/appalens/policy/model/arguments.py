"""What an argument holds. No policy says so, and so it is told from the argument's name and schema."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum, auto

from appalens.calls.kinds import words_of
from appalens.policy.model.schemas import Schema

SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")  # as JSON spells one

_SHELL_NAMES = frozenset({"command", "commands", "cmd", "script"})
_PATH_WORDS = frozenset({"path", "file", "filename", "dir", "directory", "folder", "cwd"})
_URL_WORDS = frozenset({"url", "uri"})
_RECIPIENT_WORDS = frozenset({"to", "cc", "bcc", "recipient", "email"})


class Holds(Enum):
    SHELL_LINE = auto()
    PATH = auto()
    URL = auto()
    RECIPIENT = auto()
    TEXT = auto()


def held_by(argument: str, pattern: str = "") -> Holds:
    """`pattern` is one that a selector has for the argument."""
    words = {word.removesuffix("s") for word in words_of(argument)}
    if argument in _SHELL_NAMES:
        return Holds.SHELL_LINE
    if words & _URL_WORDS or "://" in pattern:
        return Holds.URL
    if words & _PATH_WORDS or pattern.startswith(("/", "~/")):
        return Holds.PATH
    if words & _RECIPIENT_WORDS or "@" in pattern:
        return Holds.RECIPIENT
    return Holds.TEXT


def may_be_scalar(texts: Iterable[str], schema: Schema) -> bool:
    """Whether the value may be a number or a boolean, which no rule's selector matches.

    Without a schema, that is so where one of the `texts` that are looked for spells one.
    """
    if "type" in schema:
        return schema["type"] in ("boolean", "integer", "number")
    return any(map(SCALAR.fullmatch, texts))


def may_be_list(tool: str, argument: str, pattern: str, schema: Schema) -> bool:
    """Without a schema, that is an argument whose name is a plural or that holds recipients."""
    if "type" in schema:
        return bool(schema["type"] == "array")
    if tool.startswith("host/claude-code/"):
        return argument.endswith("domains")
    is_plural = argument.endswith(("s", "list")) and not argument.endswith(("ss", "us"))
    return is_plural or held_by(argument, pattern) is Holds.RECIPIENT
