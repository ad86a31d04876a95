"""All pages of one site lose the label that caused the blocks.

Nothing recorded shows who can publish on a site, so this is only ever taken by a person who names it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from appalens.calls.kinds import host_name
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.policy import Policy
from appalens.policy.model.selectors import Selector
from appalens.policy.wording import listed

_MOST_MENTIONED = 2
_FEWEST_CONVERSATIONS = 2
_SITE = re.compile(r"https://([a-z0-9.-]+)/")


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    for source in blocks.sole_sources:
        rule = contracts.general_rule(policy, source)
        instead = rule and contracts.relabelled(bench.evaluator, rule, blocks.to_lift)
        if not (rule and instead):
            continue
        for argument, site in _commonest_sites(bench, blocks, source):
            selector = Selector(((argument, f"https://{site}/*"),))
            yield Draft(
                id=finding_id(KIND.name, site, source),
                change=listed(contracts.relabelling(f"{source}{selector}", rule, instead)),
                caution=f"Right only if no outsider can publish on {site}, or be reached by its redirects.",
                edits=[contracts.exception(source, rule, selector, instead)],
                sources=[source],
                drastic="only a person can know who publishes there",
                mention=f"trust the pages of {site}",
                without_arguments=f"trust a whole site for {source}",
            )


def _commonest_sites(bench: Workbench, blocks: Blocks, tool: str) -> list[tuple[str, str]]:
    """Each with its argument. There are none if the tool has several arguments that hold an address."""
    visitors: dict[tuple[str, str], set[int]] = defaultdict(set)
    with_addresses = set()
    for arguments, conversations in bench.recorded(tool):
        for name, value in arguments.items():
            if re.match(r"""\[?'?[a-z]+://""", str(value)):
                with_addresses.add(name)
            found = _SITE.match(value) if isinstance(value, str) and name.isidentifier() else None
            if found and host_name(value) == found[1]:
                visitors[name, found[1]] |= blocks.conversations.keys() & conversations
    sizes = {key: sum(blocks.conversations[each] for each in found) for key, found in visitors.items()}
    common = [key for key in sizes if sizes[key] >= _FEWEST_CONVERSATIONS and len(with_addresses) == 1]
    return sorted(common, key=lambda key: (-sizes[key], key))[:_MOST_MENTIONED]


KIND = Kind("trust_site", Blocks, drafts)
