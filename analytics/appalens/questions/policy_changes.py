"""Questions about edits of a policy."""

from appalens.questions.filters import all_filters_but
from appalens.questions.question import Question, counts

# A re-evaluation of one tool's checks would hide what an edit does to the others.
_FILTERS = all_filters_but("tool", "producer")

POLICY_IMPACT = Question(
    name="policy_impact",
    summary="Write the page of a pull request: what an edit opens, frees and blocks.",
    keys=("part", "subject"),
    untrusted=("subject", "detail"),
    figures=counts("checks", "conversations"),
    filters=_FILTERS,
)

POLICY_TIGHTEN = Question(
    name="policy_tighten",
    summary="Draft what could be closed: repairs of broken guards, and what the traffic never needed.",
    keys=("kind", "subject"),
    untrusted=("id", "subject", "closes", "change", "evidence", "caution"),
    figures=counts("blocked_checks", "blocked_conversations", "checks", "conversations"),
    short=("closes", "blocked_checks", "patch"),
    layout="policy_changes.tightenings",
    filters=_FILTERS,
)

POLICY_CHANGE = Question(
    name="policy_change",
    summary="Turn your decisions into one patch, one set of tests and the page of a pull request.",
    keys=("finding", "gaps"),
    untrusted=("id", "finding", "change", "caution", "passed_over"),
    figures=counts("conversations", "helped_conversations"),
    short=("status", "change", "conversations", "helped_conversations"),
    layout="policy_changes.outcomes",
    filters=_FILTERS,
)
