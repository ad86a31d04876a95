"""A few first guards for a policy that has none, from its own labels and requirements."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from appalens.calls.actions import CallClass
from appalens.calls.classes import EXAMPLES
from appalens.policy.drafts.edit import literal
from appalens.policy.model.answers import NO
from appalens.policy.model.audiences import EVERYONE, Readers, describe, placeholders
from appalens.policy.model.policy import ATTEST_SCHEMA, PERSON, Policy, Rule
from appalens.policy.model.senders import runs_commands, sends_out

MOST_AUDIENCES = 2
MOST_PATTERNS = 6  # in one list, so that all the guards fit on a screen
_WIDTH = 110
_SENDS_OUT = f"@{CallClass.SENDS_OUT}"


class Suggestion(NamedTuple):
    """With the keys of a `[[guard]]`."""

    name: str
    after: Sequence[str]
    never: Sequence[str]
    also_after: Sequence[str] = ()
    unless: str | None = None
    trusting: Sequence[str] = ()

    def as_toml(self) -> str:
        lines = ["[[guard]]"]
        for key, value in self._asdict().items():
            line = f"{key} = {literal(value)}" if value else None
            if line and (len(line) <= _WIDTH or key == "name"):
                lines.append(line)
            elif line:
                lines += [f"{key} = [", *(f"  {literal(each)}," for each in value), "]"]
        return "\n".join(lines) + "\n"


def suggest(policy: Policy) -> list[Suggestion]:
    """A suggestion need not hold: one that is broken shows a way out that the policy leaves open."""
    has_person = any(each.builtin == PERSON for each in policy.authorities.values())
    return [
        each._replace(unless="person" if has_person else None)
        for each in _Suggester(policy).suggestions()
        if each.after and each.never
    ]


class _Suggester:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.tools = [tool for tool in policy.canonical_tools if not tool.startswith("mcp/appa/")]

    def suggestions(self) -> Iterator[Suggestion]:
        policy, lowest = self.policy, self.policy.trust_chain[0]
        untrusted = self._calls(lambda rule: rule.delta.trust == lowest)
        pushes = [f"{tool}(command:git push*)" for tool in self.tools if runs_commands(tool)][:1]
        acting = [*pushes, *self._calls(lambda rule: rule.requires.trust not in (None, lowest))]
        trusting = [ATTEST_SCHEMA] if ATTEST_SCHEMA in policy.sanitizers else []
        yield Suggestion(
            "untrusted content cannot act",
            untrusted[:MOST_PATTERNS],
            acting[:MOST_PATTERNS],
            trusting=trusting,
        )

        if self._labels_secrets():  # a coding agent's policy, whose lists of selectors would fill pages
            yield Suggestion("secrets do not leave", [f"@{CallClass.READS_SECRET}"], [_SENDS_OUT])
            return
        audiences = dict.fromkeys(rule.delta.audience for rule in policy.rules if _is_private(rule))
        for readers in sorted(filter(None, audiences), key=len)[:MOST_AUDIENCES]:
            name = f"data for {describe(readers)} stays with them"
            yield Suggestion(name, self._reads_for(readers), self._senders_outside(readers))
        if private := self._calls(_is_private):
            name = "untrusted content cannot send private data out"
            yield Suggestion(
                name, untrusted[:MOST_PATTERNS], [_SENDS_OUT], also_after=private[:MOST_PATTERNS]
            )

    def _labels_secrets(self) -> bool:
        """Whether a read of a credential file makes the conversation private."""
        rules = [
            self.policy.select(tool, arguments, self.policy.release)[0].rule
            for tool, arguments in EXAMPLES[CallClass.READS_SECRET]
        ]
        return any(rule and _is_private(rule) for rule in rules)

    def _calls(self, has: Callable[[Rule], bool]) -> list[str]:
        """Patterns for the calls that such rules decide. A server whose tools all qualify is one pattern."""
        whole = [tool for tool in self.tools if all(map(has, self.policy.candidates(tool)))]
        patterns = []
        for tool in self.tools:
            server = tool.rpartition("/")[0]
            siblings = [each for each in self.tools if each.startswith(f"{server}/")]
            if tool not in whole:
                rules = self.policy.candidates(tool)
                patterns += [f"{tool}{rule.selector}" for rule in rules if rule.selector and has(rule)]
            elif len(siblings) > 1 and set(siblings) <= set(whole) and not self.policy.wildcard:
                patterns.append(f"{server}/*")
            else:
                patterns.append(tool)
        return list(dict.fromkeys(patterns))

    def _reads_for(self, readers: Readers) -> list[str]:
        return self._calls(lambda rule: rule.delta.audience == readers)[:MOST_PATTERNS]

    def _senders_outside(self, readers: Readers) -> list[str]:
        """The senders, but for those of which a rule says that they may be given data for these readers."""
        audience = self.policy.directory.meet(readers)

        def may_be_given(rule: Rule) -> bool:
            need = rule.requires.contains
            return need is not None and self.policy.directory.reaches(audience, need) is not NO

        senders = [tool for tool in self.tools if sends_out(self.policy, tool) and not runs_commands(tool)]
        outside = [tool for tool in senders if not any(map(may_be_given, self.policy.candidates(tool)))]
        return outside[:MOST_PATTERNS]


def _is_private(rule: Rule) -> bool:
    return rule.delta.audience not in (None, EVERYONE) and not placeholders(rule.delta.audience)
