"""The filters that questions share, resolved against the store."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from appalens.analysis.conditions import Condition, check_attribute, read_conditions
from appalens.analysis.times import parse_time
from appalens.errors import UsageError
from appalens.ingest import producers
from appalens.ingest.records.producer import Producer
from appalens.questions.compared import TRAITS
from appalens.questions.options import Filters
from appalens.store.database import Database

PRODUCERS = producers.NAMES


@dataclass(frozen=True)
class Scope:
    """Resolved filters. Bind `scope=scope.value` and test rows with the macro `_selected`."""

    since: datetime | None = None  # inclusive, UTC
    until: datetime | None = None  # exclusive, UTC
    policies: tuple[str, ...] | None = None
    tool: str | tuple[str, ...] | None = None  # one tool, or any of several
    where: tuple[Condition, ...] = ()  # all must hold
    producer: str = producers.DEFAULT.name
    traits: tuple[Condition, ...] = ()  # of the whole conversation; only comparisons test them

    @property
    def abilities(self) -> Producer:
        """What the producer records, and so what can be asked of it."""
        return producers.producer_named(self.producer)

    @property
    def tools(self) -> tuple[str, ...] | None:
        return None if self.tool is None else _several(self.tool)

    def narrowed(self, *conditions: Condition) -> Scope:
        """The part of this scope that also meets `conditions`."""
        traits = [each for each in conditions if each.attribute in TRAITS]
        where = [each for each in conditions if each.attribute not in TRAITS]
        return replace(self, where=(*self.where, *where), traits=(*self.traits, *traits))

    @property
    def value(self) -> dict[str, Any]:
        return {
            "since": self.since,
            "until": self.until,
            "policies": None if self.policies is None else list(self.policies),
            "tools": None if self.tools is None else list(self.tools),
            "conditions": _bound(self.where),
            "traits": _bound(self.traits),
            "producer": self.producer,
        }


def _bound(conditions: Iterable[Condition]) -> list[dict[str, Any]] | None:
    return [asdict(condition) | {"values": list(condition.values)} for condition in conditions] or None


def resolve(db: Database, filters: Filters) -> Scope:
    since, until = parse_time(filters.get("since"), "since"), parse_time(filters.get("until"), "until")
    if since and until and since >= until:
        raise UsageError(f"since ({since}) is not before until ({until}), so nothing can match")
    return Scope(
        since=since,
        until=until,
        policies=_policies(db, filters.get("policy")),
        tool=_tool(filters.get("tool")),
        where=_conditions(db, filters),
        producer=_producer(db, filters.get("producer")),
    )


def _several(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(dict.fromkeys(values))


def _tool(given: str | Iterable[str] | None) -> str | tuple[str, ...] | None:
    if given is None:
        return None
    tools = _several(given)
    return tools[0] if len(tools) == 1 else tools


def _policies(db: Database, given: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    return _several(key for text in _several(given) for key in policy_ids(db, text))


def _conditions(db: Database, filters: Filters) -> tuple[Condition, ...]:
    short = {"service": filters.get("service"), "env": filters.get("env"), "version": filters.get("version")}
    given = {name: values for name, values in short.items() if values is not None}
    conditions = (*read_conditions(given), *read_conditions(filters.get("where")))
    for condition in conditions:
        check_attribute(db, condition.attribute)
    return conditions


def policy_ids(db: Database, text: str) -> tuple[str, ...]:
    """The ids that `text` stands for: a policy's id, a runtime's id for it, a name, or the start of an id."""
    known = db.query("scope/policy_words").to_dicts()
    exact = [each for each in known if text in (each["policy_id"], each["key"], *each["runtime_ids"])]
    if len(exact) > 1:
        choices = ", ".join(map(_with_machines, exact[:5]))
        raise UsageError(f"the runtimes gave the id {text!r} to {len(exact)} policies; give one of {choices}")
    if not exact and (named := [each["policy_id"] for each in known if each["name"] == text]):
        return tuple(named)
    matches = exact or [
        each
        for each in known
        if text and any(id.startswith(text) for id in (each["policy_id"], each["key"] or ""))
    ]
    if len(matches) > 1:
        raise UsageError(f"{text!r} begins {len(matches)} policy ids; give more of the id")
    if not matches:
        raise UsageError(f"no policy in the store matches {text!r}; `appalens status` lists the policies")
    if matches[0]["name"]:  # a name may cover different texts
        return (matches[0]["policy_id"],)
    return tuple(each["policy_id"] for each in known if each["label"] == matches[0]["label"])


def _with_machines(policy: dict[str, Any]) -> str:
    word = policy["name"] or (policy["key"] or "")[:12] or policy["policy_id"]
    return f"{word} (on {', '.join(policy['machines'][:3])})" if policy["machines"] else word


def _producer(db: Database, asked: str | None) -> str:
    if asked is not None:
        return producers.producer_named(asked).name
    present = [str(name) for (name,) in db.rows("scope/producers")]
    if producers.DEFAULT.name in present or not present:
        return producers.DEFAULT.name
    if len(present) > 1:
        raise UsageError(f"the store holds {' and '.join(present)}, which are never pooled; give --producer")
    return present[0]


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
