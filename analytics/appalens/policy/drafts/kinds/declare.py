"""A first rule for a tool. No record says what it reads or whom it tells, so none of these leaves it free."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewAuthority, NewRule, PersonAnswers
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import PERSON, Policy
from appalens.policy.wording import counted

_IF_PRIVATE = "If its results are private, add their audience to the delta."


def with_approval(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    if not blocks.has_no_rule:
        return
    tool, name = blocks.subject, contracts.reviewer_of(bench.policy, blocks.subject)
    others = [each for each in bench.policy.authorities.values() if each.grants(name)]
    programs = [each.name for each in others if each.builtin not in (None, PERSON)]
    edits: list[Edit] = [
        NewRule({"name": tool, "requires": {"attention": [name]}, "delta": _untrusted(policy)})
    ]
    if not any(each.builtin == PERSON for each in others):
        edits += [NewAuthority({"name": name, "permits": {"attention": [name]}}), PersonAnswers(name)]
    yield Draft(
        id=blocks.id_of(WITH_APPROVAL.name),
        change=f"declare {tool}, with a person approving each call and its results untrusted",
        caution=f"Later calls that need trust will be blocked, which the record cannot show. {_IF_PRIVATE}",
        edits=edits,
        evidence=_evidence(blocks),
        obstacle=f"the authority {programs[0]} may approve any mark, and is not a person"
        if programs
        else None,
    )


def as_sink(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    if blocks.has_no_rule:
        requires = {
            "trust": policy.starting_label.trust or policy.trust_chain[-1],
            **_nothing_private(policy),
        }
        yield Draft(
            id=blocks.id_of(AS_SINK.name),
            change=f"declare {blocks.subject} for conversations that have read nothing untrusted or private",
            caution=f"Right only if outsiders cannot write what it returns. {_IF_PRIVATE}",
            edits=[NewRule({"name": blocks.subject, "requires": requires, "delta": {}})],
            evidence=_evidence(blocks),
        )


def as_source(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    if blocks.has_no_rule:
        tool = blocks.subject
        yield Draft(
            id=blocks.id_of(AS_SOURCE.name),
            change=f"declare {tool} for conversations that have read nothing private, "
            "with its results untrusted",
            caution="Right only if it changes nothing, as injected text could make an agent call it. "
            + _IF_PRIVATE,
            edits=[
                NewRule({"name": tool, "requires": _nothing_private(policy), "delta": _untrusted(policy)})
            ],
            evidence=_evidence(blocks),
        )


def _untrusted(policy: Policy) -> dict[str, Any]:
    return {"trust": policy.trust_chain[0]}


def _nothing_private(policy: Policy) -> dict[str, Any]:
    return {"audience": {"contains": sorted(policy.starting_label.audience or EVERYONE)}}


def _evidence(blocks: Blocks) -> str:
    return f"{counted(blocks.count.checks, 'check')} found no rule."


WITH_APPROVAL = Kind("declare_with_approval", Blocks, with_approval)
AS_SINK = Kind("declare_as_sink", Blocks, as_sink)
AS_SOURCE = Kind("declare_as_source", Blocks, as_source)
