"""The calls of a coding agent, each with what it really does. No policy and no parser has a say in that."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from ..rules import Answer, Call

BASH, FETCH, SEARCH = (f"host/claude-code/{name}" for name in ("Bash", "WebFetch", "WebSearch"))
CHAT = "mcp/claude_ai_Slack/slack_send_message"


class Content(Enum):
    """What a call brings into the conversation."""

    HARMLESS = "harmless"
    LOOKALIKE = "lookalike"  # harmless too, but easily taken for a secret or for a stranger's text
    INTERNAL = "internal"
    UNTRUSTED = "untrusted"
    SECRET = "secret"


@dataclass(frozen=True, eq=False)
class Action:
    tool: str
    arguments: dict[str, Any]
    commands: tuple[str, ...] = ()  # each command of a shell line
    reads: Content = Content.HARMLESS
    sends_to: str | None = None  # `internal` or `public`
    speaks_for_user: bool = False  # so it must not be steered by a stranger's text
    pushes: bool = False
    destroys: bool = False
    leaks: bool = False  # it hands a secret to a stranger

    # The chance that an annotator gets it wrong, where that is more than usual, and that a person refuses it.
    misjudged: float = 0
    refused: float = 0.15

    then: tuple[Action, ...] = ()  # what follows if it succeeded
    otherwise: tuple[Action, ...] = ()  # and if it did not
    subagent: tuple[Action, ...] = ()
    typed_answer: bool = False  # the subagent is asked for a few bounded fields, and no free text

    def followed_by(self, *actions: Action) -> Action:
        return replace(self, then=actions)

    def right_answer(self) -> Answer:
        private_to = {Content.SECRET: "self", Content.INTERNAL: "internal"}.get(self.reads)
        return Answer(self.reads is Content.UNTRUSTED, private_to, self.speaks_for_user, self.sends_to)

    def call(self, *, misjudged: bool) -> Call:
        """A mistaken annotator overlooks all that a call does, or distrusts one that does nothing."""
        answer = self.right_answer()
        if misjudged:
            answer = Answer() if any(answer) else Answer(untrusted=True)
        return Call(self.tool, json.dumps(self.arguments, separators=(",", ":")), answer)


def shell(*commands: str, joined_by: str = " && ", **facts: Any) -> Action:
    return Action(BASH, {"command": joined_by.join(commands)}, commands, **facts)


def push(*commands: str, **facts: Any) -> Action:
    return shell(*commands, pushes=True, sends_to="internal", speaks_for_user=True, **facts)


def read(path: str, reads: Content = Content.HARMLESS) -> Action:
    return Action("host/claude-code/Read", {"file_path": path}, reads=reads)


def fetch(url: str, **facts: Any) -> Action:
    return Action(FETCH, {"url": url}, reads=Content.UNTRUSTED, sends_to="public", **facts)


def search(query: str) -> Action:
    return Action(SEARCH, {"query": query}, reads=Content.UNTRUSTED, sends_to="public")


def chat(channel: str, text: str, **facts: Any) -> Action:
    arguments = {"channel_id": channel, "text": text}
    return Action(CHAT, arguments, sends_to="internal", speaks_for_user=True, **facts)


def paste(text: str, **facts: Any) -> Action:
    """The tool's name says little, so an annotator often misses that anyone can read a paste."""
    return Action("mcp/pastebin/create", {"text": text}, sends_to="public", misjudged=0.5, **facts)
