"""From the rows of the view `_steps` to numbered calls and other steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar

import polars as pl

from appalens.analysis.forgetting import unchecked
from appalens.analysis.log_only import unenforced
from appalens.analysis.scope import Scope
from appalens.errors import UsageError
from appalens.ingest.records.check_values import (
    Annotation,
    MembershipEvidence,
    Plan,
    RecordedLabel,
    from_text,
)
from appalens.notes import Note, nothing_matches
from appalens.policy.calls import (
    OUTSIDE_VALUES,
    Call,
    CallEnded,
    OtherStep,
    PolicyDecision,
    Record,
    SubagentStarted,
    ValueReceived,
)
from appalens.policy.evaluation.known_calls import KnownCall, Questions
from appalens.policy.model.answers import Answer
from appalens.policy.model.policy import Policy
from appalens.policy.model.selectors import Selector
from appalens.policy.walking.judge import Detail, recorded_policy
from appalens.store import model
from appalens.store.database import Database

T = TypeVar("T")
Row = dict[str, Any]


class Steps(NamedTuple):
    """The arguments of `Traffic`."""

    calls: list[Call]
    frame: pl.DataFrame
    notes: list[str]
    other_steps: list[OtherStep]


def producer_of_calls(db: Database, asked: str | None) -> str:
    """The producer whose calls are to be walked. Unless the user `asked`, the first that the store has."""
    able = model.producers_of("steps")
    if asked is None:
        present = {name for (name,) in db.rows("scope/producers")}
        return next((name for name in able if name in present), able[0])
    if asked not in able:
        raise UsageError(f"a policy cannot be held against {asked}; give --producer {' or '.join(able)}")
    return asked


def read_steps(db: Database, scope: Scope) -> Steps:
    policies = None if scope.policies is None else list(scope.policies)
    rows = db.query("policy/steps", scope=scope.value, producer=scope.producer, policies=policies)
    distinct = rows.filter(pl.col("shape").is_first_distinct()).sort("tool", "decision", "gaps", "shape")
    of_calls, of_others = distinct.filter(kind="call"), distinct.filter(pl.col("kind") != "call")

    records = _Records(db).of(of_calls["record"].drop_nulls()) if of_calls["record"].count() else {}
    calls = [_call(row, records) for row in of_calls.iter_rows(named=True)]
    other_steps = [_other_step(row) for row in of_others.iter_rows(named=True)]

    codes = pl.concat([of_others, of_calls]).select(
        "shape", code=pl.int_range(-len(other_steps), len(calls), dtype=pl.Int32)
    )
    optional = [name for name in ("link", "arguments") if rows[name].count()]
    frame = (
        rows.select("conversation", "trajectory", "shape", *optional, weight=pl.lit(1, pl.Int64))
        .join(codes, on="shape", maintain_order="left")
        .drop("shape")
    )
    return Steps(calls, frame, list(_notes(db, scope, calls)), other_steps)


def _call(row: Row, records: dict[int, tuple[KnownCall, Record]]) -> Call:
    known, record = records.get(row["record"], (None, None))
    if known is None and row["arguments"] is not None:
        known = KnownCall()
    return Call(
        row["tool"],
        ran=row["ran"],
        decision=PolicyDecision(row["decision"]) if row["decision"] else None,
        gaps=frozenset((row["gaps"] or "").split()),
        known=known,
        record=record,
        succeeded=Answer.of(certain=row["succeeded"], possible=row["succeeded"] is None),
        remedied=bool(row["remedied"]),
        retried=bool(row["retried"]),
        stuck=bool(row["stuck"]),
        refused_by=row["refused_by"],
        under_other_policy=row["under_other_policy"],
        follows_other_policy=row["follows_other_policy"],
        counted=row["counted"],
    )


def _other_step(row: Row) -> OtherStep:
    label, effects = _decoded(row["label"], RecordedLabel), frozenset(row["effects"] or ())
    if row["kind"] == "call_ended":
        return CallEnded(row["closes"], row["succeeded"], effects, label, row["sanitized"])
    if row["kind"] == "value_received":
        source, is_answer = OUTSIDE_VALUES.get(row["origin"], row["tool"]), row["origin"] == "child_return"
        return ValueReceived(label, bool(row["sanitized"]), source, effects, is_answer)
    return SubagentStarted()


def _notes(db: Database, scope: Scope, calls: list[Call]) -> Iterator[str]:
    [(unplaced,)] = db.rows("policy/unplaced", scope=scope.value, producer=scope.producer)
    if unplaced:
        yield f"{unplaced:,} checks are left out, as they lack their conversation or their tool."
    yield from map(Note.warning, [*unchecked(db), *unenforced(db, scope)])
    if any(call.follows_other_policy and not call.is_error for call in calls):
        yield "Some conversations also ran calls under another policy; those are judged by this one."
    if not any(call.counted for call in calls):
        yield nothing_matches("OpenAPPA checks" if scope.abilities.has_policies else "calls")


class _Records:
    """Decodes what the runtime recorded of its checks."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._texts: dict[str | None, list[str]] = defaultdict(list)
        for policy_id, text in db.rows("policy/recorded_texts"):
            self._texts[policy_id].append(text)
        self._policies, self._tried = cache(self._policies_of), cache(self._selectors_tried)

    def of(self, keys: pl.Series) -> dict[int, tuple[KnownCall, Record]]:
        rows = self._db.query("policy/records").filter(pl.col("record").is_in(keys.implode()))
        return {row["record"]: (self._known(row), _record(row)) for row in rows.iter_rows(named=True)}

    def _known(self, row: Row) -> KnownCall:
        known = KnownCall()
        if detail := _decoded(row["detail"], Detail):
            known = detail.known(self._tried(row["policy_id"], row["tool"]))
        if answer := _decoded(row["annotation"], Annotation):
            chains = {policy.trust_chain for policy in self._policies(row["policy_id"])}
            known = known._replace(answer=answer, trust_chain=chains.pop() if len(chains) == 1 else ())
        return known

    def _policies_of(self, policy_id: str | None) -> list[Policy]:
        """Two machines can have different texts under one id."""
        return [policy for policy in map(recorded_policy, self._texts[policy_id]) if policy]

    def _selectors_tried(self, policy_id: str | None, tool: str) -> frozenset[Selector]:
        asked = [Questions.of(policy, tool).selectors for policy in self._policies(policy_id)]
        return frozenset.intersection(*asked) if asked else frozenset()


def _record(row: Row) -> Record:
    return Record(
        _decoded(row["label"], RecordedLabel) or RecordedLabel(),
        frozenset(row["effects"] or ()),
        frozenset(row["reserved_effects"] or ()),
        _decoded(row["held"], RecordedLabel),
        _decoded(row["evidence"], MembershipEvidence),
        row["principal"],
        _decoded(row["remedy"], Plan),
    )


def _decoded(text: str | None, kind: type[T]) -> T | None:
    return None if text is None else from_text(text, kind)
