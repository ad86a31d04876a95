"""Which tools send data out of the conversation. No policy key says so, and so this is a guess."""

from __future__ import annotations

from appalens.calls.actions import CallClass
from appalens.calls.classes import classes_of
from appalens.calls.kinds import shell_text_in
from appalens.policy.model.policy import Policy


def runs_commands(tool: str) -> bool:
    """Whether its name says that it is a shell."""
    return shell_text_in(tool, {"command": "true"}) is not None and not tool.endswith(
        ("BashOutput", "KillShell")
    )


def sends_out(policy: Policy | None, tool: str) -> bool:
    """Whether a rule asks who may read what the tool is given, or its name says that it can send."""
    if policy and any(rule.requires.contains for rule in policy.candidates(tool)):
        return True
    return runs_commands(tool) or CallClass.SENDS_OUT in classes_of(tool, None)
