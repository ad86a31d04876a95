"""Knows the files that an agent or its tools wrote. They could imitate any record, so none is loaded.

Other programs have folders of the same names, so such a file is known by its path and by its neighbours.
"""

import glob
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from appalens.ingest.formats.awp.places import AGENTS_FOLDERS, DAG_ID, LOOP_ID

# Whether there is a path that has this start, and goes on as this glob pattern says.
Finder = Callable[[str, str], bool]


class _Rule(NamedTuple):
    reason: str
    path: re.Pattern[str]  # a match ends where the neighbours' paths part from the file's
    neighbours: tuple[str, ...]  # one of these is enough


_RUN_FOLDER = f"(workspace|delegations/[^/]+)/runs/[^/]+|{LOOP_ID}"
_RULES = (
    _Rule("a tool's result that Claude Code saved", re.compile("(?=/tool-results/)"), (".jsonl*",)),
    _Rule(
        "an AWP deliverable",
        re.compile(f"(?=/output/({LOOP_ID}|{DAG_ID}|FINAL)/)"),
        ("/workspace/runs/*", "/data/state/*", "/logs/*/events.jsonl*"),
    ),
    _Rule(
        "adds nothing to the run's other files",
        re.compile(rf"/({_RUN_FOLDER})(?=/({AGENTS_FOLDERS})/|/[^/]+\.md$)"),
        ("/run_manifest.json*", "/iterations/[0-9]*"),
    ),
)


def _on_disk(start: str, pattern: str) -> bool:
    return any(glob.iglob(glob.escape(start) + pattern))  # noqa: PTH207


def among(paths: Iterable[str]) -> Finder:
    """Finds neighbours among the members of an archive."""
    ordered = sorted(paths)

    @cache
    def finds(start: str, pattern: str) -> bool:
        candidates = ordered[bisect_left(ordered, start) : bisect_left(ordered, start + "\U0010ffff")]
        return any(fnmatchcase(path.removeprefix(start), pattern) for path in candidates)

    return finds


def reason_to_skip(path: str, finds: Finder = _on_disk) -> str | None:
    """`path` has forward slashes."""
    for rule in _RULES:
        for match in rule.path.finditer(path):
            if any(finds(path[: match.end()], pattern) for pattern in rule.neighbours):
                return rule.reason
    return None
