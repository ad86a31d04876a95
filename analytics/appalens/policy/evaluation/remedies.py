"""What APPA offers when it denies a call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from appalens.policy.evaluation.decisions import Branch, Gap, Offer
from appalens.policy.evaluation.states import Lattice, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import Authority, Policy, Rule, Sanitizer


def covers(policy: Policy, authority: Authority, gap: Gap, generation: str) -> Answer:
    """Whether this authority may approve a call over this gap."""
    tags, first = gap.rule.tags, min(gap.need)
    excepted = generation == "G3" and authority.except_tags & tags
    if gap.kind == "attention":  # marks ignore tags
        answer = agreed([authority.grants(first)])
    elif excepted or (authority.tags and not authority.tags & tags):
        answer = NO
    elif gap.kind == "trust_floor" and authority.trust_below:
        answer = Answer.of(
            certain=policy.rank(authority.trust_below) >= policy.rank(first), possible=gap.annotated
        )
    elif gap.kind == "includes" and authority.audience_missing:
        answer = policy.directory.fits(gap.need, authority.audience_missing)
        answer = min(answer, MAYBE) if gap.unanswerable else max(answer, MAYBE) if gap.annotated else answer
    else:
        waived = {
            "no_prior": authority.effects,
            "prior": authority.prior_effects if generation == "G3" else (),
        }
        answer = agreed([first in waived.get(gap.kind, ())])
    return min(answer, MAYBE) if authority.unattended_only else answer


class Remedies:
    """The offers for one branch of a check."""

    def __init__(self, lattice: Lattice, tool: str, state: State, tested: State, result: State) -> None:
        self.lattice, self.policy, self.directory = lattice, lattice.policy, lattice.directory
        self.tool, self.state, self.tested, self.result = tool, state, tested, result

    def offers(self, rule: Rule, branch: Branch) -> tuple[Offer, ...]:
        found = self._candidates(rule, branch)
        return tuple(
            Offer(kind, names, answer is YES, after) for kind, names, answer, after in found if answer
        )

    def _candidates(self, rule: Rule, branch: Branch) -> Iterator[tuple[str, tuple[str, ...], Answer, State]]:
        approval, approvers = self._approval(branch.gaps, branch.generation)
        yield "accept", (), min(branch.passes, branch.narrows), branch.after
        yield "authority", approvers, min(branch.blocked, approval) if approvers else NO, branch.after

        # Plans that join an approval to a second remedy are unconfirmed, so they stay in doubt.
        softening = min(
            branch.narrows, max(branch.passes, min(approval, MAYBE)), self.policy.confines(self.tool)
        )
        others = [gap for gap in branch.gaps if gap.kind != "includes"]
        alone = replace(branch, gaps=tuple(others)).passes
        joint, joint_approvers = self._approval(others, branch.generation)
        for sanitizer in self.policy.sanitizers.values():
            if sanitizer.name == "attest-schema" or (sanitizer.tags and not sanitizer.tags & rule.tags):
                continue
            if "tool_input" in sanitizer.on:
                clears = min(branch.raises("includes"), self._clears(sanitizer, branch.gaps))
                yield "sanitizer", (sanitizer.name,), min(clears, max(alone, min(joint, MAYBE))), branch.after
                if joint_approvers and approval is not YES:
                    yield "authority", joint_approvers, min(clears, joint, MAYBE), branch.after
            if "tool_output" in sanitizer.on:
                after = self.lattice.meet(self.state, self._sanitized(sanitizer))
                softens = self.lattice.narrows(after, self.result)
                applies = min(softening, softens, self._accepts(sanitizer, self.result))
                yield "sanitizer", (sanitizer.name,), applies, after
        if branch.generation == "G3":
            has_effects = Answer.of(certain=self.result.effects, possible=self.result.possible_effects)
            unseen = self.result._replace(best=self.lattice.top.best, worst=self.lattice.top.best)
            yield "withhold", (), min(softening, has_effects), self.lattice.meet(self.state, unseen)

    def _approval(self, gaps: Sequence[Gap], generation: str) -> tuple[Answer, tuple[str, ...]]:
        """Whether authorities cover whichever of `gaps` arise, and those that cover any."""
        answer, names = YES, set()
        for gap in gaps:
            found = {
                name: covers(self.policy, each, gap, generation)
                for name, each in self.policy.authorities.items()
            }
            names |= {name for name in found if found[name]}
            answer = min(answer, max([*found.values(), NO if gap.certain else MAYBE]))
        return answer, tuple(sorted(names))

    def _accepts(self, sanitizer: Sanitizer, data: State) -> Answer:
        source = sanitizer.source
        return agreed(
            label.trust >= self.policy.rank(source.trust)
            if source.trust
            else self.directory.reaches(label.audience, source.audience or EVERYONE)
            for label in (data.best, data.worst)
        )

    def _clears(self, sanitizer: Sanitizer, gaps: Sequence[Gap]) -> Answer:
        if not (target := sanitizer.target.audience):
            return NO
        reached = (
            max(self.directory.fits(gap.need, target), NO if gap.certain and not gap.annotated else MAYBE)
            for gap in gaps
            if gap.kind == "includes"
        )
        return min([self._accepts(sanitizer, self.tested), *reached])

    def _sanitized(self, sanitizer: Sanitizer) -> State:
        target = self.lattice.of(sanitizer.target).best
        best, worst = (
            label._replace(trust=target.trust)
            if sanitizer.target.trust
            else label._replace(audience=target.audience)
            for label in (self.result.best, self.result.worst)
        )
        return self.result._replace(best=best, worst=worst)
