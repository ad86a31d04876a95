"""A comparison, the findings of a review, and the decisions on them."""

from appalens.questions.question import Drawn, Question

COMPARE = Question(
    name="compare",
    keys=("metric", "tool"),
    layout="comparison.show",
    chart=Drawn("compare"),
)

FINDINGS = Question(
    name="findings",
    keys=("id",),
    short=("severity", "title", "size"),
    # These quote the names of tools, conversations and workflows, which agents choose.
    untrusted=("id", "title", "subject", "detail", "cause"),
)

GONE = Question(name="gone", untrusted=("id", "title"))

DECIDE = Question(name="decide")
