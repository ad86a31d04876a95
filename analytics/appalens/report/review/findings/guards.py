"""Guards that a policy does not keep, that recorded traffic broke, or that cannot be checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.log_only import unenforced
from appalens.english import counted, listed
from appalens.policy import finding_ids
from appalens.policy.config import Guard
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.finding_ids import guard_id
from appalens.policy.guards.telling import in_short
from appalens.policy.guards.verify import Judgement
from appalens.policy.model.senders import runs_commands
from appalens.policy.wording import named_calls
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, seen_in, sized
from appalens.report.review.findings.dating import as_gone
from appalens.report.review.guarding import GuardCheck, GuardUnder, checks_of
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Size
from appalens.report.review.policies import Policies, Ran, Text
from appalens.table import Table

BROKEN_GUARD = Kind(finding_ids.BROKEN_GUARD, Rank.BROKEN_GUARDS, is_security=True)
UNUSABLE_GUARD = Kind("unusable_guard", Rank.BROKEN_GUARDS, is_security=True)
UNCHECKED_GUARD = Kind("unchecked_guard", Rank.UNCHECKED_GUARDS, is_security=True)
UNCHECKED_TRAFFIC = Kind("unchecked_traffic", Rank.UNCHECKED_GUARDS, is_security=True)
ABOUT_GUARDS = {kind.name for kind in (BROKEN_GUARD, UNUSABLE_GUARD, UNCHECKED_GUARD, UNCHECKED_TRAFFIC)}

_FIRST_POLICY = "`appalens policy init -o DIR` drafts a first policy that keeps your guards."
_SOURCES = ("source", "also_source")
_LOST_BY_THE_WAY = 0.05  # of the checks; up to here, the finding on missing telemetry says enough


def guards(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for check in checks_of(policies):
        is_unusable = check.guard in policies.verified.unusable
        if is_unusable and policies.guarded:
            yield _unusable(policies, check.guard, policies.guarded)
        if check.breached:
            yield _in_traffic(facts, policies, check)
        elif check.not_keeping:
            yield _in_text(facts, policies, check)
        elif not is_unusable:
            yield from _unchecked(facts, policies, check)
    if policies.guards and "appa" in facts.producers:
        yield from _unchecked_traffic(facts, policies)


def can_be_over(policies: Policies, kind: str, id: str) -> bool:
    """Whether this review checked enough to call a finding of an earlier one gone."""
    if kind == BROKEN_GUARD.name:
        return any(check.holds_now for check in checks_of(policies) if guard_id(kind, check.guard.name) == id)
    if kind in ABOUT_GUARDS:
        return bool(policies.guards and policies.ran) and all(ran.text for ran in policies.ran)
    return True


def _in_text(facts: Facts, policies: Policies, check: GuardCheck) -> Finding:
    name, failing = check.guard.name, check.not_keeping
    text, judgement = failing[0].text, failing[0].judgement
    assert text and judgement
    policy = "The policy"
    if len(failing) < check.running:
        policy += f" {listed(each.ran.words for each in failing)}"
    record = " No recorded conversation is known to have broken it." if text.scope else ""
    is_checked = all(ran.text for ran in policies.ran) and all(
        each.breaches and not each.in_doubt.checks for each in check.under
    )
    return Finding(
        kind=BROKEN_GUARD,
        about=guard_id(BROKEN_GUARD.name, name),
        subject=name,
        severity="high",
        title=f"{policy} does not keep the guard “{name}”",
        size=Size("no conversation so far" if is_checked else "conversations unknown"),
        seen=facts.period(text.scope) if text.scope else Seen(),
        meaning=frozenset(" -> ".join(each.judgement.steps) for each in failing if each.judgement),
        detail="That follows from the policy's text, whatever the agents have done so far."
        f"{record}{_doubts(check)}",
        cause=_way_past(judgement),
        next_step="Change the policy or, if the guard asks too much, the guard.",
        next_command=policies.on_traffic("tighten", text, top=0) if text.scope else None,
        command=policies.verify_command(text),
        more_commands=_commands(policies, check, check.doubtful),
    )


def _way_past(judgement: Judgement) -> str:
    """How the policy lets a forbidden call run, by the rule that decides it."""
    if any(run.subagent or run.way.passage is not Passage.RUNS for run in judgement.runs):
        return f"The policy leaves a way open: {judgement.reason}."
    rule = judgement.runs[-1].call.rule
    if rule.annotator:
        fault = f"leaves it to the annotator {rule.annotator}"
    else:
        fault = "asks for nothing that rules it out" if rule.requires else "requires nothing"
    versions = f" That is so under {judgement.only_under}." if judgement.only_under else ""
    return (
        f"The policy allows it. For example, it lets {in_short(judgement.runs, 'run')}. "
        f"The first rule that matches it is “{rule.subject}” ({rule.place}), which {fault}.{versions}"
    )


def _in_traffic(facts: Facts, policies: Policies, check: GuardCheck) -> Finding:
    """Only calls that certainly broke it are counted."""
    name, broken = check.guard.name, check.breached
    rows = _conversations(broken, "certain")
    calls = sum(each.certain.checks for each in broken)
    command, *others = _commands(policies, check, broken)
    where = ""
    if len(check.under) > 1:
        parts = (
            f"{counted(each.certain.conversations, 'conversation')} under the policy {each.ran.words}"
            for each in broken
        )
        where = f" That was {listed(parts)}."
    scope = broken[0].ran.scope if len(broken) == 1 else facts.scope
    size = sized(facts, rows["conversation"].n_unique(), scope, cases=calls)
    if text := broken[0].text:
        others.append(policies.verify_command(text))
    else:
        size = replace(size, command=facts.command("denials", scope, producer=scope.producer))
    causes = {
        f"{sink} ran against it": f"An agent {_first_breach(own)}."
        for (sink,), own in rows.group_by("sink", maintain_order=True)
    }
    finding = Finding(
        kind=BROKEN_GUARD,
        about=guard_id(BROKEN_GUARD.name, name),
        subject=name,
        severity="high",
        title=f"Recorded conversations broke the guard “{name}”",
        size=size,
        seen=seen_in(rows, "sink_time", "sink_time"),
        meaning=frozenset(causes),
        causes=causes,
        let_through=frozenset(rows["sink"]),
        detail=f"Agents made {counted(calls, 'call')} that this guard forbids. In the first case, one "
        f"{_first_breach(rows)}.{where}{_doubts(check)}",
        next_step="Read these conversations, and find out what let the calls through."
        if text
        else f"Read these conversations. {_FIRST_POLICY}",
        command=command,
        more_commands=others,
        gather=partial(_evidence, facts, rows, command, "Conversations that broke it"),
    )
    if check.holds_now:
        return as_gone(finding, "Every policy that still runs keeps the guard.")
    if not check.not_keeping:
        return finding
    in_text = _in_text(facts, policies, check)
    return replace(
        finding,
        meaning=finding.meaning | in_text.meaning,
        cause=in_text.cause,
        next_step="Read these conversations to see whether harm was done, and change the policy.",
        next_command=in_text.next_command,
    )


def _first_breach(rows: pl.DataFrame) -> str:
    """Such as: ran “git push” after a fetch from “docs.example”."""
    first = rows.row(0, named=True)
    sink = named_calls(first["sink"], [first["sink_call"]])
    verb = "ran" if first["sink_call"] is None or runs_commands(first["sink"]) else "made"
    reads = [named_calls(first[name], [first[f"{name}_call"]]) for name in _SOURCES if first.get(name)]
    return f"{verb} {sink} after {listed(reads)}" if reads else f"{verb} {sink}"


def _doubts(check: GuardCheck) -> str:
    """A sentence on the calls that could not be checked, with a space before it."""
    if doubtful := check.doubtful:
        calls = counted(sum(each.in_doubt.checks for each in doubtful), "other call")
        return f" Whether {calls} broke it could not be checked. {_why_in_doubt(doubtful[0])}"
    return ""


def _why_in_doubt(part: GuardUnder) -> str:
    if part.text is None and part.breaches:
        return f"{part.breaches.doubt.capitalize()}."
    return "That depends on arguments or remedies that the loaded records do not hold."


def _conversations(parts: Sequence[GuardUnder], certainty: str) -> Table:
    tables = [each.breaches.conversations().filter(certainty=certainty) for each in parts if each.breaches]
    return Table.of(pl.concat(tables).sort("sink_time", "conversation", nulls_last=True))


def _commands(policies: Policies, check: GuardCheck, parts: Sequence[GuardUnder]) -> list[str]:
    options = {"guard": check.guard.name, "show": "conversations"}
    return [
        policies.on_traffic("flows", each.text, **options)
        if each.text
        else policies.facts.command(
            "policy flows",
            each.ran.scope,
            producer=each.ran.scope.producer,
            **options,
            config=policies.config,
        )
        for each in parts
    ]


def _evidence(facts: Facts, rows: Table, command: str, title: str) -> Evidence:
    columns = "conversation source source_call source_time sink sink_call sink_time checks"
    exhibit = Exhibit.of("guard_breaches", title, rows, columns, command)
    named = [*rows["sink_call"].fill_null(rows["sink"]), *rows["source_call"]]
    return evidence(facts, exhibit, rows["conversation"], named=named, with_reports=False)


def _unchecked(facts: Facts, policies: Policies, check: GuardCheck) -> Iterator[Finding]:
    """For a guard that nothing shows to be broken."""
    name = check.guard.name
    unfit = [each for each in check.under if each.ran.still_runs and each.judgement is None]
    if unfit and unfit[0].text:
        title = f"The guard “{name}” cannot be checked under {listed(each.ran.words for each in unfit)}"
        yield replace(_unusable(policies, check.guard, unfit[0].text), title=title)
    if doubtful := check.doubtful:
        calls, rows = sum(each.in_doubt.checks for each in doubtful), _conversations(doubtful, "possible")
        command, *others = _commands(policies, check, doubtful)
        yield Finding(
            kind=UNCHECKED_GUARD,
            about=guard_id(UNCHECKED_GUARD.name, name),
            subject=name,
            severity="high",
            title=f"Whether recorded conversations broke the guard “{name}” could not be checked",
            size=Size(f"{counted(calls, 'call')} in doubt", cases=calls),
            seen=seen_in(rows, "sink_time", "sink_time"),
            detail=f"No policy proves the guard, and {counted(calls, 'call')} may have broken it. "
            f"{_why_in_doubt(doubtful[0])}",
            cause=f"In the first, an agent {_first_breach(rows)}.",
            next_step="Load the runtime's appa.db, or run the review on the machine that has it."
            if doubtful[0].text
            else f"Read these conversations. {_FIRST_POLICY}",
            command=command,
            more_commands=others,
            gather=partial(_evidence, facts, rows, command, "Conversations that may have broken it"),
        )


def _unusable(policies: Policies, guard: Guard, text: Text) -> Finding:
    return Finding(
        kind=UNUSABLE_GUARD,
        about=guard_id(UNUSABLE_GUARD.name, guard.name),
        subject=guard.name,
        severity="high",
        title=f"The guard “{guard.name}” cannot be checked",
        detail=str(policies.verified_under(text).unusable[guard]),
        next_step="Correct the guard. Until then it protects nothing, and drafts are not held against it.",
        command=policies.verify_command(text),
    )


def _unchecked_traffic(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """What no guard could be held against."""
    for ran in policies.ran:
        if ran.text is None:
            yield _without_text(facts, ran)
    by_policy = facts.ask(denials, by="policy")
    unplaced = int(by_policy.filter(pl.col("policy_id").is_null())["allowed"].sum())
    if unplaced > _LOST_BY_THE_WAY * sum(by_policy["allowed"]):
        yield Finding(
            kind=UNCHECKED_TRAFFIC,
            subject="no-policy-id",
            severity="high",
            title=f"The guards could not be checked for {counted(unplaced, 'allowed call')}",
            size=Size("conversations unknown", cases=unplaced),
            detail="Their records do not say under which policy they ran.",
            next_step="Load the spans too, or the runtime's appa.db.",
            command=facts.command("denials", facts.scope, by="policy"),
        )
    for sentence in facts.ask(unenforced):
        yield Finding(
            kind=UNCHECKED_TRAFFIC,
            subject="unenforced",
            severity="high",
            title="The guards could not be checked for what ran while enforcement was off",
            detail=sentence,
            next_step="Read those sessions in Archestra, and find out why enforcement was off.",
            command=facts.command("status"),
        )


def _without_text(facts: Facts, ran: Ran) -> Finding:
    return Finding(
        kind=UNCHECKED_TRAFFIC,
        subject=ran.word,
        severity="high",
        title=f"The guards could not be checked under the policy {ran.words}",
        size=sized(facts, facts.conversations(ran.scope), facts.scope),
        seen=facts.period(ran.scope),
        detail=f"{ran.why_no_text} So nothing shows that these conversations kept the guards.",
        next_step="Load the appa.db that holds its text, or give the text with `appalens policy add`.",
        command=facts.command("denials", ran.scope),
        more_commands=[facts.command("denials", facts.scope)],
    )
