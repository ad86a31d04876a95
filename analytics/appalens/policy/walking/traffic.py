"""The recorded conversations in a form that is cheap to walk many times.

A million checks are a few hundred distinct events. So events become integers, and equal conversations are
walked once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from appalens.analysis.scope import Scope
from appalens.notes import Note
from appalens.policy.evaluation.known_calls import Questions
from appalens.policy.model.policy import Policy
from appalens.policy.walking.machine import ROOT, Conversation, Machine, R, S, Walker
from appalens.policy.walking.reading import read_steps
from appalens.policy.walking.steps import Event, Move
from appalens.policy.wording import counted
from appalens.store.arguments import Arguments, read_arguments
from appalens.store.database import Database

K = TypeVar("K", bound=Hashable)
Row = TypeVar("Row", bound=Hashable)
ArgumentReader = Callable[[pl.Series], Arguments]  # for some values of the column `call`
Places = Callable[[list[int]], pl.DataFrame]  # policy/places.sql, for the conversations with these numbers
Asker = Callable[[str], Questions]  # what is to be asked of the arguments of a tool


class Count(NamedTuple):
    checks: int
    conversations: int

    def __str__(self) -> str:
        return f"{counted(self.checks, 'call')} in {counted(self.conversations, 'conversation')}"


NOTHING = Count(0, 0)


@dataclass(frozen=True)
class Walk(Generic[R]):
    """What a walker said of each check: `results[numbers[check]]`."""

    results: list[R]
    numbers: pl.Series


class Followed(NamedTuple):
    """A check with its position."""

    event: Event
    said: Any  # by the walk that chose it
    placed: Any  # by the walker that saw the positions


class Traffic:
    """Read it once with `Traffic.read`, and share it between questions while the store is open."""

    def __init__(
        self,
        events: Sequence[Event],
        steps: pl.DataFrame,
        notes: Sequence[str] = (),
        moves: Sequence[Move] = (),
        arguments: ArgumentReader = lambda calls: Arguments({}, {}),
        places: Places | None = None,
    ) -> None:
        """`steps` has conversation, lane, event and weight, in order.

        From the event log it may also have `link` and `call`. `event` and `link` are as in `Conversation`.
        """
        self.events, self.moves, self.notes, self._arguments = events, moves, tuple(notes), arguments
        shape = [name for name in ("event", "lane", "link", "call") if name in steps.columns]
        distinct = (
            steps.with_columns(pl.col("event").cast(pl.Int32))
            .group_by("conversation", maintain_order=True)
            .agg(*shape, pl.first("weight"))
            .group_by(shape, maintain_order=True)
            .agg(pl.sum("weight"), number="conversation")
            .with_row_index("conversation")
        )
        self._steps = distinct.drop("number").explode(shape)
        self._alike, self._places = distinct.select("conversation", "number"), places

    @classmethod
    def read(cls, db: Database, scope: Scope) -> Traffic:
        def places(numbers: list[int]) -> pl.DataFrame:
            return db.query("policy/places", scope=scope.value, numbers=numbers)

        steps = read_steps(db, scope)
        return cls(steps.events, steps.frame, steps.notes, steps.moves, partial(read_arguments, db), places)

    @cached_property
    def tools(self) -> list[str]:
        return sorted({event.tool for event in self.events})

    @property
    def is_recorded(self) -> bool:
        """Whether the event log has all the decisions that count."""
        decided = [event for event in self.events if event.counted and event.was != "error"]
        return bool(decided) and all(event.record for event in decided)

    @property
    def has_arguments(self) -> bool:
        """Whether those of any check can be read."""
        return bool(self._arguments(self._calls(range(len(self.events)))["call"]).texts)

    def _calls(self, codes: Iterable[int]) -> pl.DataFrame:
        """The checks with these events whose call the event log has."""
        checks = self._checks if "call" in self._steps.columns else self._checks.with_columns(call=None)
        return checks.filter(pl.col("event").is_in(list(codes)), pl.col("call").is_not_null())

    def only(self, keep: Callable[[Event], bool]) -> Traffic:
        """The same conversations with fewer checks. Those that place the start of a subagent stay."""
        kept = [number for number, event in enumerate(self.events) if keep(event) or event.spawns]
        starts = (pl.col("lane") != ROOT) & pl.struct("conversation", "lane").is_first_distinct()
        steps = self._steps.filter(pl.col("event").is_in(kept) | (pl.col("event") < 0) | starts)
        return Traffic(self.events, steps, self.notes, self.moves, self._arguments)

    def knowing(self, *policies: Policy) -> Traffic:
        """The same steps, with what the calls' arguments say to these policies. Walks of the two line up."""
        return self.asked(_asker(policies))

    def asked(self, asker: Asker) -> Traffic:
        """Like `knowing`, for any questions."""
        open_questions = self._open_questions(asker)
        calls = self._calls(open_questions).select("event", "call").unique(maintain_order=True)
        if calls.is_empty():
            return self
        found = self._arguments(calls["call"])
        numbers = {event: code for code, event in enumerate(self.events)}
        events, renumbered = list(self.events), []
        for code, call in calls.rows():
            event = self.events[code]
            arguments = found.of(call)
            if arguments is None or event.record is None:
                continue
            known = event.record.call.learning(arguments, open_questions[code])
            event = event._replace(record=event.record._replace(call=known))
            if numbers.setdefault(event, len(events)) == len(events):
                events.append(event)
            renumbered.append((code, call, numbers[event]))
        schema = {"event": pl.Int32(), "call": pl.UInt64(), "learnt": pl.Int32()}
        joined = self._steps.join(
            pl.DataFrame(renumbered, schema, orient="row"),
            on=["event", "call"],
            how="left",
            maintain_order="left",
        )
        learnt = copy(self)
        learnt.events = events
        learnt._steps = joined.with_columns(event=pl.coalesce("learnt", "event")).drop("learnt")
        for derived in ("_checks", "_conversations"):
            vars(learnt).pop(derived, None)
        return learnt

    def lacking_arguments(self, *policies: Policy) -> list[Note]:
        """A note if these policies ask what only arguments can tell, and those cannot be read."""
        return self.unanswered(_asker(policies))

    def unanswered(self, asker: Asker) -> list[Note]:
        calls = self._calls(self._open_questions(asker))
        each_check = calls.select(pl.col("call").repeat_by("weight").explode()).to_series()
        return self._arguments(each_check).notes

    def _open_questions(self, asker: Asker) -> dict[int, Questions]:
        """By event, the questions that the event log's own policy did not ask."""
        asked = cache(asker)
        return {
            code: asked(event.tool)
            for code, event in enumerate(self.events)
            if event.record and not event.foreign and not event.record.call.answers(asked(event.tool))
        }

    def arguments_of(self, keep: Callable[[Event], bool]) -> Iterator[tuple[Mapping[str, Any], list[int]]]:
        """The distinct arguments of some checks, each with the numbers of their conversations."""
        steps = self._calls(code for code, event in enumerate(self.events) if keep(event))
        calls = steps.group_by("call", maintain_order=True).agg(pl.col("conversation").unique())
        found = self._arguments(calls["call"])
        for call, conversations in calls.rows():
            arguments = found.of(call)
            if arguments is not None:
                yield arguments, conversations

    def conversations_with(self, keep: Callable[[Event], bool]) -> dict[int, int]:
        """By number, the conversations with such a check. A number stands for so many that are alike."""
        kept = [code for code, event in enumerate(self.events) if keep(event)]
        return dict(
            self._checks.filter(pl.col("event").is_in(kept)).select("conversation", "weight").unique().rows()
        )

    def walk(self, walker: Walker[S, R]) -> Walk[R]:
        machine = Machine(walker, self.events, self.moves)
        numbers: list[int] = []
        for conversation in self._conversations:
            numbers += machine.run(conversation)
        return Walk(machine.results, pl.Series(np.array(numbers, np.uint32)))

    def follow(
        self, walker: Walker[S, Any], walk: Walk[R], wanted: Callable[[Event, R], object]
    ) -> Iterator[tuple[int, list[Followed]]]:
        """The counted checks that are `wanted`, by the number of their conversation.

        `walker` goes through those conversations alone and sees each event's position, so no work is shared.
        """
        checks = self._checks.select("conversation", "event", said=walk.numbers)
        pairs = checks.select("event", "said").unique()
        is_wanted = [
            bool(self.events[code].counted and wanted(self.events[code], walk.results[said]))
            for code, said in pairs.rows()
        ]
        pairs = pairs.with_columns(is_wanted=pl.Series(is_wanted, dtype=pl.Boolean))
        by_conversation = (
            checks.join(pairs, on=["event", "said"], maintain_order="left")
            .group_by("conversation", maintain_order=True)
            .agg("said", "is_wanted")
            .filter(pl.col("is_wanted").list.any())
        )
        for number, numbers, flags in by_conversation.iter_rows():
            conversation = self._conversations[number]
            codes = [code for code in conversation.codes if code >= 0]
            chosen = [at for at, flag in enumerate(flags) if flag]
            events = [self.events[code]._replace(position=at) for at, code in enumerate(codes)]
            positions = count()
            steps = [code if code < 0 else next(positions) for code in conversation.codes]
            machine = Machine(walker, events, self.moves)
            placed = machine.run(conversation._replace(codes=steps))
            yield (
                number,
                [
                    Followed(events[at], walk.results[numbers[at]], machine.results[placed[at]])
                    for at in chosen
                ],
            )

    def placed(
        self, rows: list[dict[str, Any]], calls: Sequence[str], more: Mapping[str, Any]
    ) -> pl.DataFrame:
        """Rows about what `follow` gave, once for each real conversation that their number stands for.

        For each NAME in `calls`, a row has a tool in NAME and a position in NAME_position. That becomes
        NAME_time, NAME_depth and NAME_call_id. `more` has the types of the other columns.
        """
        assert self._places, "only traffic that was read whole from a store has places"
        positions = [f"{name}_position" for name in calls]
        schema = (
            {"conversation": pl.UInt32} | dict.fromkeys(calls, pl.String) | dict.fromkeys(positions, pl.Int64)
        )
        frame = pl.DataFrame(rows, schema | dict(more)).join(self._alike, on="conversation").explode("number")
        places = self._places(frame["number"].unique().to_list())
        frame = frame.drop("conversation").join(places.select("number", "conversation").unique(), on="number")
        columns = ["conversation"]
        for name in calls:
            named = {column: f"{name}_{column}" for column in ("position", "time", "depth", "call_id")}
            frame = frame.join(
                places.drop("conversation").rename(named), on=["number", named["position"]], how="left"
            )
            columns += [name, named["time"], named["depth"], named["call_id"]]
        return frame.select(*columns, *more)

    def count(
        self, keys: Callable[..., Iterable[K]], *walks: Walk[Any], only: Callable[[Any], object] | None = None
    ) -> dict[K, Count]:
        """The counted checks under each key, where `keys(event, *results)` gives the keys of one check.

        `only` saves work: it tells from the first walk's result whether a check can have keys at all.
        """
        said = {f"walk{n}": walk.numbers for n, walk in enumerate(walks)}
        steps, by = self._checks.with_columns(**said), ["event", *said]
        if only:
            wanted = [number for number, result in enumerate(walks[0].results) if only(result)]
            steps = steps.filter(pl.col("walk0").is_in(wanted))
        numbered: dict[K, int] = {}
        links = []
        for code, *numbers in steps.select(by).unique().sort(by).rows():
            if self.events[code].counted:
                results = [walk.results[number] for walk, number in zip(walks, numbers, strict=True)]
                for key in dict.fromkeys(keys(self.events[code], *results)):
                    links.append((code, *numbers, numbered.setdefault(key, len(numbered))))
        schema = {**steps.select(by).schema, "key": pl.UInt32()}
        return _totals(steps.lazy().join(pl.LazyFrame(links, schema, orient="row"), on=by), list(numbered))

    def count_runs(
        self, walk: Walk[R], keys: Callable[[R], Iterable[K]], row: Callable[[Event, K], Row | None]
    ) -> dict[Row, Count]:
        """The counted calls that ran, in a row for each key of their result. Cheap for many results too."""
        numbered: dict[K, int] = {}
        parts = [[numbered.setdefault(key, len(numbered)) for key in keys(result)] for result in walk.results]
        ran = [code for code, event in enumerate(self.events) if event.ran and event.counted]
        steps = (
            self._checks.lazy()
            .with_columns(part=pl.lit(pl.Series(parts, dtype=pl.List(pl.UInt32)).gather(walk.numbers)))
            .filter(pl.col("event").is_in(ran))
            .select("conversation", "weight", "event", "part")
            .explode("part")
            .drop_nulls()
            .collect()
        )
        found, rows, links = list(numbered), dict[Row, int](), []
        for code, part in steps.select("event", "part").unique().sort("event", "part").rows():
            if (key := row(self.events[code], found[part])) is not None:
                links.append((code, part, rows.setdefault(key, len(rows))))
        schema = {"event": pl.Int32(), "part": pl.UInt32(), "key": pl.UInt32()}
        keyed = steps.lazy().join(pl.LazyFrame(links, schema, orient="row"), on=["event", "part"])
        return _totals(keyed, list(rows))

    @cached_property
    def _checks(self) -> pl.DataFrame:
        return self._steps.filter(pl.col("event") >= 0) if self.moves else self._steps

    @cached_property
    def _conversations(self) -> list[Conversation]:
        links = pl.col("link") if "link" in self._steps.columns else pl.lit(None)
        lists = self._steps.group_by("conversation", maintain_order=True).agg("event", "lane", link=links)
        is_family = (pl.col("lane").list.max() != ROOT) | (pl.col("event").list.min() < 0)
        return [
            Conversation(*row)
            for row in lists.select("event", pl.when(is_family).then("lane"), "link").rows()
        ]


def _asker(policies: Sequence[Policy]) -> Asker:
    def asked(tool: str) -> Questions:
        each = [Questions.of(policy, tool) for policy in policies]
        return Questions(
            frozenset(selector for questions in each for selector in questions.selectors),
            frozenset(template for questions in each for template in questions.templates),
        )

    return asked


def _totals(steps: pl.LazyFrame, keys: list[K]) -> dict[K, Count]:
    """The checks and conversations of each key. The column `key` has positions in `keys`."""
    totals = (
        steps.group_by("key", "conversation")
        .agg(checks=pl.sum("weight"), conversations=pl.first("weight"))
        .group_by("key")
        .agg(pl.sum("checks", "conversations"))
        .sort("key")
        .collect()
    )
    return {keys[key]: Count(checks, conversations) for key, checks, conversations in totals.rows()}
