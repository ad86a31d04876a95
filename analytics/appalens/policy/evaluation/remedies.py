"""What APPA offers when it denies a call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from appalens.policy.evaluation.decisions import Branch, Gap, Offer
from appalens.policy.evaluation.states import Label, Lattice, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import Authority, Policy, Rule, Sanitizer


class Approval(NamedTuple):
    covered: Answer  # whether authorities cover whichever of the gaps arise
    authorities: tuple[str, ...]  # those that cover any


def covers(policy: Policy, authority: Authority, gap: Gap, generation: str) -> Answer:
    """Whether this authority may approve a call over this gap."""
    answer = _permits(policy, authority, gap, generation)
    if authority.unattended_only:
        return min(answer, MAYBE)
    return answer


def _permits(policy: Policy, authority: Authority, gap: Gap, generation: str) -> Answer:
    if gap.kind == "attention":  # marks ignore tags
        return agreed(map(authority.grants, gap.need))
    if not authority.serves(gap.rule):
        return NO
    if gap.kind == "trust_floor" and authority.trust_below:
        (floor,) = gap.need
        high_enough = policy.rank(authority.trust_below) >= policy.rank(floor)
        return Answer.of(certain=high_enough, possible=gap.annotated)  # an annotator may ask for less
    if gap.kind == "includes" and authority.audience_missing:
        answer = policy.directory.fits(gap.need, authority.audience_missing)
        if gap.unanswerable:
            return min(answer, MAYBE)
        if gap.annotated:
            return max(answer, MAYBE)
        return answer
    if gap.kind == "no_prior" and gap.need <= authority.effects:
        return YES
    if gap.kind == "prior" and generation == "G3" and gap.need <= authority.prior_effects:
        return YES
    return NO


def approval(policy: Policy, gaps: Sequence[Gap], generation: str) -> Approval:
    covered, names = YES, set()
    for gap in gaps:
        cleared = NO if gap.certain else MAYBE  # a gap that may not arise needs nobody
        for name, authority in policy.authorities.items():
            if answer := covers(policy, authority, gap, generation):
                names.add(name)
                cleared = max(cleared, answer)
        covered = min(covered, cleared)
    return Approval(covered, tuple(sorted(names)))


def accepts(policy: Policy, sanitizer: Sanitizer, data: State) -> Answer:
    """Whether the data is at least as good as the sanitizer's `from`."""
    source, labels = sanitizer.source, (data.best, data.worst)
    if source.trust:
        return agreed(label.trust >= policy.rank(source.trust) for label in labels)
    return agreed(policy.directory.reaches(label.audience, source.audience or EVERYONE) for label in labels)


def sanitized(lattice: Lattice, sanitizer: Sanitizer, data: State) -> State:
    """The data with the sanitizer's `to` in the one dimension that it changes."""
    target = lattice.of(sanitizer.target).best

    def changed(label: Label) -> Label:
        if sanitizer.target.trust:
            return label._replace(trust=target.trust)
        return label._replace(audience=target.audience)

    return data._replace(best=changed(data.best), worst=changed(data.worst))


class Remedies:
    """The offers for one branch of a check.

    Plans that join an approval to a second remedy are unconfirmed, so they stay in doubt.
    """

    def __init__(self, lattice: Lattice, tool: str, state: State, tested: State, result: State) -> None:
        self.lattice, self.policy = lattice, lattice.policy
        self.tool, self.state, self.tested, self.result = tool, state, tested, result

    def offers(self, rule: Rule, branch: Branch) -> tuple[Offer, ...]:
        approved = approval(self.policy, branch.gaps, branch.generation)
        found = [*_offer("accept", (), min(branch.passes, branch.narrows), branch.after)]
        if approved.authorities:
            needed_and_covered = min(branch.blocked, approved.covered)
            found += _offer("authority", approved.authorities, needed_and_covered, branch.after)

        runs = max(branch.passes, min(approved.covered, MAYBE))
        can_soften = min(runs, branch.narrows, self.policy.confines(self.tool))
        for sanitizer in self.policy.sanitizers.values():
            if sanitizer.serves(rule) and "tool_input" in sanitizer.on:
                found += self._on_input(sanitizer, branch, approved)
            if sanitizer.serves(rule) and "tool_output" in sanitizer.on:
                found += self._on_output(sanitizer, can_soften)
        if branch.generation == "G3":
            has_effects = Answer.of(certain=self.result.effects, possible=self.result.possible_effects)
            after = self.lattice.meet(self.state, self.lattice.effects_only(self.result))
            found += _offer("withhold", (), min(can_soften, has_effects), after)
        return tuple(found)

    def _on_input(self, sanitizer: Sanitizer, branch: Branch, approved: Approval) -> Iterator[Offer]:
        """A rewritten input clears `includes` only, so other gaps need an approval as well."""
        clears = min(branch.raises("includes"), self._clears(sanitizer, branch.gaps))
        others = [gap for gap in branch.gaps if gap.kind != "includes"]
        rest = approval(self.policy, others, branch.generation)
        nothing_else_blocks = min(rest.covered, MAYBE) if others else YES
        yield from _offer("sanitizer", (sanitizer.name,), min(clears, nothing_else_blocks), branch.after)
        if rest.authorities and approved.covered is not YES:
            yield from _offer("authority", rest.authorities, min(clears, nothing_else_blocks), branch.after)

    def _on_output(self, sanitizer: Sanitizer, can_soften: Answer) -> Iterator[Offer]:
        after = self.lattice.meet(self.state, sanitized(self.lattice, sanitizer, self.result))
        better_than_raw = self.lattice.narrows(after, self.result)
        applies = min(can_soften, better_than_raw, accepts(self.policy, sanitizer, self.result))
        return _offer("sanitizer", (sanitizer.name,), applies, after)

    def _clears(self, sanitizer: Sanitizer, gaps: Sequence[Gap]) -> Answer:
        if not (target := sanitizer.target.audience):
            return NO
        answer = accepts(self.policy, sanitizer, self.tested)
        for gap in gaps:
            if gap.kind == "includes":
                reached = self.policy.directory.fits(gap.need, target)
                answer = min(answer, reached if gap.certain else max(reached, MAYBE))
        return answer


def _offer(kind: str, names: tuple[str, ...], made: Answer, after: State) -> Iterator[Offer]:
    """The offer, unless it is certainly not made."""
    if made is not NO:
        yield Offer(kind, names, made is YES, after)
