"""A sequence of calls in words, and as an `.appa` test."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from appalens.english import listed
from appalens.policy.checks.scripts import is_argument_name
from appalens.policy.evaluation.decisions import Way
from appalens.policy.evaluation.evaluate import DOUBTS
from appalens.policy.examples import arguments_naming_audiences
from appalens.policy.guards.kinds import CallKind, examples_of
from appalens.policy.guards.runs import Run, Subagent
from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import is_plain, placeholders
from appalens.policy.model.policy import Policy
from appalens.policy.wording import named_calls


def story(runs: Sequence[Run], *, in_full: bool = False) -> str:
    """How the last call gets to run. Unless `in_full`, earlier calls that need nothing are left out."""
    *earlier, last = runs
    told = [run for run in earlier if in_full or run.subagent or _remedies(run.way) or run.call.arguments]
    return "; then ".join(map(_told, [*told, last]))


def in_short(runs: Sequence[Run], verb: str) -> str:
    """Such as: “git push” VERB after a fetch from “example.org”."""
    *earlier, last = (_named(run.call) for run in runs)
    return f"{last} {verb} after {listed(earlier)}" if earlier else f"{last} {verb}"


def _named(call: CallKind) -> str:
    values = [value for value in (call.arguments or {}).values() if isinstance(value, str)]
    return named_calls(call.tool, values) if len(values) == 1 else shown(call)


def shown(call: CallKind) -> str:
    if not call.arguments:
        return call.tool
    return f"{call.tool} {json.dumps(call.arguments, default=str, ensure_ascii=False)}"


def _told(run: Run) -> str:
    parts = [f"{shown(run.call)} runs under {run.call.rule.place}", listed(_remedies(run.way))]
    if run.subagent:
        parts.append(_in_subagent(run.subagent))
    return " ".join(filter(None, parts))


def _remedies(way: Way) -> list[str]:
    found = []
    if way.rewrite:
        found.append(f"through the sanitizer {way.rewrite}")
    if way.authorities:
        found.append(f"with the approval of {listed(way.authorities, 'or')}")
    if way.sanitizers:
        found.append(f"with its result passed through {_sanitizers(way.sanitizers)}")
    if way.withholds:
        found.append("with its result withheld")
    return found


def _sanitizers(names: Sequence[str]) -> str:
    return f"the sanitizer {' and then '.join(names)}"


def _in_subagent(subagent: Subagent) -> str:
    if not subagent.answers:
        return "in a subagent that returns nothing"
    if subagent.sanitizers:
        return f"in a subagent whose answer passes {_sanitizers(subagent.sanitizers)}"
    return "in a subagent"


def doubts(policy: Policy, runs: Sequence[Run]) -> tuple[str, ...]:
    """What decides whether these runs, which may all work, do."""
    found = [doubt for run in runs for doubt in _doubts_of(policy, run)]
    return tuple(dict.fromkeys(found)) or (DOUBTS["remedy"],)


def _doubts_of(policy: Policy, run: Run) -> Iterator[str]:
    call, rule = run.call, run.call.rule
    if policy.asks_annotator(rule):
        yield f"annotator {rule.annotator}"
    if call.arguments is None:
        open_arguments = arguments_naming_audiences(policy, rule)
        if run.works is YES:
            open_arguments -= placeholders(rule.requires.contains)
        yield from (f"argument {name} of {call.tool}" for name in sorted(open_arguments))
    if not examples_of(policy, call):
        classes = [pattern.text for pattern in call.patterns if pattern.call_class]
        if classes:
            yield f"whether a call of {call.tool} under {rule.place} can be {listed(classes)}"
        elif rule.parameters:
            yield f"the arguments of {call.tool}, which must fit its parameters"
        else:
            yield f"the arguments of {call.tool}, which choose between rules"
    if run.works is not YES:
        yield from (f"the members of {audience}" for audience in _audiences_compared(run))
    for name in run.way.authorities:
        if policy.authorities[name].builtin is None:
            yield f"authority {name}, which nothing binds"
        elif policy.authorities[name].unattended_only:
            yield f"whether the session is unattended, for authority {name}"
    if run.subagent and run.subagent.spawn is None:
        yield "whether a subagent can be started"
    if run.subagent and len(run.subagent.sanitizers) > 1 and run.works is not YES:
        yield "whether a subagent can start another"


def _audiences_compared(run: Run) -> list[str]:
    """The groups and levels whose members a service would have to list."""
    entries: set[str] = set()
    for gap in run.branch.gaps:
        needs_members = gap.unanswerable or not gap.certain
        is_about_readers = gap.kind in ("includes", "cap") and "public" not in gap.need
        if is_about_readers and needs_members and not gap.annotated:
            entries = entries.union(gap.need, *run.before.best.audience)
    return sorted(each for each in entries if not is_plain(each) and not placeholders(frozenset({each})))


def script(runs: Sequence[Run], heading: Sequence[str], last_expects: str | None = None) -> str | None:
    """The runs as an `.appa` test, under the comment lines of `heading`.

    None where the format cannot say it: it has no subagents, no second sanitizer, and only plain names for
    arguments.
    """
    names = [name for run in runs for name in run.call.arguments or ()]
    expectations = [_expectation(run.way) for run in runs]
    if last_expects:
        expectations[-1] = last_expects
    if None in expectations or any(run.subagent for run in runs) or not all(map(is_argument_name, names)):
        return None
    lines = [f"# {line}" for line in heading]
    for run, expectation in zip(runs, expectations, strict=True):
        lines += ["", *step(run.call), f"expect {expectation}"]
    return "\n".join([*lines, ""])


def _expectation(way: Way) -> str | None:
    sanitizers = [*filter(None, [way.rewrite]), *way.sanitizers]
    if len(sanitizers) > 1 or (sanitizers and way.withholds):
        return None
    if sanitizers:
        return f"sanitizer {sanitizers[0]}"
    if way.withholds:
        return "withhold"
    return "authority" if way.authorities else "allow"


def step(call: CallKind) -> list[str]:
    """The lines of one call in an `.appa` test."""
    if not call.arguments:
        return [f"{call.tool} {{}}"]
    arguments = [f"  {name}: {json.dumps(value, default=str)}" for name, value in call.arguments.items()]
    return [f"{call.tool} {{", *arguments, "}"]
