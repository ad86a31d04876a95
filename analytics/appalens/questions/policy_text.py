"""Questions that a policy's text answers alone."""

from appalens.questions.filters import all_filters_but
from appalens.questions.question import Question, labels

POLICY_TEST = Question(
    name="policy_test",
    keys=("file", "line"),
    figures=labels("line"),
    hidden=("rule",),
    filters=(),
)

POLICY_LINT = Question(
    name="policy_lint",
    keys=("code", "subject"),
    untrusted=("subject", "message"),
    filters=all_filters_but("tool"),
)

POLICY_DIFF = Question(
    name="policy_diff",
    keys=("subject", "change"),
    layout="policy.differences",
    filters=(),
)

POLICY_VERIFY = Question(
    name="policy_verify",
    keys=("guard",),
    hidden=("reason", "test"),
    filters=(),
)
