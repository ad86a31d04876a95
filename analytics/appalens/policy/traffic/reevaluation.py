"""One recorded check under the policy that ran and under a candidate.

The record settles much of what the evaluator cannot: a call that passed an annotator passes it again if
the candidate leaves that rule alone and the label is no lower. So a walk keeps both policies' states, and
the ways in which they may have drifted apart.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from appalens.policy.evaluation.decisions import GAPS, Branch
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.states import Lattice, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.policy import Names, Policy, Rule
from appalens.policy.traffic.history import effects_of, label_in_doubt, labels, may_soften
from appalens.policy.traffic.recorded import Event

FIDELITIES = ("reproduced", "consistent", "not_replayable", "contradicted")
OPENING = ("now_allowed", "now_narrows", "maybe_allowed")
_CLOSING = ("now_blocked", "maybe_blocked")
_REMEDIES = ("authority", "sanitizer")

# For each gap: its key in `Requires`, the drift that can raise it, and the drift that can clear it.
_GAPS = {
    "trust_floor": ("trust", "less trusted", "more trusted"),
    "includes": ("contains", "narrower", "wider"),
    "cap": ("within", "wider", "narrower"),
    "prior": ("prior", "fewer effects", "more effects"),
    "no_prior": ("no_prior", "more effects", "fewer effects"),
    "attention": ("attention", None, None),
}
_LOWER, _HIGHER = frozenset({"less trusted", "narrower"}), frozenset({"more trusted", "wider"})
_ANY_DRIFT = _LOWER | _HIGHER | {"fewer effects", "more effects"}


class Both(NamedTuple):
    """The state under each policy, or what one call adds to it."""

    old: State
    new: State
    drift: Names = frozenset()  # how the true new state may differ from the true old one
    fresh: Names = frozenset()  # labelled tools that the old policy refused and that now run


class Verdict(NamedTuple):
    fidelity: str
    change: str
    remediable: bool  # still blocked, but with a way through that it did not have
    runs: Answer  # under the candidate
    after: Names  # `fresh` before the check
    adds: Both


class Replay:
    """A walker that compares a candidate policy with the record."""

    def __init__(self, old: Evaluator, new: Evaluator) -> None:
        self.old, self.new = old, new
        shared = set(old.policy.generations) & set(new.policy.generations)
        self._generations = shared or None
        self._comparable = comparable(old.policy, new.policy)
        self._nothing = Both(old.lattice.top, new.lattice.top)
        self._pairs, self._results = cache(self._pair_up), cache(_result)
        self.start = Both(old.start, new.start, self._drift(old.start, new.start))

    def step(self, state: Both, event: Event) -> tuple[Both, Verdict]:
        verdict = self._judge(state, event)
        return self._added(state, verdict.adds), verdict

    def hear(self, state: Both, event: Event, result: Verdict, from_subagent: bool) -> Both:
        old, new, drift, fresh = result.adds
        if from_subagent:
            adds = Both(
                label_in_doubt(self.old.lattice, old), label_in_doubt(self.new.lattice, new), drift, fresh
            )
        else:
            adds = Both(
                effects_of(self.old.lattice, old), effects_of(self.new.lattice, new), drift - _LOWER - _HIGHER
            )
        return self._added(state, adds)

    def _added(self, state: Both, adds: Both) -> Both:
        if adds == self._nothing:
            return state
        old, new = self.old.lattice.meet(state.old, adds.old), self.new.lattice.meet(state.new, adds.new)
        return Both(old, new, (state.drift | adds.drift) & self._drift(old, new), state.fresh | adds.fresh)

    def _judge(self, state: Both, event: Event) -> Verdict:
        decided = event.was in ("allowed", "blocked", "narrowing") and event.gaps.issubset(GAPS)
        if not (decided or event.undeclared):  # an outage, a spawn, a gap from a newer runtime, or no span
            untouched = not state.drift and same_rules(self.old.policy, self.new.policy, event.tool)
            change = "unchanged" if untouched or event.was in ("error", "unexplained", "spawn") else "unknown"
            return Verdict("not_replayable", change, False, NO, frozenset(), self._nothing)

        olds, news = (
            self.old.check(state.old, event.tool).branches,
            self.new.check(state.new, event.tool).branches,
        )
        fits = [_fits(branch, event) for branch in olds]
        every = [(a, olds[a], news[b]) for a, b in self._pairs(event.tool)]
        # A release that skipped its narrowing is contradicted, yet shows which rule decided.
        pairs = [(old, new) for a, old, new in every if fits[a] or (event.ran and old.passes)]
        if pairs:
            changes = [self._change(old, new, event, state.drift) for old, new in pairs]
        else:
            pairs = [(old, new) for _, old, new in every]
            same = all(_outcome(old) == _outcome(new) or _fits(new, event) is YES for old, new in pairs)
            changes = ["unchanged" if same else "unknown"] * len(pairs)
        runs = [_runs(event, change) for change in changes]
        adds = self._adds(event, pairs, runs)
        remediable = event.refused and any(
            new.blocked and _ways(self.new.policy, new) - _ways(self.old.policy, old) for old, new in pairs
        )
        if any(fits):
            fidelity = "reproduced" if min(fits) is YES else "consistent"
        else:
            fidelity = "not_replayable" if event.moved else "contradicted"
        return Verdict(fidelity, _merged(event, set(changes)), remediable, agreed(runs), state.fresh, adds)

    def _pair_up(self, tool: str) -> list[tuple[int, int]]:
        """The branches of the two policies that can decide one and the same call."""
        olds, news = (each.check(each.start, tool).branches for each in (self.old, self.new))

        def missed(branches: tuple[Branch, ...], at: int, other: Branch) -> bool:
            """Whether reaching this branch shows that the call does not match the other's selector."""
            generation = branches[at].generation
            earlier = (each.rule for each in branches[:at] if each.generation == generation)
            return other.rule is not None and any(
                rule and rule.selector and rule.selector.covers(other.rule.selector, generation=generation)
                for rule in earlier
            )

        same = same_rules(self.old.policy, self.new.policy, tool) and len(olds) == len(news)
        every = [
            (a, b)
            for a, old in enumerate(olds)
            for b, new in enumerate(news)
            if (self._generations is None or old.generation == new.generation) and (a == b or not same)
        ]
        return [
            (a, b)
            for a, b in every
            if _overlap(olds[a], news[b]) and not missed(olds, a, news[b]) and not missed(news, b, olds[a])
        ] or every

    def _change(self, old: Branch, new: Branch, event: Event, drift: Names) -> str:
        if new.refused:
            return "unchanged" if event.undeclared else "still_blocked" if event.refused else "now_blocked"
        gaps = {kind: self._raises(old, new, kind, event, drift) for kind in GAPS}
        blocked, narrows = max(gaps.values()), self._narrows(old, new, event, drift)
        if event.refused:
            if blocked is YES:
                same = MAYBE not in gaps.values() and event.gaps == set(filter(gaps.get, GAPS))
                return "unchanged" if same else "still_blocked"
            return (
                "maybe_allowed"
                if blocked or narrows is MAYBE
                else "now_narrows"
                if narrows
                else "now_allowed"
            )
        if blocked is YES:
            return "now_blocked"
        if blocked:
            return "maybe_blocked" if event.ran or narrows is YES else "unknown"
        if event.ran:
            return ("unchanged", "unknown", "now_narrows")[narrows]
        return ("now_allowed", "maybe_allowed", "unchanged")[narrows]

    def _raises(self, old: Branch, new: Branch, kind: str, event: Event, drift: Names) -> Answer:
        if not (answer := new.raises(kind)):
            return NO
        key, raising, clearing = _GAPS[kind]
        if event.remedied and old.raises(kind):
            offered, still_offered = old.offered(*_REMEDIES), new.offered(*_REMEDIES)
            if still_offered < offered:
                return min(answer, still_offered.negated)
            if old.raises(kind) is YES:
                return NO
            if offered:
                answer = MAYBE
        if answer is MAYBE and self._alike(old, new, lambda branch, rule: _requirement(branch, rule, key)):
            recorded = kind in event.gaps
            if (clearing if recorded else raising) not in drift:
                return YES if recorded else NO
        return answer

    def _narrows(self, old: Branch, new: Branch, event: Event, drift: Names) -> Answer:
        """Whether the candidate asks to accept a narrowing; of a call that ran, a new one."""
        alike = self._alike(old, new, _delta)
        if not event.ran:
            held = event.was == "narrowing" and alike and not drift & _LOWER
            return YES if held else new.narrows
        if old.narrows is YES or (alike and not drift & _HIGHER):
            return NO
        return min(new.narrows, MAYBE) if event.remedied and old.narrows else new.narrows

    def _adds(self, event: Event, pairs: list[tuple[Branch, Branch]], runs: list[Answer]) -> Both:
        olds, news, drift = [], [], set[str]()
        for (old, new), now in zip(pairs, runs, strict=True):
            olds.append(self._results(self.old, old.rule, event, YES if event.ran else NO))
            news.append(self._results(self.new, new.rule, event, now))
            if not (
                event.ran and now is YES and self._alike(old, new, _delta) and olds[-1][:4] == news[-1][:4]
            ):
                drift |= self._drift(olds[-1], news[-1])
        fresh = event.refused and any(runs) and labels(self.old, event.tool)
        return Both(
            self.old.lattice.join(*olds, doubt="selector"),
            self.new.lattice.join(*news, doubt="selector"),
            frozenset(drift),
            frozenset([event.tool] if fresh else ()),
        )

    def _alike(self, old: Branch, new: Branch, part: Callable[[Branch, Rule], object]) -> bool:
        """Whether both rules have the same annotator, and the same `part`."""
        return bool(
            self._comparable
            and old.rule
            and new.rule
            and part(old, old.rule) == part(new, new.rule)
            and _annotation(self.old.policy, old.rule) == _annotation(self.new.policy, new.rule)
        )

    def _drift(self, old: State, new: State) -> Names:
        return frozenset(_drift(self.old.lattice, old, new)) if self._comparable else _ANY_DRIFT


def _overlap(old: Branch, new: Branch) -> bool:
    """Whether one call can match the selectors of both."""
    return not (old.rule and new.rule) or any(
        old.rule.selector.overlaps(new.rule.selector, each.generation) for each in (old, new)
    )


def _drift(lattice: Lattice, old: State, new: State) -> Iterator[str]:
    meet = lattice.directory.meet
    for a, b, words in (
        (old, new, ("more trusted", "wider", "more effects")),
        (new, old, ("less trusted", "narrower", "fewer effects")),
    ):
        if b.best.trust > a.worst.trust:
            yield words[0]
        if meet(*b.best.audience, *a.worst.audience) != b.best.audience:
            yield words[1]
        if b.possible_effects - a.effects:
            yield words[2]


def _fits(branch: Branch, event: Event) -> Answer:
    """Whether this branch gives the recorded decision."""
    if event.undeclared or branch.refused:
        return agreed([event.undeclared and branch.refused])
    if event.ran and event.remedied:
        return max(min(branch.passes, branch.narrows.negated), MAYBE)
    gaps = min(branch.raises(kind) if kind in event.gaps else branch.raises(kind).negated for kind in GAPS)
    if event.was == "blocked":
        return gaps
    return min(gaps, branch.narrows.negated if event.ran else branch.narrows)


def _runs(event: Event, change: str) -> Answer:
    """A call that ran runs again unless it is blocked; any other only if it is allowed outright."""
    if event.ran:
        return NO if change == "now_blocked" else MAYBE if change == "maybe_blocked" else YES
    return YES if change == "now_allowed" else MAYBE if change in ("maybe_allowed", "unknown") else NO


def _result(evaluator: Evaluator, rule: Rule | None, event: Event, runs: Answer) -> State:
    lattice = evaluator.lattice
    if not runs or rule is None:
        return lattice.top
    result = lattice.result(rule)
    if event.remedied and may_soften(evaluator, event.tool):
        result = label_in_doubt(lattice, result)
    return result if runs is YES else lattice.join(result, lattice.top, doubt="selector")


def _merged(event: Event, changes: set[str]) -> str:
    """The change, when any one of `changes` may be the true one."""
    if len(changes) == 1:
        return changes.pop()
    closes = changes.intersection(_CLOSING) or (not event.ran and "unknown" in changes)
    opens = not event.ran and changes & {*OPENING, "unknown"}
    if closes or opens:
        return "unknown" if closes and opens else "maybe_blocked" if closes else "maybe_allowed"
    return "still_blocked" if "still_blocked" in changes else "unknown"


def _ways(policy: Policy, branch: Branch) -> set[tuple[str, str | None]]:
    """Who can let a blocked call through: each authority with what answers for it, and each sanitizer."""
    return {
        (name, policy.builtin("authorities", policy.authorities[name]) if offer.kind == "authority" else None)
        for offer in branch.offers
        if offer.kind in _REMEDIES
        for name in offer.names
    }


def _outcome(branch: Branch) -> tuple[object, ...]:
    return branch.refused, branch.narrows, *map(branch.raises, GAPS)


def comparable(old: Policy, new: Policy) -> bool:
    """Whether ranks and audiences mean the same in both."""
    return _vocabulary(old) == _vocabulary(new)


def _vocabulary(policy: Policy) -> tuple[object, ...]:
    members = {key: each.value for key, each in policy.settings.items() if key.startswith("audience.")}
    services = {name: each.value for (kind, name), each in policy.bindings.items() if kind == "audience"}
    return policy.trust_chain, policy.directory, members, services


def _requirement(branch: Branch, rule: Rule, key: str) -> tuple[object, ...]:
    return getattr(rule.requires, key), rule.delta if branch.generation == "G2" else rule.forwards


def _delta(branch: Branch, rule: Rule) -> tuple[object, ...]:
    return rule.delta, rule.effects


def _annotation(policy: Policy, rule: Rule) -> tuple[object, ...] | None:
    """All that goes into an annotator's answer for this rule."""
    if rule.annotator is None or (annotator := policy.annotators[rule.annotator]).inert:
        return None
    binding = policy.bindings.get(("annotators", rule.annotator))
    return annotator.raw, binding and binding.value, rule.raw.get("description")


@lru_cache(maxsize=4096)
def same_rules(old: Policy, new: Policy, tool: str) -> bool:
    """Whether both policies give every call of `tool` the same contract."""

    def contracts(policy: Policy) -> list[tuple[object, ...]]:
        return [
            (rule.selector, rule.delta, rule.forwards, rule.requires, rule.effects, _annotation(policy, rule))
            for rule in policy.candidates(tool)
        ]

    return contracts(old) == contracts(new)
