"""What departs from the usual: a stretch of time, or a cohort."""

from appalens.cli.common import Invocation, app, command
from appalens.questions.departures import COHORTS, INCIDENTS


@command(app, question=INCIDENTS)
def incidents(call: Invocation) -> None:
    """One cause is one incident. Each names what sets the affected checks apart, and any policy or version
    that began with it. The usual level is that of the selection, so leave some quiet days in it.

    Example: appalens incidents
    """
    call.show(call.lens.incidents(**call.filters))


@command(app, question=COHORTS)
def cohorts(call: Invocation) -> None:
    """Tries each value of each resource attribute for conversations that got stuck, had an external call go
    unanswered, met an error or had slow checks, and allows for the number of comparisons. To look into
    one, give it to `compare --after` or to --where.

    Example: appalens cohorts
    """
    call.show(call.lens.cohorts(**call.filters))
