"""Conditions on a whole session or run, such as agent=claude-acp or workflow=suppliers."""

from __future__ import annotations

from collections.abc import Iterable

from appalens.analysis.conditions import Condition
from appalens.analysis.scope import Scope
from appalens.errors import UsageError
from appalens.questions.compared import TRAITS
from appalens.store.database import Database


def producer_of_sides(sides: Iterable[str | None]) -> str | None:
    """The producer whose trait one of `sides` names."""
    for side in sides:
        if side is not None and "=" in side and (trait := Condition.parse(side).attribute) in TRAITS:
            return TRAITS[trait]
    return None


def check_trait(db: Database, scope: Scope, condition: Condition) -> None:
    """Raise `UsageError` unless the scope's producer has the trait, and some conversation has each value."""
    trait = condition.attribute
    if TRAITS[trait] != scope.producer:
        raise UsageError(f"only {TRAITS[trait].upper()} records the {trait}, not {scope.producer.upper()}")
    known = [str(value) for (value,) in db.rows("scope/traits", trait=trait)]
    for value in condition.values:
        if value not in known:
            others = f"choose from {', '.join(known[:12])}" if known else "it records none"
            raise UsageError(f"no {trait} in the store is named {value!r}; {others}")
