"""Incidents, planted in small exports and in simulated fortnights."""

import json

import fortnights
import pytest
from reviews import every, the
from telemetry import Traffic, rows, store_of
from typer.testing import CliRunner
from weeks import HOUR, exports, hours_in, local_time, working

from appalens.cli import app


def planted(folder, converse, days=4, **more):
    return store_of(folder, *exports(days, converse, **more))


def hours(found):
    return [(hours_in(start), hours_in(end)) for start, end in rows(found, "start end")]


def about(start, end):
    return pytest.approx((start, end), abs=0.5)


@pytest.fixture(scope="module")
def outage(tmp_path_factory):
    """The annotator is down from hour 50 to 53.5, in which 11 conversations begin."""

    def converse(traffic, name, hour):
        working(traffic, name, down=50 <= hour < 53.5)
        if hour in (10, 90):
            traffic.store_fault(name, "conflict")

    return planted(tmp_path_factory.mktemp("outage"), converse)


def test_an_outage_is_one_incident_with_its_effects(outage):
    found = outage.incidents()
    assert found.columns[:7] == ["start", "end", "metric", "subject", "before", "during", "conversations"]
    assert hours(found) == [about(50, 53.5)]
    assert rows(found, "metric subject before during conversations ongoing") == [
        ("external_no_answer_rate", "sql-review", 0, 1, 11, False)
    ]
    assert rows(found, "sets_apart began also") == [
        (["external=sql-review", "tool=query"], [], ["external_time_s", "error_rate", "check_time_s"])
    ]


def test_the_command_prints_it(outage):
    def printed(*options):
        return CliRunner().invoke(app, ["incidents", "--db", str(outage.path), *options]).stdout

    assert "external_no_answer_rate of sql-review: 0.0% before, 100.0% during; 11 conversations" in printed()
    assert [row["subject"] for row in json.loads(printed("--format", "json"))] == ["sql-review"]
    assert json.loads(printed("--format", "json", "--tool", "read")) == []


def test_the_review_has_it_once_with_a_chart(outage):
    review = outage.review()
    assert [each["id"] for each in every(review)] == [
        "incident:external_no_answer_rate:sql-review:2026-09-23",
        "runtime_failure:store:conflict",
    ]
    finding = the(review, "incident")
    assert {"silent_external", "runtime_failure"} <= {each["kind"] for each in finding["symptoms"]}
    assert finding["conversations"] == 11
    assert "time (UTC)" in review.to_html()


def test_two_outages_a_day_apart_are_two(tmp_path):
    def converse(traffic, name, hour):
        working(traffic, name, down=40 <= hour < 44 or 58 <= hour < 62)

    assert hours(planted(tmp_path, converse).incidents()) == [about(40, 44), about(58, 62)]


def test_what_happens_every_night_or_to_one_agent_is_none(tmp_path):
    def converse(traffic, name, hour):
        traffic.block(name, "pay", offers=[name])
        traffic.remedy(name, name, "no_answer" if 8 <= hour % 24 < 14 else "executed")
        if hour == 40:
            for minute in range(0, 480, 5):
                traffic.check(name, "pay", error="storage", seconds=3, at=hour * HOUR + minute * 60)

    found = planted(tmp_path, converse, days=6).incidents()
    assert found.is_empty()
    assert "usual level" in found.notes[0]


def weekly(folder, is_down, days, utc_offset=0):
    """Two conversations in each working hour. The annotator is down where `is_down(day, local hour)`. The
    clocks go back by an hour on day 17."""
    traffic = Traffic()
    for day, half_hour in ((day, half_hour) for day in range(days) for half_hour in range(16, 36)):
        traffic.clock = local_time(day, half_hour / 2, utc_offset - (day >= 17))
        working(traffic, f"{day}-{half_hour}", down=is_down(day, half_hour / 2))
    return store_of(folder, traffic.traces())


@pytest.mark.parametrize(
    ("is_down", "days", "utc_offset", "when"),
    [
        (lambda day, hour: day % 7 >= 5, 22, 0, "every week from about Saturday"),
        (lambda day, hour: day % 7 in (4, 5), 15, 11, "every week from about Thursday 2"),
        (lambda day, hour: 12 <= hour < 14, 20, -5, "every day from about 1"),
        (lambda day, hour: hour < 10 and day % 7 < 5, 14, 2, "on most days"),
    ],
    ids=["weekends", "two weekends elsewhere", "across a clock change", "working days"],
)
def test_what_recurs_is_one_pattern_and_no_incident(tmp_path, is_down, days, utc_offset, when):
    lens = weekly(tmp_path, is_down, days, utc_offset)
    found = lens.incidents()
    assert found.is_empty()
    assert when in found.notes[0]
    [finding] = [each for each in every(lens.review()) if each["kind"] != "missing_telemetry"]
    assert finding["id"] == "pattern:external_no_answer_rate:sql-review"


def test_a_short_selection_knows_the_weeks_before_it(tmp_path):
    lens = weekly(tmp_path, lambda day, hour: day % 7 >= 5 or (day == 16 and hour < 14), 21)
    assert [f"{start:%a %d}" for start in lens.incidents(since="2026-10-12")["start"]] == ["Wed 14"]
    assert lens.incidents(since="2026-10-15").is_empty()


def test_an_outage_of_many_days_is_no_pattern(tmp_path):
    assert weekly(tmp_path, lambda day, hour: 5 <= day < 15, 21).incidents().height == 1


@pytest.mark.parametrize("case", ["weekends", "daylight-saving"])
def test_the_sample_cases(samples, lens, case):
    lens.ingest(samples / "cases" / "time" / case)
    assert lens.incidents().is_empty()
    kinds = [each["kind"] for each in every(lens.review())]
    assert (kinds.count("pattern"), kinds.count("incident")) == (1, 0)


def test_a_slow_host_is_named_and_no_tool(tmp_path):
    def converse(traffic, name, hour):
        is_slow = traffic.resource["host.name"] == "b" and 50 <= hour < 60
        for tool in ("read", "write", "list"):
            traffic.check(name, tool, seconds=0.5 if is_slow else 0.002)

    lens = planted(tmp_path, converse, resource_of=lambda number, hour: {"host.name": "ab"[number % 2]})
    assert rows(lens.incidents(), "metric subject conversations sets_apart") == [
        ("check_time_s", None, 15, ["machine=b"])
    ]
    assert [each["kind"] for each in every(lens.review())] == ["incident"]


def test_what_began_with_it_is_named(tmp_path):
    def converse(traffic, name, hour):
        policy = "new" if hour >= 60 else "old"
        traffic.check(name, "read", policy=policy)
        if hour >= 60:
            traffic.block(name, "post", policy=policy)
        else:
            traffic.check(name, "post", policy=policy)

    def resource_of(number, hour):
        return {"service.version": "2" if hour >= 60 else "1", "process.pid": number // 3}

    lens = planted(tmp_path, converse, resource_of=resource_of)
    assert rows(lens.incidents(), "metric subject ongoing began") == [
        ("block_rate", "post", True, ["policy=new", "version=2"])
    ]
    stuck = the(lens.review(), "stuck_conversations")
    assert "incident" in [each["kind"] for each in stuck["symptoms"]]


def test_blocks_that_a_new_policy_ended_are_none(tmp_path):
    def converse(traffic, name, hour):
        if hour < 12:
            traffic.block(name, "post", policy="old")
        else:
            traffic.check(name, "post", policy="new")

    assert planted(tmp_path, converse).incidents().is_empty()


def test_the_demo_has_its_one_outage(demo_lens):
    """Its story has one, on 18 September. The old policy's blocks are no incident."""
    [(start, subject)] = rows(demo_lens.incidents(), "start subject")
    assert (f"{start:%Y-%m-%d}", subject) == ("2026-09-18", "sql-review")


def test_without_conversations_it_says_why(tmp_path):
    found = store_of(tmp_path, Traffic().check("a", "read").log_records()).incidents()
    assert found.is_empty()
    assert "cannot be found" in found.notes[0]


def test_simulated_fortnights():
    """docs/method.md has the figures of more runs. These bounds hold in 99 of 100 sets of so few."""
    with fortnights.empty_store() as db:
        assert fortnights.false_alarms(db, 20) <= 0.2
        dated = [fortnights.outages(db, kind, 6)["dated"] for kind in fortnights.OUTAGES]
    assert sum(dated) / len(dated) >= 0.75
