"""Claude Code's transcripts in the review: what its agents use, and what was refused."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from appalens.analysis.risky_calls import recorded_calls
from appalens.calls.classes import kind_of, kinds_of
from appalens.english import counted
from appalens.once import only_once
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.producers.base import ProducerReview
from appalens.store.arguments import Arguments, read_arguments

_IN_A_LINE = 6  # how many rows of a table the terminal names
_FILE_TOOLS = r"^host/claude-code/(Read|Write|Edit|MultiEdit|NotebookEdit|Glob|Grep)$"  # no program, no host
_TITLES = {"tool": "Tools", "server": "MCP servers", "program": "Programs", "host": "Hosts"}
_COUNTS = "calls conversations refused failed"


class ClaudeCodeReview(ProducerReview):
    needs_rules = False
    record_name = "Claude Code call"

    def sections(self, facts: Facts) -> Iterator[Section]:
        usage = _usage(facts)
        by_tool = facts.command("denials --by tool --wide", facts.scope, producer=self.name)
        exhibits = [
            Exhibit.of(
                f"claude_code_by_{name}",
                _TITLES[name],
                rows,
                f"{name} {_COUNTS}",
                by_tool if name == "tool" else None,
            )
            for name, rows in usage.tables.items()
        ]
        lead = "A shell line counts under each program that it runs."
        yield Section("claude_code_usage", "What Claude Code uses", lead, exhibits)

        people = int(usage.refusals.filter(refused_by="person")["calls"].sum())
        others = int(usage.refusals["calls"].sum()) - people
        lead = (
            f"People refused {counted(people, 'call')}, and rules or hooks stopped {others:,}. "
            "A transcript does not show which calls a person approved."
        )
        columns = "refused_by tool call calls conversations last_time"
        exhibit = Exhibit.of("claude_code_refusals", "Refused calls", usage.refusals, columns, None)
        yield Section("claude_code_refusals", "What was refused", lead, [exhibit])

    def in_brief(self, facts: Facts) -> Sequence[str]:
        usage = _usage(facts)
        tables = {_TITLES[name]: rows.select(name, "calls") for name, rows in usage.tables.items()}
        tables["Refused by people"] = usage.refusals.filter(refused_by="person").select(
            pl.concat_str("tool", "call", separator=" ", ignore_nulls=True), "calls"
        )
        lines = [_line(title, rows) for title, rows in tables.items() if rows.height]
        if "appa" not in facts.producers:
            command = facts.command("policy init", facts.scope, output="first-policy")
            lines.append(f"A first policy for these calls, and what it would have cost: {command}")
        return lines


class _Usage(NamedTuple):
    tables: dict[str, pl.DataFrame]  # by the column that each counts by
    refusals: pl.DataFrame


@only_once
def _usage(facts: Facts) -> _Usage:
    calls = facts.ask(recorded_calls, producers=tuple(facts.producers)).filter(
        "counted", producer=REVIEW.name
    )
    calls = calls.with_columns(server=pl.col("tool").str.extract("^mcp/([^/]+)/"))
    refused = calls.filter(pl.col("outcome").is_in(["refused", "stopped"]))
    reaching = calls.filter(~pl.col("tool").str.contains(_FILE_TOOLS))
    arguments = read_arguments(facts.db, pl.concat([reaching["call"], refused["call"]]))
    with_kinds = reaching.join(_programs_and_hosts(reaching, arguments), on="call")
    tables = {name: _counted_by(calls, name) for name in ("tool", "server")}
    tables |= {name: _counted_by(with_kinds, name) for name in ("program", "host")}
    return _Usage(tables, _refusals(refused, arguments))


def _programs_and_hosts(calls: pl.DataFrame, arguments: Arguments) -> pl.DataFrame:
    rows = [
        (call, kind.program, kind.host)
        for call, tool in calls.select("call", "tool").unique().rows()
        for kind in kinds_of(tool, arguments.of(call))
    ]
    return pl.DataFrame(rows, {"call": pl.UInt64, "program": pl.String, "host": pl.String}, orient="row")


def _counted_by(calls: pl.DataFrame, name: str) -> pl.DataFrame:
    return (
        calls.drop_nulls(name)
        .unique(["conversation", "position", name])
        .group_by(name)
        .agg(
            calls=pl.len(),
            conversations=pl.n_unique("conversation"),
            refused=pl.col("outcome").eq("refused").sum(),
            failed=pl.col("outcome").eq("failed").sum(),
        )
        .sort("calls", name, descending=[True, False])
    )


def _refusals(refused: pl.DataFrame, arguments: Arguments) -> pl.DataFrame:
    """People's come first."""
    kinds = [kind_of(tool, arguments.of(call)) for call, tool in refused.select("call", "tool").rows()]
    return (
        refused.with_columns(
            pl.col("refused_by").fill_null("probably a hook"), call=pl.Series(kinds, dtype=pl.String)
        )
        .group_by("refused_by", "tool", "call")
        .agg(
            calls=pl.len().cast(pl.Int64), conversations=pl.n_unique("conversation"), last_time=pl.max("time")
        )
        .sort(pl.col("refused_by") != "person", -pl.col("calls"), "refused_by", "tool", "call")
    )


def _line(title: str, rows: pl.DataFrame) -> str:
    named = [
        f"{name.removeprefix('host/claude-code/')} ({calls:,})"
        for name, calls in rows.head(_IN_A_LINE).rows()
    ]
    rest = f" and {rows.height - _IN_A_LINE:,} more" if rows.height > _IN_A_LINE else ""
    return f"{title}: {', '.join(named)}{rest}"


REVIEW = ClaudeCodeReview("claude-code")
