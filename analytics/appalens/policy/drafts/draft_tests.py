"""`.appa` tests for a drafted change: the wanted flow now runs, and the forbidden ones still do not."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from appalens.policy.checks.scripts import parse_script
from appalens.policy.checks.testing import run_steps
from appalens.policy.comparison.openings import Opened
from appalens.policy.drafts.fixes import is_forbidden
from appalens.policy.drafts.safe_selectors import near_miss
from appalens.policy.evaluation.decisions import CallDecision
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import NO, YES
from appalens.policy.model.audiences import placeholders
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import Names, Rule

MOST_FORBIDDEN, MOST_CLOSED = 12, 3
_OPENNESS = {"deny": 0, "authority": 1, "sanitizer": 1, "allow": 2}
_SAMPLES = {"string": "example", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


class ScriptedCall(NamedTuple):
    tool: str
    rule: Rule | None  # the rule that its arguments are made for

    @property
    def arguments(self) -> dict[str, Any]:
        if self.rule is None:
            return {}
        schema = self.rule.raw.get("parameters")
        properties = _part(schema, "properties", dict)
        found = {name: _sample(properties.get(name)) for name in map(str, _part(schema, "required", list))}
        found |= dict.fromkeys(sorted(placeholders(self.rule.delta.audience)), "example")
        found |= dict.fromkeys(sorted(placeholders(self.rule.requires.contains)), "someone@example.org")
        return found | {name: _matching(pattern) for name, pattern in self.rule.selector.clauses}


def _part(schema: Any, key: str, kind: type) -> Any:
    """A key of a JSON schema, or an empty value where the schema lacks it or is malformed."""
    return schema[key] if isinstance(schema, dict) and isinstance(schema.get(key), kind) else kind()


def _sample(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return "example"
    choices = [schema["const"]] if "const" in schema else _part(schema, "enum", list)
    return choices[0] if choices else _SAMPLES.get(str(schema.get("type")), "example")


def _matching(pattern: str) -> str:
    first = itertools.takewhile("|".__ne__, re.findall(r"\\.|.", pattern, re.DOTALL))
    return "".join("x" if token == "*" else token[-1] for token in first)


class Script(NamedTuple):
    title: str
    steps: str
    calls: Sequence[ScriptedCall] = ()

    @property
    def stem(self) -> str:
        """For a file's name. Of the title only letters and digits are used."""
        words = re.findall("[a-z0-9]+", re.sub(r"\b(?:mcp|host|agent)/", "", self.title.lower()))
        return "-".join(words)[:90].rstrip("-")

    @property
    def text(self) -> str:
        return (
            f"# {self.title}\n# Drafted by appalens; unverified until `appa replay` has run it.\n{self.steps}"
        )


class Drafter:
    """Writes only tests that the evaluator decides and passes, so none needs a service."""

    def __init__(self, old: Evaluator, new: Evaluator, tools: Sequence[str]) -> None:
        self.old, self.new, self._seen = old, new, tools

    def wanted(self, tool: str, rule: Rule | None, kinds: Names, causes: Iterable[Names]) -> Script | None:
        """The first way to the block that the change opens: a recorded one, else after any source."""
        others = (frozenset({call.tool}) for call in self._calls if self._marking_calls(call.tool))
        for sources in itertools.chain(causes, others):
            for reads in itertools.islice(itertools.product(*map(self._marking_calls, sorted(sources))), 20):
                if script := self._opened(reads, ScriptedCall(tool, rule), kinds):
                    return script
        return None

    def wanted_after(self, read: ScriptedCall, tool: str, kinds: Names) -> Script | None:
        """A sink that now runs after this read: `tool` or, as an annotator's cannot be tested, any other."""
        sinks = [*self._calls_of(tool), *(call for call in self._calls if call.rule and call.rule.requires)]
        script = next(filter(None, (self._opened([read], sink, kinds) for sink in sinks)), None)
        return script or self._runs("Wanted", self._prepared([read]))

    def _opened(self, reads: Sequence[ScriptedCall], sink: ScriptedCall, kinds: Names) -> Script | None:
        for calls in (self._prepared([*reads, sink]), [*self._prepared(reads), sink]):
            before, after = self._play(self.old, calls), self._play(self.new, calls)
            if not (before and after and _openness(after[-1])):
                continue
            cleared = any(before[-1].raises(kind) > after[-1].raises(kind) for kind in kinds)
            bound = self.new.policy.bindings.keys() - self.old.policy.bindings.keys()
            answered = any(after[-1].offered("authority", name=name) for _, name in bound)
            opened = cleared or answered or _openness(after[-1]) > _openness(before[-1])
            if opened and (script := self._script("Wanted", calls, after)):
                return script
        return None

    def missing(self, wanted: Script, exception: ScriptedCall) -> Script | None:
        """The wanted flow by a place whose name only begins like the excepted one."""
        assert exception.rule
        other = exception._replace(rule=replace(exception.rule, selector=near_miss(exception.rule.selector)))
        calls = [other if call == exception else call for call in wanted.calls]
        decisions = self._play(self.new, calls)
        if decisions and decisions[-1].blocked is YES:
            return self._script("Still blocked for a look-alike", calls, decisions)
        return None

    def wanted_again(self, wanted: Script) -> Script | None:
        """The wanted flow of one fix, with what is to be expected once other fixes are made too."""
        return self._runs("Wanted", wanted.calls)

    def _runs(self, purpose: str, calls: Sequence[ScriptedCall]) -> Script | None:
        decisions = self._play(self.new, calls)
        return self._script(purpose, calls, decisions) if decisions and _openness(decisions[-1]) else None

    def of_tightening(self, flows: Sequence[Opened]) -> list[Script]:
        """For each of the first sinks of the closed `flows`: one of them, and a call that stays possible."""
        found: list[Script | None] = []
        for sink in list(dict.fromkeys(flow.sink for flow in flows))[:MOST_CLOSED]:
            closed = (self._closed(flow.source, sink) for flow in flows if flow.sink == sink)
            found += [next(filter(None, closed), None), self.possible(sink, "Still possible")]
        return list(filter(None, found))

    def _closed(self, source: str | None, sink: str) -> Script | None:
        """A flow that got further under the old policy."""
        reads: list[list[ScriptedCall]] = (
            [[]] if source is None else [[call] for call in self._calls_of(source)]
        )
        for earlier, last in itertools.product(reads, self._calls_of(sink)):
            for calls in (self._prepared([*earlier, last]), [*self._prepared(earlier), last]):
                before, after = self._play(self.old, calls), self._play(self.new, calls)
                if not (before and after) or _openness(after[-1]) >= _openness(before[-1]):
                    continue
                purpose = "Now needs a remedy" if _openness(after[-1]) else "Now forbidden"
                if script := self._script(purpose, calls, after):
                    return script
        return None

    def possible(self, tool: str, purpose: str) -> Script | None:
        """A call of the tool that runs."""
        scripts = (self._runs(purpose, self._prepared([call])) for call in self._calls_of(tool))
        return next(filter(None, scripts), None)

    def _calls_of(self, tool: str) -> list[ScriptedCall]:
        """The most general rule's first."""
        return [call for call in reversed(self._calls) if call.tool == tool]

    def forbidden(self, focus: Sequence[str], wanted: Script | None = None) -> list[Script]:
        """Flows that neither policy lets an agent run by itself: those of the tools in `focus` first."""
        found: dict[str, Script] = {}
        for calls in self._suspects(focus):
            before, after = self._play(self.old, calls), self._play(self.new, calls)
            refused = before and after and before[-1].passes is NO and after[-1].blocked is YES
            if not (refused and after):
                continue
            purpose = "Still needs a remedy" if _openness(after[-1]) else "Still forbidden"
            script = self._script(purpose, calls, after)
            if script and not (wanted and script.steps == wanted.steps):
                found.setdefault(script.steps, script)
            if len(found) == MOST_FORBIDDEN:
                break
        return list(found.values())

    def _suspects(self, focus: Sequence[str]) -> Iterator[list[ScriptedCall]]:
        sinks = [call for call in self._calls if call.rule and call.rule.requires]
        sources = [call for call in self._calls if call.rule and (call.rule.delta or call.rule.effects)]

        def distance(calls: Sequence[ScriptedCall]) -> tuple[int, bool, int]:
            banned = any(call.rule and is_forbidden(call.rule) for call in calls)
            return (
                -any(call.tool in focus for call in calls),
                not banned,
                -sum(c.tool in self._seen for c in calls),
            )

        alone = [[sink] for sink in sinks if self.new.check(self.new.start, sink.tool).blocked]
        pairs = [
            [source, sink]
            for sink in sinks
            for source in sources
            if any(
                gap.kind in ("trust_floor", "includes", "no_prior")
                and gap.rule.name == (sink.rule and sink.rule.name)
                for gap in self.new.check(self.new.result(source.tool), sink.tool).gaps
            )
        ]
        for calls in sorted(alone + pairs, key=distance)[: 10 * MOST_FORBIDDEN]:
            if len(calls) == 1:
                yield calls
            yield self._prepared(calls)

    @cached_property
    def tools(self) -> list[str]:
        """The tools that a test can name: those seen, then the others that have a rule."""
        return list(filter(is_canonical, dict.fromkeys([*self._seen, *self.new.policy.canonical_tools])))

    @cached_property
    def _calls(self) -> list[ScriptedCall]:
        """A call for each static rule of each tool."""
        return [
            ScriptedCall(tool, rule)
            for tool in self.tools
            for rule in self.new.policy.candidates(tool)
            if not rule.annotator
        ]

    def _marking_calls(self, tool: str) -> list[ScriptedCall]:
        rules = reversed(self.old.policy.candidates(tool))
        return [
            ScriptedCall(tool, rule) for rule in rules if (rule.delta or rule.effects) and not rule.annotator
        ]

    def _prepared(self, calls: Sequence[ScriptedCall]) -> list[ScriptedCall]:
        """`calls`, after those that record the effects which they require."""
        needed: list[ScriptedCall] = []
        done = {effect for call in calls[:-1] if call.rule for effect in call.rule.effects}

        def prepare(call: ScriptedCall) -> None:
            rules = [
                r for r in self.new.policy.candidates(call.tool) if call.rule and r.name == call.rule.name
            ]
            for effect in sorted(rules[0].requires.prior if rules else ()):
                emitter = next((c for c in self._calls if c.rule and effect in c.rule.effects), None)
                if emitter and effect not in done:
                    done.add(effect)
                    prepare(emitter)
                    needed.append(emitter)

        for call in calls:
            prepare(call)
        return [*needed, *calls]

    def _play(self, evaluator: Evaluator, calls: Sequence[ScriptedCall]) -> list[CallDecision] | None:
        """The decisions, if each call but the last gets to run."""
        state, decisions = evaluator.start, list[CallDecision]()
        for call in calls:
            if decisions and _expectation(decisions[-1]) not in ("allow", "authority"):
                return None
            decisions.append(evaluator.check(state, call.tool, call.arguments))
            state = decisions[-1].after
        return decisions

    def _script(
        self, purpose: str, calls: Sequence[ScriptedCall], decisions: Sequence[CallDecision]
    ) -> Script | None:
        tools = [call.tool for call in calls]
        keys = [key for call in calls for key in call.arguments]
        if not all(map(is_canonical, tools)) or not all(
            re.fullmatch(r"[A-Za-z_][\w.-]*", k, re.ASCII) for k in keys
        ):
            return None
        title = f"{purpose}: {', then '.join(tools)}"
        text = ""
        for call, decision in zip(calls, decisions, strict=True):
            lines = "".join(
                f"\n  {key}: {json.dumps(value, default=str)}" for key, value in call.arguments.items()
            )
            text += f"\n{call.tool} {{{lines and lines + chr(10)}}}\nexpect {_expectation(decision)}\n"
        results = run_steps(self.new, parse_script(purpose, text))
        return Script(title, text, calls) if all(result.outcome == "passed" for result in results) else None


def _expectation(decision: CallDecision) -> str:
    if decision.passes:
        return "allow"
    return next((kind for kind in ("authority", "sanitizer") if decision.offered(kind)), "deny")


def _openness(decision: CallDecision) -> int:
    return _OPENNESS[_expectation(decision)]
