"""A call that only looks like the read of a secret, such as of `.env.example`, loses that label."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from appalens import shell
from appalens.calls.actions import CallClass
from appalens.calls.classes import possible_classes
from appalens.english import listed
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft
from appalens.policy.drafts.workbench import Recorded
from appalens.policy.guards.kinds import CallKind, examples_of
from appalens.policy.model.arguments import Holds, held_by
from appalens.policy.model.policy import Delta, Policy, Rule
from appalens.policy.model.selectors import Selector, pattern_of
from appalens.policy.wording import places

_MOST_RULES = 3
# A file that does not look like a secret may still be one, so only these count.
_TEMPLATE = re.compile(r"[\w.-]+\.(?:example|sample|template|tmpl|dist|pub)|process\.env|import\.meta\.env")
_PLAIN_LINE = re.compile(r"[\w ./-]{1,100}", re.ASCII)


class _FalseSecret(NamedTuple):
    tool: str
    selector: Selector  # for the harmless call
    rule: Rule  # for secrets, which takes it now

    def __str__(self) -> str:
        return f"{self.tool}{self.selector}"


def false_secret(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """A rule for each of the commonest calls that only look like a secret's read, as of `.env.example`."""
    reads: dict[_FalseSecret, list[Recorded]] = defaultdict(list)
    sources = {tool for causes in blocks.causes for tool in causes} if blocks.gaps == {"includes"} else ()
    for source in sources if blocks.to_lift else ():
        for call in blocks.calls_of(source):
            if found := _false_secret(policy, source, call.arguments):
                reads[found].append(call)
    chosen = blocks.commonest(reads)[:_MOST_RULES]
    if chosen:
        yield Draft(
            id=blocks.id_of("false_secret"),
            change=f"stop taking {listed(map(str, chosen))} for a secret",
            caution="Right only if nobody keeps a real credential there.",
            edits=[
                contracts.exception(tool, rule, selector, replace(rule, delta=Delta(rule.delta.trust)))
                for tool, selector, rule in chosen
            ],
            evidence=f"Only its name makes {places(each.rule for each in chosen)} take it for a secret.",
            sources=[each.tool for each in chosen],
            corrects_a_mistake=True,
            without_arguments="stop taking some harmless reads for secrets",
        )


def _false_secret(policy: Policy, tool: str, arguments: Mapping[str, Any]) -> _FalseSecret | None:
    rule = policy.select(tool, arguments, policy.release)[0].rule
    if not (rule and rule.delta.audience and len(rule.selector.clauses) == 1):
        return None
    if possible_classes(tool, arguments) - {CallClass.READS_UNTRUSTED}:  # the exception keeps the trust label
        return None
    [(name, pattern)], examples = rule.selector.clauses, examples_of(policy, CallKind(tool, rule))
    value, holds = arguments[name], held_by(name, pattern)
    is_for_secrets = any(
        CallClass.READS_SECRET in possible_classes(tool, each.arguments) for each in examples
    )
    if not is_for_secrets or not isinstance(value, str) or mask_secrets(value) != value:
        return None
    if holds is Holds.PATH and _TEMPLATE.fullmatch(file := posixpath.basename(value)):
        selector = Selector(((name, pattern_of(("", f"/{file}") if "/" in value else (file,))),))
    elif holds is Holds.SHELL_LINE and _PLAIN_LINE.fullmatch(value) and shell.parse(value).is_complete:
        selector = Selector(((name, pattern_of((value,))),))  # with a star, any command could follow
    else:
        return None
    # Without the harmless name, no rule may find anything else to label or to require.
    other = policy.select(tool, {**arguments, name: _TEMPLATE.sub("notes", value)}, policy.release)[0].rule
    return _FalseSecret(tool, selector, rule) if other and not (other.delta or other.requires) else None
