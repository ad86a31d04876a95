"""A rule that no recorded check can have met gets the mark `blocked`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from appalens.policy.drafts import contracts
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.unneeded import Unneeded
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.policy import Policy, Rule


class UnusedRule(Unneeded):
    def __init__(self, rule: Rule, tools: Sequence[str]) -> None:
        self.subject, self.rule, self.tools = rule.name, rule, tools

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
            cls(rule, [tool for tool in bench.tools if any(r.name == rule.name for r in policy.named(tool))])
            for rule in sorted(unused.values(), key=lambda rule: (not rule.requires, rule.place))
            if rule.tool != "*"
            and not contracts.is_banned(rule)
            and not rule.tool.startswith(cls.RUNTIMES_OWN)
        ]


def drafts(bench: Workbench, need: UnusedRule, policy: Policy) -> Iterator[Draft]:
    yield Draft(
        id=finding_id(KIND.name, need.subject),
        change=f"block the calls that the rule {need.subject} decides",
        caution="A tool that is needed only now and then, as in an emergency, is blocked too.",
        edits=contracts.changes(need.rule, contracts.banned(policy, need.rule)),
        closes=f"every call of {need.subject}",
    )


KIND = Kind("unused_rule", UnusedRule, drafts)
