"""For the blocks that cost the most conversations: the options, and what each would let through."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from appalens.analysis.scope import Scope
from appalens.english import counted
from appalens.notes import Note
from appalens.policy.calls import PolicyDecision
from appalens.policy.config import Guard
from appalens.policy.drafts.choosing import PassedOver, options_for
from appalens.policy.drafts.draft import Need
from appalens.policy.drafts.kinds import LOOSENING
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.policy import Policy
from appalens.policy.walking.caveats import version_notes
from appalens.policy.walking.traffic import Traffic
from appalens.store.database import Database


class Outage(NamedTuple):
    tool: str | None
    problem: str
    component: str | None
    checks: int
    conversations: int

    @property
    def advice(self) -> str:
        suspects = {
            "annotation_refused": "the tool's annotator",
            "no_answer": "the authority or sanitizer that was asked",
            "unexplained": "the audience source, or the agent's arguments",
        }
        failing = f"the {self.component}" if self.component else suspects.get(self.problem, "the runtime")
        return f"look into {failing}; loosening a rule is no fix for a failure"


class Proposal(NamedTuple):
    need: Need
    options: list[Option]  # the safest first
    not_drafted: list[PassedOver]


class Proposals(NamedTuple):
    policy: Policy
    groups: list[Proposal]
    outages: list[Outage]
    notes: list[str]


def propose(
    db: Database,
    scope: Scope,
    policy: Policy,
    guards: Sequence[Guard],
    settled: Mapping[str, str],
    *,
    top: int,
    is_version_stated: bool,
) -> Proposals:
    """Works on the `top` needs of each sort. Writes no file.

    `settled` gives, by id and in words, the decision on each finding that is to be left alone. These take
    none of the `top` places, and their blocks still count in the effects of other options.
    """
    traffic = Traffic.read(db, scope)
    idle = {tool for tool in traffic.tools if _is_idle(policy, tool)}
    relevant = traffic.only(lambda call: call.was_stopped or call.tool not in idle)
    bench = Workbench(relevant, policy, guards, is_version_stated=is_version_stated)
    groups, notes = list[Proposal](), list[str]()
    for sort in LOOSENING:
        needs = [need for need in bench.needs(sort) if need.finding not in settled]
        groups += [_proposal(need) for need in needs[:top]]
        notes += [
            f"Nothing is drafted for {need.subject}, which was decided as {settled[str(need.finding)]}."
            for need in bench.needs(sort)
            if need.finding in settled
        ]
        if left_out := needs[top:]:
            notes.append(
                Note(
                    f"{counted(len(left_out), 'smaller group')} left out.",
                    terminal="Raise --top to see them.",
                )
            )
    notes = [*dict.fromkeys(notes), *policy.warnings, *bench.traffic.notes, *version_notes(policy, traffic)]
    notes += [*bench.as_it_is.warnings(), *_limits(bench)]
    explained = {call.tool for call in bench.traffic.calls if call.has_no_rule and not call.undeclared}
    outages = [Outage(*row) for row in db.rows("policy/outages", scope=scope.value)]
    outages = [each for each in outages if not (each.problem == "unexplained" and each.tool in explained)]
    return Proposals(policy, groups, outages, notes)


def _proposal(need: Need) -> Proposal:
    found = Proposal(need, [], [])
    for option in options_for(need):
        draft = option.draft
        if option.fault:
            found.not_drafted.append(PassedOver(draft, option.fault))
        elif not option.price.helps:
            continue
        elif draft.mention or (option.overruling and not draft.corrects_a_mistake):
            found.not_drafted.append(
                PassedOver(draft, option.overruling or str(draft.drastic), can_be_taken=True)
            )
        elif option.objection:
            found.not_drafted.append(PassedOver(draft, option.objection))
        elif all(option.policy.texts != each.policy.texts for each in found.options):
            found.options.append(option)
    return found


def _limits(bench: Workbench) -> Iterator[str]:
    """What the record does not allow to be drafted."""
    policy, traffic = bench.evaluator.policy, bench.traffic
    calls = [call for call in traffic.calls if call.counted]
    if any(call.was_stopped for call in calls) and traffic.is_recorded and not traffic.has_arguments:
        yield Note(
            "No selector exception is drafted, as neither the store nor its files give any arguments.",
            terminal="Ingest the event log again with --content full.",
        )
    if any(call.decision is PolicyDecision.NARROWING for call in calls):
        yield "Narrowing denials are left alone: they are routine, and the agent accepts them by itself."
    if any(call.decision is PolicyDecision.DENIED for call in calls):
        yield "Some denials lack their span, and so their gaps; nothing can be proposed for them."
    if any(call.was_stopped and not call.gaps for call in calls):
        yield "Nothing records the gaps of some blocks, so nothing can be proposed for them."
    has_short_names = any(
        rule.tool != "*" and "/" not in rule.name.partition("(")[0] for rule in policy.rules
    )
    if has_short_names and not policy.releases[0].loads_later_keys:
        yield "Before 0.44, `appa replay` matches only canonical rule names, and this policy has others."


def _is_idle(policy: Policy, tool: str) -> bool:
    """Whether every call of the tool passes and changes nothing. Without those, walks are quicker."""
    rules = policy.candidates(tool)
    return bool(rules) and not any(
        rule.selector or rule.delta or rule.requires or rule.effects or policy.asks_annotator(rule)
        for rule in rules
    )
