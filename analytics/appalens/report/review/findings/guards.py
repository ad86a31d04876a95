"""Guards that the policy does not keep, that recorded traffic broke, or that cannot be checked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from appalens.policy import finding_ids
from appalens.policy.config import Guard
from appalens.policy.finding_ids import guard_id
from appalens.policy.guards.breaches import Breaches
from appalens.policy.guards.verify import Judgement, Verdict
from appalens.policy.model.answers import YES
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, seen_in, sized, total_command
from appalens.report.review.findings.dating import from_earlier
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Size
from appalens.report.review.policies import Policies, Text
from appalens.table import Table

BROKEN_GUARD = Kind(finding_ids.BROKEN_GUARD, Rank.BROKEN_GUARDS, is_security=True)
UNUSABLE_GUARD = Kind("unusable_guard", Rank.BROKEN_GUARDS, is_security=True)


def broken_guards(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """The traffic of the earlier policy counts only where the later one gives nothing to report."""
    text, old = policies.guarded, policies.old
    if text is None:
        return
    for judgement in policies.verified.judgements:
        if finding := _in_traffic(facts, policies, text, judgement):
            yield finding
        elif judgement.verdict is Verdict.BROKEN:
            yield _in_text(facts, policies, text, judgement)
        elif old and old is not text and facts.earlier:
            finding = _in_traffic(facts, policies, old, judgement)
            if finding:
                yield from_earlier(facts, finding, facts.earlier[0], gone=judgement.verdict is Verdict.HOLDS)


def _in_text(facts: Facts, policies: Policies, text: Text, judgement: Judgement) -> Finding:
    guard = judgement.guard
    record = " No recorded conversation is known to have done so." if text.scope else ""
    return Finding(
        kind=BROKEN_GUARD,
        about=guard_id(BROKEN_GUARD.name, guard.name),
        subject=guard.name,
        severity="high",
        title=f"The policy does not keep the guard “{guard.name}”",
        size=Size("conversations unknown"),
        seen=facts.period(text.scope) if text.scope else Seen(),
        meaning=_ways(judgement),
        detail=f"That follows from the policy's text, whatever the agents have done so far.{record}",
        cause=f"An agent can call {', then '.join(judgement.steps)}: {judgement.reason}.",
        next_step="Decide it as fix, and `appalens policy change` takes the cheapest repair. "
        "If the guard asks too much, change the guard.",
        next_command=policies.on_traffic("tighten", text, top=0) if text.scope else None,
        command=policies.verify_command(),
    )


def _in_traffic(facts: Facts, policies: Policies, text: Text, judgement: Judgement) -> Finding | None:
    """Only calls that certainly broke it make a finding."""
    if text.scope is None:
        return None
    guard = judgement.guard
    breaches = Breaches(policies.traffic(text), text.policy, guard)
    if not (count := breaches.counts().get(YES)):
        return None
    rows = Table.of(breaches.conversations().filter(certainty="certain"))
    command = policies.on_traffic("flows", text, guard=guard.name, show="conversations")
    sinks = rows["sink"].unique().sort().to_list()
    finding = replace(
        _in_text(facts, policies, text, judgement),
        title=f"Recorded conversations broke the guard “{guard.name}”",
        size=sized(facts, count.conversations, text.scope, cases=count.checks),
        seen=seen_in(rows, "sink_time", "sink_time"),
        meaning=_ways(judgement) | {f"{sink} ran against it" for sink in sinks},
        detail=f"{counted(count.checks, 'call')} that it forbids ran, first {_first_calls(rows)}. "
        "That is an order of calls, not proof that data moved.",
        next_step="Read these conversations. Then decide it as fix, and `appalens policy change` takes the "
        "cheapest repair.",
        command=command,
        more_commands=[policies.verify_command(), total_command(facts)],
        gather=partial(_evidence, facts, rows, command),
    )
    if judgement.verdict is Verdict.BROKEN:
        return finding
    step = "Read these conversations, and find out what let the calls through."
    return replace(finding, cause=None, next_step=step, next_command=None)


def _ways(judgement: Judgement) -> frozenset[str]:
    if judgement.verdict is not Verdict.BROKEN:
        return frozenset()
    return frozenset({" -> ".join(judgement.steps)})


def _first_calls(rows: Table) -> str:
    first = rows.row(0, named=True)
    return f"{first['sink']} after {first['source']}" if first["source"] else str(first["sink"])


def _evidence(facts: Facts, rows: Table, command: str) -> Evidence:
    columns = "conversation source source_time sink sink_time checks"
    exhibit = Exhibit.of("guard_breaches", "Conversations that broke it", rows, columns, command)
    examples = evidence(facts, None, rows["conversation"]).examples
    return Evidence(exhibit, examples, tools=frozenset(rows["sink"]))


def unusable_guards(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for guard, error in policies.verified.unusable.items():
        yield _unusable(policies, guard, str(error))


def _unusable(policies: Policies, guard: Guard, error: str) -> Finding:
    return Finding(
        kind=UNUSABLE_GUARD,
        about=guard_id(UNUSABLE_GUARD.name, guard.name),
        subject=guard.name,
        severity="high",
        title=f"The guard “{guard.name}” cannot be checked",
        size=Size("conversations unknown"),
        detail=error,
        next_step="Correct the guard. Until then it protects nothing, and drafts are not held against it.",
        command=policies.verify_command(),
    )
