"""The kinds of draft. Each has a file here, and a line in one of the two lists."""

from appalens.policy.drafts.kinds import (
    add_authority,
    bind_authority,
    correct_effect,
    declare,
    drop_requirement,
    ease_requirement,
    false_secret,
    relabel_source,
    repair_guard,
    require,
    selector_exception,
    static_rule,
    trust_site,
    unused_permit,
    unused_rule,
)

# `policy propose` shows them in this order, and `policy change` tries them in it: the safest first.
LOOSENING = (
    correct_effect.KIND,
    add_authority.KIND,
    bind_authority.KIND,
    false_secret.KIND,
    selector_exception.KIND,
    trust_site.KIND,
    ease_requirement.KIND,
    drop_requirement.KIND,
    relabel_source.KIND,
    declare.WITH_APPROVAL,
    declare.AS_SINK,
    declare.AS_SOURCE,
    static_rule.KIND,
)

TIGHTENING = (
    repair_guard.KIND,
    require.TRUST,
    require.AUDIENCE,
    require.EFFECT,
    unused_permit.KIND,
    unused_rule.KIND,
)
