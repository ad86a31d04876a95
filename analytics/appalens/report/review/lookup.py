"""Finds the finding that a user names."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches


def no_such_finding(id: str, known: Collection[str], where: str) -> str:
    """The message, with the nearest id if there is a near one."""
    near = get_close_matches(id, list(known), n=1, cutoff=0.8)
    hint = f" (did you mean {near[0]}?)" if near else ""
    return f"{where} has no finding {id}{hint}"
