"""What `forget` removes."""

from appalens.questions.question import Question, counts

FORGET = Question(
    name="forget",
    summary="Delete whole conversations from the store, for good.",
    keys=("conversation",),
    figures=counts("decisions", "records"),
    filters=(),
)
