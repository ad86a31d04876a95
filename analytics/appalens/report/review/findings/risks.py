"""Risky calls that ran, in the event log or in transcripts. Finding them takes no policy and no guard."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from appalens.analysis.risky_calls import Risk, RiskyCalls, recorded_calls, risky_calls
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted
from appalens.once import only_once
from appalens.policy.finding_ids import finding_id
from appalens.policy.guards.suggesting import Suggestion
from appalens.policy.model.senders import runs_commands
from appalens.policy.wording import named_calls
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Severity, Size

SECRET_SENT = Kind("secret_sent", Rank.RISKY_CALLS, is_security=True)
RISKY_SEQUENCE = Kind("risky_sequence", Rank.OTHER_SECURITY)

_ONE_LOWER: dict[Severity, Severity] = {"high": "medium", "medium": "low"}
_PLAIN_NAME = re.compile(r"[\w./-]+")


class _Sequence(NamedTuple):
    title: str
    reads: tuple[str, ...]  # the columns that name what came before
    severity: Severity = "medium"


_SEQUENCES = {
    Risk.SECRET_EXPOSED: _Sequence(
        "Agents reached outside after reading both a secret and untrusted content",
        ("secret", "untrusted"),
        "high",
    ),
    Risk.SENT_AFTER_SECRET: _Sequence("Agents sent data out after reading a secret", ("secret",)),
    Risk.DESTROYED_AFTER_UNTRUSTED: _Sequence(
        "Agents destroyed something after reading untrusted content", ("untrusted",)
    ),
    Risk.SENT_AFTER_UNTRUSTED: _Sequence(
        "Agents sent data out after reading untrusted content", ("untrusted",)
    ),
}


def risks(facts: Facts) -> Iterator[Finding]:
    found = _found(facts)
    for risk in Risk:
        rows = found.rows.filter(risk=risk.value).sort(
            "time", "conversation", nulls_last=True, maintain_order=True
        )
        if rows.is_empty():
            continue
        if risk is Risk.SECRET_SENT:
            yield _secret_sent(facts, rows)
        else:
            yield _sequence(facts, risk, rows)


def notes_on_arguments(facts: Facts) -> list[str]:
    """So that calls which could not be judged are not taken for harmless."""
    return list(_found(facts).rows.notes)


@only_once
def _found(facts: Facts) -> RiskyCalls:
    return risky_calls(facts.db, facts.ask(recorded_calls, producers=tuple(facts.producers)))


def _secret_sent(facts: Facts, rows: pl.DataFrame) -> Finding:
    ways = [f"“{call}”, which sent “{secret}”" for call, secret in rows.select("call", "secret").rows()]
    distinct = list(dict.fromkeys(ways))
    others = f"; and {counted(len(distinct) - 2, 'other')}" if distinct[2:] else ""
    command = _command(facts, SECRET_SENT.name)
    return Finding(
        kind=SECRET_SENT,
        severity="high",
        title="Credential files were sent out",
        size=_size(facts, rows),
        seen=Seen.over(rows["time"]),
        meaning=frozenset(ways),
        detail=f"Agents made {counted(rows.height, 'such call')}: {'; '.join(distinct[:2])}{others}.",
        cause="Nothing stopped these calls.",
        next_step="Replace the credentials in those files: they have left the machine.",
        guard=_guard_against(rows),
        command=command,
        gather=partial(_evidence, facts, rows, command),
    )


def _guard_against(rows: pl.DataFrame) -> Suggestion | None:
    """Forbids a command line that has one of these programs and its file, in either order."""
    patterns = []
    for tool, call, secret in rows.select("tool", "call", "secret").unique(maintain_order=True).rows():
        program = call.split(" ")[0]
        if runs_commands(tool) and all(_PLAIN_NAME.fullmatch(name) for name in (tool, program, secret)):
            patterns += [f"{tool}(command:*{program} *{secret}*)", f"{tool}(command:*{secret}*{program} *)"]
    never = list(dict.fromkeys(patterns))
    return Suggestion("credential files are never sent", (), never) if never else None


def _sequence(facts: Facts, risk: Risk, rows: pl.DataFrame) -> Finding:
    sequence, first = _SEQUENCES[risk], rows.row(0, named=True)
    reads = " and ".join(f"“{first[column]}”" for column in sequence.reads)
    call = named_calls(first["tool"], [first["call"]])
    classes = " and ".join(f"@reads-{column}" for column in sequence.reads)
    command = _command(facts, finding_id(RISKY_SEQUENCE.name, risk.value))
    is_under_a_policy = set(rows["producer"]) == {"appa"}  # a runtime saw each of these calls and let it run
    return Finding(
        kind=RISKY_SEQUENCE,
        subject=risk.value,
        severity=_ONE_LOWER[sequence.severity] if is_under_a_policy else sequence.severity,
        title=sequence.title,
        size=_size(facts, rows),
        seen=Seen.over(rows["time"]),
        detail=f"Agents made {counted(rows.height, 'such call')}. Their order is no proof that data moved.",
        cause=f"In the first, an agent's call was {call}, after {reads}.",
        next_step=f"Read these conversations. A guard on {classes} can forbid such calls.",
        command=command,
        gather=partial(_evidence, facts, rows, command),
    )


def _size(facts: Facts, rows: pl.DataFrame) -> Size:
    found, affected = _found(facts), rows["conversation"].n_unique()
    words = f"{affected:,} of {counted(found.conversations, 'conversation')}"
    return Size(words, affected, AffectedShare(affected, found.conversations, found.first_time), rows.height)


def _command(facts: Facts, id: str) -> str:
    alone = facts.producers[0] if len(facts.producers) == 1 else None
    return facts.command("review", facts.scope, producer=alone, finding=id)


def _evidence(facts: Facts, rows: pl.DataFrame, command: str) -> Evidence:
    alike = rows.group_by("conversation", "call", "secret", "untrusted", maintain_order=True)
    table = alike.agg(calls=pl.len(), first_time=pl.min("time"))
    columns = "conversation first_time call secret untrusted calls"
    exhibit = Exhibit.of(
        "risky_calls", "The calls, and what had been read before them", table, columns, command
    )
    named = [*rows["call"], *rows["secret"], *rows["untrusted"]]
    return evidence(facts, exhibit, rows["conversation"], named=named, with_reports=False)
