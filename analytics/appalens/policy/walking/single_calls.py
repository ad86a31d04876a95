"""From a walk, in which alike calls are one, back to the single calls that a report can point to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import polars as pl

from appalens.calls.classes import kind_of
from appalens.policy.calls import Call
from appalens.policy.walking.machine import R, S, StateMachine, Walker
from appalens.policy.walking.traffic import Traffic, Walk


def with_positions(
    traffic: Traffic, walker: Walker[S, Any], walk: Walk[R], wanted: Callable[[Call, R], object]
) -> Iterator[tuple[int, list[tuple[Call, R, Any]]]]:
    """By the number of their conversation, the counted calls that are `wanted`, with their `position`.

    Each comes with what `walk` said of it, and with what `walker` says. That one goes through these
    conversations alone and sees every call's position, so none of its work is shared.
    """
    steps = traffic.call_steps.select("conversation", "code", said=walk.numbers)
    pairs = steps.select("code", "said").unique()
    is_wanted = [
        bool(traffic.calls[code].counted and wanted(traffic.calls[code], walk.results[said]))
        for code, said in pairs.rows()
    ]
    pairs = pairs.with_columns(is_wanted=pl.Series(is_wanted, dtype=pl.Boolean))
    by_conversation = (
        steps.join(pairs, on=["code", "said"], maintain_order="left")
        .group_by("conversation", maintain_order=True)
        .agg("said", "is_wanted")
        .filter(pl.col("is_wanted").list.any())
    )
    for number, said_before, flags in by_conversation.iter_rows():
        conversation = traffic.conversations[number]
        codes = [code for code in conversation.codes if code >= 0]
        calls = [traffic.calls[code]._replace(position=at) for at, code in enumerate(codes)]
        positions = count()
        own_codes = [code if code < 0 else next(positions) for code in conversation.codes]
        machine = StateMachine(walker, calls, traffic.other_steps)
        said_now = machine.run(conversation._replace(codes=own_codes))
        chosen = [
            (call, walk.results[before], machine.results[now])
            for call, before, now, flag in zip(calls, said_before, said_now, flags, strict=True)
            if flag
        ]
        yield number, chosen


def locate(
    traffic: Traffic, rows: list[dict[str, Any]], names: Sequence[str], more: Mapping[str, Any]
) -> pl.DataFrame:
    """Rows about what `with_positions` gave, once for each real conversation that a number stands for.

    For each NAME in `names`, a row has a tool in NAME and a position in NAME_position. The position
    becomes NAME_call (the kind), NAME_time, NAME_depth and NAME_call_id. `more` has the other columns.
    """
    assert traffic.places, "only traffic that was read whole from a store has places"
    positions = [f"{name}_position" for name in names]
    schema = (
        {"conversation": pl.UInt32} | dict.fromkeys(names, pl.String) | dict.fromkeys(positions, pl.Int64)
    )
    frame = pl.DataFrame(rows, schema | dict(more)).join(traffic.alike, on="conversation").explode("number")
    places = traffic.places(frame["number"].unique().to_list())
    frame = frame.drop("conversation").join(places.select("number", "conversation").unique(), on="number")
    columns = ["conversation"]
    for name in names:
        named = {each: f"{name}_{each}" for each in ("position", "time", "depth", "call_id", "arguments")}
        frame = frame.join(
            places.drop("conversation").rename(named), on=["number", named["position"]], how="left"
        )
        found = traffic.arguments(frame[named["arguments"]])
        calls = frame.select(name, named["arguments"]).rows()
        kinds = [tool and kind_of(tool, found.of(key)) for tool, key in calls]
        frame = frame.with_columns(pl.Series(f"{name}_call", kinds, pl.String))
        columns += [name, f"{name}_call", named["time"], named["depth"], named["call_id"]]
    return frame.select(*columns, *more)
