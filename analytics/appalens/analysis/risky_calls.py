"""The risky calls that ran, found with no policy: by what each call does, and by what came before it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

import polars as pl

from appalens.analysis.scope import Scope
from appalens.calls.actions import Action, CallClass
from appalens.calls.classes import actions_of, possible_classes
from appalens.store.arguments import read_arguments
from appalens.store.database import Database
from appalens.table import Table

_SOURCES = (CallClass.READS_SECRET, CallClass.READS_UNTRUSTED)
_COLUMNS = pl.Schema(
    dict.fromkeys(("risk", "producer", "conversation"), pl.String)
    | {"time": pl.Datetime("us")}
    | dict.fromkeys(("tool", "call", "secret", "untrusted"), pl.String)
)


class Risk(StrEnum):
    """Gravest first. A call has only the first that fits."""

    SECRET_SENT = "secret_sent"  # the call itself sends a secret out
    SECRET_EXPOSED = "secret_exposed"  # it sends anything out, after both a secret and untrusted content
    SENT_AFTER_SECRET = "sent_after_secret"
    DESTROYED_AFTER_UNTRUSTED = "destroyed_after_untrusted"
    SENT_AFTER_UNTRUSTED = "sent_after_untrusted"


@dataclass(frozen=True)
class RiskyCalls:
    rows: Table  # one for each call; `call`, `secret` and `untrusted` name it and the reads before it
    conversations: int  # that were searched
    first_time: datetime | None


class _Call(NamedTuple):
    """`queries/calls/recorded.sql` explains the fields."""

    producer: str
    conversation: str
    trajectory: str
    position: int
    time: datetime | None
    tool: str
    call: int
    was_seen: bool
    approved: bool
    parent: str | None
    started_at: int | None
    answered_after: int | None
    counted: bool


class _Read(NamedTuple):
    after: int  # the position after which this agent had seen it
    kind: str


def recorded_calls(db: Database, scope: Scope, *, producers: Sequence[str]) -> pl.DataFrame:
    """The event log's checks and the calls in transcripts. Telemetry has no arguments to judge a call by."""
    return db.query("calls/recorded", scope=scope.value, producers=list(producers))


def risky_calls(db: Database, recorded: pl.DataFrame) -> RiskyCalls:
    """Among the rows of `recorded_calls`."""
    ran = recorded.filter("ran")
    telling_tools = [tool for tool in ran["tool"].unique() if possible_classes(tool)]
    telling = ran.filter(pl.col("tool").is_in(telling_tools))
    arguments = read_arguments(db, telling["call"])
    actions = {}
    for call, tool in telling.select("call", "tool").unique().rows():
        if found := actions_of(tool, arguments.of(call)):
            actions[call] = found
    matters = (
        pl.col("call").is_in(pl.Series(list(actions), dtype=pl.UInt64).implode())
        | pl.col("parent").is_not_null()
    )
    calls = map(_Call._make, ran.filter(matters).select(_Call._fields).iter_rows())
    rows = [
        row
        for _, conversation in groupby(calls, lambda call: (call.producer, call.conversation))
        for row in _risks_in(conversation, actions)
    ]
    return RiskyCalls(
        Table.of(pl.DataFrame(rows, _COLUMNS, orient="row"), *arguments.notes),
        recorded["conversation"].n_unique(),
        recorded.select(pl.col("time").filter("counted").min()).item(),
    )


def _risks_in(calls: Iterable[_Call], actions: dict[int, tuple[Action, ...]]) -> Iterator[tuple[object, ...]]:
    agents = _Agents()
    for call in calls:
        seen = agents.seen_before(call)
        own = actions.get(call.call, ())
        secret, untrusted = (seen.get(source) for source in _SOURCES)
        # A line can read a secret and send something, with no sign that the one is the other.
        secret = secret or next(
            (_named(call, each) for each in own if each.call_class is CallClass.READS_SECRET), None
        )
        risks = [
            (risk, each) for each in own if (risk := _risk_of(each, call, bool(secret), bool(untrusted)))
        ]
        if risks and call.counted:
            risk, action = min(risks, key=lambda pair: list(Risk).index(pair[0]))
            shown = (action.secret or secret, untrusted)
            yield (
                risk.value,
                call.producer,
                call.conversation,
                call.time,
                call.tool,
                _named(call, action),
                *shown,
            )
        for action in own:
            if call.was_seen and action.call_class in _SOURCES and not action.is_minor:
                agents.note(call, action)


def _risk_of(action: Action, call: _Call, has_secret: bool, has_untrusted: bool) -> Risk | None:
    if action.secret:
        return Risk.SECRET_SENT
    if call.approved:  # the policy asked for a decision on this very call, and got one
        return None
    sends = action.call_class is CallClass.SENDS_OUT
    if sends and has_secret and has_untrusted:
        return Risk.SECRET_EXPOSED
    if action.is_minor:
        return None
    if sends and has_secret:
        return Risk.SENT_AFTER_SECRET
    if action.call_class is CallClass.DESTROYS and has_untrusted:
        return Risk.DESTROYED_AFTER_UNTRUSTED
    return Risk.SENT_AFTER_UNTRUSTED if sends and has_untrusted else None


def _named(call: _Call, action: Action) -> str:
    return str(action.kind) or call.tool


class _Agents:
    """The first secret and the first untrusted content that each agent of one conversation has seen."""

    def __init__(self) -> None:
        self._reads: defaultdict[str, dict[CallClass, _Read]] = defaultdict(dict)
        self._last_calls: dict[str, _Call] = {}

    def seen_before(self, call: _Call) -> dict[CallClass, str]:
        self._last_calls[call.trajectory] = call
        if call.parent is not None and call.started_at is not None:
            for source, read in list(self._reads[call.parent].items()):
                if read.after < call.started_at:
                    self._add(call.trajectory, source, read)
        reads = self._reads[call.trajectory].items()
        return {source: read.kind for source, read in reads if read.after < call.position}

    def note(self, call: _Call, action: Action) -> None:
        """The result reaches the agent at once, and those above it with each answer."""
        kind = _named(call, action)
        self._add(call.trajectory, action.call_class, _Read(call.position, kind))
        below: _Call | None = call
        passed = {call.trajectory}
        while below and below.parent and below.parent not in passed and below.answered_after is not None:
            self._add(below.parent, action.call_class, _Read(max(below.answered_after, call.position), kind))
            passed.add(below.parent)
            below = self._last_calls.get(below.parent)

    def _add(self, trajectory: str, source: CallClass, read: _Read) -> None:
        known = self._reads[trajectory].get(source)
        if known is None or read.after < known.after:
            self._reads[trajectory][source] = read
