"""The recorded conversations in a form that is cheap to walk many times.

Among a million calls only a few hundred differ in a way that matters to a policy. So each distinct call gets
an integer code, and conversations with the same codes are walked once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from appalens.analysis.scope import Scope
from appalens.calls.actions import CallClass
from appalens.calls.classes import classes_of, kind_of
from appalens.english import counted
from appalens.notes import Note
from appalens.policy.calls import Call, OtherStep
from appalens.policy.evaluation.known_calls import Questions
from appalens.policy.model.policy import Policy
from appalens.policy.walking.machine import ROOT, Conversation, R, S, StateMachine, Walker
from appalens.policy.walking.reading import read_steps
from appalens.store.arguments import Arguments, read_arguments
from appalens.store.database import Database

K = TypeVar("K", bound=Hashable)
Row = TypeVar("Row", bound=Hashable)
CallTest = Callable[[Call], object]
Asker = Callable[[str], Questions]  # what is to be asked of the arguments of a tool


class Count(NamedTuple):
    checks: int
    conversations: int

    def __str__(self) -> str:
        return f"{counted(self.checks, 'call')} in {counted(self.conversations, 'conversation')}"


NOTHING = Count(0, 0)


@dataclass(frozen=True)
class Walk(Generic[R]):
    """What a walker said of each call: `results[numbers[call]]`."""

    results: list[R]
    numbers: pl.Series


class Traffic:
    """Read it once with `Traffic.read`, and share it between questions while the store is open."""

    def __init__(
        self,
        calls: Sequence[Call],
        steps: pl.DataFrame,
        notes: Sequence[str] = (),
        other_steps: Sequence[OtherStep] = (),
        arguments: Callable[[pl.Series], Arguments] = lambda hashes: Arguments({}, {}),
        places: Callable[[list[int]], pl.DataFrame] | None = None,
    ) -> None:
        """`calls` and `other_steps` are the distinct ones.

        `steps` has, in order, each step's conversation, trajectory and code, and its `weight`: the number of
        conversations that this one stands for. It may also have `link`, as in `Conversation`, and the hash
        of a call's `arguments`. `places` runs `policy/places.sql`.
        """
        self.calls, self.other_steps, self.notes = calls, other_steps, tuple(notes)
        self.arguments, self.places = arguments, places
        shape = [name for name in ("code", "trajectory", "link", "arguments") if name in steps.columns]
        distinct = (
            steps.with_columns(pl.col("code").cast(pl.Int32))
            .group_by("conversation", maintain_order=True)
            .agg(*shape, pl.first("weight"))
            .group_by(shape, maintain_order=True)
            .agg(pl.sum("weight"), number="conversation")
            .with_row_index("conversation")
        )
        self._steps = distinct.drop("number").explode(shape)
        # For each conversation here, the numbers of the real ones that it stands for.
        self.alike = distinct.select("conversation", "number")

    @classmethod
    def read(cls, db: Database, scope: Scope) -> Traffic:
        def places(numbers: list[int]) -> pl.DataFrame:
            return db.query("policy/places", scope=scope.value, producer=scope.producer, numbers=numbers)

        return cls(*read_steps(db, scope), partial(read_arguments, db), places)

    @classmethod
    def empty(cls) -> Traffic:
        return cls(
            [], pl.DataFrame(schema=dict.fromkeys(("conversation", "trajectory", "code", "weight"), pl.Int32))
        )

    @property
    def is_unchecked(self) -> bool:
        """Whether it has calls that no policy checked."""
        return any(call.decision is None for call in self.calls)

    @cached_property
    def tools(self) -> list[str]:
        return sorted({call.tool for call in self.calls})

    @property
    def is_recorded(self) -> bool:
        """Whether the event log has all the decisions that count."""
        decided = [call for call in self.calls if call.counted and not call.is_error]
        return bool(decided) and all(call.record for call in decided)

    @property
    def has_arguments(self) -> bool:
        """Whether those of any call can be read."""
        return bool(self.arguments(self._with_arguments(lambda call: True)["arguments"]).texts)

    # Other views of the same conversations

    def only(self, keep: CallTest) -> Traffic:
        """The same conversations with fewer calls. Those that show where a subagent starts stay."""
        kept = self._codes(lambda call: keep(call) or call.starts_subagent)
        starts = (pl.col("trajectory") != ROOT) & pl.struct("conversation", "trajectory").is_first_distinct()
        return self._part(pl.col("code").is_in(kept) | (pl.col("code") < 0) | starts)

    def having(self, keep: CallTest) -> Traffic:
        """Only the conversations that have such a call."""
        return self._part(pl.col("code").is_in(self._codes(keep)).any().over("conversation"))

    def _part(self, steps: pl.Expr) -> Traffic:
        return Traffic(self.calls, self._steps.filter(steps), self.notes, self.other_steps, self.arguments)

    def knowing(self, *policies: Policy) -> Traffic:
        """The same steps, with what the calls' arguments say to these policies. Walks of the two line up."""
        # Calls that a runtime checked are taken to fit a schema, which saves reading all their arguments.
        return self.asked(partial(Questions.of_all, policies, with_schemas=self.is_unchecked))

    def asked(self, asker: Asker) -> Traffic:
        """Like `knowing`, for any questions."""
        questions = cache(asker)

        def answered(call: Call, arguments: Mapping[str, Any]) -> Call:
            return call._replace(known=call.known and call.known.learning(arguments, questions(call.tool)))

        return self._refined(partial(_has_open_questions, questions), answered)

    def with_kinds(self, keep: CallTest, *, only_senders: bool = False) -> Traffic:
        """The same steps, in which such calls have their `kind`. That makes many more calls distinct."""

        def named(call: Call, arguments: Mapping[str, Any]) -> Call:
            if only_senders and CallClass.SENDS_OUT not in classes_of(call.tool, arguments):
                return call
            return call._replace(kind=kind_of(call.tool, arguments))

        return self._refined(keep, named)

    def _refined(self, keep: CallTest, refine: Callable[[Call, Mapping[str, Any]], Call]) -> Traffic:
        pairs = self._with_arguments(keep).select("code", "arguments").unique(maintain_order=True)
        if pairs.is_empty():
            return self
        found = self.arguments(pairs["arguments"])
        refined = []
        for code, key in pairs.rows():
            arguments = found.of(key)
            refined.append(self.calls[code] if arguments is None else refine(self.calls[code], arguments))
        return self._replacing(self._steps, pairs, refined)

    def revised(self, walk: Walk[R], revise: Callable[[Call, R], Call]) -> Traffic:
        """The same steps, with each call replaced according to what a walk said of it."""
        is_call = self._steps["code"] >= 0
        said = pl.zeros(self._steps.height, pl.UInt32, eager=True).scatter(is_call.arg_true(), walk.numbers)
        steps = self._steps.with_columns(said=said)
        pairs = steps.filter(is_call).select("code", "said").unique(maintain_order=True)
        calls = [revise(self.calls[code], walk.results[number]) for code, number in pairs.rows()]
        return self._replacing(steps, pairs, calls)

    def _replacing(self, steps: pl.DataFrame, keys: pl.DataFrame, calls: list[Call]) -> Traffic:
        """With `calls` in place of the steps that match each row of `keys`. Unused calls are dropped."""
        codes = {call: code for code, call in enumerate(self.calls)}
        every = list(self.calls)
        for call in calls:
            if call not in codes:
                codes[call] = len(every)
                every.append(call)
        new_codes = keys.with_columns(new=pl.Series([codes[call] for call in calls], dtype=pl.Int32))
        code = steps.join(new_codes, on=keys.columns, how="left", maintain_order="left").select(
            code=pl.coalesce("new", "code")
        )["code"]
        used = code.filter(code >= 0).unique().sort()
        replaced = copy(self)
        replaced.calls = [every[each] for each in used]
        replaced._steps = self._steps.with_columns(code.replace(used, range(len(used))))
        for derived in ("call_steps", "conversations"):
            vars(replaced).pop(derived, None)
        return replaced

    # Arguments

    def lacking_arguments(self, *policies: Policy) -> list[Note]:
        """A note if these policies ask what only arguments can tell, and those cannot be read."""
        return self.unanswered(partial(Questions.of_all, policies))

    def unanswered(self, asker: Asker) -> list[Note]:
        steps = self._with_arguments(partial(_has_open_questions, cache(asker)))
        each_call = steps.select(pl.col("arguments").repeat_by("weight").explode()).to_series()
        return self.arguments(each_call).notes

    def arguments_of(self, keep: CallTest) -> Iterator[tuple[Mapping[str, Any], list[int]]]:
        """The distinct arguments of some calls, each with the numbers of their conversations."""
        steps = self._with_arguments(keep)
        distinct = steps.group_by("arguments", maintain_order=True).agg(pl.col("conversation").unique())
        found = self.arguments(distinct["arguments"])
        for key, conversations in distinct.rows():
            arguments = found.of(key)
            if arguments is not None:
                yield arguments, conversations

    def _with_arguments(self, keep: CallTest) -> pl.DataFrame:
        """The steps of such calls, where their records had arguments."""
        steps = self.call_steps
        if "arguments" not in steps.columns:
            return steps.clear().with_columns(arguments=pl.lit(None, pl.UInt64))
        return steps.filter(pl.col("code").is_in(self._codes(keep)), pl.col("arguments").is_not_null())

    # Walking and counting

    def walk(self, walker: Walker[S, R]) -> Walk[R]:
        machine = StateMachine(walker, self.calls, self.other_steps)
        numbers: list[int] = []
        for conversation in self.conversations:
            numbers += machine.run(conversation)
        return Walk(machine.results, pl.Series(np.array(numbers, np.uint32)))

    def conversations_with(self, keep: Callable[..., object], *walks: Walk[Any]) -> dict[int, int]:
        """By number, the conversations with a call for which `keep(call, *results)` is true.

        Each has the number of real conversations that it stands for.
        """
        said = {f"walk{n}": walk.numbers for n, walk in enumerate(walks)}
        steps, by = self.call_steps.with_columns(**said), ["code", *said]
        distinct = steps.select(by).unique()
        kept = [
            bool(keep(self.calls[code], *(walk.results[n] for walk, n in zip(walks, numbers, strict=True))))
            for code, *numbers in distinct.rows()
        ]
        found = steps.join(distinct.filter(pl.Series(kept, dtype=pl.Boolean)), on=by, how="semi")
        return dict(found.select("conversation", "weight").unique().rows())

    def count(
        self, keys: Callable[..., Iterable[K]], *walks: Walk[Any], only: Callable[[Any], object] | None = None
    ) -> dict[K, Count]:
        """The counted calls under each key, where `keys(call, *results)` gives the keys of one call.

        `only` saves work: it tells from the first walk's result whether a call can have keys at all.
        """
        said = {f"walk{n}": walk.numbers for n, walk in enumerate(walks)}
        steps, by = self.call_steps.with_columns(**said), ["code", *said]
        if only:
            wanted = [number for number, result in enumerate(walks[0].results) if only(result)]
            steps = steps.filter(pl.col("walk0").is_in(wanted))
        numbered: dict[K, int] = {}
        links = []
        for code, *numbers in steps.select(by).unique().sort(by).rows():
            if self.calls[code].counted:
                results = [walk.results[number] for walk, number in zip(walks, numbers, strict=True)]
                for key in dict.fromkeys(keys(self.calls[code], *results)):
                    links.append((code, *numbers, numbered.setdefault(key, len(numbered))))
        schema = {**steps.select(by).schema, "key": pl.UInt32()}
        return _totals(steps.lazy().join(pl.LazyFrame(links, schema, orient="row"), on=by), list(numbered))

    def count_runs(
        self, walk: Walk[R], parts_of: Callable[[R], Iterable[K]], rows: Callable[[Call, K], Iterable[Row]]
    ) -> dict[Row, Count]:
        """The counted calls that ran, under the `rows` of each part of what the walk said of them.

        It is cheaper than `count` where a walk has many results that are made of few distinct parts.
        """
        numbered: dict[K, int] = {}
        parts = [
            [numbered.setdefault(part, len(numbered)) for part in parts_of(result)] for result in walk.results
        ]
        steps = (
            self.call_steps.lazy()
            .with_columns(part=pl.lit(pl.Series(parts, dtype=pl.List(pl.UInt32)).gather(walk.numbers)))
            .filter(pl.col("code").is_in(self._codes(lambda call: call.ran and call.counted)))
            .select("conversation", "weight", "code", "part")
            .explode("part")
            .drop_nulls()
            .collect()
        )
        found, keys, links = list(numbered), dict[Row, int](), []
        for code, part in steps.select("code", "part").unique().sort("code", "part").rows():
            for key in rows(self.calls[code], found[part]):
                links.append((code, part, keys.setdefault(key, len(keys))))
        schema = {"code": pl.Int32(), "part": pl.UInt32(), "key": pl.UInt32()}
        keyed = steps.lazy().join(pl.LazyFrame(links, schema, orient="row"), on=["code", "part"])
        return _totals(keyed, list(keys))

    def _codes(self, keep: CallTest) -> list[int]:
        return [code for code, call in enumerate(self.calls) if keep(call)]

    @cached_property
    def call_steps(self) -> pl.DataFrame:
        return self._steps.filter(pl.col("code") >= 0) if self.other_steps else self._steps

    @cached_property
    def conversations(self) -> list[Conversation]:
        links = pl.col("link") if "link" in self._steps.columns else pl.lit(None)
        lists = self._steps.group_by("conversation", maintain_order=True).agg(
            "code", "trajectory", link=links
        )
        has_more_than_root_calls = (pl.col("trajectory").list.max() != ROOT) | (pl.col("code").list.min() < 0)
        rows = lists.select("code", pl.when(has_more_than_root_calls).then("trajectory"), "link").rows()
        return [Conversation(*row) for row in rows]


def _has_open_questions(asker: Asker, call: Call) -> bool:
    """Whether the call's arguments would answer something that is not known of it yet."""
    if call.known is None or call.under_other_policy:
        return False
    return not call.known.answers(asker(call.tool))


def _totals(steps: pl.LazyFrame, keys: list[K]) -> dict[K, Count]:
    """The calls and conversations of each key. The column `key` has indexes into `keys`."""
    totals = (
        steps.group_by("key", "conversation")
        .agg(checks=pl.sum("weight"), conversations=pl.first("weight"))
        .group_by("key")
        .agg(pl.sum("checks", "conversations"))
        .sort("key")
        .collect()
    )
    return {keys[key]: Count(checks, conversations) for key, checks, conversations in totals.rows()}
