"""For each group of blocks, the rule that refused and the earlier calls that caused it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import YES
from appalens.policy.model.policy import Policy
from appalens.policy.walking.blame import Blame, Blamer
from appalens.policy.walking.caveats import missing_arguments, version_notes
from appalens.policy.walking.fidelity import MISMATCH
from appalens.policy.walking.history import History, HistoryWalker
from appalens.policy.walking.steps import Event
from appalens.policy.walking.traffic import NOTHING, Count, Traffic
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
    "summary": pl.String,
}
_UNKNOWN_GAP = "unknown"  # of a block whose gaps neither the record nor the policy gives
_OTHER_GAPS = "A second requirement was also unmet in some or all of them."


class _Key(NamedTuple):
    tool: str
    gap: str
    causes: tuple[str, ...]
    contradicted: bool


class _Counted(NamedTuple):
    key: _Key
    only_stuck: bool


@dataclass
class _Group:
    """The blocks of one row."""

    key: _Key
    blames: list[Blame]
    count: Count
    stuck: Count
    has_sure_gap: bool  # the record has it, or the policy leaves no doubt of it
    has_other_gaps: bool  # some of these blocks would have stood without this gap

    @cached_property
    def gaps(self) -> list[Gap]:
        unmet = dict.fromkeys(blame.unmet for blame in self.blames)
        return list(dict.fromkeys(gap for each in unmet for gap in each.gaps))

    @cached_property
    def certain_causes(self) -> list[str]:
        return [tool for tool in self.key.causes if all(blame.causes[tool] is YES for blame in self.blames)]

    @property
    def subagents(self) -> list[str]:
        return sorted({tool for blame in self.blames for tool in blame.subagents})

    @property
    def certainty(self) -> str:
        if self.key.contradicted:
            return "contradicted"
        if self.key.causes:
            is_exact = len(self.certain_causes) == len(self.key.causes)
        else:
            has_one_rule = all(len({gap.rule for gap in blame.unmet.gaps}) == 1 for blame in self.blames)
            is_exact = has_one_rule and all(gap.certain or not gap.annotated for gap in self.gaps)
        return "certain" if is_exact and self.has_sure_gap else "possible"


def explain(traffic: Traffic, policy: Policy) -> Table:
    """One row per tool, gap and list of causes. A block with two gaps is in two rows."""
    by_gap: dict[tuple[str, str], list[_Group]] = defaultdict(list)
    for group in _groups(traffic.knowing(policy), policy):
        by_gap[group.key.tool, group.key.gap].append(group)
    rows = []
    for _, groups in sorted(by_gap.items(), key=lambda item: (-_blocks(item[1]), item[0])):
        groups.sort(key=lambda group: (-group.count.checks, group.key.causes, group.certainty))
        summary, blocks = _summary(policy, groups), _blocks(groups)
        rows += [_row(policy, group, blocks) | {"summary": summary} for group in groups]
    frame = pl.DataFrame(rows, _COLUMNS)
    return Table.of(frame, *policy.warnings, *traffic.notes, *_notes(traffic, policy, frame))


def _groups(traffic: Traffic, policy: Policy) -> Iterator[_Group]:
    walker = HistoryWalker(Evaluator(policy))
    blamer = Blamer(walker.own)
    blames: dict[_Key, list[Blame]] = defaultdict(list)
    unsure: set[_Key] = set()
    with_other_gaps: set[_Key] = set()

    def keys(event: Event, history: History) -> Iterator[_Counted]:
        if event.was != "blocked":
            return
        gaps = blamer.kinds(history, event) or [_UNKNOWN_GAP]
        for gap in gaps:
            blame = blamer.blame(history, event, gap)
            key = _Key(event.tool, gap, tuple(blame.causes), contradicted=not blame.unmet.gaps)
            blames[key].append(blame)
            if not blamer.is_sure_of(history, event, gap):
                unsure.add(key)
            if len(gaps) > 1:
                with_other_gaps.add(key)
            yield _Counted(key, only_stuck=False)
            if event.stuck:
                yield _Counted(key, only_stuck=True)

    counts = traffic.count(keys, traffic.walk(walker))
    for key, found in blames.items():
        stuck = counts.get(_Counted(key, only_stuck=True), NOTHING)
        yield _Group(
            key,
            found,
            counts[_Counted(key, only_stuck=False)],
            stuck,
            key not in unsure,
            key in with_other_gaps,
        )


def _blocks(groups: list[_Group]) -> int:
    return sum(group.count.checks for group in groups)


def _row(policy: Policy, group: _Group, blocks: int) -> dict[str, Any]:
    rules = [gap.rule for gap in group.gaps]
    share = f"in {group.count.checks:,} of {counted(blocks, 'block')}"
    return {
        "tool": group.key.tool,
        "gap": group.key.gap,
        "rule": places(rules, most=len(rules)) or None,
        "causes": list(group.key.causes),
        "certainty": group.certainty,
        "checks": group.count.checks,
        "conversations": group.count.conversations,
        "stuck_conversations": group.stuck.conversations,
        "subagent_causes": group.subagents,
        "explanation": f"{_need(group.key.tool, group.gaps)}; {share} {_reason(policy, group)}",
    }


def _need(tool: str, gaps: list[Gap]) -> str:
    if not gaps:
        return f"{tool} was blocked"
    return f"{tool} needs {needs(gaps)} ({places(gap.rule for gap in gaps)})"


def _cited(policy: Policy, tool: str, groups: list[_Group]) -> str:
    rules = {rule for group in groups for blame in group.blames for rule in blame.rules_of(tool)}
    return cite(policy, tool, rules)


def _summary(policy: Policy, groups: list[_Group]) -> str:
    """One sentence on all blocks of a tool with one gap. It leads with the cause that most of them share."""
    first, blocks = groups[0], _blocks(groups)
    need = _need(first.key.tool, list(dict.fromkeys(gap for group in groups for gap in group.gaps)))
    shared = Counter[str]()
    for group in groups:
        shared.update(dict.fromkeys(group.certain_causes, group.count.checks))
    if len(groups) == 1 or not shared:
        return f"{need}; in {first.count.checks:,} of {counted(blocks, 'block')} {_reason(policy, first)}"
    [(tool, checks)] = shared.most_common(1)
    alone = _blocks([group for group in groups if group.key.causes == (tool,)])
    has_other_gaps = any(group.has_other_gaps for group in groups if group.key.causes == (tool,))
    share = f"{checks:,} of {counted(blocks, 'block')}"
    cited = _cited(policy, tool, groups)
    if has_other_gaps:
        return f"{need}; {cited} was a cause in {share}. {_OTHER_GAPS}"
    if alone == checks:
        return f"{need}; in {share} the only cause was {cited}."
    return f"{need}; {cited} was a cause in {share}, and the only one in {f'{alone:,}' if alone else 'none'}."


def _reason(policy: Policy, group: _Group) -> str:
    gap = group.key.gap
    if group.key.contradicted:
        raised = "any gap" if gap == _UNKNOWN_GAP else f"the recorded gap {gap}"
        return f"{policy.root} would not have raised {raised}."
    if group.key.causes:
        return _causes(policy, group)
    if gap == "prior":
        missing = {effect for each in group.gaps for effect in each.need}
        emitters = [f"{rule.name} ({rule.place})" for rule in policy.rules if rule.effects & missing]
        source = f"It comes from {listed(emitters, 'or')}." if emitters else "No rule records it."
        return f"that had not happened. {source}"
    if gap == "cap":
        return "no earlier call had narrowed the audience that far."
    if gap == "attention":
        return "the rule itself asked for it."
    return "no earlier call caused it, but the starting label or the call's own label."


def _causes(policy: Policy, group: _Group) -> str:
    cited = {tool: _cited(policy, tool, [group]) for tool in group.key.causes}
    sure = [cited[tool] for tool in group.certain_causes]
    unsure = [words for tool, words in cited.items() if tool not in group.certain_causes]
    if len(sure) > 1:
        sentence = f"each of these was cause enough: {listed(sure)}"
    elif sure:
        is_alone = not unsure and not group.has_other_gaps
        sentence = f"the only cause was {sure[0]}" if is_alone else f"one cause was {sure[0]}"
    elif len(unsure) > 1:
        sentence = f"the possible causes were {listed(unsure)}"
    else:
        sentence = f"a possible cause was {unsure[0]}"
    if sure and unsure:
        sentence += f"; {listed(unsure)} may have been {'others' if len(unsure) > 1 else 'another'}"
    if group.subagents:
        sentence += f". A subagent's answer may have carried the label of {listed(group.subagents)}"
    return f"{sentence}. {_OTHER_GAPS}" if group.has_other_gaps else f"{sentence}."


def _notes(traffic: Traffic, policy: Policy, frame: pl.DataFrame) -> Iterator[str]:
    events = [event for event in traffic.events if event.counted]
    if wrong := frame.filter(certainty="contradicted")["checks"].sum():
        yield f"{policy.root} contradicts {counted(int(wrong), 'recorded gap')}. {MISMATCH}"
    if "possible" in frame["certainty"]:
        yield "A cause is `possible` where it hangs on arguments, an annotator, a remedy or a subagent."
        yield from missing_arguments(traffic, policy)
    if any(event.was == "blocked" and not event.gaps for event in events):
        yield "Nothing records the gaps of some blocks, so each gap that they can have had is listed."
    if undeclared := sorted({event.tool for event in events if event.undeclared}):
        yield f"Calls of {listed(undeclared)} had no rule; they are errors, not blocks, and are not listed."
    if any(event.was == "denied" for event in events):
        yield "Some denials lack their span, and so their gaps; they are not listed."
    elif events and frame.is_empty():
        yield "No check was recorded as blocked."
    yield from version_notes(policy, traffic)
