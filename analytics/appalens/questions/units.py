"""The unit of each column. A name has one unit, in whichever answer, table or chart it stands."""

from enum import Enum, auto


class Unit(Enum):
    """How the values of a column are shown to a person. Programs always get them as they are."""

    PLAIN = auto()  # by type, and numbers with thousands separators
    SHARE = auto()  # 0 to 1, as a percentage
    SECONDS = auto()  # in the unit of time that suits the value
    DOLLARS = auto()
    LABEL = auto()  # as it is, such as the number of a line
    POLICY = auto()  # text in which policy ids are shortened


COLUMNS = {
    Unit.SHARE: (
        *("stuck_rate", "denial_rate", "block_rate", "error_rate", "refusal_rate", "rate"),
        *("success_rate", "uptake_rate", "remedy_failure_rate", "no_answer_rate", "external_no_answer_rate"),
        *("share", "rest_share", "resolved_share", "external_share"),
        *("run_success_rate", "token_share", "used_share", "median_used_share", "most_used_share"),
    ),
    Unit.SECONDS: (
        *("duration_s", "time_s", "check_time_s", "max_s", "from_s", "to_s", "resolve_p50_s"),
        *("p50_s", "p50_low_s", "p50_high_s"),
        *("p95_s", "p95_low_s", "p95_high_s"),
        *("p99_s", "p99_low_s", "p99_high_s"),
        *("own_s", "own_p50_s", "own_p95_s", "external_s", "external_time_s", "external_p95_s"),
        *("wait_s", "wait_p50_s", "wait_p95_s", "wait_max_s", "wait_total_s"),
        *("without_wait_p50_s", "without_wait_p95_s", "turn_p95_s", "turn_without_wait_p95_s"),
        *("run_time_s", "total_time_s"),
    ),
    Unit.DOLLARS: ("cost_usd", "cost_per_turn_usd", "usual_cost_per_turn_usd"),
    Unit.LABEL: (
        *("line", "offset", "first_bad_line", "first_bad_seq", "torn_line"),
        *("source_depth", "also_source_depth", "sink_depth"),
    ),
    Unit.POLICY: ("policy", "policy_id", "policy_ids", "policy text", "name", "before_side", "after_side"),
    # Any other column is plain too. These are listed because they can be fractions, and are no shares.
    Unit.PLAIN: ("per_conversation", "tokens_per_turn", "tokens_per_run", "used", "allowed", "most_used"),
}
UNITS = {name: unit for unit, names in COLUMNS.items() for name in names}


def unit_of(column: str) -> Unit:
    """NAME_low and NAME_high have the unit of NAME."""
    return UNITS.get(column.removesuffix("_low").removesuffix("_high"), Unit.PLAIN)
