"""How a method's parameter is marked as an option, and the filters that many commands share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from typing import Annotated, TypedDict


class Reads(Enum):
    """What a path leads to. If it is relative, it is looked for as `appalens.paths` says."""

    POLICY = auto()
    FILE = auto()  # or a folder


@dataclass(frozen=True)
class Option:
    """Makes a parameter an option of its command: `top: Annotated[int, Option("How many.", "N")] = 5`.

    The type decides the rest. A `bool` is a flag, which is `--no-NAME` unless its default is False.
    A `Literal` lists the choices. A parameter that takes a collection can be given several times.
    """

    help: str
    metavar: str | None = None
    flag: str | None = None  # only where it is not the parameter's name
    reads: Reads | None = None  # for a path that is read, and not written


class Argument(Option):
    """The same for a parameter that a command takes by position."""


_Values = str | Sequence[str] | None
_Time = str | date | None
Conditions = str | Sequence[str] | Mapping[str, object] | None


class FiltersButUntil(TypedDict, total=False):
    """`decide` takes these, as it has an `until` of its own."""

    policy: Annotated[
        _Values, Option("Under this policy: an id, its prefix, or a registered name.", "POLICY")
    ]
    tool: Annotated[_Values, Option("Only this tool.", "NAME")]
    service: Annotated[_Values, Option("Only this service.name.", "NAME")]
    env: Annotated[_Values, Option("Only this deployment environment.", "NAME")]
    version: Annotated[_Values, Option("Only this service.version.", "NAME")]
    where: Annotated[
        Conditions,
        Option("Only this resource attribute, such as resource.team=payments; != negates.", "NAME=VALUE"),
    ]
    producer: Annotated[
        str | None,
        Option("appa, acp, awp or claude-code. Default: appa, or the only one in the store.", "NAME"),
    ]
    since: Annotated[
        _Time, Option("From this time on: 2026-09-21, 2026-09-21T14:00+02:00 or 7d. UTC by default.", "TIME")
    ]


class Filters(FiltersButUntil, total=False):
    """Filters as users give them. Several values of one filter mean any of them."""

    until: Annotated[_Time, Option("Before this time.", "TIME")]


ALL_FILTERS = tuple(Filters.__annotations__)


def all_filters_but(*names: str) -> tuple[str, ...]:
    return tuple(name for name in ALL_FILTERS if name not in names)


TIME_AND_RESOURCE_FILTERS = all_filters_but("policy", "tool", "producer")
