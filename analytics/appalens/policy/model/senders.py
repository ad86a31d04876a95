"""Which tools send data out of the conversation. No policy key says so, and so this is a guess."""

from __future__ import annotations

from appalens.policy.model.policy import Policy
from appalens.policy.wording import words_of

_SHELLS = frozenset({"bash", "shell", "powershell", "exec", "terminal", "command"})
# A request to the web carries whatever the agent puts in its address, and a shell can make one.
_WAYS_OUT = _SHELLS | {"web", "fetch", "http", "curl", "browser", "navigate"}
_SENDING = frozenset(
    {"send", "post", "publish", "upload", "push", "share", "export", "forward", "reply", "notify", "invite"}
)
_WRITING = frozenset({"create", "add", "open", "update", "write"})
_READ_BY_OTHERS = frozenset({"issue", "comment", "request", "message", "page", "ticket", "gist", "review"})
_READING = frozenset({"get", "list", "read", "search", "find"})


def runs_commands(tool: str) -> bool:
    """Whether its name says that it is a shell."""
    return not _SHELLS.isdisjoint(words_of(tool.rpartition("/")[2]))


def sends_out(policy: Policy, tool: str) -> bool:
    """Whether a rule asks who may read what the tool is given, or its name says that it sends."""
    if any(rule.requires.contains for rule in policy.candidates(tool)):
        return True
    words = words_of(tool.rpartition("/")[2])
    if _WAYS_OUT.intersection(words):
        return True
    if _READING.intersection(words):
        return False
    writes_to_others = _WRITING.intersection(words) and _READ_BY_OTHERS.intersection(words)
    return bool(_SENDING.intersection(words) or writes_to_others)
