"""Before and after."""

from appalens.questions.question import Drawn, Question, policies

COMPARE = Question(
    name="compare",
    keys=("metric", "tool"),
    figures=policies("before_side", "after_side"),  # the unit of the others is that of each row's metric
    layout="comparison.show",
    notebook_layout="comparison_html",
    chart=Drawn("compare"),
)
