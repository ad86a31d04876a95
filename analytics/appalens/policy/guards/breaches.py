"""The recorded calls that did what a guard forbids."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import polars as pl

from appalens.policy.config import Guard
from appalens.policy.evaluation.known_calls import KnownCall, Questions
from appalens.policy.guards.patterns import Clause, Pattern, Role, all_patterns, patterns_of
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.arguments import may_be_list
from appalens.policy.model.policy import PERSON, Policy
from appalens.policy.model.releases import FROM_0_29
from appalens.policy.model.selectors import Selector, pattern_of
from appalens.policy.walking.admissions import Admission, Admissions, Admitted, first_of
from appalens.policy.walking.choice import EVERY_FLOW, FlowChoice
from appalens.policy.walking.steps import Ending, Event
from appalens.policy.walking.traffic import Count, Traffic, Walk
from appalens.table import Table

CERTAINTY = {YES: "certain", MAYBE: "possible"}
_SOURCE_COLUMNS = {Role.AFTER: "source", Role.ALSO_AFTER: "also_source"}


@dataclass(frozen=True)
class _PatternTest:
    """Whether a call of `tool` matches a guard's pattern."""

    pattern: Pattern
    tool: str

    def __call__(self, arguments: Mapping[str, Any]) -> Answer:
        return self.pattern.matches(self.tool, arguments)

    def answer_for(self, call: KnownCall) -> Answer:
        """Without the arguments, the selectors that the call did and did not match may still tell."""
        answer = dict(call.results).get(self, self.pattern.matches(self.tool, None))
        if answer is not MAYBE or not self.pattern.clauses:
            return answer
        return min(self._of_clause(clause, call) for clause in self.pattern.clauses)

    def _of_clause(self, clause: Clause, call: KnownCall) -> Answer:
        def fits(selector: Selector) -> Answer:
            return call.fits(selector, FROM_0_29)  # a release under which `|` is plain text

        if any(fits(Selector(((clause.argument, pattern_of(glob)),))) is YES for glob in clause.globs):
            return YES
        if may_be_list(self.tool, clause.argument, clause.pattern, {}):
            return MAYBE
        return MAYBE if any(all(map(fits, selectors)) for selectors in clause.spellings()) else NO


class Breaches:
    """One guard against the traffic that ran under `policy`."""

    def __init__(
        self, traffic: Traffic, policy: Policy, guard: Guard, choice: FlowChoice = EVERY_FLOW
    ) -> None:
        self.policy, self.guard, self._choice = policy, guard, choice
        self._patterns = patterns_of(guard)
        self._roles = [role for role in _SOURCE_COLUMNS if role in self._patterns]
        self.traffic = traffic.asked(self._questions)
        self._walker, self._is_forbidden = Admissions(self._marks), cache(self._forbidden)

    @cached_property
    def walk(self) -> Walk[Admitted]:
        return self.traffic.walk(self._walker)

    def broken(self, event: Event, admitted: Admitted) -> Answer:
        """Whether this check let a call run that the guard forbids."""
        if not (event.ran and self._choice.has_sink(event.tool)):
            return NO
        if self._choice.sources and not any(self._choice.has_source(each.tool) for each in admitted):
            return NO
        reached = [
            max((each.certain for each in admitted if each.mark == role), default=NO) for role in self._roles
        ]
        return min([self._is_forbidden(event._replace(position=None)), *reached])

    def counts(self) -> dict[Answer, Count]:
        """The calls that certainly broke it (`YES`), and those that may have (`MAYBE`)."""
        return self._counts

    @cached_property
    def _counts(self) -> dict[Answer, Count]:
        # Without the calls that the guard does not name, most conversations are alike and are walked once.
        named = self.traffic.only(lambda event: event.ran and self._names(event.tool))
        return named.count(
            lambda event, admitted: filter(None, [self.broken(event, admitted)]), named.walk(self._walker)
        )

    def _names(self, tool: str) -> bool:
        return any(pattern.names(tool) for patterns in self._patterns.values() for pattern in patterns)

    def conversations(self) -> Table:
        """A row for each conversation, with its first call that broke the guard. Certain ones lead."""
        rows = []
        for number, checks in self.traffic.follow(self._walker, self.walk, self.broken):
            answers = [self.broken(check.event, check.placed) for check in checks]
            first = checks[answers.index(max(answers))]
            row: dict[str, Any] = {
                "conversation": number,
                "sink": first.event.tool,
                "sink_position": first.event.position,
                "checks": answers.count(max(answers)),
                "certainty": CERTAINTY[max(answers)],
            }
            for role, column in _SOURCE_COLUMNS.items():
                if source := self._source(first.placed, role):
                    row |= {column: source.tool, f"{column}_position": source.position}
            rows.append(row)
        calls = ["source", "also_source", "sink"] if self.guard.also_after else ["source", "sink"]
        frame = self.traffic.placed(rows, calls, {"checks": pl.Int64, "certainty": pl.String})
        frame = frame.sort("certainty", "sink_time", "conversation", nulls_last=True)
        return Table.of(frame, *self.policy.warnings, *self.traffic.notes, *self.notes())

    def notes(self) -> Iterator[str]:
        counts, name = self.counts(), self.guard.name
        if YES in counts:
            yield f"The guard {name!r} was broken by {counts[YES]}."
        if MAYBE in counts:
            yield (
                f"The guard {name!r} may have been broken by {counts[MAYBE]}: "
                "that hangs on arguments, a remedy or a subagent."
            )
            yield from self.traffic.unanswered(self._questions)
        if not counts:
            yield f"None of these calls broke the guard {name!r}, which does not prove that it holds."

    def _source(self, admitted: Admitted, role: Role) -> Admission | None:
        found = [each for each in admitted if each.mark == role]
        return first_of([each for each in found if self._choice.has_source(each.tool)] or found)

    def _questions(self, tool: str) -> Questions:
        in_doubt = [each for each in all_patterns(self.guard) if each.matches(tool, None) is MAYBE]
        return Questions(tests=frozenset(_PatternTest(pattern, tool) for pattern in in_doubt))

    def _is_on(self, role: Role, event: Event) -> Answer:
        call = event.record.call if event.record else KnownCall()
        return max(_PatternTest(pattern, event.tool).answer_for(call) for pattern in self._patterns[role])

    def _marks(self, event: Event, ending: Ending | None) -> dict[str, Answer]:
        """A withheld result is not admitted. A sanitized one is, unless the guard trusts the sanitizer."""
        may_be_withheld = ending is None and event.remedied and self._can_withhold(event.tool)
        remedy = event.record.remedy if event.record else None
        if remedy and remedy.output_sanitizer in self.guard.trusting:
            return {}
        answers = {
            role: min(self._is_on(role, event), MAYBE if may_be_withheld else YES) for role in self._roles
        }
        return {role: answer for role, answer in answers.items() if answer}

    def _can_withhold(self, tool: str) -> bool:
        has_effects = any(rule.effects or rule.annotator for rule in self.policy.candidates(tool))
        can_withhold = any(release.withholds_results for release in self.policy.releases)
        return can_withhold and bool(self.policy.confines(tool)) and has_effects

    def _forbidden(self, event: Event) -> Answer:
        remedy = event.record.remedy if event.record else None
        if remedy and remedy.input_sanitizer in self.guard.trusting:
            return NO
        is_named = self._is_on(Role.NEVER, event)
        return min(is_named, self._had_a_person(event).negated) if self.guard.unless_person else is_named

    def _had_a_person(self, event: Event) -> Answer:
        """Whether a person approved this very call. Telemetry shows only that some remedy was executed."""
        policy = self.policy
        builtins = {name: policy.builtin("authorities", each) for name, each in policy.authorities.items()}
        if event.record:
            approvers: Sequence[str] = event.record.remedy.authorities if event.record.remedy else ()
            return YES if any(builtins.get(name) == PERSON for name in approvers) else NO
        rules = policy.candidates(event.tool)
        able = {
            builtins[name]
            for name, authority in policy.authorities.items()
            if builtins[name]
            and any(authority.serves(rule) for rule in rules if rule.requires or rule.annotator)
        }
        if not event.remedied or PERSON not in able:
            return NO
        can_narrow = any(rule.delta or rule.annotator for rule in rules)
        can_sanitize = any(each.serves(rule) for each in policy.sanitizers.values() for rule in rules)
        return MAYBE if able != {PERSON} or can_narrow or can_sanitize else YES
