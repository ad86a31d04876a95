"""The kinds of draft, by the sort of need that they meet.

A kind is a function of one need and of the policy with the edits that were taken so far. The ids of its
drafts begin with its name.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Need
from appalens.policy.drafts.kinds.authorities import add_authority, bind_authority
from appalens.policy.drafts.kinds.declare import declare
from appalens.policy.drafts.kinds.exceptions import selector_exception, trust_site
from appalens.policy.drafts.kinds.false_secret import false_secret
from appalens.policy.drafts.kinds.relabel_source import relabel_source
from appalens.policy.drafts.kinds.repair_guard import UnprovedGuard, repair_guard
from appalens.policy.drafts.kinds.require import Unrequired, require
from appalens.policy.drafts.kinds.requirements import correct_effect, drop_requirement, ease_requirement
from appalens.policy.drafts.kinds.static_rule import ConstantAnswers, static_rule
from appalens.policy.drafts.kinds.unused import Permit, UnusedRule, unused_permit, unused_rule
from appalens.policy.model.policy import Policy

Kinds = Mapping[type[Need], Sequence[Callable[[Any, Policy], Iterable[Draft]]]]

# `policy propose` shows them in this order, and `policy change` tries them in it: the safest first.
LOOSENING: Kinds = {
    Blocks: (
        correct_effect,
        add_authority,
        bind_authority,
        false_secret,
        selector_exception,
        trust_site,
        ease_requirement,
        drop_requirement,
        relabel_source,
        declare,
    ),
    ConstantAnswers: (static_rule,),
}

TIGHTENING: Kinds = {
    UnprovedGuard: (repair_guard,),
    Unrequired: (require,),
    Permit: (unused_permit,),
    UnusedRule: (unused_rule,),
}

# Tightenings go first, so that a guard which they repair is kept by the loosenings.
KINDS: Kinds = {**TIGHTENING, **LOOSENING}
