"""The evaluator: APPA's check of one call, with "maybe" wherever the policy's text cannot tell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from appalens.policy.evaluation.decisions import Branch, CallDecision, Gap, Passage, Way
from appalens.policy.evaluation.remedies import Remedies
from appalens.policy.evaluation.states import Arguments, Lattice, State
from appalens.policy.model import schemas
from appalens.policy.model.answers import MAYBE, YES, Answer, agreed
from appalens.policy.model.audiences import EVERYONE, filled, placeholders
from appalens.policy.model.policy import AnnotatorBounds, Names, Policy, Rule
from appalens.policy.model.releases import Release

DOUBTS = {
    "selector": "the call's arguments, which choose between rules",
    "annotator": "an annotator's answer",
    "placeholder": "the audience that an argument names",
    "membership": "who belongs to an audience, or who the session's user is",
    "generation": "the version of OpenAPPA",
    "host": "the runtime's host",
    "parameters": "a parameter schema that APPA does not load",
    "remedy": "which remedies APPA offers here",
}
SELECTOR_MISS = "they match none of the tool's selectors"


class Evaluator:
    """Checks calls against one policy. Tools are canonical ids; checks without arguments are cached."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.lattice = Lattice(policy)
        self.start = self.lattice.of(policy.starting_label)
        self._check_unknown = cache(self._check)
        self._result_unknown = cache(self.lattice.result)
        self.unmet = cache(self._unmet)

    def check(self, state: State, tool: str, arguments: Arguments = None) -> CallDecision:
        if arguments is None:
            return self._check_unknown(state, tool, None)
        return self._check(state, tool, arguments)

    def probe(self, state: State, rule: Rule) -> CallDecision:
        """The check of a call that `rule` decides, whether or not the policy has that rule."""
        branches = [self.branch(state, rule.tool, None, rule, each) for each in self.policy.releases]
        return self._decision(state, branches, "selector")

    def result(self, tool: str) -> State:
        """What one successful call of `tool` adds to a conversation, by itself."""
        return self.check(self.lattice.top, tool).after

    def _unmet(self, kind: str, need: Names, state: State) -> Answer:
        """Whether `state` fails one requirement."""
        labels, directory = (state.best, state.worst), self.policy.directory
        if kind == "trust_floor":
            return agreed(label.trust < self.policy.rank(min(need)) for label in labels)
        if kind == "includes":
            in_doubt = state.best.audience != state.worst.audience
            if in_doubt and any(directory.narrowing_may_answer(need, each) for each in state.best.audience):
                return MAYBE
            return agreed(directory.reaches(label.audience, need) for label in labels).negated
        if kind == "cap":
            return agreed(directory.confined(label.audience, need) for label in labels).negated
        if kind == "attention":
            return YES
        happened = Answer.of(certain=need <= state.effects, possible=need <= state.possible_effects)
        return happened if kind == "no_prior" else happened.negated

    def _check(self, state: State, tool: str, arguments: Arguments) -> CallDecision:
        branches, chooser = [], "selector"
        for release in self.policy.releases:
            for rule, named in self.policy.select(tool, arguments, release):
                if named is not YES:
                    chooser = "host"
                branches.append(self.branch(state, tool, arguments, rule, release))
        return self._decision(state, branches, chooser)

    def _decision(self, state: State, branches: list[Branch], chooser: str) -> CallDecision:
        doubts = set[str]().union(*(branch.doubts for branch in branches))
        outcomes, afters = [], []
        for release in self.policy.releases:
            own = [branch for branch in branches if branch.release == release]
            outcomes.append(set(map(_outcome, own)))
            if ran := [branch.after for branch in own if not branch.refused]:
                afters.append(self.lattice.join(*ran, doubt=chooser))
        if any(len(found) > 1 for found in outcomes):
            doubts.add(chooser)
        if any(found != outcomes[0] for found in outcomes):
            doubts.add("generation")
        after = self.lattice.join(*afters, doubt="generation") if afters else state
        return CallDecision(tuple(branches), after, tuple(sorted(doubts)))

    def branch(
        self, state: State, tool: str, arguments: Arguments, rule: Rule | None, release: Release
    ) -> Branch:
        """The check of a call, supposing that `rule` decides it and that `release` reads the policy."""
        if rule is None:
            has_rules = self.policy.declares(tool) is YES
            return Branch(release, None, state, invalid=SELECTOR_MISS if has_rules else None)
        try:
            _check_schema(rule, arguments)
            result = self._result_unknown(rule) if arguments is None else self.lattice.result(rule, arguments)
            contains = rule.requires.contains and filled(rule.requires.contains, arguments)
        except ValueError as error:
            return Branch(release, rule, state, invalid=str(error))
        after = self.lattice.meet(state, result)
        sent = result if release.tests_own_delta else self.lattice.of(rule.forwards)
        tested = self.lattice.meet(state, sent.label_only())
        gaps = tuple(self._gaps(rule, contains, tested, release))
        branch = Branch(release, rule, after, gaps, self.lattice.narrows(state, result))
        if gaps or branch.narrows:
            remedies = Remedies(self.lattice, tool, rule, state, result, branch)
            branch = replace(branch, offers=tuple(remedies.offers()), ways=tuple(remedies.ways()))
        else:
            branch = replace(branch, ways=(Way(YES, Passage.RUNS, after),))
        doubts = set(self._doubts(branch, tested, state.doubts | result.doubts, result))
        if arguments is not None and rule.parameters is not None and rule.schema is None:
            doubts.add("parameters")
        return replace(branch, doubts=frozenset(doubts))

    def _gaps(self, rule: Rule, contains: Names | None, tested: State, release: Release) -> Iterator[Gap]:
        requires = rule.requires
        needs = [
            *_each("trust_floor", [requires.trust] if requires.trust else []),
            ("includes", contains),
            ("cap", requires.within if release.enforces_within else None),
            *_each("prior", requires.prior),
            *_each("no_prior", requires.no_prior),
            *_each("attention", requires.attention),
        ]
        for kind, need in needs:
            if need and (answer := self.unmet(kind, need, tested)):
                lists = tested.best.audience | tested.worst.audience if kind == "includes" else ()
                unanswerable = any(self.policy.directory.unanswerable(need, each) for each in lists)
                yield Gap(kind, need, rule, answer is YES, unanswerable=unanswerable)
        if rule.annotator and self.policy.asks_annotator(rule):
            for kind, need in self._most_asked(self.policy.bounds[rule.annotator], release):
                if self.unmet(kind, need, tested):
                    yield Gap(kind, need, rule, certain=False, annotated=True)

    def _most_asked(self, bounds: AnnotatorBounds, release: Release) -> Iterator[tuple[str, Names]]:
        """The hardest requirements that an annotator may answer with."""
        if bounds.ranks:
            yield from _each("trust_floor", [max(bounds.ranks, key=self.policy.rank)])
        yield "includes", EVERYONE
        if release.enforces_within:
            yield from _each("cap", ["self"] if bounds.audiences is None else bounds.audiences)
        yield from _each("prior", bounds.effects)
        yield from _each("no_prior", bounds.effects)
        yield from _each("attention", bounds.marks)

    def _doubts(self, branch: Branch, tested: State, inherited: Names, result: State) -> Iterator[str]:
        """What the uncertain parts of a branch hang on."""
        for gap in branch.gaps:
            if gap.annotated:
                yield "annotator"
            elif not gap.certain:
                yield from inherited
                at_worst = self.unmet(gap.kind, gap.need, tested._replace(best=tested.worst))
                has_own_doubt = at_worst is MAYBE or not inherited
                if has_own_doubt and gap.kind in ("includes", "cap"):
                    lists = (gap.need, *tested.worst.audience)
                    yield "placeholder" if any(map(placeholders, lists)) else "membership"
        if branch.narrows is MAYBE:
            yield from inherited
            if any(map(placeholders, result.worst.audience)):
                yield "placeholder"
        settled = branch.narrows is not MAYBE and all(gap.certain for gap in branch.gaps)
        if settled and not all(offer.certain for offer in branch.offers):
            yield "remedy"


def _each(kind: str, names: Names | list[str]) -> list[tuple[str, Names]]:
    return [(kind, frozenset({name})) for name in sorted(names)]


def _outcome(branch: Branch) -> tuple[Any, ...]:
    """What can be observed of a branch."""
    gaps = frozenset((gap.kind, gap.need, gap.certain) for gap in branch.gaps)
    offers = frozenset((offer.kind, offer.names, offer.certain) for offer in branch.offers)
    return branch.refused, gaps, branch.narrows, offers


def accepts_arguments(rule: Rule, arguments: Arguments) -> bool:
    """Whether they fit the rule's schema, and name an audience wherever it takes one from them."""
    try:
        _check_schema(rule, arguments)
        for readers in filter(None, (rule.requires.contains, rule.delta.audience)):
            filled(readers, arguments)
    except ValueError:
        return False
    return True


def _check_schema(rule: Rule, arguments: Arguments) -> None:
    if arguments is not None and rule.schema and (found := schemas.violation(rule.schema, dict(arguments))):
        raise ValueError(found)
