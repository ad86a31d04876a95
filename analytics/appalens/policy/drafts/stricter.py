"""The edits that make a policy stricter: a new requirement, a ban, a permit withdrawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from appalens.policy.drafts.applying import Fix, PermitChange, RuleChange
from appalens.policy.drafts.edit import value_at
from appalens.policy.drafts.fixes import REQUIREMENT_KEYS, is_forbidden
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.model.audiences import EVERYONE, describe, placeholders
from appalens.policy.model.policy import Authority, Names, Policy, Rule
from appalens.policy.model.senders import sends_out
from appalens.policy.wording import listed, needs

BAN = "blocked"
_KINDS = {"trust_floor": "require_trust", "includes": "require_audience", "prior": "require_effect"}
_PERMIT_WORDS = {
    "trust_below": "calls that lack the rank {}",
    "audience_missing": "sending data to {}",
    "effects_containing": "calls after the effect {}",
    "prior_effects_containing": "calls without the effect {}",
    "attention": "the mark {}",
}


class Requirement(NamedTuple):
    kind: str  # the gap that it raises
    need: Names

    def added_to(self, policy: Policy, rule: Rule) -> list[RuleChange]:
        """Nothing if the rule asks as much already, or cannot be given it."""
        if rule.tool == "*" or is_forbidden(rule) or not self._fits_beside_annotator(policy, rule):
            return []
        keys, requires = REQUIREMENT_KEYS[self.kind], rule.requires
        if self.kind == "trust_floor":
            (rank,) = self.need
            is_higher = policy.rank(rank) > (policy.rank(requires.trust) if requires.trust else 0)
            return [RuleChange(rule, keys, rank)] if is_higher else []
        if self.kind == "includes":
            is_wider = requires.contains is None or (self.need == EVERYONE != requires.contains)
            return [RuleChange(rule, keys, sorted(self.need))] if is_wider else []
        written = value_at(rule.raw, keys) or []
        missing = sorted(self.need.difference(written))
        return [RuleChange(rule, keys, [*written, *missing])] if missing else []

    def _fits_beside_annotator(self, policy: Policy, rule: Rule) -> bool:
        if rule.annotator is None:
            return True
        return policy.release.loads_later_keys and self.kind in ("trust_floor", "includes")

    def words(self, rule: Rule) -> str:
        return needs([Gap(self.kind, self.need, rule)])


def needs_newer_runtime(policy: Policy, edits: Sequence[RuleChange]) -> bool:
    """Whether they put a requirement beside an annotator, which a release that may run would refuse."""
    unannotated = {edit.rule for edit in edits if edit.keys == ("annotator",)}
    floors = [edit for edit in edits if edit.rule.annotator and edit.rule not in unannotated]
    return bool(floors) and not policy.releases[0].loads_later_keys


def ladders(policy: Policy) -> list[list[Requirement]]:
    """The requirements that the policy's own labels and effects suggest: alternatives, strictest first."""
    audiences = {rule.delta.audience for rule in policy.rules if not placeholders(rule.delta.audience)}
    widest_first = sorted(filter(None, audiences), key=lambda readers: (-len(readers), sorted(readers)))
    effects = sorted({effect for rule in policy.rules for effect in rule.effects})
    return [
        [Requirement("trust_floor", frozenset({rank})) for rank in reversed(policy.trust_chain[1:])],
        [Requirement("includes", readers) for readers in dict.fromkeys([EVERYONE, *widest_first])],
        *([Requirement("prior", frozenset({effect}))] for effect in effects),
    ]


def requiring(policy: Policy, tool: str, requirement: Requirement) -> Fix | None:
    """The requirement on each rule of the tool that can take it."""
    if requirement.kind == "includes" and requirement.need != EVERYONE and not sends_out(policy, tool):
        return None  # a list of readers says who sees what the tool sends
    rules = policy.candidates(tool)
    if requirement.kind == "prior":  # an order of calls matters only for a tool that does something
        rules = [rule for rule in rules if rule.requires and requirement.need.isdisjoint(rule.effects)]
    edits = [edit for rule in rules for edit in requirement.added_to(policy, rule)]
    if not edits or needs_newer_runtime(policy, edits):
        return None
    caution = "Work that the record does not show may need such calls."
    if any(placeholders(edit.rule.requires.contains) for edit in edits) and requirement.kind == "includes":
        caution += " Those who may read the data can then no longer be sent it."
    change = f"make {tool} require {requirement.words(edits[0].rule)}"
    return Fix(_KINDS[requirement.kind], change, caution, edits)


def ban(rule: Rule) -> list[RuleChange]:
    """The mark that nobody can approve. A rule that was deleted would leave its calls to a later one."""
    if rule.tool == "*" or is_forbidden(rule):
        return []
    keys = REQUIREMENT_KEYS["attention"]
    edits = [RuleChange(rule, keys, [*(value_at(rule.raw, keys) or ()), BAN])]
    if rule.annotator:  # it cannot stand beside a mark
        edits += [
            RuleChange(rule, ("annotator",), None),
            RuleChange(rule, ("delta",), rule.raw.get("delta", {})),
        ]
    return edits


def banning(rule: Rule) -> Fix:
    return Fix(
        "unused_rule",
        f"block the calls that the rule {rule.name} decides",
        "A tool that is needed only now and then, as in an emergency, is blocked too.",
        ban(rule),
    )


class Permit(NamedTuple):
    """One thing that an authority may approve."""

    authority: Authority
    key: str
    entry: str | None  # of a list whose entries stand each for itself

    @property
    def subject(self) -> str:
        return ":".join(filter(None, (self.authority.name, self.key, self.entry)))

    @property
    def words(self) -> str:
        value = self.entry or self.authority.raw["permits"][self.key]
        what = describe(frozenset(value)) if isinstance(value, list) else value
        return _PERMIT_WORDS[self.key].format(what)


def permits(policy: Policy) -> Iterator[Permit]:
    """Those of the root file, as an included authority cannot be overridden."""
    for authority in policy.authorities.values():
        written: dict[str, Any] = authority.raw.get("permits", {})
        for key in _PERMIT_WORDS:
            if authority.place.file != policy.root or not written.get(key):
                continue
            if key in ("trust_below", "audience_missing"):
                yield Permit(authority, key, None)
            else:
                yield from (Permit(authority, key, entry) for entry in written[key])


def withdrawing(policy: Policy, permit: Permit) -> Fix:
    authority, key, entry = permit
    left = None if entry is None else [each for each in authority.raw["permits"][key] if each != entry]
    orphans = _left_without_approver(policy, permit) if key == "attention" else []
    caution = "An approval that is needed only now and then, as in an emergency, is gone too."
    if orphans:
        caution += f" Nobody else may approve {listed(rule.name for rule in orphans)}, so it is marked {BAN}."
    return Fix(
        "unused_permit",
        f"stop {authority.name} approving {permit.words}",
        caution,
        [edit for rule in orphans for edit in ban(rule)],
        permits=[PermitChange(authority, key, left or None)],
    )


def _left_without_approver(policy: Policy, permit: Permit) -> Sequence[Rule]:
    others = [each for each in policy.authorities.values() if each is not permit.authority]
    return [
        rule
        for rule in policy.written_rules
        if not is_forbidden(rule)
        for mark in rule.requires.attention
        if permit.entry in (mark, "*") and not any(each.grants(mark) for each in others)
    ]
