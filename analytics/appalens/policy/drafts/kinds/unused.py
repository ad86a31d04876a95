"""The policy allows more than the recorded calls needed: a permit, or a whole rule."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.english import listed
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, PermitChange
from appalens.policy.drafts.draft import Draft
from appalens.policy.drafts.unneeded import Unneeded
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.audiences import describe
from appalens.policy.model.policy import Authority, Policy, Rule

_WORDS = {
    "trust_below": "calls that lack the rank {}",
    "audience_missing": "sending data to {}",
    "effects_containing": "calls after the effect {}",
    "prior_effects_containing": "calls without the effect {}",
    "attention": "the mark {}",
}


class Permit(Unneeded):
    """One thing that an authority may approve. `entry` is of a list whose entries stand each for itself."""

    def __init__(self, bench: Workbench, authority: Authority, key: str, entry: str | None) -> None:
        self.bench, self.authority, self.key, self.entry = bench, authority, key, entry
        self.subject = ":".join(filter(None, (authority.name, key, entry)))

    @classmethod
    def find(cls, bench: Workbench) -> list[Permit]:
        """Those of the root file, as an included authority cannot be overridden."""
        found = []
        for authority in bench.policy.authorities.values():
            written = authority.raw.get("permits", {}) if authority.place.file == bench.policy.root else {}
            for key in filter(written.get, _WORDS):
                entries = [None] if key in ("trust_below", "audience_missing") else written[key]
                found += [cls(bench, authority, key, entry) for entry in entries]
        return found


def unused_permit(permit: Permit, policy: Policy) -> Iterator[Draft]:
    """The authority loses the permit. It is commented out with its last one."""
    authority, key, entry = permit.authority, permit.key, permit.entry
    written = authority.raw["permits"][key]
    left = [each for each in written if each != entry] if entry else None
    what = _WORDS[key].format(
        entry or (describe(frozenset(written)) if isinstance(written, list) else written)
    )
    caution = "An approval that is needed only now and then, as in an emergency, is gone too."
    edits: list[Edit] = [PermitChange(authority, key, left or None)]
    if orphans := _left_without_approver(policy, permit):
        caution += (
            f" Nobody else may approve {listed(rule.name for rule in orphans)}, so it is marked blocked."
        )
        edits += [
            edit for rule in orphans for edit in contracts.changes(rule, contracts.banned(policy, rule))
        ]
    yield Draft(
        id=finding_id("unused_permit", permit.subject),
        change=f"stop {authority.name} approving {what}",
        caution=caution,
        edits=edits,
        closes=f"approval of {what}",
    )


def _left_without_approver(policy: Policy, permit: Permit) -> list[Rule]:
    others = [each for each in policy.authorities.values() if each.name != permit.authority.name]

    def is_lost(mark: str) -> bool:
        return permit.entry in (mark, "*") and not any(each.grants(mark) for each in others)

    rules = policy.written_rules if permit.key == "attention" else ()
    return [rule for rule in rules if not rule.is_banned and any(map(is_lost, rule.requires.attention))]


class UnusedRule(Unneeded):
    def __init__(self, bench: Workbench, rule: Rule) -> None:
        self.bench, self.subject, self.rule = bench, rule.name, rule
        named = bench.policy.named
        self.tools = [tool for tool in bench.tools if any(each.name == rule.name for each in named(tool))]

    @classmethod
    def find(cls, bench: Workbench) -> list[UnusedRule]:
        """A rule that requires something guards a tool that acts, and so is the more worth closing."""
        policy, choices = bench.policy, bench.past.walker.own.choices
        used = {
            rule.name
            for call in bench.traffic.calls
            for _, rule in choices(call.tool, None if call.under_other_policy else call.known)
            if rule
        }
        unused = {rule.name: rule for rule in reversed(policy.rules) if rule.name not in used}
        return [
            cls(bench, rule)
            for rule in sorted(unused.values(), key=lambda rule: (not rule.requires, rule.place))
            if rule.tool != "*" and not rule.is_banned and not rule.tool.startswith(cls.RUNTIMES_OWN)
        ]


def unused_rule(need: UnusedRule, policy: Policy) -> Iterator[Draft]:
    """A rule that no recorded check can have met gets the mark `blocked`."""
    yield Draft(
        id=finding_id("unused_rule", need.subject),
        change=f"block the calls that the rule {need.subject} decides",
        caution="A tool that is needed only now and then, as in an emergency, is blocked too.",
        edits=contracts.changes(need.rule, contracts.banned(policy, need.rule)),
        closes=f"every call of {need.subject}",
    )
