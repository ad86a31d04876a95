"""A comparison, the findings of a review, and the decisions on them."""

from appalens.questions.question import Drawn, Question, counts, policies

COMPARE = Question(
    name="compare",
    keys=("metric", "tool"),
    figures=policies("before_side", "after_side"),  # the unit of the others is that of each row's metric
    layout="comparison.show",
    notebook_layout="comparison_html",
    chart=Drawn("compare"),
)

FINDINGS = Question(
    name="findings",
    keys=("id",),
    figures=counts("rank", "conversations"),
    short=("severity", "title", "size"),
    # These quote the names of tools, conversations and workflows, which agents choose.
    untrusted=("id", "title", "subject", "detail", "cause"),
)

GONE = Question(name="gone", keys=("id",), untrusted=("id", "title"))

DECIDE = Question(name="decide", keys=("finding",))
