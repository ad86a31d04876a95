from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from appalens.analysis.times import parse_time
from appalens.errors import UsageError

NOW = datetime(2026, 9, 28, 12, 30, tzinfo=UTC)

SPELLINGS = {
    "2026-09-21 00:00": ["2026-09-21", " 2026-09-21 ", "2026/09/21", "2026-9-21", "20260921", "21.09.2026",
                         "9/21/2026", "21 Sep 2026", "September 21st, 2026", "2026-09-21Z",
                         date(2026, 9, 21)],
    "2026-09-21 14:30": ["2026-09-21T14:30", "2026-09-21 14:30:00", "2026-09-21t14:30z",
                         "2026-09-21T16:30+02:00", "2026-09-21 16:30 +0200", "2026-09-21 16:30 UTC+2",
                         "2026-09-21 14:30 UTC",
                         "2026-09-21T07:30-07", "2026-09-21 2:30 pm", "Mon, 21 Sep 2026 14:30:00 GMT",
                         "20260921T143000Z", "1790001000", "1790001000000", "1790001000000000000",
                         datetime(2026, 9, 21, 16, 30, tzinfo=timezone(timedelta(hours=2)))],
    "2026-09-21 14:30:00.123456": ["2026-09-21T14:30:00.123456789Z"],
    "2026-09-20 22:00": ["2026-09-21+02:00"],
    "2026-01-02 00:00": ["2026/01/02", "2 Jan 2026"],
    "2026-09-01 00:00": ["2026-09", "Sep 2026", "2026-09-01"],
    "2026-09-21 12:30": ["7d", "7D", "1w", "-7d", "now-7d", "7 days ago", "last 7 days", "168h", "168 hrs"],
    "2026-09-27 00:30": ["36h", "1.5d", "1d12h", "1 day 12 hours"],
    "2026-09-28 12:00": ["30m", "30 minutes ago", "30min", "1800s"],
    "2026-06-28 12:30": ["3mo", "3 months ago", "now-3mo", "0.25y"],
    "2025-03-28 12:30": ["1y6mo", "1.5 years", "18MO"],
    "2026-09-28 12:30": ["now"],
    "2026-09-28 00:00": ["today"],
    "2026-09-27 00:00": ["Yesterday"],
}  # fmt: skip


@pytest.mark.parametrize("meant", SPELLINGS)
def test_spellings_of_one_time(meant):
    read = {str(text): parse_time(text, "since", now=NOW) for text in SPELLINGS[meant]}
    assert read == dict.fromkeys(read, datetime.fromisoformat(meant))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2026", "2026-01-02 or 2026-02-01"),
        ("1.2.2026 10:00", "2026-01-02 or 2026-02-01"),
        ("3M", "3mo for months or 3min for minutes"),
        ("1.5mo", "no whole number of months"),
        ("2026-09-21 14:30 CST", "CST names no single time zone"),
    ],
)
def test_an_ambiguous_time_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=f"since cannot be .*{cause}"):
        parse_time(text, "since")


@pytest.mark.parametrize(
    "text",
    ["", "soon", "7", "5ms", "Sep 21", "14:30", "21/09/26", "2026-02-30", "2026-13-01",
     "2026-21-09", "9" * 30 + "d", "2026-09-21T10:00+99:00", "1d" * 500],
)  # fmt: skip
def test_anything_else_is_refused(text):
    with pytest.raises(UsageError, match="write a time as"):
        parse_time(text, "until")
