"""What APPA offers when it denies a call, and every way in which the call can then run.

The remedies are steps that follow one another, as in the engine:

1. An input sanitizer may rewrite the arguments, which clears the gap `includes`.
2. Authorities approve whatever gaps are left.
3. If the result would narrow the label, the agent accepts that, has the result withheld, or has it sanitized.
4. While the sanitized result still narrows, a further sanitizer may improve it.

Nothing else in appalens knows these steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from appalens.policy.evaluation.decisions import Branch, Gap, Offer, Passage, Way
from appalens.policy.evaluation.states import LOWEST, Label, Lattice, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import PERSON, Authority, Policy, Rule, Sanitizer
from appalens.policy.model.releases import Release

_MOST_CHAINS = 500  # past that many chains of sanitizers, a result is taken to have any label


class Approval(NamedTuple):
    covered: Answer  # whether these authorities cover whichever of the gaps arise
    authorities: tuple[str, ...]  # each covers at least one


class Cleaned(NamedTuple):
    """A result after some output sanitizers."""

    result: State
    sanitizers: tuple[str, ...]
    works: Answer


def covers(policy: Policy, authority: Authority, gap: Gap, release: Release) -> Answer:
    """Whether this authority may approve a call over this gap."""
    answer = _permits(policy, authority, gap, release)
    if authority.unattended_only:
        return min(answer, MAYBE)
    return answer


def _permits(policy: Policy, authority: Authority, gap: Gap, release: Release) -> Answer:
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
    if gap.kind == "prior" and release.waives_prior and gap.need <= authority.prior_effects:
        return YES
    return NO


def cleanings(
    lattice: Lattice, state: State, result: State, sanitizers: Sequence[Sanitizer], *, of_subagent: bool
) -> Iterator[Cleaned]:
    """What each chain of output sanitizers makes of a result that arrives in `state`, shortest first."""
    waiting = [Cleaned(result, (), YES)]
    seen = set()
    for earlier in waiting:
        for sanitizer in sanitizers:
            if sanitizer.name in earlier.sanitizers:
                continue
            cleaned = _sanitized(lattice, sanitizer, earlier.result)
            better = lattice.narrows(lattice.meet(state, cleaned), earlier.result)
            worse = lattice.narrows(lattice.meet(state, earlier.result), cleaned)
            changes, improves = max(better, worse), min(better, worse.negated)
            offered = improves if earlier.sanitizers else changes
            if of_subagent:  # the parent names the first itself, and a subagent's subagent may add any other
                offered = max(offered, MAYBE) if earlier.sanitizers else YES
            works = min(earlier.works, offered, _accepts(lattice.policy, sanitizer, earlier.result))
            chain = (*earlier.sanitizers, sanitizer.name)
            if works and (cleaned, chain[0], frozenset(chain), works) not in seen:
                seen.add((cleaned, chain[0], frozenset(chain), works))
                waiting.append(Cleaned(cleaned, chain, works))
                if len(waiting) > _MOST_CHAINS:
                    anything = result._replace(best=lattice.top.best, worst=LOWEST)
                    yield Cleaned(anything, chain, MAYBE)
                    return
                yield waiting[-1]


def _accepts(policy: Policy, sanitizer: Sanitizer, data: State) -> Answer:
    """Whether the data is at least as good as the sanitizer's `from`."""
    source, labels = sanitizer.source, (data.best, data.worst)
    if source.trust:
        return agreed(label.trust >= policy.rank(source.trust) for label in labels)
    return agreed(policy.directory.reaches(label.audience, source.audience or EVERYONE) for label in labels)


def _sanitized(lattice: Lattice, sanitizer: Sanitizer, data: State) -> State:
    """The data with the sanitizer's `to` in the one dimension that it changes."""
    target = lattice.of(sanitizer.target).best

    def changed(label: Label) -> Label:
        if sanitizer.target.trust:
            return label._replace(trust=target.trust)
        return label._replace(audience=target.audience)

    return data._replace(best=changed(data.best), worst=changed(data.worst))


class Remedies:
    """For one call under one rule, of which `branch` has the gaps and the narrowing."""

    def __init__(
        self, lattice: Lattice, tool: str, rule: Rule, state: State, result: State, branch: Branch
    ) -> None:
        self.lattice, self.policy = lattice, lattice.policy
        self.rule, self.state, self.result, self.branch = rule, state, result, branch
        self._sanitizers = [each for each in self.policy.sanitizers.values() if each.serves(rule)]
        self._rewrites = list(self._input_sanitizers())
        self._softenings = list(self._ways_to_soften(min(branch.narrows, self.policy.confines(tool))))

    def offers(self) -> Iterator[Offer]:
        """The first steps. One may be offered although no further step lets the call run."""
        branch = self.branch
        approved = self._approval(branch.gaps, list(self.policy.authorities))
        yield from _offer("accept", (), min(branch.passes, branch.narrows), branch.after)
        if approved.authorities:
            needed_and_covered = min(branch.blocked, approved.covered)
            yield from _offer("authority", approved.authorities, needed_and_covered, branch.after)
        for name, clears in self._rewrites:
            runs = self._approval(self._gaps_after_rewrite(), list(self.policy.authorities)).covered
            yield from _offer("sanitizer", (name,), clears, branch.after if runs else self.state)
        for way in self._softenings:
            if way.withholds or len(way.sanitizers) == 1:
                kind = "withhold" if way.withholds else "sanitizer"
                yield from _offer(kind, way.sanitizers, min(way.works, approved.covered), way.after)

    def ways(self) -> Iterator[Way]:
        """Every way in which the call may run, with the help that it takes and where it leaves the state."""
        releases = list(self._approvals(self.branch.gaps))
        for name, clears in self._rewrites:
            releases += [
                way._replace(
                    works=min(way.works, clears), passage=min(way.passage, Passage.PROGRAM), rewrite=name
                )
                for way in self._approvals(self._gaps_after_rewrite())
            ]
        yield from releases
        for way in releases:
            for softened in self._softenings:
                yield way._replace(
                    works=min(way.works, softened.works),
                    after=softened.after,
                    sanitizers=softened.sanitizers,
                    withholds=softened.withholds,
                )

    def _approvals(self, gaps: Sequence[Gap]) -> Iterator[Way]:
        """With no help, with programs alone, and with people too: each only where it may get further."""
        every = self.policy.authorities.items()
        people = [name for name, each in every if each.builtin == PERSON]
        unbound = [name for name, each in every if each.builtin is None]
        programs = [name for name, each in every if each.builtin not in (PERSON, None)]
        tried = set()
        for passage, names, at_most in (
            (Passage.RUNS, [], YES),
            (Passage.PROGRAM, programs, YES),
            (Passage.PROGRAM, programs + unbound, MAYBE),  # the file does not show who answers for these
            (Passage.PERSON, programs + people, YES),
            (Passage.PERSON, programs + people + unbound, MAYBE),
        ):
            covered, authorities = self._approval(gaps, names)
            if covered and authorities not in tried:
                tried.add(authorities)
                way = Way(min(covered, at_most), passage, self.branch.after, authorities=authorities)
                yield way._replace(is_unbound=at_most is MAYBE)
                if min(covered, at_most) is YES:
                    return

    def _approval(self, gaps: Sequence[Gap], names: Sequence[str]) -> Approval:
        covered, helping = YES, set()
        for gap in gaps:
            cleared = NO if gap.certain else MAYBE  # a gap that may not arise needs nobody
            for name in names:
                if answer := covers(self.policy, self.policy.authorities[name], gap, self.branch.release):
                    helping.add(name)
                    cleared = max(cleared, answer)
            covered = min(covered, cleared)
        return Approval(covered, tuple(sorted(helping)))

    def _gaps_after_rewrite(self) -> list[Gap]:
        return [gap for gap in self.branch.gaps if gap.kind != "includes"]

    def _input_sanitizers(self) -> Iterator[tuple[str, Answer]]:
        """Each one that may clear the gap `includes`, and whether it does.

        Its `from` is tested on the conversation's label alone. What the tool sends beside its arguments is
        not rewritten, so that must still be fit for the readers.
        """
        directory = self.policy.directory
        forwarded = None if self.branch.release.tests_own_delta else self.rule.forwards.audience
        for sanitizer in self._sanitizers:
            if "tool_input" not in sanitizer.on or not sanitizer.target.audience:
                continue
            clears = min(self.branch.raises("includes"), _accepts(self.policy, sanitizer, self.state))
            sent = directory.meet(sanitizer.target.audience, forwarded or EVERYONE)
            for gap in self.branch.gaps:
                if gap.kind == "includes":
                    reached = directory.reaches(sent, gap.need)
                    clears = min(clears, reached if gap.certain else max(reached, MAYBE))
            if clears:
                yield sanitizer.name, clears

    def _ways_to_soften(self, can_soften: Answer) -> Iterator[Way]:
        """What can be done about the result of a call that runs, other than to accept its label."""
        if not can_soften:
            return
        lattice, state, result = self.lattice, self.state, self.result
        on_output = [each for each in self._sanitizers if "tool_output" in each.on]
        for cleaned in cleanings(lattice, state, result, on_output, of_subagent=False):
            after = lattice.meet(state, cleaned.result)
            yield Way(min(can_soften, cleaned.works), Passage.RUNS, after, sanitizers=cleaned.sanitizers)
        has_effects = Answer.of(certain=result.effects, possible=result.possible_effects)
        if self.branch.release.withholds_results and has_effects:
            after = lattice.meet(state, lattice.effects_only(result))
            yield Way(min(can_soften, has_effects), Passage.RUNS, after, withholds=True)


def _offer(kind: str, names: tuple[str, ...], made: Answer, after: State) -> Iterator[Offer]:
    """The offer, unless it is certainly not made."""
    if made is not NO:
        yield Offer(kind, names, made is YES, after)
