"""Some calls of a tool get a rule of their own, without the label or requirement that caused the blocks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from appalens.calls.actions import is_secret_file
from appalens.calls.kinds import host_name
from appalens.english import listed
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.policy.checks.scripts import is_argument_name
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import MOST_CAUSES, Blocks
from appalens.policy.drafts.draft import Draft
from appalens.policy.drafts.workbench import Recorded, Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.arguments import Holds, held_by
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.selectors import Selector, pattern_of
from appalens.policy.model.senders import runs_commands
from appalens.policy.wording import needs

_MOST_EXCEPTIONS = 2  # for each rule, and each kind of draft
_FEWEST_CONVERSATIONS = 2  # where one agent went may be where injected text sent it
_LEAST_SHARE = 0.2  # of the blocked conversations
_MOST_WORDS = 3  # in a value: a longer one is a message, and is not written into a policy
_QUOTABLE = re.compile(r"[\w#@./:+ -]{1,100}", re.ASCII)
_PLAIN_WORD = re.compile(
    r"[A-Za-z]?[a-z]{0,15}\d{0,4}|[A-Z]{1,8}|(?:[A-Z][a-z]{2,15}){2,4}|[A-Z]\d[A-Z0-9]{2,9}"
)
_NUMBERED = re.compile(r"([A-Za-z][A-Za-z ]* #?)\d{1,4}")  # such as the subject "Invoice 12"
_LONGEST_NUMBER = 4
_SITE = re.compile(r"https://([a-z0-9.-]+)/")

Arguments = Mapping[str, Any]


class _Exception(NamedTuple):
    """The rule that decides a tool's calls, and what is to hold for some of them instead."""

    tool: str
    usual: Rule
    instead: Rule

    def relabelling(self, selector: Selector) -> str:
        return listed(contracts.relabelling(f"{self.tool}{selector}", self.usual, self.instead))


def _for_sources(blocks: Blocks, policy: Policy, sources: Sequence[str]) -> Iterator[_Exception]:
    for source in sources:
        rule = contracts.general_rule(policy, source)
        if rule and (instead := contracts.relabelled(blocks.bench.evaluator, rule, blocks.to_lift)):
            yield _Exception(source, rule, instead)


def selector_exception(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """For one recurring call.

    A selector checks only the arguments that it names, and nothing tells which of them can redirect a call.
    So the exception pins every argument that the calls had, and its closed schema lets no other in.
    """
    for exception in _for_sources(blocks, policy, blocks.sole_sources[:MOST_CAUSES]):
        for selector, arguments in _commonest_calls(blocks, exception):
            caution = (
                "This bears on every tool that runs afterwards. Right only if the label is wrong for all "
                "that this call returns, including what outsiders can write there."
            )
            draft = _pinned(blocks, exception, selector, arguments, exception.relabelling(selector), caution)
            yield replace(
                draft, sources=[exception.tool], drastic="only a person can vouch for what the call returns"
            )

    tool, gaps, rule = blocks.subject, blocks.to_lift, contracts.general_rule(policy, blocks.subject)
    if rule and blocks.unmet and blocks.unmet[0].rule.subject == rule.subject:
        exception = _Exception(tool, rule, contracts.without(rule, gaps))
        for selector, arguments in _commonest_calls(blocks, exception):
            change = f"let {tool}{selector} run without requiring {needs(gaps)}"
            yield _pinned(blocks, exception, selector, arguments, change, contracts.runs_without(gaps))


def _pinned(
    blocks: Blocks, exception: _Exception, selector: Selector, arguments: Arguments, change: str, caution: str
) -> Draft:
    """A call with a further known argument keeps the usual rule. One with an unknown argument is denied."""
    tool, usual, instead = exception
    further = _further_arguments(blocks.bench, tool, usual, selector)
    own = (usual.parameters or {}).get("properties", {})
    properties = {
        name: _schema(pattern, arguments[name]) | own.get(name, {}) for name, pattern in selector.clauses
    }
    excepted = replace(instead, parameters={"type": "object", "properties": properties})
    edits = [
        contracts.exception(tool, usual, Selector((*selector.clauses, (name, "*"))), usual)
        for name in further
    ]
    unselectable = [name for name, is_text in further.items() if not is_text]
    return Draft(
        id=blocks.id_of("selector_exception", f"{tool}{selector}"),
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


def _commonest_calls(blocks: Blocks, exception: _Exception) -> list[tuple[Selector, Arguments]]:
    """Of the calls under the usual rule, those that most blocked conversations made, each with an example.

    Calls count as one if they differ only in a number at the end of a phrase.
    """
    tool, policy = exception.tool, blocks.bench.policy
    alike: dict[Selector, list[Recorded]] = defaultdict(list)
    for call in blocks.calls_of(tool):
        deciding = [policy.select(tool, call.arguments, release)[0].rule for release in policy.releases]
        is_under_the_rule = all(each and each.subject == exception.usual.subject for each in deciding)
        if is_under_the_rule and (wide := _pinning(tool, call.arguments, numbers_may_vary=True)):
            alike[wide].append(call)
    groups = {_as_far_as_varied(wide, tool, calls): calls for wide, calls in alike.items()}
    fewest = max(_FEWEST_CONVERSATIONS, _LEAST_SHARE * blocks.count.conversations)
    return [(each, groups[each][0].arguments) for each in blocks.commonest(groups, fewest)[:_MOST_EXCEPTIONS]]


def _as_far_as_varied(wide: Selector, tool: str, calls: Sequence[Recorded]) -> Selector:
    """A number is left open only in an argument in which it was seen to vary."""
    exact = [_pinning(tool, call.arguments) for call in calls]
    clauses = []
    for name, pattern in wide.clauses:
        seen = {dict(each.clauses)[name] for each in exact if each}
        clauses.append((name, seen.pop() if len(seen) == 1 else pattern))
    return Selector(tuple(clauses))


def _pinning(tool: str, arguments: Arguments, *, numbers_may_vary: bool = False) -> Selector | None:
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


def trust_site(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """For all pages of a site. No record shows who can publish there, so a person must name the draft."""
    for exception in _for_sources(blocks, policy, blocks.sole_sources):
        source, usual, instead = exception
        for argument, site in _commonest_sites(blocks, source):
            selector = Selector(((argument, f"https://{site}/*"),))
            yield Draft(
                id=finding_id("trust_site", site, source),
                change=exception.relabelling(selector),
                caution=f"Right only if no outsider can publish on {site}, or be reached by its redirects.",
                edits=[contracts.exception(source, usual, selector, instead)],
                sources=[source],
                drastic="only a person can know who publishes there",
                mention=f"trust the pages of {site}",
                without_arguments=f"trust a whole site for {source}",
            )


def _commonest_sites(blocks: Blocks, tool: str) -> list[tuple[str, str]]:
    """Each with its argument. There are none if the tool has several arguments that hold an address."""
    visits: dict[tuple[str, str], list[Recorded]] = defaultdict(list)
    with_addresses = set()
    for call in blocks.bench.recorded(tool):
        for name, value in call.arguments.items():
            if re.match(r"""\[?'?[a-z]+://""", str(value)):
                with_addresses.add(name)
            found = _SITE.match(value) if isinstance(value, str) and name.isidentifier() else None
            if found and host_name(value) == found[1]:
                visits[name, found[1]].append(call)
    if len(with_addresses) > 1:
        return []
    return blocks.commonest(visits, _FEWEST_CONVERSATIONS)[:_MOST_EXCEPTIONS]
