"""The filters that questions share, resolved against the store."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypedDict

from appalens.analysis.times import parse_time
from appalens.errors import UsageError, check_choice
from appalens.store.database import Database

PRODUCERS = ("appa", "acp", "awp")


class Filters(TypedDict, total=False):
    """Filters as users give them."""

    since: str | date | None
    until: str | date | None
    policy: str | None
    tool: str | None
    service: str | None
    env: str | None
    producer: str | None


@dataclass(frozen=True)
class Scope:
    """Resolved filters. Bind `scope=scope.value` and test rows with the macro `_selected`."""

    since: datetime | None = None  # inclusive, UTC
    until: datetime | None = None  # exclusive, UTC
    policies: tuple[str, ...] | None = None
    tool: str | None = None
    service: str | None = None
    env: str | None = None
    producer: str = "appa"

    @property
    def value(self) -> dict[str, Any]:
        return vars(self) | {"policies": None if self.policies is None else list(self.policies)}


def resolve(db: Database, filters: Filters) -> Scope:
    if unknown := set(filters) - set(Filters.__annotations__):
        raise UsageError(
            f"unknown argument {min(unknown)!r}; filters are {', '.join(Filters.__annotations__)}"
        )
    since, until = parse_time(filters.get("since"), "since"), parse_time(filters.get("until"), "until")
    if since and until and since >= until:
        raise UsageError(f"since ({since}) is not before until ({until}), so nothing can match")
    policy = filters.get("policy")
    return Scope(
        since=since,
        until=until,
        policies=None if policy is None else policy_ids(db, policy),
        tool=filters.get("tool"),
        service=filters.get("service"),
        env=filters.get("env"),
        producer=_producer(db, filters.get("producer")),
    )


def policy_ids(db: Database, text: str) -> tuple[str, ...]:
    """The ids that `text` stands for: an id, a registered name (which may cover several), or a prefix."""
    known = db.rows("scope/policies")
    exact = [key for key, _ in known if key == text] or [key for key, name in known if name == text]
    if exact:
        return tuple(exact)
    matches = [key for key, _ in known if text and key.startswith(text)]
    if len(matches) > 1:
        raise UsageError(f"{text!r} begins {len(matches)} policy ids; give more of the id")
    if not matches:
        raise UsageError(f"no policy in the store matches {text!r}; `appalens status` lists the policies")
    return (matches[0],)


def _producer(db: Database, asked: str | None) -> str:
    if asked is not None:
        check_choice("producer", asked, PRODUCERS)
        return asked
    present = [str(name) for (name,) in db.rows("scope/producers")]
    if "appa" in present or not present:
        return "appa"
    if len(present) > 1:
        raise UsageError(f"the store holds {' and '.join(present)}, which are never pooled; give --producer")
    return present[0]
