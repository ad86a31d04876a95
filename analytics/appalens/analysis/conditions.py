"""Conditions on resource attributes, such as resource.team=payments or version!=0.32.0."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from appalens.errors import UsageError
from appalens.questions.dimensions import RESOURCE_PREFIX, SHORT_NAMES, is_resource_attribute
from appalens.store.database import Database

_MOST_LISTED = 12


@dataclass(frozen=True)
class Condition:
    """The attribute has one of `values`. Negated, it has none of them or is missing."""

    attribute: str  # service, env, version or resource.NAME
    values: tuple[str, ...]
    negated: bool = False

    @classmethod
    def parse(cls, text: str) -> Condition:
        """From NAME=VALUE or NAME!=VALUE."""
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"where cannot be {text!r}; write NAME=VALUE, such as resource.team=payments")
        return cls(name.removesuffix("!").strip(), (value.strip(),), negated=name.endswith("!"))

    def texts(self) -> list[str]:
        """What `--where` takes for this condition, once for each value."""
        sign = "!=" if self.negated else "="
        return [f"{self.attribute}{sign}{value}" for value in self.values]


def read_conditions(where: str | Iterable[str] | Mapping[str, object] | None) -> tuple[Condition, ...]:
    """One condition for each attribute that `where` names: several values of one attribute mean either."""
    if where is None:
        return ()
    if isinstance(where, Mapping):
        return tuple(Condition(str(name), _texts(values)) for name, values in where.items())
    merged: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for condition in map(Condition.parse, _texts(where)):
        merged[condition.attribute, condition.negated] += condition.values
    return tuple(Condition(name, tuple(values), negated) for (name, negated), values in merged.items())


def check_attribute(db: Database, name: str) -> None:
    """Raise `UsageError` unless `name` is a short name, or an attribute of some resource in the store."""
    if name in SHORT_NAMES:
        return
    known = [str(attribute) for (attribute,) in db.rows("scope/attributes")]
    if name in known:
        return
    if RESOURCE_PREFIX + name in known:
        raise UsageError(f"write the resource attribute {name!r} as {RESOURCE_PREFIX + name!r}")
    choices = ", ".join([*SHORT_NAMES, *known[:_MOST_LISTED]])
    if len(known) > _MOST_LISTED:
        choices += " and the others in the view `resources`"
    if is_resource_attribute(name):
        raise UsageError(f"no record in the store has {name!r}; choose from {choices}")
    raise UsageError(f"{name!r} is no resource attribute; choose from {choices}")


def _texts(values: object) -> tuple[str, ...]:
    """One value or several, spelled as the store spells attributes."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(str(value).lower() if isinstance(value, bool) else str(value) for value in several)
