"""The filters that questions share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Filter:
    metavar: str
    help: str
    repeatable: bool = True


FILTERS = {
    "since": Filter(
        "TIME",
        "From this time on: 2026-09-21, 2026-09-21T14:00+02:00 or 7d. UTC by default.",
        repeatable=False,
    ),
    "until": Filter("TIME", "Before this time.", repeatable=False),
    "policy": Filter("POLICY", "Under this policy: an id, its prefix, or a registered name."),
    "tool": Filter("NAME", "Only this tool."),
    "service": Filter("NAME", "Only this service.name."),
    "env": Filter("NAME", "Only this deployment environment."),
    "version": Filter("NAME", "Only this service.version."),
    "where": Filter(
        "NAME=VALUE", "Only this resource attribute, such as resource.team=payments; != negates."
    ),
    "producer": Filter(
        "NAME", "appa, acp or awp. Default: appa, or the only one in the store.", repeatable=False
    ),
}

ALL_FILTERS = tuple(FILTERS)
RESOURCE_FILTERS = ("service", "env", "version", "where")
TIME_AND_RESOURCE_FILTERS = ("since", "until", *RESOURCE_FILTERS)


def all_filters_but(*names: str) -> tuple[str, ...]:
    return tuple(name for name in FILTERS if name not in names)
