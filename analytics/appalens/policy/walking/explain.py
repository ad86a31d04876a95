"""For each group of blocks, the rule that refused and the earlier calls that caused it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from appalens.english import counted, listed
from appalens.policy.calls import SELECTOR_MISS, UNUSABLE_ARGUMENTS, Call, PolicyDecision
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.model.answers import YES
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.walking.blame import Blame
from appalens.policy.walking.caveats import version_notes
from appalens.policy.walking.fidelity import MISMATCH
from appalens.policy.walking.history import History
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count, Traffic
from appalens.policy.walking.trial import missed_selectors
from appalens.policy.wording import cite, commonest_first, named_calls, needs, places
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
    "calls": pl.List(pl.String),
    "cause_calls": pl.List(pl.String),
    "explanation": pl.String,
    "summary": pl.String,
}
_UNKNOWN_GAP = "unknown"  # of a block whose gaps neither the record nor the policy gives
_MOST_CAUSES = 4  # that a summary names
_OTHER_GAPS = "Some or all of those calls would still have been blocked for another reason."


class _Key(NamedTuple):
    """The blocks of one row."""

    tool: str
    gap: str
    causes: tuple[str, ...] = ()
    contradicted: bool = False


class _Part(NamedTuple):
    """Those blocks of a row that have all the given traits."""

    key: _Key
    stuck: bool = False
    kind: str | None = None  # of the blocked call
    cause: tuple[str, str] | None = None  # a tool and a kind of call


@dataclass
class _Group:
    key: _Key
    blames: list[Blame] = field(default_factory=list)
    count: Count = NOTHING
    stuck: Count = NOTHING
    kinds: Counter[str] = field(default_factory=Counter)
    cause_kinds: Counter[tuple[str, str]] = field(default_factory=Counter)
    has_sure_gap: bool = True  # the record has it, or the policy leaves no doubt of it
    has_other_gaps: bool = False  # some of these blocks would have stood without this gap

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

    def rules(self, policy: Policy) -> list[Rule]:
        if self.key.gap in (SELECTOR_MISS, UNUSABLE_ARGUMENTS):
            return list(policy.candidates(self.key.tool))
        return [gap.rule for gap in self.gaps]


def explain(traffic: Traffic, policy: Policy) -> Table:
    """One row per tool, gap and list of causes. A block with two gaps is in two rows."""
    past = Past(traffic, policy)
    by_gap: dict[tuple[str, str], list[_Group]] = defaultdict(list)
    for group in _groups(past):
        by_gap[group.key.tool, group.key.gap].append(group)
    rows = []
    for _, groups in sorted(by_gap.items(), key=lambda item: (-_blocks(item[1]), item[0])):
        groups.sort(key=lambda group: (-group.count.checks, group.key.causes, group.certainty))
        summary, blocks = _summary(policy, groups), _blocks(groups)
        rows += [_row(policy, group, blocks) | {"summary": summary} for group in groups]
    frame = pl.DataFrame(rows, _COLUMNS)
    return Table.of(frame, *policy.warnings, *past.traffic.notes, *_notes(past.traffic, policy, frame))


def _groups(past: Past) -> Iterable[_Group]:
    groups: dict[_Key, _Group] = {}

    def is_block(call: Call) -> bool:
        return call.decision is PolicyDecision.BLOCKED or bool(missed_selectors(past.old, call))

    def group_of(key: _Key, is_sure: bool) -> _Group:
        group = groups.setdefault(key, _Group(key))
        group.has_sure_gap &= is_sure
        return group

    def parts(call: Call, history: History) -> Iterator[_Part]:
        if missed := missed_selectors(past.old, call):
            yield from _parts(group_of(_Key(call.tool, SELECTOR_MISS), missed is YES).key, call)
        elif UNUSABLE_ARGUMENTS in call.gaps:
            yield from _parts(group_of(_Key(call.tool, UNUSABLE_ARGUMENTS), is_sure=True).key, call)
        elif is_block(call):
            gaps = past.blamer.gaps(history, call) or {_UNKNOWN_GAP: YES}
            for gap, certain in gaps.items():
                blame = past.blamer.blame(history, call, gap)
                key = _Key(call.tool, gap, tuple(blame.causes), contradicted=not blame.unmet.gaps)
                group = group_of(key, certain is YES)
                group.blames.append(blame)
                group.has_other_gaps |= len(gaps) > 1
                yield from _parts(key, call)
                yield from (_Part(key, cause=(each.tool, each.kind)) for each in blame.results if each.kind)

    traffic = past.with_kinds(past.traffic.having(is_block), is_block)
    for part, count in traffic.count(parts, traffic.walk(past.walker)).items():
        group = groups[part.key]
        if part.stuck:
            group.stuck = count
        elif part.kind:
            group.kinds[part.kind] = count.checks
        elif part.cause:
            group.cause_kinds[part.cause] = count.checks
        else:
            group.count = count
    return groups.values()


def _parts(key: _Key, call: Call) -> list[_Part]:
    return [_Part(key), _Part(key, stuck=call.stuck), _Part(key, kind=call.kind)]


def _blocks(groups: list[_Group]) -> int:
    return sum(group.count.checks for group in groups)


def _row(policy: Policy, group: _Group, blocks: int) -> dict[str, Any]:
    rules = group.rules(policy)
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
        "calls": commonest_first(group.kinds),
        "cause_calls": list(dict.fromkeys(kind for _, kind in commonest_first(group.cause_kinds))),
        "explanation": f"{_need(policy, [group])}; {share} {_reason(policy, group)}",
    }


def _need(policy: Policy, groups: list[_Group]) -> str:
    tool, gap = groups[0].key.tool, groups[0].key.gap
    if gap == SELECTOR_MISS:
        return f"{tool} has rules only for some arguments ({places(groups[0].rules(policy))})"
    kinds = commonest_first(sum((group.kinds for group in groups), Counter[str]()))
    subject = f"{named_calls(tool, kinds)} ({tool})" if kinds else tool
    gaps = list(dict.fromkeys(each for group in groups for each in group.gaps))
    if not gaps:
        return f"{subject} was blocked"
    return f"{subject} needs {needs(gaps)} ({places(each.rule for each in gaps)})"


def _cited(policy: Policy, tool: str, groups: list[_Group]) -> str:
    rules = {rule for group in groups for blame in group.blames for rule in blame.rules_of(tool)}
    return cite(policy, tool, rules, _kinds_of(tool, groups))


def _kinds_of(cause: str, groups: list[_Group]) -> list[str]:
    kinds = sum((group.cause_kinds for group in groups), Counter[tuple[str, str]]())
    return [kind for tool, kind in commonest_first(kinds) if tool == cause]


def _summary(policy: Policy, groups: list[_Group]) -> str:
    """One sentence on all blocks of a tool with one gap. It leads with the cause that most of them share."""
    first, blocks, need = groups[0], _blocks(groups), _need(policy, groups)
    shared = Counter[str]()
    for group in groups:
        shared.update(dict.fromkeys(group.certain_causes, group.count.checks))
    if len(groups) == 1 or not shared:
        return f"{need}; in {first.count.checks:,} of {counted(blocks, 'block')} {_reason(policy, first)}"
    (tool, checks), *others = shared.most_common(_MOST_CAUSES)
    alone = [group for group in groups if group.key.causes == (tool,)]
    share = f"{checks:,} of {counted(blocks, 'block')}"
    cited = _cited(policy, tool, groups)
    if any(group.has_other_gaps for group in alone):
        sentence = f"{need}; {cited} was a cause in {share}. {_OTHER_GAPS}"
    elif _blocks(alone) == checks:
        sentence = f"{need}; in {share} the only cause was {cited}."
    else:
        only = f"{_blocks(alone):,}" if alone else "none"
        sentence = f"{need}; {cited} was a cause in {share}, and the only one in {only}."
    further = [f"{named_calls(other, _kinds_of(other, groups))} in {count:,}" for other, count in others]
    return f"{sentence} Other causes: {'; '.join(further)}." if further else sentence


def _reason(policy: Policy, group: _Group) -> str:
    gap = group.key.gap
    if group.key.contradicted:
        raised = "any gap" if gap == _UNKNOWN_GAP else f"the recorded gap {gap}"
        return f"{policy.root} would not have raised {raised}."
    if group.key.causes:
        return _causes(policy, group)
    if gap == SELECTOR_MISS and group.has_sure_gap:
        return "the call matched none of their selectors."
    if gap == SELECTOR_MISS:
        return (
            "the call may have matched none of their selectors, or its arguments or audience were unusable."
        )
    if gap == UNUSABLE_ARGUMENTS:
        return "the arguments did not fit the rule's parameters, or named no audience."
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
        carried = "carried" if set(group.subagents) <= set(group.certain_causes) else "may have carried"
        sentence += f". A subagent's answer {carried} the label of {listed(group.subagents)}"
    return f"{sentence}. {_OTHER_GAPS}" if group.has_other_gaps else f"{sentence}."


def _notes(traffic: Traffic, policy: Policy, frame: pl.DataFrame) -> Iterator[str]:
    calls = [call for call in traffic.calls if call.counted]
    if wrong := frame.filter(certainty="contradicted")["checks"].sum():
        yield f"{policy.root} contradicts {counted(int(wrong), 'recorded gap')}. {MISMATCH}"
    if "possible" in frame["certainty"]:
        yield "A cause is `possible` where it hangs on arguments, an annotator, a remedy or a subagent."
        yield from traffic.lacking_arguments(policy)
    if any(call.was_stopped and not call.gaps for call in calls):
        yield "Nothing records the gaps of some blocks, so each gap that they can have had is listed."
    if undeclared := sorted({call.tool for call in calls if call.undeclared}):
        yield f"Calls of {listed(undeclared)} had no rule; they are errors, not blocks, and are not listed."
    if any(call.decision is PolicyDecision.DENIED for call in calls):
        yield "Some denials lack their span, and so their gaps; they are not listed."
    elif calls and frame.is_empty():
        yield "No check was recorded as blocked."
    yield from version_notes(policy, traffic)
