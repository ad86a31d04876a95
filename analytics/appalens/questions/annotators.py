"""What the event log says about a policy's annotators."""

from appalens.questions.dimensions import SHARED
from appalens.questions.question import Caveat, Counts, Query, Question, counts, seconds

ANNOTATORS = Question(
    name="annotators",
    summary="What annotators answered: how often with no restriction, and how often inconsistently.",
    dimensions=("annotator", "tool", *SHARED),
    default_by=("annotator", "tool"),
    figures={
        **counts("calls", "unrestricted", "inconsistent", "distinct_calls", "answers"),
        **counts("conversations", "inconsistent_conversations", "untimed"),
        **seconds("time_s", "p95_s"),
    },
    short=("calls", "unrestricted", "inconsistent", "answers", "conversations", "time_s", "p95_s"),
    chart=Counts("calls", parts=("unrestricted",)),
    producer="appa",
    query=Query(
        "runtime/annotators",
        order=("calls",),
        caveats=(
            Caveat(
                "Inconsistent counts the identical calls that got different answers. An annotator may read "
                "context beside the arguments, so both answers can be right.",
                when="inconsistent",
            ),
            Caveat(
                "The event log has no times. The runtime's stderr log or its telemetry would give them.",
                when="untimed",
            ),
        ),
        if_empty=("Only the runtime's event log, appa.db, holds the answers of annotators.",),
    ),
)
