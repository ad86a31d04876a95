"""Reads `.appa` files: the steps of one conversation, each with the decision that it expects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from appalens.errors import InputError
from appalens.policy.model.names import is_canonical
from appalens.policy.model.places import Place, PolicyError

PROBE = "appa/do_something"  # the test-only tool that checks a `requires` and changes nothing

_OPENING = re.compile(r"([^\s{]+)\s*\{\s*(\})?")
_ARGUMENT_NAME = r"[A-Za-z_][A-Za-z0-9_.-]*"
_ARGUMENT = re.compile(rf"({_ARGUMENT_NAME})\s*:(.*)", re.DOTALL)
_EXPECT = re.compile(
    r"expect\s+(?:(allow|deny|withhold)|(authority|sanitizer)(?:\s+([A-Za-z_][\w.:-]*))?)", re.ASCII
)


@dataclass(frozen=True)
class Step:
    place: Place
    tool: str
    arguments: dict[str, Any]
    expect: str | None = None
    party: str | None = None  # the authority or sanitizer that `expect` names


def is_argument_name(name: str) -> bool:
    """Whether a step can have an argument of this name."""
    return re.fullmatch(_ARGUMENT_NAME, name) is not None


def find_scripts(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the `.appa` files anywhere under the given folders."""
    found: list[Path] = []
    for path in paths:
        inside = sorted(each for each in path.rglob("*.appa") if each.is_file()) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no .appa file; check the path")
        found += inside
    return list(dict.fromkeys(found))


def parse_script(name: str, text: str) -> list[Step]:
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines = ((Place(name, number), line) for number, line in numbered if line and not line.startswith("#"))
    steps: list[Step] = []
    for place, line in lines:
        if line.split()[0] == "expect":
            if not steps or steps[-1].expect:
                raise PolicyError(place, "this expect line has no call of its own above it")
            if not (found := _EXPECT.fullmatch(line)):
                raise PolicyError(
                    place, "write expect allow, deny, withhold, authority [NAME] or sanitizer [NAME]"
                )
            steps[-1] = replace(steps[-1], expect=found[1] or found[2], party=found[3])
        elif not (found := _OPENING.fullmatch(line)):
            raise PolicyError(place, "a step opens with `family/namespace/tool {`, or `{}` for no arguments")
        elif not is_canonical(found[1]) and found[1] != PROBE:
            raise PolicyError(place, f"{found[1]!r} is not a canonical tool id such as host/claude-code/Bash")
        else:
            steps.append(Step(place, found[1], {} if found[2] else _arguments(place, lines)))
    return steps


def _arguments(opened: Place, lines: Iterator[tuple[Place, str]]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for place, line in lines:
        if line == "}":
            return arguments
        if not (found := _ARGUMENT.fullmatch(line)):
            raise PolicyError(place, "write one `key: JSON value` a line, and `}` alone to close the call")
        if found[1] in arguments:
            raise PolicyError(place, f"argument {found[1]!r} is repeated")
        try:
            arguments[found[1]] = json.loads(found[2], parse_constant=int)  # int refuses NaN and Infinity
        except (ValueError, RecursionError):
            detail = f"{found[1]!r} must be one JSON value: quote text, and put no comma or comment after it"
            raise PolicyError(place, detail) from None
    raise PolicyError(opened, "this call is never closed; put `}` on a line of its own")
