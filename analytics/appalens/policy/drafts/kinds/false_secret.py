"""A call that only looks like the read of a secret, such as of `.env.example`, loses that label."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from appalens import shell
from appalens.calls.actions import CallClass
from appalens.calls.classes import possible_classes
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.guards.kinds import CallKind, examples_of
from appalens.policy.model.arguments import Holds, held_by
from appalens.policy.model.policy import Delta, Policy, Rule
from appalens.policy.model.selectors import Selector, pattern_of
from appalens.policy.wording import listed, places

_MOST_RULES = 3
# A file that does not look like a secret may still be one, so only these count.
_TEMPLATE = re.compile(r"[\w.-]+\.(?:example|sample|template|tmpl|dist|pub)|process\.env|import\.meta\.env")
_PLAIN_LINE = re.compile(r"[\w ./-]{1,100}", re.ASCII)


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """One draft for each earlier tool, with a rule for each of its commonest false secrets."""
    if not any(gap.kind == "includes" for gap in blocks.to_lift):
        return
    for source in blocks.sole_sources:
        visitors: dict[tuple[Selector, Rule], set[int]] = defaultdict(set)
        for arguments, conversations in bench.recorded(source):
            among = blocks.conversations.keys() & conversations
            if among and (found := _false_secret(policy, source, arguments)):
                visitors[found] |= among
        chosen = sorted(visitors, key=lambda key: (-len(visitors[key]), str(key[0])))[:_MOST_RULES]
        if not chosen:
            continue
        calls = listed(f"{source}{selector}" for selector, _ in chosen)
        yield Draft(
            id=finding_id(KIND.name, source),
            change=f"stop taking {calls} for a secret",
            caution="Right only if nobody keeps a real credential there.",
            edits=[
                contracts.exception(source, rule, selector, replace(rule, delta=Delta(rule.delta.trust)))
                for selector, rule in chosen
            ],
            evidence=f"Only its name makes {places(rule for _, rule in chosen)} take it for a secret.",
            sources=[source],
            corrects_a_mistake=True,
            without_arguments=f"stop taking some harmless calls of {source} for secrets",
        )


def _false_secret(policy: Policy, tool: str, arguments: Mapping[str, Any]) -> tuple[Selector, Rule] | None:
    """A selector for the call, and the rule for secrets that takes it now."""
    rule = policy.select(tool, arguments, policy.release)[0].rule
    if not (rule and rule.delta.audience and len(rule.selector.clauses) == 1) or possible_classes(
        tool, arguments
    ):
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
    return (selector, rule) if other and not (other.delta or other.requires) else None


KIND = Kind("false_secret", Blocks, drafts)
