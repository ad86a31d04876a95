"""First guards for a policy that has none, from its own labels and sinks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from appalens.policy.model.answers import NO
from appalens.policy.model.audiences import EVERYONE, Readers, describe, placeholders
from appalens.policy.model.names import is_canonical, resolve
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.senders import sends_out

MOST_AUDIENCES = 2


class Suggestion(NamedTuple):
    """With the keys of a `[[guard]]`."""

    name: str
    after: Sequence[str]
    never: Sequence[str]
    also_after: Sequence[str] = ()
    unless: str | None = None


def suggest(policy: Policy) -> list[Suggestion]:
    """A suggestion need not hold: one that is broken shows a way out that the policy leaves open."""
    return [each for each in _Suggester(policy).suggestions() if each.after and each.never]


class _Suggester:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        host = policy.hosts[0] if len(policy.hosts) == 1 else None
        names = dict.fromkeys(resolve(rule.tool, host) for rule in policy.rules)
        self.tools = [tool for tool in names if is_canonical(tool) and not tool.startswith("mcp/appa/")]
        people = (policy.builtin("authorities", each) == "hitl" for each in policy.authorities.values())
        self.unless = "person" if any(people) else None

    def suggestions(self) -> Iterator[Suggestion]:
        policy, lowest = self.policy, self.policy.trust_chain[0]
        untrusted = self._calls(lambda rule: rule.delta.trust == lowest)
        needing_trust = self._calls(lambda rule: rule.requires.trust not in (None, lowest))
        yield Suggestion("untrusted content cannot act", untrusted, needing_trust, unless=self.unless)

        audiences = dict.fromkeys(rule.delta.audience for rule in policy.rules if _is_private(rule))
        for readers in sorted(filter(None, audiences), key=len)[:MOST_AUDIENCES]:
            name = f"data for {describe(readers)} stays with them"
            yield Suggestion(name, self._reads_for(readers), self._outside(readers), unless=self.unless)

        if private := self._calls(_is_private):
            senders = [tool for tool in self.tools if sends_out(policy, tool)]
            name = "untrusted content cannot send private data out"
            yield Suggestion(name, untrusted, senders, also_after=private, unless=self.unless)

    def _calls(self, has: Callable[[Rule], bool]) -> list[str]:
        """Patterns for the calls that such rules decide, where a pattern can say just that."""
        patterns = []
        for tool in self.tools:
            rules = self.policy.candidates(tool)
            if rules and all(map(has, rules)):
                patterns.append(tool)
            else:
                patterns += [f"{tool}{rule.selector}" for rule in rules if rule.selector and has(rule)]
        return patterns

    def _reads_for(self, readers: Readers) -> list[str]:
        return self._calls(lambda rule: rule.delta.audience == readers)

    def _outside(self, readers: Readers) -> list[str]:
        """The senders, but for those of which a rule says that they may be given data for these readers."""
        audience = self.policy.directory.meet(readers)

        def may_be_given(rule: Rule) -> bool:
            need = rule.requires.contains
            return need is not None and self.policy.directory.reaches(audience, need) is not NO

        return [
            tool
            for tool in self.tools
            if sends_out(self.policy, tool) and not any(map(may_be_given, self.policy.candidates(tool)))
        ]


def _is_private(rule: Rule) -> bool:
    return rule.delta.audience not in (None, EVERYONE) and not placeholders(rule.delta.audience)
