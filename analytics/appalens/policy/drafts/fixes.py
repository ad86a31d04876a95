"""The edits that would remove a kind of block, from the safest to the most permissive."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from appalens.policy.drafts.applying import Fix, RuleChange
from appalens.policy.drafts.edit import value_at
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.remedies import covers
from appalens.policy.model.audiences import EVERYONE, describe, placeholders
from appalens.policy.model.policy import Authority, Names, Policy, Rule
from appalens.policy.wording import listed, needs

REQUIREMENT_KEYS = {
    "trust_floor": ("requires", "trust"),
    "includes": ("requires", "audience", "contains"),
    "cap": ("requires", "audience", "within"),
    "prior": ("requires", "effects", "contains"),
    "no_prior": ("requires", "effects", "excludes"),
    "attention": ("requires", "attention"),
}
_UNGUARDED = {
    "trust_floor": "after any untrusted content",
    "includes": "after any private data",
    "cap": "however wide the audience is",
    "prior": "without the step that had to come first",
    "no_prior": "after the step that was to rule it out",
    "attention": "without that approval",
}
_PERMITS = {"no_prior": "effects_containing", "prior": "prior_effects_containing", "attention": "attention"}


def is_forbidden(rule: Rule) -> bool:
    """A `blocked` mark is a deliberate ban: no fix touches such a rule."""
    return "blocked" in rule.requires.attention


def may_approve(policy: Policy, authority: Authority, gap: Gap) -> bool:
    return any(covers(policy, authority, gap, release) for release in policy.releases)


def for_undeclared(policy: Policy, tool: str) -> Iterator[Fix]:
    """Telemetry does not say what a tool reads or whom it tells, so no draft leaves it free."""
    start, name = policy.starting_label, _fresh_name(policy, tool)
    audience = {"contains": sorted(start.audience or EVERYONE)}
    lowest = {"trust": policy.trust_chain[0]}
    private = "If its results are private, add their audience to the delta."
    others = [each.name for each in policy.authorities.values() if each.grants(name)]
    shared = f" {listed(others)} may approve any mark, and so this one too." if others else ""
    yield Fix(
        "declare_with_approval",
        f"declare {tool}, with a person approving each call and its results untrusted",
        f"Later calls that need trust will be blocked, which the simulation cannot show. {private}{shared}",
        declares={"name": tool, "requires": {"attention": [name]}, "delta": lowest},
        authority={"name": name, "permits": {"attention": [name]}},
        binds=name,
    )
    yield Fix(
        "declare_as_sink",
        f"declare {tool} for conversations that have read nothing untrusted or private",
        f"Right only if outsiders cannot write what it returns. {private}",
        declares={
            "name": tool,
            "requires": {"trust": start.trust or policy.trust_chain[-1], "audience": audience},
            "delta": {},
        },
    )
    yield Fix(
        "declare_as_source",
        f"declare {tool} for conversations that have read nothing private, with its results untrusted",
        f"Right only if it changes nothing, since injected text could make an agent call it. {private}",
        declares={"name": tool, "requires": {"audience": audience}, "delta": lowest},
    )


def for_blocks(
    evaluator: Evaluator,
    tool: str,
    gaps: Sequence[Gap],
    causes: Sequence[Names],
    exceptions: Callable[[Sequence[Gap]], Iterable[Fix]] = lambda gaps: (),
) -> Iterator[Fix]:
    """`gaps` are static and of one rule. `causes` are sets of earlier tools, commonest first.

    `exceptions` gives the selector rules that would lift some gaps, as only the traffic can tell those.
    """
    policy, rule = evaluator.policy, gaps[0].rule
    approvers = {gap: [a for a in policy.authorities.values() if may_approve(policy, a, gap)] for gap in gaps}
    if uncovered := [gap for gap in gaps if not approvers[gap]]:
        gaps = uncovered
        yield from _respelt(policy, rule, gaps)
        yield from _approval(policy, tool, rule, gaps)
    for each in dict.fromkeys(a for found in approvers.values() for a in found):
        if not policy.builtin("authorities", each):
            caution = "It is offered today but nothing answers; once bound it serves every tool in its scope."
            yield Fix(
                "bind_authority",
                f"let a person answer for the authority {each.name}",
                caution,
                binds=each.name,
            )

    yield from exceptions(gaps)
    dropping = partial(dropped, rule, gaps)
    for sources in causes[:1]:
        yield from _eased(evaluator, tool, gaps, sources, dropping)
    yield Fix(
        "drop_requirement",
        f"let {tool} run without requiring {needs(gaps)}",
        unguarded(gaps),
        dropping({}),
    )
    for sources in sorted(causes, key=len):
        changes = [_relabelled_tool(evaluator, gaps, source) for source in sorted(sources)]
        if changes and all(changes):
            edits = [edit for each in changes for edit in each]
            yield Fix(
                "relabel_source",
                listed(map(relabelling, edits)),
                "This bears on every tool that runs afterwards. Right only if the old label was wrong.",
                edits,
                sources=sorted(sources),
            )


def _approval(policy: Policy, tool: str, rule: Rule, gaps: Sequence[Gap]) -> Iterator[Fix]:
    kinds = {gap.kind for gap in gaps}
    if "cap" in kinds or ("prior" in kinds and not policy.release.waives_prior):
        return
    name = _fresh_name(policy, tool)
    permits: dict[str, Any] = {}
    for gap in gaps:
        if gap.kind == "trust_floor":
            permits["trust_below"] = min(gap.need)
        elif gap.kind == "includes":
            permits["audience_missing"] = sorted(EVERYONE if placeholders(gap.need) else gap.need)
        else:
            permits.setdefault(_PERMITS[gap.kind], []).append(min(gap.need))
    scoped = kinds != {"attention"}  # tags do not bear on marks
    cautions = ["Each approval waits for a person, who must judge the call."]
    if "attention" in kinds:
        cautions.append("Every tool that has the mark can then be approved.")
    if "prior" in kinds and len(policy.releases) > 1:
        cautions.append("Only OpenAPPA 0.44 and later loads it.")
    yield Fix(
        "add_authority",
        f"let a person approve single calls of {tool}",
        " ".join(cautions),
        [RuleChange(rule, ("tags",), [*rule.raw.get("tags", ()), name])] if scoped else [],
        authority={"name": name, **({"tags": [name]} if scoped else {}), "permits": permits},
        binds=name,
    )


def _respelt(policy: Policy, rule: Rule, gaps: Sequence[Gap]) -> Iterator[Fix]:
    recorded = sorted({effect for each in policy.rules for effect in each.effects})
    for effect in (min(gap.need) for gap in gaps if gap.kind == "prior" and gap.need.isdisjoint(recorded)):
        for near in difflib.get_close_matches(effect, recorded, n=1, cutoff=0.75):
            yield Fix(
                "correct_effect",
                f"require the effect {near} in place of {effect}, which no rule records",
                "Right only if the two names mean the same.",
                [
                    RuleChange(
                        rule, REQUIREMENT_KEYS["prior"], sorted(rule.requires.prior - {effect} | {near})
                    )
                ],
            )


def _eased(
    evaluator: Evaluator,
    tool: str,
    gaps: Sequence[Gap],
    sources: Names,
    dropping: Callable[[dict[str, Any]], list[RuleChange]],
) -> Iterator[Fix]:
    """Lower the requirement just as far as the commonest causes need, where that is short of dropping it."""
    lattice, kinds = evaluator.lattice, {gap.kind for gap in gaps}
    state = evaluator.start
    for source in sorted(sources):
        state = lattice.meet(state, evaluator.result(source))
    values: dict[str, Any] = {}
    words = []
    if "trust_floor" in kinds and state.worst.trust:
        values["trust_floor"] = evaluator.policy.trust_chain[state.worst.trust]
        words.append(f"the rank {values['trust_floor']}")
    readers = min(state.worst.audience, default=frozenset[str]())
    from_argument = any(placeholders(gap.need) for gap in gaps if gap.kind == "includes")
    if (
        "includes" in kinds
        and len(state.worst.audience) == 1
        and readers
        and not (placeholders(readers) or from_argument)
    ):
        values["includes"] = sorted(readers)
        words.append(f"data that may reach {describe(readers)}")
    if values:
        others = [gap for gap in gaps if gap.kind not in values]
        cautions = []
        if "includes" in values:
            cautions.append(f"Right only if nobody but {describe(readers)} can see what it sends.")
        if "trust_floor" in values:
            cautions.append("It then runs after any source of that rank.")
        if others:
            cautions.append(unguarded(others))
        yield Fix(
            "ease_requirement",
            f"require only {listed(words)} for {tool}, in place of {needs(gaps)}",
            " ".join(cautions),
            dropping(values),
        )


def unguarded(gaps: Sequence[Gap]) -> str:
    return f"It then runs {listed(dict.fromkeys(_UNGUARDED[gap.kind] for gap in gaps))}."


def dropped(rule: Rule, gaps: Sequence[Gap], instead: dict[str, Any]) -> list[RuleChange]:
    changes = []
    for kind in dict.fromkeys(gap.kind for gap in gaps):
        value = instead.get(kind)
        if kind in _PERMITS:  # a list, of which only the unmet entries go
            unmet = {min(gap.need) for gap in gaps if gap.kind == kind}
            value = [
                entry for entry in value_at(rule.raw, REQUIREMENT_KEYS[kind]) if entry not in unmet
            ] or None
        changes.append(RuleChange(rule, REQUIREMENT_KEYS[kind], value))
    return changes


def _relabelled_tool(evaluator: Evaluator, gaps: Sequence[Gap], source: str) -> list[RuleChange]:
    """The least edit that stops `source` raising the gaps, unless it is unknown which of its rules did."""
    rules = evaluator.policy.candidates(source)
    offending = [rule for rule in rules if any(_offends(evaluator, rule, gap) for gap in gaps)]
    return list(relabelled(evaluator, gaps, offending[0])) if len(offending) == 1 else []


def relabelled(evaluator: Evaluator, gaps: Sequence[Gap], rule: Rule) -> Iterator[RuleChange]:
    """The least edit that stops the results of a static rule raising the gaps."""
    if rule.annotator or is_forbidden(rule):
        return
    policy, raised = evaluator.policy, [gap for gap in gaps if _offends(evaluator, rule, gap)]
    for gap in raised:
        if gap.kind == "trust_floor":
            yield RuleChange(
                rule, ("delta", "trust"), None if min(gap.need) == policy.trust_chain[-1] else min(gap.need)
            )
        elif gap.kind == "includes":
            yield RuleChange(rule, ("delta", "audience"), _widened(rule, gap.need))
    if barred := {min(gap.need) for gap in raised if gap.kind == "no_prior"}:
        yield RuleChange(rule, ("effects",), [e for e in rule.raw["effects"] if e not in barred] or None)


def _offends(evaluator: Evaluator, rule: Rule, gap: Gap) -> bool:
    caused = gap.kind in ("trust_floor", "includes", "no_prior")
    return caused and bool(evaluator.unmet(gap.kind, gap.need, evaluator.lattice.result(rule)))


def _widened(rule: Rule, readers: Names) -> list[str] | None:
    if readers == EVERYONE or placeholders(readers):
        return None
    kept = [] if placeholders(rule.delta.audience) else value_at(rule.raw, ("delta", "audience"))
    entries = list(dict.fromkeys([*kept, *sorted(readers)]))
    return [entry for entry in entries if entry != "self" or "internal" not in entries]


def relabelling(edit: RuleChange) -> str:
    name = f"{edit.rule.tool}{edit.rule.selector}"
    if edit.keys == ("effects",):
        return f"stop recording {listed(sorted(edit.rule.effects - set(edit.value or ())))} for {name}"
    if edit.keys == ("delta", "trust"):
        return f"treat {name} as {edit.value}" if edit.value else f"trust {name}"
    return f"let results of {name} reach {listed(edit.value)}" if edit.value else f"treat {name} as public"


def _fresh_name(policy: Policy, tool: str) -> str:
    return unused_name(policy, f"review {tool.partition('/')[2]}")


def unused_name(policy: Policy, words: str) -> str:
    """A name for a new authority, tag, mark or effect, which the policy uses for nothing else."""
    stem = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    return next(name for name in names if not any(name in text for text in policy.texts.values()))
