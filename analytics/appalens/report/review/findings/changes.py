"""What a change did: the flows that it opened, and the metrics that got worse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.denials import denials
from appalens.policy.traffic.explain import MISMATCH
from appalens.policy.wording import counted, listed
from appalens.report.comparison import moved_tools, readable
from appalens.report.labels import ADJUSTED, METRICS
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, severity_of
from appalens.report.review.model import Evidence, Exhibit, Finding, Severity
from appalens.report.review.policies import Policies
from appalens.report.review.sections.comparing import changes_exhibit

NOTABLE_GROWTH = 0.25
_WATCHED = (
    *ADJUSTED,
    *(
        "error_rate",
        "remedy_success_rate",
        "external_no_answer_rate",
        "store_failure_rate",
        "hook_refusal_rate",
    ),
)


def regressions(facts: Facts) -> Iterator[Finding]:
    """A rise that the adjusted metric does not confirm may be the traffic's doing, and ranks lower."""
    if not facts.comparison:
        return
    table = facts.comparison.table
    overall = {row["metric"]: row for row in table.filter(pl.col("tool").is_null()).to_dicts()}
    for metric in _WATCHED:
        if metric == "denial_rate" and overall["block_rate"]["change"] is not None:
            continue  # the rest of it is routine narrowing
        rows = [
            overall[name]
            for name in (metric, ADJUSTED.get(metric))
            if name and overall[name]["low"] is not None
        ]
        if worse := [row for row in rows if row["verdict"] == row["bad_direction"]]:
            yield _regression(facts, worse[0], rows, confirmed=worse[-1] is rows[-1])
    for row in moved_tools(table).filter(pl.col("metric") != "narrowing_rate", verdict="up").to_dicts():
        found = _regression(facts, row, [row], confirmed=True)
        if row["metric"] == "denial_rate" and facts.comparison.after.scope.producer == "appa":
            found = replace(found, severity="low", detail=f"{found.detail} That may be routine narrowing.")
        yield found


def _regression(facts: Facts, row: Row, related: list[Row], *, confirmed: bool) -> Finding:
    assert facts.comparison
    rows = pl.DataFrame(related, facts.comparison.table.schema)
    texts = readable(rows).to_dicts()
    text, tool = texts[related.index(row)], row["tool"]
    when = "after the change" if facts.change else "in the second half of the period"
    moved = f"{'rose' if row['verdict'] == 'up' else 'fell'} from {text['before']} to {text['after']}"
    sentences = [
        f"{METRICS[each['metric']]}: {each['change']} (95% interval {each['interval']}), {each['verdict']}."
        for each in texts
    ]
    if not confirmed:
        sentences.append("So the traffic may have changed, rather than the policy's effect.")
    measured = row["after_conversations"]
    exhibit = changes_exhibit(facts, "regression", "The change, with its interval", rows, notes=())
    return Finding(
        kind="regression",
        severity=_gravity(row, leads=confirmed and facts.change is not None and tool is None),
        subject=tool or row["metric"],
        title=f"{METRICS[row['metric']]}{f' of {tool}' if tool else ''} {moved} {when}",
        conversations=measured,
        size=f"measured on {counted(measured, 'conversation')}" if measured else "conversations unknown",
        detail=" ".join(sentences),
        next_step="Check whether that was meant, and what else changed: the comparison is observational.",
        command=facts.compare_command(),
        gather=lambda: evidence(facts, exhibit, _regressed(facts, row)),
    )


def _gravity(row: Row, *, leads: bool) -> Severity:
    """With enough traffic any change is significant, so its size decides."""
    if abs(row["change"]) >= row["margin"]:
        return "high" if leads and not row["metric"].endswith("_s") else "medium"
    return "medium" if abs(row["change"]) >= NOTABLE_GROWTH * row["before"] else "low"


def _regressed(facts: Facts, row: Row) -> list[str]:
    """The later conversations with the most of what the metric counts, where `denials` counts it."""
    counts = {"stuck": "stuck_conversations", "block": "blocked", "denial": "denied", "error": "errors"}
    if not facts.comparison or not (count := counts.get(row["metric"].partition("_")[0])):
        return []
    scope = facts.comparison.after.scope
    scope = scope if row["tool"] is None else replace(scope, tool=row["tool"])
    rows = facts.ask(denials, scope, by="conversation").filter(pl.col(count) > 0)
    return rows.sort(count, descending=True, maintain_order=True)["conversation"].to_list()


def opened_flows(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """A finding for each edit that opened flows, and for each other edit that does not only tighten."""
    if policies.diff is None:
        return
    looser = policies.diff.filter(pl.col("direction") != "tightens")
    edits = looser.rows_by_key("subject", named=True, include_key=True)
    groups: dict[str, list[Row]] = defaultdict(list)
    for flow in _new_flows(policies):
        edited = [tool for tool in (flow["sink"], flow["source"]) if tool in edits]
        groups[edited[0] if edited else flow["sink"]].append(flow)
    for subject, flows in groups.items():
        yield _opened(facts, policies, subject, flows, edits.get(subject, []))
    for subject, rows in edits.items():
        if subject not in groups:
            yield _loosened(facts, policies, subject, rows)


def _new_flows(policies: Policies) -> list[Row]:
    """Those that ran under the new policy, then those that only the old traffic tried."""
    ran = [] if policies.flows is None else policies.flows.filter("new").to_dicts()
    tried = policies.simulated.opened.drop_nulls("source").to_dicts() if policies.simulated else []
    if policies.flows is not None and policies.current is policies.new:
        # A replay also frees calls as a knock-on effect, between tools whose rules always let them through.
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
    counted_flows = ran or flows
    most = max(flow["conversations"] for flow in counted_flows)
    sinks, sources, labels = (
        list(dict.fromkeys(f[key] for f in flows)) for key in ("sink", "source", "label")
    )
    data = f"{listed(sorted(labels), 'or')} data from {listed(sources, 'or', most=2)}"
    can = "can now" if policies.new.scope else "could"
    pairs = counted(len({(flow["source"], flow["sink"]) for flow in flows}), "flow")
    seen = "None of them has run yet." if flows[1:] else "It has not run yet."
    if ran:
        amount = counted(ran[0]["conversations"], "conversation")
        seen = (
            f"{'For example, ' * bool(ran[1:])}{ran[0]['sink']} ran after {ran[0]['source']} in {amount}. "
            "That is an order of calls, not proof that data moved."
        )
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
    return Finding(
        kind="opened_flow",
        severity="high" if ran else "medium",
        subject=subject,
        title=f"{listed(sinks, most=2)} {can} run after reading {data}",
        conversations=most,
        size="at least " * (len(counted_flows) > 1)
        + counted(most, "conversation")
        + " in simulation" * (not ran),
        detail=f"The new policy opens {pairs} that the old one held back. {seen}",
        cause=_edit(edits[:2]) if edits else None,
        next_step=f"Confirm that {'each flow was' if flows[1:] else 'this flow was'} meant. If not, add a "
        "requirement to the rule of the tool that ran, and a policy test that keeps it denied.",
        command=command,
        gather=partial(_flow_evidence, facts, policies, exhibit, ran),
    )


def _flow_evidence(facts: Facts, policies: Policies, exhibit: Exhibit, ran: list[Row]) -> Evidence:
    if not ran or not policies.current or not policies.current.scope:
        return Evidence(exhibit)
    pairs = {key + "s": [flow[key] for flow in ran[:3]] for key in ("source", "sink")}
    rows = facts.db.query("review/flow_examples", scope=policies.current.scope.value, **pairs)
    return Evidence(exhibit, evidence(facts, None, rows["conversation"]).examples)


def _edit(edits: list[Row]) -> str:
    place = edits[0]["new_place"] or edits[0]["old_place"]
    where = f" at {place}" if place else ""
    return f"The edit to {edits[0]['subject']}{where}: {'; '.join(edit['change'] for edit in edits)}."


def _loosened(facts: Facts, policies: Policies, subject: str, edits: list[Row]) -> Finding:
    assert policies.old and policies.new
    sure = any(edit["direction"] == "loosens" for edit in edits)
    replay = policies.simulate_command(policies.old, policies.new) if policies.old.scope else None
    return Finding(
        kind="loosened_rule",
        severity="medium",
        subject=subject,
        title=f"The new policy {'loosens' if sure else 'may loosen'} {subject}",
        conversations=None,
        size="conversations unknown",
        detail="Traffic cannot show everything that an edit allows.",
        cause=_edit(edits[:3]),
        next_step="Confirm that this was meant, and add a policy test for what must stay denied.",
        command=policies.diff_command() or replay or policies.command("flows"),
    )


def mismatches(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for text in (policies.new, policies.old):
        if text and text.scope and (wrong := policies.contradicted(text))["checks"]:
            yield Finding(
                kind="policy_mismatch",
                severity=severity_of(
                    wrong["conversations"],
                    facts.row(denials, text.scope)["conversations"],
                    at_most="high" if text is policies.current else "medium",
                ),
                subject=text.word,
                title=f"{text.policy.root} contradicts {counted(wrong['checks'], 'recorded check')}",
                conversations=wrong["conversations"],
                size=counted(wrong["conversations"], "conversation"),
                detail=f"{MISMATCH} Causes, flows and suggestions that rest on it may be wrong.",
                next_step="Give the text that really ran, or set --generation or --host.",
                command=policies.simulate_command(text, text, "fidelity"),
            )
