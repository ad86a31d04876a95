"""A draft as an option: the policy that it makes, its price, and what speaks against it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import combinations

from appalens.english import counted, listed
from appalens.errors import InputError
from appalens.policy.calls import Call
from appalens.policy.comparison.impact import Effect, Impact, Reevaluation, compare, effect_of
from appalens.policy.comparison.openings import Opened
from appalens.policy.comparison.reevaluation import Reevaluated
from appalens.policy.drafts.applying import NewRule, Reasoned, edited_policy
from appalens.policy.drafts.draft import Draft, Need
from appalens.policy.drafts.draft_tests import Script, tests_of
from appalens.policy.drafts.patch import changed_lines
from appalens.policy.drafts.price import Gain, Price, SideEffect
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.guards.verify import Verdict
from appalens.policy.model.policy import Policy
from appalens.policy.walking.traffic import NOTHING, Count, Walk

# Of the conversations that broke no guard, the most that an edit may affect if nobody named it.
_MOST_AFFECTED = {
    Effect.NEWLY_BLOCKED: (0.1, "block"),
    Effect.NEEDS_APPROVAL: (0.25, "ask a person more often in"),
}
_SIDE_EFFECTS = {
    Effect.FREED: SideEffect.ALSO_FREED,
    Effect.NEWLY_BLOCKED: SideEffect.NEWLY_BLOCKED,
    Effect.HARDER: SideEffect.NEWLY_BLOCKED,
    Effect.NEEDS_APPROVAL: SideEffect.NEEDS_APPROVAL,
    Effect.MAYBE_BLOCKED: SideEffect.MAYBE_BLOCKED,
}


class Option:
    """Each part is worked out when it is first asked for. Ask for `objection` before anything else.

    The draft is made on top of the options before it, `base`, and judged by what it adds to them.
    """

    def __init__(self, need: Need, draft: Draft, base: Option | None, reason: str | None) -> None:
        self.bench, self.need, self.draft, self.base = need.bench, need, draft, base
        self.before: Policy = base.policy if base else self.bench.policy
        if need.guard:
            reason = f'For the guard "{need.guard.name}".'
        own = Reasoned(draft.edits, reason or f"To {draft.change}.")
        self._edits: list[Reasoned] = [*(base._edits if base else ()), own]

    @property
    def id(self) -> str:
        """What to give --take. A need's own id is shorter than the draft's, and takes its best option."""
        return self.need.id or self.draft.id

    @property
    def caution(self) -> str:
        overruling = self.overruling and f"Note that {self.overruling}."
        sentences = [self.draft.caution, self.need.remark(self), overruling, self._doubt_about_guards()]
        return " ".join(filter(None, sentences))

    def _doubt_about_guards(self) -> str | None:
        """Where a flow is in doubt before and after a loosening, a guard cannot show that it got weaker."""
        if not self.price.helps:
            return None
        unproved = [each.guard for each in self.bench.judgements if each.verdict is not Verdict.HOLDS]
        names = [repr(guard.name) for guard in unproved if self.step.openings.may_open(guard)]
        if not names:
            return None
        return f"It may open a new way past {listed(names)}, which appalens can neither show nor rule out."

    @cached_property
    def policy(self) -> Policy:
        return edited_policy(self.bench.policy, self._edits)

    @cached_property
    def impact(self) -> Impact:
        """Of all the edits up to this one."""
        return compare(self.bench.policy, self.policy, self.bench.past)

    @cached_property
    def step(self) -> Impact:
        """Of this edit alone."""
        return compare(self.before, self.policy) if self.base else self.impact

    @cached_property
    def closes(self) -> list[str]:
        """The flows of one source and one sink that get less far, in words."""
        if self.draft.closes:
            return [self.draft.closes]
        flows = compare(self.policy, self.before).openings.into(self.need.tools)
        return list(dict.fromkeys(map(str, flows)))

    @cached_property
    def also_opens(self) -> list[Opened]:
        """The flows that surely did not get so far before, except those into the tool that it is to help."""
        flows = self.step.openings.flows
        return [flow for flow in flows if not flow.was_possible and flow.sink != self.need.subject]

    @cached_property
    def calls_affected(self) -> Count:
        """The recorded calls of the tools that it is about."""
        found = self.bench.traffic.count(lambda call: ["all"] if call.tool in self.need.tools else [])
        return found.get("all", NOTHING)

    @property
    def reevaluation(self) -> Reevaluation:
        assert self.impact.reevaluation
        return self.impact.reevaluation

    @cached_property
    def toml(self) -> list[str]:
        """The lines that it adds and removes, each with its + or -."""
        return changed_lines(self.before.texts[self.before.root], self.policy.texts[self.policy.root])

    @cached_property
    def tests(self) -> list[Script]:
        """What it changes comes first."""
        return tests_of(self.bench.policy, self.policy, self.bench.tools, [self.need])

    # What it would have done to the recorded calls

    @cached_property
    def price(self) -> Price:
        def keys(call: Call, verdict: Reevaluated, *earlier: Reevaluated) -> Iterator[Gain | SideEffect]:
            effect = self._added_effect(call, verdict, *earlier)
            if gain := self.need.gain(call, effect, self):
                yield gain
            elif effect in _SIDE_EFFECTS:
                yield _SIDE_EFFECTS[effect]
            is_unasked = effect in (Effect.FREED, Effect.MAYBE_FREED) or verdict.needs > Passage.PERSON
            if call.refused_by and effect and is_unasked:
                yield SideEffect.OVERRULED

        return Price(self.reevaluation.traffic.count(keys, *self._walks))

    def helped(self, need: Need) -> int:
        """The conversations in which all the edits up to this one do something for the need."""

        def keys(call: Call, verdict: Reevaluated) -> list[str]:
            return ["all"] if need.gain(call, effect_of(call, verdict), self) else []

        found = self.reevaluation.traffic.count(keys, self.reevaluation.verdicts)
        return found.get("all", NOTHING).conversations

    @property
    def _walks(self) -> list[Walk[Reevaluated]]:
        return [each.reevaluation.verdicts for each in (self, self.base) if each]

    @staticmethod
    def _added_effect(call: Call, verdict: Reevaluated, earlier: Reevaluated | None = None) -> Effect | None:
        effect = effect_of(call, verdict)
        return None if earlier and effect_of(call, earlier) is effect else effect

    # What speaks against it

    @cached_property
    def fault(self) -> str | None:
        """Why the edit cannot be made at all."""
        if self.draft.obstacle:
            return self.draft.obstacle
        try:
            policy = self.policy
        except InputError as error:
            return str(error)
        if reasons := self.bench.refusals(policy) - self.bench.refusals(self.bench.policy):
            return f"APPA may not load the policy, as {min(reasons)}"
        placed = {edit.entry["name"] for edit in self.draft.edits if isinstance(edit, NewRule)}
        if tool := _tool_with_reordered_rules(self.before, policy, self.bench.tools, placed):
            return f"it would hide a rule for {tool}"
        return None

    @cached_property
    def objection(self) -> str | None:
        """Why it cannot be taken, even by name."""
        return self.fault or self.need.shortfall(self) or self._weaker_guards() or self._failed_tests()

    def _failed_tests(self) -> str | None:
        already = self.bench.failed_steps(self.before)
        failed = [step for step in self.bench.failed_steps(self.policy) if step not in already]
        return f"it would fail the test at {listed(failed, most=2)}" if failed else None

    def _weaker_guards(self) -> str | None:
        guards = [guard for guard in self.bench.guards if guard not in self.bench.about_to_repair]
        names = [repr(each.after.guard.name) for each in self.step.on_guards(guards) if each.is_weaker]
        return f"it would weaken the guard{'s' if names[1:] else ''} {listed(names)}" if names else None

    @cached_property
    def overruling(self) -> str | None:
        """What it does to people's refusals. It overrules none by blocking the read that led to them."""
        if (
            self.price[SideEffect.NEWLY_BLOCKED].checks
            or not (count := self.price[SideEffect.OVERRULED]).checks
        ):
            return None
        conversations = counted(count.conversations, "conversation")
        return f"it would let calls through that an approver refused, in {conversations}"

    @cached_property
    def drastic(self) -> str | None:
        """Why it is taken only by its id."""
        reasons = [*filter(None, [self.draft.drastic, self.overruling]), *self._too_many_affected()]
        return ", and ".join(reasons) or None

    def _too_many_affected(self) -> Iterator[str]:
        for effect, (share, verb) in _MOST_AFFECTED.items():
            if not self.price[_SIDE_EFFECTS[effect]].checks:
                continue
            innocent = self.bench.innocent
            affected = self.reevaluation.traffic.conversations_with(
                lambda call, *verdicts, effect=effect: (
                    call.counted and self._added_effect(call, *verdicts) is effect
                ),
                *self._walks,
            )
            count, among = sum(innocent.get(number, 0) for number in affected), sum(innocent.values())
            if count > share * among:
                yield f"it would {verb} {count:,} of the {counted(among, 'conversation')} that broke no guard"


def _tool_with_reordered_rules(
    old: Policy, new: Policy, tools: Collection[str], placed: Collection[str]
) -> str | None:
    """One for which a copy of an included rule has come ahead of a rule that it used to follow.

    `placed` names the new rules that the draft put ahead on purpose, which may repeat an included name.
    """
    for tool in tools if len(old.texts) > 1 else ():
        included = [rule for rule in old.candidates(tool) if rule.place.file != old.root]
        order = [rule.subject for rule in new.named(tool)]
        for first, second in combinations([rule for rule in included if rule.subject in order], 2):
            is_swapped = order.index(first.subject) > order.index(second.subject)
            can_meet = is_swapped and first.selector.overlaps(second.selector, old.release)
            if can_meet and second.name not in placed:
                return tool
    return None
