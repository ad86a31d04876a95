"""What is known of one call beyond its tool's name, in a form that holds no argument."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from appalens.ingest.records.check_values import Annotation, stand_in
from appalens.policy.model import schemas
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.audiences import Readers, filled, placeholders
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.releases import FROM_0_29, FROM_0_44, Release
from appalens.policy.model.selectors import Selector, perhaps_matching

# Any other question about a call's arguments. Equal questions must compare equal.
Test = Callable[[Mapping[str, Any]], Answer]


@dataclass(frozen=True)
class FitsSchema:
    """The test of a rule's `parameters`."""

    schema: str  # as JSON, so that equal schemas are one test

    @classmethod
    def of(cls, rule: Rule) -> FitsSchema:
        return cls(json.dumps(rule.parameters, default=str))

    def __call__(self, arguments: Mapping[str, Any]) -> Answer:
        schema = json.loads(self.schema)
        if any(schemas.faults(schema)):
            return MAYBE
        return NO if schemas.violation(schema, dict(arguments)) else YES


class Questions(NamedTuple):
    """What a policy or a guard asks of the arguments of one tool."""

    selectors: frozenset[Selector] = frozenset()
    templates: frozenset[Readers] = frozenset()  # the lists of readers that have a placeholder
    tests: frozenset[Test] = frozenset()

    @classmethod
    def of(cls, policy: Policy, tool: str) -> Questions:
        return cls.of_all([policy], tool)

    @classmethod
    def of_all(cls, policies: Iterable[Policy], tool: str, *, with_schemas: bool = False) -> Questions:
        rules = [rule for policy in policies for rule in policy.candidates(tool)]
        lists = [readers for rule in rules for readers in (rule.delta.audience, rule.requires.contains)]
        return cls(
            frozenset(rule.selector for rule in rules if rule.selector),
            frozenset(readers for readers in lists if readers and placeholders(readers)),
            frozenset(FitsSchema.of(rule) for rule in rules if with_schemas and rule.parameters),
        )

    @property
    def are_none(self) -> bool:
        return not any(self)


# One release for each way of reading a `|`.
_DIALECTS = (FROM_0_29, FROM_0_44)


class Match(NamedTuple):
    reads_alternatives: bool  # the selector fits under releases that have this trait, or that lack it
    selector: Selector


class Filling(NamedTuple):
    template: Readers
    readers: Readers | None  # as stand-ins; None if the argument cannot fill the template


class KnownCall(NamedTuple):
    tried: frozenset[Selector] = frozenset()  # the selectors that were held against the arguments
    matches: frozenset[Match] = frozenset()  # those of them that fit
    fillings: frozenset[Filling] = frozenset()
    answer: Annotation | None = None
    trust_chain: tuple[str, ...] = ()  # in which the answer's ranks are positions; empty if unknown
    results: frozenset[tuple[Test, Answer]] = frozenset()

    def learning(self, arguments: Mapping[str, Any], questions: Questions) -> KnownCall:
        """This call, with the answers that its arguments give to the questions."""
        matches = set(self.matches)
        for selector in perhaps_matching(questions.selectors, arguments) - self.tried:
            matches.update(_matches(selector, arguments))
        fillings = {Filling(template, _filled(template, arguments)) for template in questions.templates}
        return self._replace(
            tried=self.tried | questions.selectors if self.tried else questions.selectors,
            matches=frozenset(matches),
            fillings=self.fillings | fillings,
            results=self.results | {(test, test(arguments)) for test in questions.tests},
        )

    def answers(self, questions: Questions) -> bool:
        """Whether the arguments have nothing to add."""
        if not questions.templates <= {filling.template for filling in self.fillings}:
            return False
        if not questions.tests <= {test for test, _ in self.results}:
            return False
        new = questions.selectors - self.tried
        return all(self.fits(selector, each) is not MAYBE for selector in new for each in _DIALECTS)

    def fits(self, selector: Selector, release: Release) -> Answer:
        """Whether the call matches a selector. One that was not tried may follow from those that were."""
        dialect = release.reads_alternatives
        if not selector or Match(dialect, selector) in self.matches:
            return YES
        if selector in self.tried:
            return NO
        matched = {match.selector for match in self.matches if match.reads_alternatives == dialect}
        if selector.covers(*matched, release=release):
            return YES
        if not all(selector.overlaps(each, release) for each in matched):
            return NO
        if any(each.covers(selector, release=release) for each in self.tried - matched):
            return NO
        return MAYBE

    def fill(self, template: Readers) -> Readers | None:
        """The readers that the call gave for a template, if known. Raises `ValueError` if it gave none."""
        for filling in self.fillings:
            if filling.template == template:
                if filling.readers is None:
                    raise ValueError("an argument that must name an audience does not")
                return filling.readers
        return None


def _matches(selector: Selector, arguments: Mapping[str, Any]) -> list[Match]:
    if any("|" in pattern for _, pattern in selector.clauses):
        fitting = [each for each in _DIALECTS if selector.matches(arguments, each)]
    else:
        fitting = list(_DIALECTS) if selector.matches(arguments, FROM_0_44) else []
    return [Match(each.reads_alternatives, selector) for each in fitting]


def _filled(template: Readers, arguments: Mapping[str, Any]) -> Readers | None:
    try:
        return frozenset(map(stand_in, filled(template, arguments)))
    except ValueError:
        return None
