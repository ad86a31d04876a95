"""From the store's rows to numbered events and moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar

import polars as pl

from appalens.analysis.forgetting import unchecked
from appalens.analysis.log_only import unenforced
from appalens.analysis.scope import Scope
from appalens.ingest.formats.appa.eventlog.values import (
    Annotation,
    MembershipEvidence,
    Plan,
    RecordedLabel,
    from_text,
)
from appalens.notes import Note, nothing_matches
from appalens.policy.evaluation.known_calls import KnownCall, Questions
from appalens.policy.evaluation.recorded import Record
from appalens.policy.model.policy import Policy
from appalens.policy.model.selectors import Selector
from appalens.policy.walking.judge import Detail, recorded_policy
from appalens.policy.walking.steps import Arrival, Ending, Event, Fork, Move
from appalens.store.database import Database

T = TypeVar("T")

_OF_EVENTS = ("tool", "was", "gaps", "remedied", "stuck", "moved", "counted", "record", "retried", "foreign")


class Steps(NamedTuple):
    events: list[Event]
    moves: list[Move]
    frame: pl.DataFrame  # see `Traffic`
    notes: list[str]


def read_steps(db: Database, scope: Scope) -> Steps:
    policies = None if scope.policies is None else list(scope.policies)
    rows = db.query("policy/steps", scope=scope.value, policies=policies)
    rows = rows.with_row_index("row").with_columns(example=pl.first("row").over(*_OF_EVENTS, "move"))
    distinct = rows[rows["example"].unique()].sort(*_OF_EVENTS, "move")
    checks = distinct.filter(pl.col("move").is_null()).with_columns(
        event=pl.int_range(pl.len(), dtype=pl.Int32)
    )
    others = distinct.drop_nulls("move").with_columns(
        event=pl.int_range(pl.len(), dtype=pl.Int32) - pl.len().cast(pl.Int32)
    )

    records = _Records(db).of(checks["record"].drop_nulls()) if checks["record"].count() else {}
    events = [
        Event(**row)._replace(gaps=frozenset(row["gaps"].split()), record=records.get(row["record"]))
        for row in checks.select(_OF_EVENTS).iter_rows(named=True)
    ]
    moves = _moves(db, others["move"]) if others.height else []
    numbers = pl.concat([checks, others]).select("example", "event")
    numbered = rows.join(numbers, on="example", maintain_order="left")
    recorded = [name for name in ("link", "call") if numbered[name].count()]
    frame = numbered.select("conversation", "lane", "event", *recorded, weight=pl.lit(1, pl.Int64))
    return Steps(events, moves, frame, list(_notes(db, scope, events)))


def _notes(db: Database, scope: Scope, events: list[Event]) -> Iterator[str]:
    [(unplaced,)] = db.rows("policy/unplaced", scope=scope.value)
    if unplaced:
        yield f"{unplaced:,} checks are left out, as they lack their conversation or their tool."
    yield from map(Note.warning, [*unchecked(db), *unenforced(db, scope)])
    if any(event.moved and event.was != "error" for event in events):
        yield "Some conversations also ran calls under another policy; those are judged by this one."
    if not any(event.counted for event in events):
        yield nothing_matches("OpenAPPA checks")


def _moves(db: Database, keys: pl.Series) -> list[Move]:
    found: dict[int, Move] = {}
    for row in db.query("policy/moves").iter_rows(named=True):
        label, effects = _decoded(row["label"], RecordedLabel), frozenset(row["effects"] or ())
        if row["kind"] == "ending":
            found[row["move"]] = Ending(row["closes"], row["succeeded"], effects, label, row["softened"])
        elif row["kind"] == "arrival":
            found[row["move"]] = Arrival(label or RecordedLabel(), row["softened"], row["tool"], effects)
        else:
            found[row["move"]] = Fork()
    return [found[key] for key in keys]


class _Records:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._texts: dict[str | None, list[str]] = defaultdict(list)
        for policy_id, text in db.rows("policy/recorded_texts"):
            self._texts[policy_id].append(text)
        self._policies, self._tried = cache(self._policies_of), cache(self._selectors_tried)

    def of(self, keys: pl.Series) -> dict[int, Record]:
        rows = self._db.query("policy/records").filter(pl.col("record").is_in(keys.implode()))
        return {row["record"]: self._record(row) for row in rows.iter_rows(named=True)}

    def _record(self, row: dict[str, Any]) -> Record:
        call = KnownCall()
        if detail := _decoded(row["detail"], Detail):
            call = detail.call(self._tried(row["policy_id"], row["tool"]))
        if answer := _decoded(row["annotation"], Annotation):
            chains = {policy.trust_chain for policy in self._policies(row["policy_id"])}
            call = call._replace(answer=answer, trust_chain=chains.pop() if len(chains) == 1 else ())
        return Record(
            call,
            _decoded(row["label"], RecordedLabel) or RecordedLabel(),
            frozenset(row["effects"] or ()),
            frozenset(row["reserved_effects"] or ()),
            _decoded(row["held"], RecordedLabel),
            _decoded(row["evidence"], MembershipEvidence),
            row["principal"],
            _decoded(row["remedy"], Plan),
        )

    def _policies_of(self, policy_id: str | None) -> list[Policy]:
        """Two machines can have different texts under one id."""
        return [policy for policy in map(recorded_policy, self._texts[policy_id]) if policy]

    def _selectors_tried(self, policy_id: str | None, tool: str) -> frozenset[Selector]:
        asked = [Questions.of(policy, tool).selectors for policy in self._policies(policy_id)]
        return frozenset.intersection(*asked) if asked else frozenset()


def _decoded(text: str | None, kind: type[T]) -> T | None:
    return None if text is None else from_text(text, kind)
