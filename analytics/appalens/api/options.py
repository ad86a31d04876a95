"""The keyword arguments that the methods about a policy share."""

from __future__ import annotations

from typing import TypedDict, cast

from appalens.analysis.scope import Filters, FiltersButUntil
from appalens.api.base import StrPath


class LoadOptions(TypedDict, total=False):
    """How to read a policy file."""

    batteries_dir: StrPath | None
    generation: str | None
    host: str | None


class TrafficOptions(Filters, LoadOptions, total=False):
    """Which checks to take, and how to read the policy."""


class DecisionOptions(FiltersButUntil, LoadOptions, total=False):
    """The same for `decide`, whose `until` is the decision's."""


def split(options: TrafficOptions) -> tuple[Filters, LoadOptions]:
    filters = {key: value for key, value in options.items() if key not in LoadOptions.__annotations__}
    loading = {key: value for key, value in options.items() if key in LoadOptions.__annotations__}
    return cast(Filters, filters), cast(LoadOptions, loading)
