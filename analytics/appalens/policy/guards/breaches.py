"""The recorded calls that did what a guard forbids."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import polars as pl

from appalens.notes import Note
from appalens.policy.calls import Call, CallEnded
from appalens.policy.config import Guard
from appalens.policy.evaluation.known_calls import KnownCall, Questions
from appalens.policy.guards.patterns import Clause, Pattern, Role, all_patterns, patterns_of
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.policy import PERSON, Policy
from appalens.policy.model.releases import FROM_0_29
from appalens.policy.model.selectors import Selector, pattern_of
from appalens.policy.model.senders import runs_commands
from appalens.policy.walking.admissions import Admission, Admissions, Admitted, first_of
from appalens.policy.walking.choice import EVERY_FLOW, FlowChoice
from appalens.policy.walking.single_calls import locate, with_positions
from appalens.policy.walking.traffic import Count, Traffic
from appalens.policy.wording import certainty
from appalens.table import Table

_SOURCE_COLUMNS = {Role.AFTER: "source", Role.ALSO_AFTER: "also_source"}


@dataclass(frozen=True)
class _PatternTest:
    """Whether a call of `tool` matches a guard's pattern."""

    pattern: Pattern
    tool: str

    def __call__(self, arguments: Mapping[str, Any]) -> Answer:
        return self.pattern.matches(self.tool, arguments)

    def answer_for(self, known: KnownCall) -> Answer:
        """Without the arguments, the selectors that the call did and did not match may still tell."""
        answer = dict(known.results).get(self, self.pattern.matches(self.tool, None))
        if answer is not MAYBE or not self.pattern.clauses:
            return answer
        return min(self._of_clause(clause, known) for clause in self.pattern.clauses)

    def _of_clause(self, clause: Clause, known: KnownCall) -> Answer:
        def fits(selector: Selector) -> Answer:
            return known.fits(selector, FROM_0_29)  # a release under which `|` is plain text

        if any(fits(Selector(((clause.argument, pattern_of(glob)),))) is YES for glob in clause.globs):
            return YES
        if clause.may_not_be_text(self.tool, {}):
            return MAYBE
        return MAYBE if any(all(map(fits, selectors)) for selectors in clause.spellings()) else NO


class Breaches:
    """One guard against the recorded calls. `policy` is the one that they ran under, if it is known."""

    def __init__(
        self, traffic: Traffic, policy: Policy | None, guard: Guard, choice: FlowChoice = EVERY_FLOW
    ) -> None:
        self.policy, self.guard, self.choice = policy, guard, choice
        self._patterns = patterns_of(guard)
        self._roles = [role for role in _SOURCE_COLUMNS if role in self._patterns]
        self.traffic = traffic.asked(self._questions)
        self.walker = Admissions(self._marks, self._sanitized_answers_count())
        self._is_forbidden = cache(self._forbidden)

    def is_about(self, call: Call) -> bool:
        """Whether the call ran, and may be on one of the guard's lists."""
        return call.ran and any(self._is_on(role, call) for role in self._patterns)

    def broken(self, call: Call, admitted: Admitted) -> Answer:
        """Whether this call ran although the guard forbids it."""
        if not (call.ran and self.choice.has_sink(call.tool)):
            return NO
        if self.choice.sources and not any(self.choice.has_source(each.tool) for each in admitted):
            return NO
        reached = [
            max((each.certain for each in admitted if each.mark == role), default=NO) for role in self._roles
        ]
        return min([self._is_forbidden(call._replace(position=None)), *reached])

    @cached_property
    def counts(self) -> dict[Answer, Count]:
        """The calls that certainly broke it (`YES`), and those that may have (`MAYBE`)."""
        # Without the calls that the guard does not name, most conversations are alike and are walked once.
        named = self.traffic.only(self.is_about)
        return named.count(
            lambda call, admitted: filter(None, [self.broken(call, admitted)]), named.walk(self.walker)
        )

    def conversations(self) -> Table:
        """A row for each conversation, with its first call that broke the guard. Certain ones lead."""
        rows = []
        walk = self.traffic.walk(self.walker)
        for number, calls in with_positions(self.traffic, self.walker, walk, self.broken):
            answers = [self.broken(call, admitted) for call, _, admitted in calls]
            first, _, admitted = calls[answers.index(max(answers))]
            row: dict[str, Any] = {
                "conversation": number,
                "sink": first.tool,
                "sink_position": first.position,
                "checks": answers.count(max(answers)),
                "certainty": certainty(max(answers)),
            }
            for role, column in _SOURCE_COLUMNS.items():
                if source := self._source(admitted, role):
                    row |= {column: source.tool, f"{column}_position": source.position}
            rows.append(row)
        names = ["source", "also_source", "sink"] if self.guard.also_after else ["source", "sink"]
        frame = locate(self.traffic, rows, names, {"checks": pl.Int64, "certainty": pl.String})
        return Table.of(frame.sort("certainty", "sink_time", "conversation", nulls_last=True), *self.notes())

    def notes(self) -> Iterator[str]:
        yield from self.policy.warnings if self.policy else self.unmatched_patterns()
        yield from self.traffic.notes
        name = self.guard.name
        if YES in self.counts:
            yield f"The guard {name!r} was broken by {self.counts[YES]}."
        if MAYBE in self.counts:
            yield f"The guard {name!r} may have been broken by {self.counts[MAYBE]}: {self.doubt}."
            yield from self.traffic.unanswered(self._questions)
        if not self.counts:
            yield f"None of these calls broke the guard {name!r}, which does not prove that it holds."

    @property
    def doubt(self) -> str:
        """Why a breach is only possible."""
        if any(call.decision for call in self.traffic.calls):
            return "that hangs on arguments, a remedy or a subagent"
        if self.guard.unless_person:
            return "nothing records whether a person approved them"
        return "that hangs on what a call did, or on a result that is not recorded"

    def unmatched_patterns(self) -> Iterator[Note]:
        """With no policy, the recorded tools are all that can show a misspelt pattern."""
        for pattern in all_patterns(self.guard):
            if self.traffic.tools and not any(map(pattern.names, self.traffic.tools)):
                yield Note.warning(
                    f"In the guard {self.guard.name!r}, {pattern.text} matches no tool that was called. "
                    "Check its spelling."
                )

    def _source(self, admitted: Admitted, role: Role) -> Admission | None:
        found = [each for each in admitted if each.mark == role]
        return first_of([each for each in found if self.choice.has_source(each.tool)] or found)

    def _questions(self, tool: str) -> Questions:
        in_doubt = [each for each in all_patterns(self.guard) if each.matches(tool, None) is MAYBE]
        return Questions(tests=frozenset(_PatternTest(pattern, tool) for pattern in in_doubt))

    def _is_on(self, role: Role, call: Call) -> Answer:
        known = call.known or KnownCall()
        return max(_PatternTest(pattern, call.tool).answer_for(known) for pattern in self._patterns[role])

    def _marks(self, call: Call, end: CallEnded | None) -> dict[str, Answer]:
        """A withheld result is not admitted. A sanitized one is, unless the guard trusts the sanitizer."""
        remedy = call.record.remedy if call.record else None
        if remedy and remedy.output_sanitizer in self.guard.trusting:
            return {}
        admitted = YES if end else self._was_admitted(call)
        answers = {role: min(self._is_on(role, call), admitted) for role in self._roles}
        return {role: answer for role, answer in answers.items() if answer}

    def _sanitized_answers_count(self) -> Answer:
        """The records say that a subagent's answer was sanitized. Only the policy says by what."""
        if not self.guard.trusting:
            return YES
        if self.policy is None:
            return MAYBE
        able = {name for name, each in self.policy.sanitizers.items() if each.serves_subagents}
        if able.isdisjoint(self.guard.trusting):
            return YES
        return NO if able.issubset(self.guard.trusting) else MAYBE

    def _was_admitted(self, call: Call) -> Answer:
        """For a call whose end is not recorded."""
        if call.succeeded is NO and runs_commands(call.tool):
            return MAYBE  # the agent sees what a failing command line printed
        return MAYBE if call.remedied and self._can_withhold(call.tool) else call.succeeded

    def _can_withhold(self, tool: str) -> bool:
        if self.policy is None:
            return True
        has_effects = any(rule.effects or rule.annotator for rule in self.policy.candidates(tool))
        can_withhold = any(release.withholds_results for release in self.policy.releases)
        return can_withhold and bool(self.policy.confines(tool)) and has_effects

    def _forbidden(self, call: Call) -> Answer:
        remedy = call.record.remedy if call.record else None
        if remedy and remedy.input_sanitizer in self.guard.trusting:
            return NO
        ran = MAYBE if call.succeeded is MAYBE else YES  # with no result, it may never have started
        is_excused = self._had_a_person(call) if self.guard.unless_person else NO
        return min(self._is_on(Role.NEVER, call), ran, is_excused.negated)

    def _had_a_person(self, call: Call) -> Answer:
        """Whether a person approved this very call. Telemetry shows only that some remedy was executed."""
        if call.decision is None:
            return MAYBE  # a transcript does not tell a person's approval from an automatic one
        if not call.remedied:
            return NO
        policy = self.policy
        if policy is None:
            return MAYBE
        builtins = {name: each.builtin for name, each in policy.authorities.items()}
        if call.record:
            approvers: Sequence[str] = call.record.remedy.authorities if call.record.remedy else ()
            return YES if any(builtins.get(name) == PERSON for name in approvers) else NO
        rules = policy.candidates(call.tool)
        able = {
            builtins[name]
            for name, authority in policy.authorities.items()
            if builtins[name]
            and any(authority.serves(rule) for rule in rules if rule.requires or rule.annotator)
        }
        if PERSON not in able:
            return NO
        can_narrow = any(rule.delta or rule.annotator for rule in rules)
        can_sanitize = any(each.serves(rule) for each in policy.sanitizers.values() for rule in rules)
        return MAYBE if able != {PERSON} or can_narrow or can_sanitize else YES
