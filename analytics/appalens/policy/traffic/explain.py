"""For each group of blocks, the rule that refused and the earlier calls that caused it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import polars as pl

from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import YES
from appalens.policy.model.policy import Policy
from appalens.policy.traffic.history import Blame, Blamer, Historian, History, Unmet
from appalens.policy.traffic.recorded import Event, Traffic
from appalens.policy.wording import cite, counted, listed, needs, places
from appalens.table import Table

_COLUMNS: dict[str, Any] = {
    "tool": pl.String,
    "gap": pl.String,
    "rule": pl.String,
    "causes": pl.List(pl.String),
    "certainty": pl.String,
    "checks": pl.Int64,
    "conversations": pl.Int64,
    "stuck_conversations": pl.Int64,
    "subagent_causes": pl.List(pl.String),
    "explanation": pl.String,
}
MISMATCH = (
    "The file, its generation or its host may not be the one that ran, telemetry may be missing, "
    "or a tool may have failed after its check."
)


class _Group(NamedTuple):
    tool: str
    gap: str
    causes: tuple[str, ...]
    contradicted: bool


def explain(traffic: Traffic, policy: Policy) -> Table:
    """One row per tool, gap and list of causes. A block with two gaps is in two rows."""
    evaluator = Evaluator(policy)
    blamer = Blamer(evaluator)
    blames: dict[_Group, list[Blame]] = defaultdict(list)

    def keys(event: Event, history: History) -> Iterator[tuple[_Group, bool]]:
        for gap in sorted(event.gaps) if event.was == "blocked" else ():
            blame = blamer.blame(history, event.tool, gap)
            group = _Group(event.tool, gap, tuple(blame.causes), not blame.unmet.gaps)
            blames[group].append(blame)
            yield from {(group, False), (group, event.stuck)}

    counts = traffic.count(keys, traffic.walk(Historian(evaluator)))
    totals = Counter[tuple[str, str]]()
    for group in blames:
        totals[group[:2]] += counts[group, False].checks

    @cache
    def described(unmet: tuple[Unmet, ...]) -> tuple[list[Gap], str | None, str]:
        gaps = list(dict.fromkeys(gap for each in unmet for gap in each.gaps))
        rules = [gap.rule for gap in gaps]
        head = f"needs {needs(gaps)} ({places(rules)})" if gaps else "was blocked"
        return gaps, places(rules, most=len(rules)) or None, head

    cited = cache(partial(cite, policy))
    rows = []
    for group, found in blames.items():
        count, stuck = counts[group, False], counts.get((group, True))
        gaps, rule, head = described(tuple(dict.fromkeys(blame.unmet for blame in found)))
        certainty = "contradicted" if group.contradicted else "certain" if _exact(found, gaps) else "possible"
        subagents = sorted(set[str]().union(*(blame.subagents for blame in found)))
        causes = {cited(tool): all(blame.causes[tool] is YES for blame in found) for tool in group.causes}
        share = f"in {count.checks:,} of {counted(totals[group[:2]], 'block')}"
        rows.append(
            (
                *group[:2],
                rule,
                group.causes,
                certainty,
                *count,
                stuck.conversations if stuck else 0,
                subagents,
                _sentence(policy, group, gaps, f"{group.tool} {head}; {share}", causes, subagents),
            )
        )
    rows.sort(key=lambda row: (-totals[row[:2]], row[:2], -row[5], row[3], row[4]))
    frame = pl.DataFrame(rows, _COLUMNS, orient="row")
    return Table.of(frame, *policy.warnings, *traffic.notes, *_notes(traffic, policy, frame))


def _exact(blames: list[Blame], gaps: list[Gap]) -> bool:
    if blames[0].causes:
        return all(answer is YES for blame in blames for answer in blame.causes.values())
    return len({gap.rule for gap in gaps}) == 1 and not any(gap.annotated for gap in gaps)


def _sentence(
    policy: Policy,
    group: _Group,
    gaps: list[Gap],
    head: str,
    causes: dict[str, bool],
    subagents: list[str],
) -> str:
    """`causes` tells of each whether it is certain."""
    if group.contradicted:
        return f"{head} {policy.root} would not have raised the recorded gap {group.gap}."
    if causes:
        sure, unsure = ([name for name in causes if causes[name] is each] for each in (True, False))
        if not sure:
            words = f"{'the possible causes were' if unsure[1:] else 'a possible cause was'} {listed(unsure)}"
        elif sure[1:]:
            words = f"each of these was cause enough: {listed(sure)}"
        else:
            words = f"{'one' if unsure else 'the only'} cause was {sure[0]}"
        if sure and unsure:
            words += f"; {listed(unsure)} may have been {'others' if unsure[1:] else 'another'}"
        more = f" A subagent's answer may have carried the label of {listed(subagents)}." if subagents else ""
        return f"{head} {words}.{more}"
    if group.gap == "prior":
        missing = frozenset[str]().union(*(gap.need for gap in gaps))
        emitters = [f"{rule.name} ({rule.place})" for rule in policy.rules if rule.effects & missing]
        source = f"It comes from {listed(emitters, 'or')}." if emitters else "No rule records it."
        return f"{head} that had not happened. {source}"
    if group.gap == "cap":
        return f"{head} no earlier call had narrowed the audience that far."
    if group.gap == "attention":
        return f"{head} the rule itself asked for it."
    return f"{head} no earlier call caused it, but the starting label or the call's own label."


def _notes(traffic: Traffic, policy: Policy, frame: pl.DataFrame) -> Iterator[str]:
    events = [event for event in traffic.events if event.counted]
    if wrong := frame.filter(certainty="contradicted")["checks"].sum():
        yield f"{policy.root} contradicts {counted(int(wrong), 'recorded gap')}. {MISMATCH}"
    if "possible" in frame["certainty"]:
        yield "A cause is `possible` where it hangs on arguments, an annotator, a remedy or a subagent."
    if undeclared := sorted({event.tool for event in events if event.undeclared}):
        yield f"Calls of {listed(undeclared)} had no rule; they are errors, not blocks, and are not listed."
    if any(event.was == "denied" for event in events):
        yield "Some denials lack their span, and so their gaps; they are not listed."
    elif events and frame.is_empty():
        yield "No check was recorded as blocked."
    yield from generation_notes(policy, traffic.tools)


def generation_notes(policy: Policy, tools: list[str]) -> Iterator[str]:
    """A warning where the policy's generation is a guess, or is open and matters to one of these tools."""
    if policy.generation_guessed:
        reason = policy.generation_reason
        yield f"{policy.root} is read as G3 because of {reason}; if G2 ran, give --generation."
    evaluator = Evaluator(policy)
    if split := [tool for tool in tools if "generation" in evaluator.check(evaluator.start, tool).depends_on]:
        yield f"G2 and G3 read {policy.root} differently for {listed(split)}; --generation says which ran."
