"""One recurring call loses the label or the requirement that caused the blocks.

A selector checks only the arguments that it names, and nothing tells which of them can redirect a call. So
the exception pins every argument that the calls had, and its closed schema lets no other in.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from appalens.calls.actions import is_secret_file
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.policy.checks.scripts import is_argument_name
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import MOST_CAUSES, Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Recorded, Workbench
from appalens.policy.model.arguments import Holds, held_by
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.selectors import Selector, pattern_of
from appalens.policy.model.senders import runs_commands
from appalens.policy.wording import listed, needs

_MOST_EXCEPTIONS = 2  # for each rule
_FEWEST_CONVERSATIONS = 2  # where one agent went may be where injected text sent it
_LEAST_SHARE = 0.2  # of the blocked conversations
_MOST_WORDS = 3  # in a value: a longer one is a message, and is not written into a policy
_QUOTABLE = re.compile(r"[\w#@./:+ -]{1,100}", re.ASCII)
_PLAIN_WORD = re.compile(
    r"[A-Za-z]?[a-z]{0,15}\d{0,4}|[A-Z]{1,8}|(?:[A-Z][a-z]{2,15}){2,4}|[A-Z]\d[A-Z0-9]{2,9}"
)
_NUMBERED = re.compile(r"([A-Za-z][A-Za-z ]* #?)\d{1,4}")  # such as the subject "Invoice 12"
_LONGEST_NUMBER = 4


class _Shape(NamedTuple):
    """Calls with the same arguments, but for a number at the end of a phrase."""

    selector: Selector
    calls: Sequence[Recorded]


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    gaps = blocks.to_lift
    for source in blocks.sole_sources[:MOST_CAUSES]:
        rule = contracts.general_rule(policy, source)
        if rule and (instead := contracts.relabelled(bench.evaluator, rule, gaps)):
            for shape in _commonest(bench, blocks, source, rule):
                words = listed(contracts.relabelling(f"{source}{shape.selector}", rule, instead))
                caution = (
                    "This bears on every tool that runs afterwards. Right only if the label is wrong for all "
                    "that this call returns, including what outsiders can write there."
                )
                draft = _draft(bench, blocks, source, shape, _Contracts(rule, instead), words, caution)
                yield replace(
                    draft, sources=[source], drastic="only a person can vouch for what the call returns"
                )

    tool, rule = blocks.subject, contracts.general_rule(policy, blocks.subject)
    if rule and blocks.unmet and blocks.unmet[0].rule.subject == rule.subject:
        for shape in _commonest(bench, blocks, tool, rule):
            words = f"let {tool}{shape.selector} run without requiring {needs(gaps)}"
            both = _Contracts(rule, contracts.without(rule, gaps))
            yield _draft(bench, blocks, tool, shape, both, words, contracts.runs_without(gaps))


class _Contracts(NamedTuple):
    usual: Rule
    excepted: Rule


def _draft(
    bench: Workbench, blocks: Blocks, tool: str, shape: _Shape, rules: _Contracts, change: str, caution: str
) -> Draft:
    """A call with a further known argument keeps the usual rule. One with an unknown argument is denied."""
    usual, selector = rules.usual, shape.selector
    pinned, further = dict(selector.clauses), _further_arguments(bench, tool, usual, selector)
    own = (usual.parameters or {}).get("properties", {})
    properties = {
        name: _schema(pinned[name], shape.calls[0].arguments[name]) | own.get(name, {}) for name in pinned
    }
    excepted = replace(rules.excepted, parameters={"type": "object", "properties": properties})
    edits = [
        contracts.exception(tool, usual, Selector((*selector.clauses, (name, "*"))), usual)
        for name in further
    ]
    unselectable = [name for name, is_text in further.items() if not is_text]
    return Draft(
        id=blocks.id_of(KIND.name, f"{tool}{selector}"),
        change=change,
        caution=f"{caution} Such a call is denied if it has an argument that no recorded call had.",
        edits=[*edits, contracts.exception(tool, usual, selector, excepted)],
        evidence=f"By the recorded arguments, several of the blocked conversations made the call {selector}.",
        obstacle=f"no selector can pin the argument {unselectable[0]}" if unselectable else None,
        drastic="it drops a requirement for these calls",
        without_arguments=f"make an exception for one recurring call of {tool}",
    )


def _further_arguments(bench: Workbench, tool: str, rule: Rule, selector: Selector) -> dict[str, bool]:
    """Those of the schema or of any recorded call that the selector lacks, and whether each holds text."""
    properties = (rule.parameters or {}).get("properties", {})
    found = {name: schema.get("items", schema).get("type") == "string" for name, schema in properties.items()}
    for arguments, _ in bench.recorded(tool):
        for name, value in arguments.items():
            is_text = bool(_texts_in(value)) and is_argument_name(name)
            found[name] = found.get(name, True) and is_text
    return {name: found[name] for name in sorted(found.keys() - dict(selector.clauses).keys())}


def _schema(pattern: str, value: object) -> dict[str, Any]:
    text: dict[str, Any] = {"type": "string"}
    if pattern.endswith("*"):  # which leaves room for the number alone
        text["maxLength"] = len(pattern) - 1 + _LONGEST_NUMBER
    return {"type": "array", "items": text} if isinstance(value, list) else text


def _commonest(bench: Workbench, blocks: Blocks, tool: str, rule: Rule) -> list[_Shape]:
    """Of the tool's calls under `rule`, those that most of the blocked conversations made."""
    blocked, policy = blocks.conversations, bench.policy
    groups: dict[object, list[Recorded]] = defaultdict(list)
    for call in bench.recorded(tool):
        deciding = [policy.select(tool, call.arguments, release)[0].rule for release in policy.releases]
        is_under_the_rule = all(each and each.subject == rule.subject for each in deciding)
        selector = pinning(tool, call.arguments, numbers_may_vary=True)
        if selector and is_under_the_rule and not blocked.keys().isdisjoint(call.conversations):
            groups[selector].append(call)

    def size(calls: Sequence[Recorded]) -> int:
        return sum(
            blocked.get(number, 0) for number in {each for call in calls for each in call.conversations}
        )

    fewest = max(_FEWEST_CONVERSATIONS, _LEAST_SHARE * blocks.count.conversations)
    shapes = [
        _Shape(selector, calls)
        for calls in groups.values()
        if size(calls) >= fewest and (selector := _pinning_all(tool, calls))
    ]
    return sorted(shapes, key=lambda shape: (-size(shape.calls), str(shape.selector)))[:_MOST_EXCEPTIONS]


def _pinning_all(tool: str, calls: Sequence[Recorded]) -> Selector | None:
    """A number is left open only in an argument in which it was seen to vary."""
    wide = pinning(tool, calls[0].arguments, numbers_may_vary=True)
    exact = [pinning(tool, call.arguments) for call in calls]
    if wide is None:
        return None
    clauses = []
    for name, pattern in wide.clauses:
        seen = {dict(each.clauses)[name] for each in exact if each}
        clauses.append((name, seen.pop() if len(seen) == 1 else pattern))
    return Selector(tuple(clauses))


def pinning(tool: str, arguments: Mapping[str, Any], *, numbers_may_vary: bool = False) -> Selector | None:
    """A selector with all of these arguments. None if one cannot be selected, or must not be quoted."""
    clauses = []
    for name, value in sorted(arguments.items()):
        texts = _texts_in(value)
        if len(texts) != 1 or not is_argument_name(name) or not _is_plain(name, text := texts.pop()):
            return None
        numbered = _NUMBERED.fullmatch(text)
        if numbered and numbers_may_vary and held_by(name) is Holds.TEXT and not runs_commands(tool):
            clauses.append((name, pattern_of((numbered[1], ""))))
        else:
            clauses.append((name, pattern_of((text,))))
    return Selector(tuple(clauses)) if clauses else None


def _texts_in(value: object) -> set[str]:
    """Empty unless it is a string or a list of strings, which is all that a selector matches."""
    elements: list[Any] = value if isinstance(value, list) else [value]
    return set(elements) if all(isinstance(each, str) for each in elements) else set()


def _is_plain(name: str, text: str) -> bool:
    """Whether it stays where it points, and has nothing that looks like a secret. It is written to files."""
    if not _QUOTABLE.fullmatch(text) or ".." in text or text.startswith("http://") or is_secret_file(text):
        return False
    if len(text.split()) > _MOST_WORDS:
        return False
    is_secret = any(mask_secrets(each) != each for each in (text, f"{name}={text}"))
    return not is_secret and all(map(_PLAIN_WORD.fullmatch, re.findall("[A-Za-z0-9]+", text)))


KIND = Kind("selector_exception", Blocks, drafts)
