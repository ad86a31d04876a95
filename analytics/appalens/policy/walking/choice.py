"""Which flows were asked for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from appalens.errors import UsageError
from appalens.policy.model.selectors import fits


class FlowChoice(NamedTuple):
    """Tool ids in which `*` is any text. An empty list chooses every tool."""

    sources: tuple[str, ...] = ()
    sinks: tuple[str, ...] = ()

    @classmethod
    def of(cls, sources: str | Iterable[str], sinks: str | Iterable[str]) -> FlowChoice:
        return cls(*((given,) if isinstance(given, str) else tuple(given) for given in (sources, sinks)))

    def has_source(self, tool: str | None) -> bool:
        return _chooses(self.sources, tool)

    def has_sink(self, tool: str) -> bool:
        return _chooses(self.sinks, tool)

    def refuse_unknown(self, tools: Collection[str]) -> None:
        """A misspelt name would read as "no such flow"."""
        for role, patterns in (("source", self.sources), ("sink", self.sinks)):
            for pattern in patterns:
                if not any(_chooses([pattern], tool) for tool in tools):
                    close = get_close_matches(pattern, tools, n=1)
                    hint = f"did you mean {close[0]!r}?" if close else "give a tool's id, with * for any text"
                    raise UsageError(f"no rule and no recorded call has the {role} {pattern!r}; {hint}")


EVERY_FLOW = FlowChoice()


def _chooses(patterns: Sequence[str], tool: str | None) -> bool:
    """A pattern with no slash may also be the last part of an id, such as WebFetch."""
    if not patterns or tool is None:
        return not patterns
    names = (tool, tool.rpartition("/")[2])
    return any(fits(name, tuple(pattern.split("*"))) for pattern in patterns for name in names)
