"""What an edit of the policy did: the flows that it opened and the rules that it loosened."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.scope import Scope
from appalens.english import counted, listed
from appalens.policy.finding_ids import finding_id
from appalens.policy.walking.fidelity import MISMATCH
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import (
    MOST_EXAMPLES,
    evidence,
    seen_in,
    severity_of,
    share_of,
    sized,
)
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Severity, Size
from appalens.report.review.policies import Policies, Text
from appalens.report.values import short_policy

OPENED_FLOW = Kind("opened_flow", Rank.OPENED_FLOWS, is_security=True)
LOOSENED_RULE = Kind("loosened_rule", Rank.OTHER_SECURITY, is_security=True)
POLICY_MISMATCH = Kind("policy_mismatch", Rank.DOUBTS_ABOUT_THE_DATA)


def opened_flows(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """A finding for each edit that opened flows, and for each other edit that does not only tighten."""
    if policies.diff is None:
        return
    looser = policies.diff.filter(pl.col("direction") != "tightens")
    edits = looser.rows_by_key("subject", named=True, include_key=True)
    groups: dict[str, list[Row]] = defaultdict(list)
    # An edit of an authority, a sanitizer or a setting opens flows between tools whose rules are untouched.
    shared_parts = [subject for subject in edits if "/" not in subject]
    for flow in _new_flows(policies):
        edited = [tool for tool in (flow["sink"], flow["source"]) if tool in edits] or shared_parts
        groups[edited[0] if edited else flow["sink"]].append(flow)
    for subject, flows in groups.items():
        yield _opened(facts, policies, subject, flows, edits.get(subject, []))
    for subject, rows in edits.items():
        if subject not in groups and not policies.is_about_another_tool(subject):
            yield _loosened(facts, policies, subject, rows)


def _new_flows(policies: Policies) -> list[Row]:
    """Those that ran under the new policy, then those that only the old traffic tried."""
    ran = [] if policies.flows is None else policies.flows.filter("new").to_dicts()
    tried = policies.simulated.opened.drop_nulls("source").to_dicts() if policies.simulated else []
    if policies.flows is not None and policies.current is policies.new:
        # A simulation also frees calls as a knock-on effect, between tools whose rules always allow them.
        usual = set(policies.flows.filter(new=False).select("source", "sink").rows())
        tried = [row for row in tried if (row["source"], row["sink"]) not in usual]
    found: dict[tuple[str, ...], Row] = {}
    for seen, rows in (("ran", ran), ("simulated", tried)):
        for row in rows:
            found.setdefault((row["source"], row["sink"], row["label"]), row | {"seen": seen})
    return list(found.values())


def _opened(facts: Facts, policies: Policies, subject: str, flows: list[Row], edits: list[Row]) -> Finding:
    assert policies.old and policies.new
    flows.sort(key=lambda flow: (flow["seen"] != "ran", flow["label"] != "private", -flow["conversations"]))
    ran = [flow for flow in flows if flow["seen"] == "ran"]
    sinks, sources, labels = (
        list(dict.fromkeys(f[key] for f in flows)) for key in ("sink", "source", "label")
    )
    data = f"{listed(sorted(labels), 'or')} data from {listed(sources, 'or', most=2)}"
    can = "can now" if policies.new.scope else "could"
    pairs = counted(len({(flow["source"], flow["sink"]) for flow in flows}), "flow")
    seen = "None of them has run yet." if len(flows) > 1 else "It has not run yet."
    if ran:
        amount = counted(ran[0]["conversations"], "conversation")
        example = f"{ran[0]['sink']} ran after {ran[0]['source']} in {amount}"
        if len(ran) > 1:
            example = f"For example, {example}"
        seen = f"{example}. This shows the order of the calls, not that data moved."
    rows = pl.DataFrame(flows, infer_schema_length=None).select(
        "source", "sink", "label", "seen", "checks", "conversations"
    )
    command = (
        policies.command("flows") if ran else policies.simulate_command(policies.old, policies.new, "opened")
    )
    exhibit = Exhibit.of(
        "opened_flows",
        "The flows that this edit opened",
        rows,
        " ".join(rows.columns),
        command,
        lambda charts: charts.flows(rows, "seen" if len(ran) < len(flows) else None),
    )
    finding = Finding(
        kind=OPENED_FLOW,
        about=_edit_id(subject),
        severity="medium",
        subject=subject,
        title=f"{listed(sinks, most=2)} {can} run after reading {data}",
        size=_flow_size(facts, policies.scope if ran else None, ran or flows),
        seen=_while_it_ran(facts, policies),
        # A decision is on the edit. Which of its flows the traffic happens to take changes from week to week.
        causes=_causes(edits),
        meaning=frozenset(_causes(edits) or (f"{flow['source']} -> {flow['sink']}" for flow in flows)),
        detail=f"The new policy allows {pairs} of data that the old one held back. {seen}",
        cause=_edit(edits[:2]) if edits else None,
        next_step=f"Confirm that {'each flow was' if len(flows) > 1 else 'this flow was'} meant. If not, "
        "add a requirement to the rule of the tool that ran, and a policy test that keeps it denied.",
        command=command,
        gather=lambda: Evidence(exhibit),
    )
    if not ran or policies.scope is None:
        return finding
    ran_sources, ran_sinks = ([flow[key] for flow in ran] for key in ("source", "sink"))
    cases = facts.db.query(
        "review/flow_conversations", scope=policies.scope.value, sources=ran_sources, sinks=ran_sinks
    )
    examples = cases.filter(pl.col("pair") <= MOST_EXAMPLES)["conversation"]
    return replace(
        finding,
        severity="high",
        seen=seen_in(cases),
        gather=lambda: evidence(
            facts, exhibit, examples, named=ran_sinks[:MOST_EXAMPLES], with_reports=False
        ),
    )


def _edit_id(subject: str) -> str:
    """An edit is one finding, whether or not this period's traffic shows a flow that it opened."""
    return finding_id("edit", subject)


def _causes(edits: list[Row]) -> dict[str, str]:
    """Each key has the id that `policy diff` gives, as the same words can stand for more than one meaning."""
    return {f"{edit['change']} (diff row {edit['id']})": _edit([edit]) for edit in edits}


def _flow_size(facts: Facts, ran_in: Scope | None, flows: list[Row]) -> Size:
    """That of the commonest flow, as one conversation can hold several."""
    most = max(flow["conversations"] for flow in flows)
    size = Size(f"{counted(most, 'conversation')} in simulation", most)
    if ran_in:
        size = replace(sized(facts, most, ran_in), share=share_of(facts, most, ran_in))
    return replace(size, words=f"at least {size.words}") if len(flows) > 1 else size


def _while_it_ran(facts: Facts, policies: Policies) -> Seen:
    """The period of the traffic that the edit was judged on."""
    return facts.period(policies.scope) if policies.scope else Seen()


def _edit(edits: list[Row]) -> str:
    place = edits[0]["new_place"] or edits[0]["old_place"]
    where = f" at {place}" if place else ""
    return f"The edit to {edits[0]['subject']}{where}: {'; '.join(edit['change'] for edit in edits)}."


def _loosened(facts: Facts, policies: Policies, subject: str, edits: list[Row]) -> Finding:
    assert policies.old and policies.new
    sure = any(edit["direction"] == "loosens" for edit in edits)
    return Finding(
        kind=LOOSENED_RULE,
        about=_edit_id(subject),
        severity="medium",
        subject=subject,
        title=f"The new policy {'loosens' if sure else 'may loosen'} {subject}",
        seen=_while_it_ran(facts, policies),
        meaning=frozenset(_causes(edits)),
        causes=_causes(edits),
        detail="Traffic cannot show everything that an edit allows.",
        cause=_edit(edits[:3]),
        next_step="Confirm that this was meant, and add a policy test for what must stay denied.",
        command=policies.diff_command(policies.old, policies.new),
    )


def mismatches(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for text in (policies.new, policies.old):
        if text and text.scope and policies.contradicted(text)["checks"]:
            yield _mismatch(facts, policies, text, text.scope)


def _mismatch(facts: Facts, policies: Policies, text: Text, scope: Scope) -> Finding:
    wrong = policies.contradicted(text)
    affected = wrong["conversations"]
    detail = f"{MISMATCH} Causes, flows and suggestions that rest on it may be wrong."
    next_step = "Give the text that really ran, or set --generation or --host."
    if example := _reproduction(facts, scope):
        detail = f"The text is the runtime's own, so appalens's evaluator differs. {example}"
        next_step = (
            "Counts follow the record, but check drafts for that tool with `appa replay`. Report the "
            "reproduction to appalens: it holds no argument value."
        )
    at_most: Severity = "high" if text is policies.current else "medium"
    return Finding(
        kind=POLICY_MISMATCH,
        about=finding_id(POLICY_MISMATCH.name, short_policy(min(scope.policies or [""])) or None),
        severity=severity_of(affected, facts.conversations(scope), at_most=at_most),
        subject=text.word,
        title=f"{text.policy.root} contradicts {counted(wrong['checks'], 'recorded check')}",
        size=Size(counted(affected, "conversation"), affected, share_of(facts, affected, scope)),
        seen=facts.period(scope),
        detail=detail,
        next_step=next_step,
        command=policies.simulate_command(text, text, "fidelity"),
    )


def _reproduction(facts: Facts, scope: Scope) -> str | None:
    """Of the commonest contradiction that was found as the event log was loaded."""
    rows = facts.status.filter(pl.col("policy_id").is_in(scope.policies or ()), name="reproduction")
    return next(iter(rows["detail"]), None)
