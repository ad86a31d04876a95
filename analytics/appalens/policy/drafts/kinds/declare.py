"""A first rule for a tool. No record says what it reads or whom it tells, so none of these leaves it free."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.english import counted
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewAuthority, NewRule
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import PERSON, Policy

_IF_PRIVATE = "If its results are private, add their audience to the delta."


def declare(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """With approval, as a sink, and as a source."""
    if not blocks.has_no_rule:
        return
    tool, evidence = blocks.subject, f"{counted(blocks.count.checks, 'check')} found no rule."
    untrusted = {"trust": policy.trust_chain[0]}
    nothing_untrusted = {"trust": policy.starting_label.trust or policy.trust_chain[-1]}
    nothing_private = {"audience": {"contains": sorted(policy.starting_label.audience or EVERYONE)}}

    mark = contracts.reviewer_of(blocks.bench.policy, tool)
    approvers = [each for each in blocks.bench.policy.authorities.values() if each.grants(mark)]
    program = next((each.name for each in approvers if each.builtin not in (None, PERSON)), None)
    edits: list[Edit] = [NewRule({"name": tool, "requires": {"attention": [mark]}, "delta": untrusted})]
    if not any(each.builtin == PERSON for each in approvers):
        edits.append(NewAuthority({"name": mark, "permits": {"attention": [mark]}}))
    yield Draft(
        id=blocks.id_of("declare_with_approval"),
        change=f"declare {tool}, with a person approving each call and its results untrusted",
        caution=f"Later calls that need trust will be blocked, which the record cannot show. {_IF_PRIVATE}",
        edits=edits,
        evidence=evidence,
        obstacle=f"the authority {program} may approve any mark, and is not a person" if program else None,
    )
    yield Draft(
        id=blocks.id_of("declare_as_sink"),
        change=f"declare {tool} for conversations that have read nothing untrusted or private",
        caution=f"Right only if outsiders cannot write what it returns. {_IF_PRIVATE}",
        edits=[NewRule({"name": tool, "requires": {**nothing_untrusted, **nothing_private}, "delta": {}})],
        evidence=evidence,
    )
    yield Draft(
        id=blocks.id_of("declare_as_source"),
        change=f"declare {tool} for conversations that have read nothing private, with its results untrusted",
        caution="Right only if it changes nothing, as injected text could make an agent call it. "
        + _IF_PRIVATE,
        edits=[NewRule({"name": tool, "requires": nothing_private, "delta": untrusted})],
        evidence=evidence,
    )
