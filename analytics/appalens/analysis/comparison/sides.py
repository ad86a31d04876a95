"""Turns what a user gives for before and after into two scopes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from appalens.analysis.conditions import Condition, check_attribute
from appalens.analysis.deployments import History
from appalens.analysis.scope import Scope, check_trait, policy_ids
from appalens.analysis.times import parse_time
from appalens.errors import UsageError
from appalens.questions.compared import TRAITS
from appalens.store.database import Database


@dataclass(frozen=True)
class Side:
    """One side of a comparison. `scope` is the caller's, narrowed to a policy, a period or a cohort."""

    label: str  # a registered name, a policy id, START..END or NAME=VALUE
    scope: Scope
    by_policy: bool
    cohort: Condition | None = None


def resolve_sides(
    db: Database, scope: Scope, before: str | None = None, after: str | None = None
) -> tuple[Side, Side]:
    """Each side is a policy id, its prefix, a registered name, START..END with either end left open, or
    the NAME=VALUE of a resource attribute, an agent, a workflow or a model.

    A side that is not given is the policy that was replaced or the newest one, the rest of time, or all
    other resources. With neither given they are the two sides of the last change of policy or, where there
    are no ids, the two halves of the recorded time.
    """
    given = {"before": before, "after": after}
    match [None if text is None else _side(db, scope, text, name) for name, text in given.items()]:
        case [Side() as first, Side() as second]:
            pass
        case [Side() as first, None]:
            second = _next(db, scope, first)
        case [None, Side() as second]:
            first = _previous(db, scope, second)
        case _:
            first, second = _default(db, scope)
    if first.scope == second.scope or db.rows(
        "compare/overlap", before=first.scope.value, after=second.scope.value
    ):
        advice = "give two sides that share no traffic"
        if first.cohort and first.cohort.attribute == "model":
            advice = "some runs used both, so name the role: manager_model=NAME or worker_model=NAME"
        raise UsageError(f"{first.label} and {second.label} overlap; {advice}")
    return first, second


def _side(db: Database, scope: Scope, text: str, name: str) -> Side:
    if "=" in text and not any(text in id_and_name for id_and_name in db.rows("scope/policies")):
        condition = Condition.parse(text)
        if condition.attribute in TRAITS:
            check_trait(db, scope, condition)
        else:
            check_attribute(db, condition.attribute)
        return cohort_side(scope, condition)
    if ".." in text:
        start, end = (parse_time(part.strip() or None, name) for part in text.split("..", 1))
        if start and end and start >= end:
            raise UsageError(f"{name} is {text!r}, which is empty: END is exclusive and must follow START")
        return _period(scope, start, end)
    if not scope.abilities.has_policies:
        raise UsageError(f"{scope.producer} has no policy ids; give {name} as START..END or NAME=VALUE")
    ids = policy_ids(db, text)
    names = {name for key, name in db.rows("scope/policies") if key in ids}
    return _policy(scope, text if len(ids) > 1 else names.pop() or ids[0], ids)


def cohort_side(scope: Scope, condition: Condition) -> Side:
    return Side(", ".join(condition.texts()), scope.narrowed(condition), by_policy=False, cohort=condition)


def _all_but(scope: Scope, condition: Condition) -> Side:
    return cohort_side(scope, replace(condition, negated=not condition.negated))


def _policy(scope: Scope, label: str, ids: tuple[str, ...]) -> Side:
    allowed = tuple(key for key in ids if scope.policies is None or key in scope.policies)
    return Side(label, replace(scope, policies=allowed), by_policy=True)


def _period(scope: Scope, start: datetime | None, end: datetime | None) -> Side:
    since = max(filter(None, (start, scope.since)), default=None)
    until = min(filter(None, (end, scope.until)), default=None)
    label = "..".join(time.isoformat().removesuffix("T00:00:00") if time else "" for time in (since, until))
    return Side(label, replace(scope, since=since, until=until), by_policy=False)


def _next(db: Database, scope: Scope, before: Side) -> Side:
    if before.cohort:
        return _all_but(scope, before.cohort)
    if before.by_policy:
        change = History(db, scope).last_change()
        if change and set(change[1].ids).isdisjoint(before.scope.policies or ()):
            return _policy(scope, *change[1])
    elif before.scope.until != scope.until:
        return _period(scope, before.scope.until, None)
    raise UsageError(f"nothing comes after {before.label}; give --after as well")


def _previous(db: Database, scope: Scope, after: Side) -> Side:
    if after.cohort:
        return _all_but(scope, after.cohort)
    if after.by_policy:
        if replaced := History(db, scope).replaced_by(after.scope.policies or ()):
            return _policy(scope, *replaced)
    elif after.scope.since != scope.since:
        return _period(scope, None, after.scope.since)
    raise UsageError(f"nothing comes before {after.label}; give --before as well")


def _default(db: Database, scope: Scope) -> tuple[Side, Side]:
    if not scope.abilities.has_policies or not (history := History(db, scope)).policies:
        return _halves(db, scope)
    if change := history.last_change():
        return _policy(scope, *change[0]), _policy(scope, *change[1])
    if len(history.policies) == 1:
        raise UsageError(
            f"all checks are under one policy, {history.policies[0].label}; "
            "to compare two periods give --before START..END --after START..END"
        )
    raise UsageError(
        f"{len(history.policies)} policies ran side by side on different machines, and none replaced "
        "another; give two as --before and --after. `appalens status` lists them"
    )


def _halves(db: Database, scope: Scope) -> tuple[Side, Side]:
    [(first, last)] = db.rows("compare/period", scope=scope.value)
    if first is None or first == last:
        raise UsageError("there is no stretch of traffic to compare; `appalens status` shows what is loaded")
    middle = last - (last - first) / 2
    if last - first > timedelta(minutes=1):
        middle = middle.replace(microsecond=0)
    return _period(scope, None, middle), _period(scope, middle, None)
