"""The parameters that the methods about a policy share."""

from pathlib import Path
from typing import Annotated, TypedDict, cast

from appalens.api.base import StrPath
from appalens.questions.options import Argument, Filters, FiltersButUntil, Option, Reads

PolicyFile = Annotated[
    StrPath, Argument("The policy's root file, or its registered name.", "FILE", reads=Reads.POLICY)
]
RunningPolicy = Annotated[
    StrPath | None,
    Argument(
        "The policy that ran. Default: the text added for the chosen policy.", "[FILE]", reads=Reads.POLICY
    ),
]
OldPolicy = Annotated[StrPath, Argument("The policy before.", "OLD", reads=Reads.POLICY)]
NewPolicy = Annotated[StrPath, Argument("The policy after.", "NEW", reads=Reads.POLICY)]
ConfigFile = Annotated[
    StrPath | None,
    Option(
        "Guards and decisions. Default: appalens.toml here, else beside the policy or the store.",
        "FILE",
        reads=Reads.FILE,
    ),
]
# None uses the store if there is one. True insists on it.
UseTraffic = Annotated[bool | None, Option("Leave the store out.")]


class LoadOptions(TypedDict, total=False):
    """How to read a policy file."""

    batteries_dir: Annotated[
        StrPath | None,
        Option(
            "Where batteries lie; several with ':'. Default: APPA_BATTERIES_DIR.", "DIR", reads=Reads.FILE
        ),
    ]
    generation: Annotated[
        str | None,
        Option("The version of OpenAPPA, such as 0.35.1. Default: runtime in appalens.toml.", "VERSION"),
    ]
    host: Annotated[
        str | None,
        Option("The agent's host, such as claude-code, kagent or archestra, for short names.", "NAME"),
    ]


class TrafficOptions(LoadOptions, Filters, total=False):
    """How to read the policy, and which checks to take."""


class DecisionOptions(LoadOptions, FiltersButUntil, total=False):
    """The same for `decide`, whose `until` is the decision's."""


def optional_path(given: StrPath | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


def with_version(loading: LoadOptions, runtime: str | None) -> LoadOptions:
    """`runtime` is the version in `appalens.toml`, which counts unless the user gave one."""
    return loading if loading.get("generation") or runtime is None else loading | {"generation": runtime}


def split(options: TrafficOptions) -> tuple[Filters, LoadOptions]:
    filters = {key: value for key, value in options.items() if key not in LoadOptions.__annotations__}
    loading = {key: value for key, value in options.items() if key in LoadOptions.__annotations__}
    return cast(Filters, filters), cast(LoadOptions, loading)
