"""Annotators that answer one call in two ways, or spend time on an answer that never varies."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from appalens.analysis.runtime import annotators
from appalens.english import counted
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, severity_of, sized
from appalens.report.review.model import Evidence, Finding, Kind, Seen
from appalens.report.review.policies import Policies
from appalens.report.review.sections.appa import annotators_exhibit
from appalens.report.values import duration

INCONSISTENT = Kind("inconsistent_annotator")
CONSTANT = Kind("constant_annotator")

FEWEST_CALLS, FEWEST_CONVERSATIONS = 20, 3  # to say that an answer never varies
NOTABLE_TIME_S = 60


def answers(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for row in facts.ask(annotators, facts.now).to_dicts():
        if row["inconsistent"]:
            yield _inconsistent(facts, row)
        is_enough = row["calls"] >= FEWEST_CALLS and row["conversations"] >= FEWEST_CONVERSATIONS
        if is_enough and row["answers"] == 1:
            yield _constant(facts, policies, row)


def _inconsistent(facts: Facts, row: Row) -> Finding:
    scope, affected, tool = facts.now, row["inconsistent_conversations"], row["tool"]
    return Finding(
        kind=INCONSISTENT,
        subject=tool,
        severity=severity_of(affected, facts.conversations(scope), at_most="medium"),
        title=f"The annotator {row['annotator']} gives identical calls of {tool} different answers",
        size=sized(facts, affected, scope, cases=row["inconsistent"]),
        seen=Seen(row["first_time"], row["last_time"]),
        meaning=frozenset({f"answers of {row['annotator']}"}),
        detail=f"{row['inconsistent']:,} of {counted(row['distinct_calls'], 'distinct call')} got more than "
        "one answer, so the same call can be restricted in one conversation and not in another. The "
        "annotator may have read other context each time.",
        next_step="Decide which answer is right. Give the tool a rule that says so, or sharpen the "
        "annotator's instructions.",
        command=facts.command("annotators", scope),
        gather=partial(_evidence, facts, row["annotator"], tool),
    )


def _constant(facts: Facts, policies: Policies, row: Row) -> Finding:
    scope, tool, spent = facts.now, row["tool"], row["time_s"]
    title = f"The annotator {row['annotator']} always gives {tool} the same answer"
    if spent is not None:
        title += f", which took {duration(spent)} in all"
    restricts = "restricts nothing" if row["unrestricted"] else "is a restriction"
    is_notable = spent is not None and spent >= NOTABLE_TIME_S
    return Finding(
        kind=CONSTANT,
        subject=tool,
        severity="medium" if is_notable else "low",
        title=title,
        size=sized(facts, row["conversations"], scope, cases=row["calls"]),
        seen=Seen(row["first_time"], row["last_time"]),
        meaning=frozenset({f"an answer of {row['annotator']} that {restricts}"}),
        detail=f"All {counted(row['calls'], 'call')}, {row['distinct_calls']:,} of them distinct, got one "
        f"answer, which {restricts}. The agent waits for it each time.",
        next_step="A static rule would answer at once, but would also give that answer to a call unlike any "
        "seen so far. Read what such a call could then do.",
        next_command=policies.command("propose", tool) if policies.current else None,
        command=facts.command("annotators", scope),
        gather=lambda: Evidence(annotators_exhibit(facts, scope)),
    )


def _evidence(facts: Facts, annotator: str, tool: str) -> Evidence:
    affected = facts.query("inconsistent_answers", facts.now, annotator=annotator, tool=tool)
    return evidence(facts, annotators_exhibit(facts, facts.now), affected["conversation"], tool, named=[tool])
