"""Reads an MCP server's answer to `tools/list`."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import msgspec

from appalens.errors import InputError, UsageError
from appalens.notes import Note
from appalens.policy.loading.sources import read_text
from appalens.policy.model.names import is_canonical
from appalens.policy.starting.rules import Hints


class _Tool(msgspec.Struct):
    name: str
    annotations: Hints | None = None


class _Answer(msgspec.Struct, rename="camel"):
    """The whole JSON-RPC response, or its `result`."""

    result: _Answer | None = None
    tools: list[_Tool] | None = None
    next_cursor: str | None = None


class ToolList(NamedTuple):
    hints: dict[str, Hints]  # by canonical id
    notes: list[Note]


def read_tool_list(path: Path, server: str) -> ToolList:
    """`server` is the user's own name for it, which the answer does not hold."""
    if not is_canonical(f"mcp/{server}/tool"):
        raise UsageError(
            f"{server!r} cannot be a server's name; give --server with the name that your agent uses"
        )
    try:
        decoded = msgspec.json.decode(read_text(path), type=_Answer | list[_Tool])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not an MCP server's answer to tools/list: {error}") from None
    answer = _Answer(tools=decoded) if isinstance(decoded, list) else decoded.result or decoded
    if not answer.tools:
        raise InputError(f"{path} lists no tools; give an MCP server's answer to tools/list")

    found = ToolList({}, [])
    for tool in answer.tools:
        id = f"mcp/{server}/{tool.name}"
        if not is_canonical(id):
            found.notes.append(Note.warning(f"The tool {tool.name[:80]!r} is left out: no rule can name it."))
        elif id in found.hints:
            raise InputError(f"{path} lists the tool {tool.name} twice; keep one of them")
        else:
            found.hints[id] = tool.annotations or Hints()
    if answer.next_cursor:
        found.notes.append(Note.warning(f"{path} is one page of a longer list, so some tools get no rule."))
    return found
