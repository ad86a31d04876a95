"""What departs from the usual: a stretch of time, or a cohort."""

from dataclasses import dataclass

from appalens.questions.metric import Needs
from appalens.questions.options import all_filters_but
from appalens.questions.question import Bars, Question
from appalens.questions.units import Unit, unit_of


@dataclass(frozen=True)
class Signal:
    """A metric in which incidents are sought."""

    name: str
    label: str
    query: str  # has a row per record, with `time conversation subject seconds` and the column `event`
    event: str  # true, false, or NULL where the record cannot show it
    subject_is: str  # "tool" or "external"
    follows_rules: bool = False  # an edit of the policy can end it

    @property
    def unit(self) -> Unit:
        """Its level is the share of events, or the mean of the seconds."""
        return unit_of(self.name)


_CHECKS, _EXTERNALS, _REMEDIES = "incidents/checks", "incidents/externals", "incidents/remedies"

# Causes come before their effects: an external that is down makes checks fail, and slows them.
SIGNALS = (
    Signal("external_no_answer_rate", "Unanswered calls", _EXTERNALS, "unanswered", "external"),
    Signal("external_time_s", "The mean call time", _EXTERNALS, "slow", "external"),
    Signal("error_rate", "Errors", _CHECKS, "error", "tool", follows_rules=True),
    Signal("block_rate", "Blocks", _CHECKS, "blocked", "tool", follows_rules=True),
    Signal("remedy_failure_rate", "Failed remedies", _REMEDIES, "failed", "tool"),
    Signal("check_time_s", "The mean check time", _CHECKS, "slow", "tool"),
)

INCIDENTS = Question(
    name="incidents",
    keys=("start", "metric", "subject"),
    chart=Bars(("conversations",), "conversations", names=("start", "metric", "subject")),
    layout="lists.incidents",
    untrusted=("subject", "sets_apart", "also"),
    filters=all_filters_but("producer"),
    producer="appa",
)


@dataclass(frozen=True)
class CohortTrouble:
    """Something that a conversation can meet, by which cohorts are compared."""

    name: str  # as queries/cohorts/troubles.sql calls it
    words: str
    metric: str  # the nearest one of `compare`
    needs: Needs = Needs.OUTCOMES


TROUBLES = (
    CohortTrouble("stuck", "got stuck", "stuck_rate", Needs.CONVERSATIONS),
    CohortTrouble("unanswered", "had an external call go unanswered", "external_no_answer_rate"),
    CohortTrouble("error", "met an error", "error_rate"),
    CohortTrouble("slow", "had mostly slow checks", "p95_s"),
)

COHORTS = Question(
    name="cohorts",
    keys=("cohort", "trouble"),
    short=("affected", "conversations", "share", "rest_affected", "rest_conversations", "rest_share"),
    chart=Bars(("share",), "share of conversations"),
    filters=all_filters_but("producer"),
    producer="appa",
)
