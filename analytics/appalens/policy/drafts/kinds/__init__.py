"""The kinds of draft. Each is a function in one of the files here, and has a line in one of the two lists."""

from appalens.policy.drafts.kinds import (
    authorities,
    declare,
    exceptions,
    false_secret,
    relabel_source,
    repair_guard,
    require,
    requirements,
    static_rule,
    unused,
)

# `policy propose` shows them in this order, and `policy change` tries them in it: the safest first.
LOOSENING = (
    requirements.CORRECT_EFFECT,
    authorities.ADD_AUTHORITY,
    authorities.BIND_AUTHORITY,
    false_secret.KIND,
    exceptions.SELECTOR_EXCEPTION,
    exceptions.TRUST_SITE,
    requirements.EASE_REQUIREMENT,
    requirements.DROP_REQUIREMENT,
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
    unused.UNUSED_PERMIT,
    unused.UNUSED_RULE,
)
