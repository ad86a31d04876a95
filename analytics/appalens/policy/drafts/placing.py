"""Where a repair puts its rules among those that a tool has.

The first rule that matches decides a call alone. A new rule ahead of the others therefore also takes calls
that they match, as `*git push*` takes `cat .env && git push`. Each rule that it would shadow is dealt with in
one of three ways:

- It stays ahead and is changed too. That is for rules at the top that require something already.
- The calls that match both get rules of their own, which keep what it says. That is for a rule on which a
  requirement, a guard or a recorded call relies.
- Its label or annotator is given up for those calls, and the draft says so.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

from appalens.english import listed
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewRule, RemovedRule
from appalens.policy.drafts.guarded_calls import in_place_of_annotator
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.selectors import Selector, are_covered

_MOST_FOR_BOTH = 10  # rules for calls that match two; past that, it is clearer to change the rules in place


class Duty(NamedTuple):
    """What a repair wants of the rules that decide some calls."""

    applied: Callable[[Rule], Rule]  # to a static rule, or to one that can keep its annotator
    is_owed: Callable[[Rule], bool]  # by a rule of the policy
    keeps_annotator: bool = False
    is_broad: bool = False  # it stops calls after more than the guard's sources, so it must not spread


class Reliances(NamedTuple):
    """What a new rule must not take from the rules below it."""

    sources: Sequence[Selector]  # of the guards: the labels and effects of these calls count
    # The calls that other guards forbid, each with what a rule must ask in place of their annotator.
    sinks: Mapping[Selector, Callable[[Rule], Rule]]


@dataclass(eq=False)
class _Slot:
    rule: Rule  # as it is to be
    origin: Rule | None = None  # as the policy has it; None for a new one
    remark: str = ""

    @property
    def selector(self) -> Selector:
        return self.rule.selector


class Placing:
    """The rules of one tool while a repair is planned."""

    def __init__(self, bench: Workbench, policy: Policy, tool: str, reliances: Reliances) -> None:
        self._bench, self._policy, self._tool, self._reliances = bench, policy, tool, reliances
        self._static = partial(in_place_of_annotator, bench, tool)
        self._release = policy.release
        self._slots = [_Slot(rule, rule) for rule in policy.candidates(tool)]
        self._matching = cache(self._recorded_matching)
        self.given_up: list[str] = []  # in sentences

    def cover(self, selector: Selector, duty: Duty, *, in_place: bool) -> bool:
        """Give the duty to all calls that match the selector. False if they all have it already."""
        reached = self._reached(selector)
        lacking = [slot for slot in reached if self._lacks(slot, duty)]
        usual = self._usual_slot(selector)
        if not in_place and usual:
            # Where too many labels must be kept, all static rules at the top stay ahead and are changed.
            static = list(takewhile(lambda slot: slot is not usual and not slot.rule.annotator, reached))
            for ahead in (self._staying_ahead(selector, reached, usual, duty), static):
                shadowed = [slot for slot in reached if slot not in ahead]
                if all(self._covers(selector, slot) for slot in shadowed if slot in lacking):
                    break
                if self._add_rule(selector, shadowed, duty):
                    self._change_those_ahead([slot for slot in lacking if slot in ahead], selector, duty)
                    return True
        self._change(lacking, duty)
        return bool(lacking)

    def edits(self) -> Iterator[Edit]:
        new_selectors = {slot.selector for slot in self._slots if slot.origin is None}
        for position, slot in enumerate(self._slots):
            origin = slot.origin
            if origin is None or (origin.tool == "*" and slot.rule is not origin):
                below = next((each.origin for each in self._slots[position:] if each.origin), None)
                above = below if below and below.tool != "*" else None
                yield NewRule(contracts.entry_of(self._tool, slot.rule), above, slot.remark)
            elif origin.selector in new_selectors and origin.tool != "*":
                is_only_for_this_tool = origin.tool == self._tool and origin.name.endswith(origin.subject)
                if origin.place.file == self._policy.root and is_only_for_this_tool:
                    yield RemovedRule(origin)
            elif slot.rule is not origin:
                yield from contracts.changes(origin, slot.rule)

    def _reached(self, selector: Selector) -> list[_Slot]:
        """The rules that may decide a call which matches the selector."""
        found: list[_Slot] = []
        for slot in self._slots:
            earlier = [each.selector for each in found]
            is_taken = are_covered([selector, slot.selector], earlier, self._release)
            if slot.selector.overlaps(selector, self._release) and not is_taken:
                found.append(slot)
        return found

    def _usual_slot(self, selector: Selector) -> _Slot | None:
        """The one that decides a call which matches the selector and nothing more."""
        return next(
            (each for each in self._slots if each.selector.covers(selector, release=self._release)), None
        )

    def _covers(self, selector: Selector, slot: _Slot) -> bool:
        return selector.covers(slot.selector, release=self._release)

    def _lacks(self, slot: _Slot, duty: Duty) -> bool:
        rule = slot.rule
        if rule.is_banned or (rule is slot.origin and not duty.is_owed(rule)):
            return False
        must_be_static = rule.annotator and not duty.keeps_annotator
        return bool(must_be_static) or duty.applied(rule).contract != rule.contract

    def _with_duty(self, rule: Rule, duty: Duty) -> Rule:
        if rule.is_banned:
            return rule
        if not rule.annotator or (duty.keeps_annotator and rule.tool != "*"):
            return duty.applied(rule)
        changed = duty.applied(self._static(rule))
        if not changed.is_banned:
            self._give_up(
                f"The annotator “{rule.annotator}” no longer judges {self._tool}{rule.selector} "
                f"call by call. All such calls get the rule {contracts.in_words(changed)}."
            )
        return changed

    def _change(self, slots: Sequence[_Slot], duty: Duty) -> None:
        for slot in slots:
            slot.rule = self._with_duty(slot.rule, duty)

    def _change_those_ahead(self, slots: Sequence[_Slot], selector: Selector, duty: Duty) -> None:
        self._change(slots, duty)
        if wider := [str(slot.selector) for slot in slots if not self._covers(selector, slot)]:
            self._give_up(
                f"All calls of {self._tool} that match {listed(wider, 'or', most=2)} are affected too."
            )

    def _staying_ahead(
        self, selector: Selector, reached: list[_Slot], usual: _Slot, duty: Duty
    ) -> list[_Slot]:
        new = duty.applied(self._static(replace(usual.rule, selector=selector)))

        def can_stay(slot: _Slot) -> bool:
            if not self._lacks(slot, duty) or self._covers(selector, slot):
                return True
            if duty.is_broad and any(self._deciding(each) is slot for each in self._matching(slot.selector)):
                return False
            rule = slot.rule
            has_a_label_to_keep = rule.delta.audience or self._is_relied_on(slot, selector)
            return bool(
                rule.effects or (rule.requires and (has_a_label_to_keep or not self._asks_as_much(new, rule)))
            )

        return list(takewhile(can_stay, reached[: reached.index(usual)] if usual in reached else reached))

    def _add_rule(self, selector: Selector, shadowed: list[_Slot], duty: Duty) -> bool:
        """Above the `shadowed` rules, of which the last is the usual one. False if that cannot be done."""
        *others, usual = shadowed
        new = _Slot(self._with_duty(replace(usual.rule, selector=selector), duty))
        for_both, lost = list[_Slot](), list[Rule]()
        for slot in others if not new.rule.is_banned else ():
            rule = slot.rule
            stricter = [f for each, f in self._reliances.sinks.items() if self._usual_slot(each) is slot]
            is_relied_on = rule.effects or self._is_relied_on(slot, selector) or (rule.annotator and stricter)
            if not is_relied_on and self._asks_as_much(new.rule, rule):
                lost += [rule] if rule.delta or rule.annotator else []
                continue
            if (intersections := rule.selector.intersections(selector, self._release)) is None:
                return False
            for both in intersections:
                kept = self._with_duty(replace(rule, selector=both), duty)
                for made_stricter in stricter if rule.annotator else ():
                    kept = made_stricter(replace(kept, annotator=None))
                for_both.append(_Slot(kept))
        if len(for_both) > _MOST_FOR_BOTH:
            return False
        position = self._slots.index(shadowed[0])
        self._slots[position:position] = [*for_both, new]
        for slot in for_both:  # it may shadow a rule whose requirement only the last new rule has
            for other in self._reached_below(slot, others):
                slot.rule = contracts.requiring(self._policy, slot.rule, other.rule.requires)
        if for_both:
            for_both[0].remark = "A call that also matches a rule below keeps its label."
        lost = [rule for rule in lost if rule.annotator or rule.delta != new.rule.delta]
        if lost:
            new.remark = "These calls do not get the labels of the other rules below."
            names = listed((str(rule.selector) for rule in lost), "or", most=2)
            self._give_up(
                f"The new rule for {self._tool}{selector} comes before the rule {names}. A call that matches "
                "both no longer gets that rule's mark as untrusted or private."
            )
        return True

    def _reached_below(self, slot: _Slot, others: Sequence[_Slot]) -> Iterator[_Slot]:
        ahead = [each.selector for each in self._slots[: self._slots.index(slot)]]
        for other in others:
            if not other.rule.requires or other.rule.is_banned:
                continue
            is_taken = are_covered([slot.selector, other.selector], ahead, self._release)
            if other.selector.overlaps(slot.selector, self._release) and not is_taken:
                yield other

    def _is_relied_on(self, slot: _Slot, selector: Selector) -> bool:
        """Whether it labels a guard's source, or decided a recorded call that also matches the selector."""
        if slot.rule.delta and any(self._usual_slot(each) is slot for each in self._reliances.sources):
            return True
        return bool(slot.rule.delta or slot.rule.annotator) and any(
            self._deciding(arguments) is slot
            for arguments in self._matching(selector)
            if slot.selector.matches(arguments, self._release)
        )

    def _recorded_matching(self, selector: Selector) -> list[Mapping[str, Any]]:
        recorded = self._bench.recorded(self._tool)
        return [arguments for arguments, _ in recorded if selector.matches(arguments, self._release)]

    def _deciding(self, arguments: Mapping[str, Any]) -> _Slot | None:
        return next((each for each in self._slots if each.selector.matches(arguments, self._release)), None)

    def _asks_as_much(self, rule: Rule, other: Rule) -> bool:
        mine, theirs = rule.requires, other.requires
        same_readers = theirs.contains in (None, mine.contains) or mine.contains == EVERYONE
        is_implied = contracts.requiring(self._policy, rule, theirs).requires == mine
        return is_implied and same_readers and theirs.within in (None, mine.within) and not other.parameters

    def _give_up(self, sentence: str) -> None:
        if sentence not in self.given_up:
            self.given_up.append(sentence)
