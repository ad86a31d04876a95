"""`.appa` tests of an edit: for each rule that it touches one that fails without it, and some that must stay.

The calls are made up from the rules, so a test holds no more of the record than the patch does. Only tests
that the evaluator decides are written, so none needs an annotator or a service.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice, product
from typing import TYPE_CHECKING, NamedTuple

from appalens.policy.checks.scripts import is_argument_name, parse_script
from appalens.policy.checks.testing import run_without_guess
from appalens.policy.comparison.cases import successions
from appalens.policy.comparison.directions import LOOSENS, MIXED, PartComparer
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards import telling
from appalens.policy.guards.kinds import CallKind, example_arguments, examples_of
from appalens.policy.model.answers import YES
from appalens.policy.model.policy import Policy, Rule

if TYPE_CHECKING:
    from appalens.policy.drafts.draft import Need

MOST_STILL_STOPPED = 4
_MOST_TRIED = 60  # sequences, for those
_WORDS = {
    "deny": "forbidden",
    "sanitizer": "needs a sanitizer",
    "authority": "needs approval",
    "allow": "runs",
}

Calls = tuple[CallKind, ...]


class Script(NamedTuple):
    title: str
    steps: str
    shows_a_change: bool  # it does not pass under the old policy

    @property
    def stem(self) -> str:
        """For a file's name. Of the title only letters and digits are used."""
        title = re.sub(r"\b(?:mcp|host/claude-code|host|agent)/", "", self.title.lower())
        return "-".join(re.findall("[a-z0-9]+", title))[:90].rstrip("-")

    @property
    def text(self) -> str:
        return (
            f"# {self.title}\n# Drafted by appalens; unverified until `appa replay` has run it.\n{self.steps}"
        )


def tests_of(old: Policy, new: Policy, tools: Sequence[str], needs: Sequence[Need]) -> list[Script]:
    """Those that show a change come first."""
    writer = _Writer(
        old, new, list(dict.fromkeys([*(tool for need in needs for tool in need.tools), *tools]))
    )
    examples = [calls for need in needs for calls in need.examples(new)]
    found = [script for calls in examples for script in writer.of_example(calls)]
    tested = {call.rule.place for calls in examples for call in calls}
    found += [
        script for call in writer.touched if call.rule.place not in tested for script in writer.of_call(call)
    ]
    for tool in dict.fromkeys(call.tool for call in writer.touched):
        for call in _loosened(old, new, tool):
            found += [*writer.of_change(call), *writer.of_each_gap(call)]
    for need in needs:  # an edit of an authority touches no rule
        if not any(call.tool in need.tools for call in writer.touched):
            calls = [call for call in writer.sinks if call.tool in need.tools or not need.tools]
            each_call = [list(writer.of_call(call)) for call in calls]
            found += max(each_call, key=lambda scripts: any(s.shows_a_change for s in scripts), default=[])
    found += islice(writer.still_stopped(), MOST_STILL_STOPPED)
    distinct: dict[str, Script] = {}
    for script in found:
        distinct.setdefault(script.steps, script)
    return sorted(distinct.values(), key=lambda each: not each.shows_a_change)


def _loosened(old: Policy, new: Policy, tool: str) -> Iterator[CallKind]:
    """For each rule, a call of each kind that it treats more loosely, as by taking it from a later rule."""
    comparer, seen = PartComparer(old, new, new.release), set()
    for was, now in successions(old, new, tool, old.release, new.release):
        if was is None or now is None or (was.contract, now) in seen:
            continue
        if any(edit.direction in (LOOSENS, MIXED) for edit in comparer.rules(was, now)):
            for arguments in example_arguments(tool, [(old, was), (new, now)], ())[:1]:
                if all(map(is_argument_name, arguments or ())):
                    seen.add((was.contract, now))
                    yield CallKind(tool, now, arguments=arguments)


def _sorted_when_needed(sequences: Iterable[Calls], key: Callable[[Calls], bool]) -> Iterator[Calls]:
    yield from sorted(sequences, key=key)


class _Writer:
    def __init__(self, old: Policy, new: Policy, tools: Sequence[str]) -> None:
        self._old, self._new, self._tools = Evaluator(old), Evaluator(new), tools
        self._expected = cache(self._expectations)
        self._check = cache(lambda evaluator, state, call: evaluator.check(state, call.tool, call.arguments))
        self.touched: list[CallKind] = []
        typical: dict[object, CallKind] = {}  # one call for each contract among the rules that stay
        for tool in tools:
            before = {rule.selector: rule.contract for rule in old.candidates(tool) if rule.tool != "*"}
            for rule in reversed(new.candidates(tool)):
                is_touched = before.get(rule.selector) != rule.contract
                if new.asks_annotator(rule) or (rule.contract in typical and not is_touched):
                    continue
                for call in examples_of(new, CallKind(tool, rule))[:1]:
                    if all(map(is_argument_name, call.arguments or ())):
                        if is_touched:
                            self.touched.append(call)
                        else:
                            typical[rule.contract] = call
        calls = sorted(dict.fromkeys([*typical.values(), *self.touched]), key=lambda c: tools.index(c.tool))
        self.sources = [call for call in calls if call.rule.delta or call.rule.effects]
        self.sinks = [call for call in calls if call.rule.requires]

    def of_example(self, calls: Calls) -> Iterator[Script]:
        """The calls, and the last by itself if it runs."""
        alone = self._prepared(calls[-1:])
        yield from filter(
            None, [self._script(self._prepared(calls)), self._runs(alone) and self._script(alone)]
        )

    def of_call(self, call: CallKind) -> Iterator[Script]:
        """What the edit changes for this call, and what it leaves."""
        yield from self.of_change(call)
        alone = self._prepared((call,))
        if call.rule.requires and self._runs(alone) and (script := self._script(alone)):
            yield script

    def of_change(self, call: CallKind) -> Iterator[Script]:
        """One difference that the edit makes through this call: what it opens, if it opens anything."""
        sequences = [
            (call,),
            *((each, call) for each in self.sources),
            *((call, each) for each in self.sinks),
        ]
        sequences = [each for calls in sequences for each in dict.fromkeys([self._prepared(calls), calls])]

        # A test that fails without the edit says more than one that only needs an annotator then.
        failing = [calls for calls in sequences if self._before(calls) and self._is_changed(calls, call)]
        failing.sort(key=lambda calls: not self._runs(calls))
        undecided = (
            calls for calls in sequences if not self._before(calls) and self._is_changed(calls, call)
        )
        for calls in chain(failing, _sorted_when_needed(undecided, self._runs)):
            if script := self._script(calls):
                yield script
                yield from self._look_alike(calls, call)
                break
        else:  # the gate asks for a test of each rule
            with_the_call_last = [calls for calls in sequences if calls[-1] is call]
            yield from islice(filter(None, map(self._script, sorted(with_the_call_last, key=self._runs))), 1)

    def of_each_gap(self, call: CallKind) -> Iterator[Script]:
        """For each kind of gap that the edit lets the call past, one sequence. The gate asks for them all."""
        shown: set[str] = set()
        for calls in map(self._prepared, [(call,), *((each, call) for each in self.sources)]):
            state = self._old.start
            for earlier in calls[:-1]:
                state = self._check(self._old, state, earlier).after
            gaps = {gap.kind for gap in self._check(self._old, state, call).gaps}
            if gaps <= shown or not self._is_changed(calls):
                continue
            expected = self._expected(self._new, calls)
            if expected and expected[-1] != "deny" and (script := self._script(calls)):
                shown |= gaps
                yield script

    def still_stopped(self) -> Iterator[Script]:
        pairs = sorted(
            product(self.sources, self.sinks), key=lambda pair: min(self._tools.index(c.tool) for c in pair)
        )
        for calls in [*((sink,) for sink in self.sinks), *pairs[:_MOST_TRIED]]:
            calls = self._prepared(calls) if calls[1:] else calls
            is_stopped_anyway = calls[1:] and not self._runs(self._prepared(calls[-1:]))
            if self._runs(calls) or self._is_changed(calls) or is_stopped_anyway:
                continue
            if script := self._script(calls):
                yield script

    def _look_alike(self, calls: Calls, call: CallKind) -> Iterator[Script]:
        """Where a selector lets the call through: the same with a value that only begins alike."""
        for name, pattern in call.rule.selector.clauses[:1] if self._runs(calls) else ():
            value = pattern.removesuffix("/*") if pattern.endswith("/*") else (call.arguments or {})[name]
            if isinstance(value, str):
                other = replace(call, arguments={**(call.arguments or {}), name: f"{value}.other.example"})
                similar = tuple(other if each is call else each for each in calls)
                if not self._runs(similar) and (script := self._script(similar, ", for a look-alike")):
                    yield script

    def _prepared(self, calls: Calls) -> Calls:
        """`calls`, after those that record the effects which they require."""
        done = {effect for call in calls[:-1] for effect in call.rule.effects}
        first: list[CallKind] = []

        def prepare(rule: Rule) -> None:
            for effect in sorted(rule.requires.prior):
                emitter = next((call for call in self.sources if effect in call.rule.effects), None)
                if emitter and effect not in done:
                    done.add(effect)
                    prepare(emitter.rule)
                    first.append(emitter)

        for call in calls:
            prepare(call.rule)
        return (*first, *calls)

    def _expectations(self, evaluator: Evaluator, calls: Calls) -> tuple[str, ...] | None:
        """None if one of them is in doubt, or a call before the last does not run."""
        state, found = evaluator.start, list[str]()
        for call in calls:
            if found and found[-1] not in ("allow", "authority"):
                return None
            decision = self._check(evaluator, state, call)
            if any(map(evaluator.policy.asks_annotator, decision.rules)):
                return None
            if decision.passes is YES:
                found.append("allow")
            elif decision.passes:
                return None
            else:
                found.append(
                    next((kind for kind in ("authority", "sanitizer") if decision.offered(kind)), "deny")
                )
            state = decision.after
        return tuple(found)

    def _before(self, calls: Calls) -> tuple[str, ...] | None:
        return self._expected(self._old, calls)

    def _is_changed(self, calls: Calls, call: CallKind | None = None) -> bool:
        """Whether the edit changes the last decision. With `call`, it must do so through that one."""
        now, before = self._expected(self._new, calls), self._before(calls)
        if now is None or (before and before[-1] == now[-1]):
            return False
        if call is None or call is calls[-1]:
            return True
        others = tuple(each for each in calls if each is not call)
        without = self._expected(self._new, others), self._before(others)
        return without[0] is not None and without[0] == without[1]

    def _runs(self, calls: Calls) -> bool:
        now = self._expected(self._new, calls)
        return now is not None and now[-1] == "allow"

    def _script(self, calls: Calls, remark: str = "") -> Script | None:
        expected = self._expected(self._new, calls)
        if expected is None:
            return None
        lines = [
            line
            for call, expectation in zip(calls, expected, strict=True)
            for line in ("", *telling.step(call), f"expect {expectation}")
        ]
        text = "\n".join([*lines, ""])
        steps = parse_script("the draft", text)
        if any(step.outcome != "passed" for step in run_without_guess(self._new.policy, steps)):
            return None
        is_changed = any(step.outcome != "passed" for step in run_without_guess(self._old.policy, steps))
        was_in_doubt = self._before(calls) is None and expected[-1] == "allow"
        outcome = f"{'Now' if is_changed and not was_in_doubt else 'Still'} {_WORDS[expected[-1]]}{remark}"
        return Script(f"{outcome}: {', then '.join(call.tool for call in calls)}", text, is_changed)
