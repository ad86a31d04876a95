"""`compare` and the review do not blame a policy for the calendar, or for a shift in the agents' tasks."""

import json
import random

import pytest
from log_rows import POLICY, RUN, Root, answer, database, label
from reviews import every, the
from telemetry import Traffic, store_of
from weeks import local_time

import appalens

WEEK, WEEKEND, WORKING_DAYS = range(7), (5, 6), range(5)
DAYTIME, NIGHT = range(9, 18), range(6)


def store(folder, is_slow, *runs, utc_offset=0):
    """Each run is (policy, days since a Monday, local hours, factor on its check times), with three
    conversations an hour. Checks take twice as long where `is_slow(day of the week, hour)`."""
    traffic, noise = Traffic(), random.Random(1)
    for policy, days, hours, factor in runs:
        for day, hour, minute in ((d, h, m) for d in days for h in hours for m in (5, 25, 45)):
            traffic.clock = local_time(day, hour + minute / 60, utc_offset)
            seconds = 0.02 * factor * (2 if is_slow(day % 7, hour) else 1)
            for _ in range(3):
                root = f"{day}-{hour}-{minute}"
                traffic.check(root, "read", policy=policy, seconds=seconds * noise.uniform(0.9, 1.1))
    return store_of(folder, traffic.traces())


def p95_rows(lens):
    return lens.compare(fail_on="p95_s,p95_depth_adjusted_s").drop_nulls("gate").to_dicts()


def gates(lens):
    return [row["gate"] for row in p95_rows(lens)]


def on_working_days(day, hour):
    return day not in WEEKEND


def by_day(day, hour):
    return hour in DAYTIME


def on_wednesdays(day, hour):
    return day == 2


@pytest.mark.parametrize("utc_offset", [0, -8, 10, 13])
def test_a_weekend_is_no_measure_for_working_days(tmp_path, utc_offset):
    runs = ("old", WEEKEND, DAYTIME, 1), ("new", (7, 8), DAYTIME, 1)
    lens = store(tmp_path, on_working_days, *runs, utc_offset=utc_offset)
    for row in p95_rows(lens):
        assert row["after"] > 1.8 * row["before"]
        assert (row["gate"], "different kinds of day" in row["reason"]) == ("inconclusive", True)


def test_the_weekend_of_an_unknown_time_zone_is_no_measure_either(tmp_path):
    runs = ("old", WEEKEND, range(24), 1), ("new", (7, 8), range(24), 1)
    assert gates(store(tmp_path, on_working_days, *runs, utc_offset=10)) == ["inconclusive"] * 2


def test_nights_are_no_measure_for_days(tmp_path):
    lens = store(tmp_path, by_day, ("old", (0, 1), NIGHT, 1), ("new", (2, 3), DAYTIME, 1))
    assert [(row["gate"], "different hours" in row["reason"]) for row in p95_rows(lens)] == [
        ("inconclusive", True)
    ] * 2
    assert "regression" not in [each["kind"] for each in every(lens.review())]


@pytest.mark.parametrize(
    ("is_slow", "before", "after"),
    [
        (lambda day, hour: day in WEEKEND, (WEEK, DAYTIME), ((12, 13), DAYTIME)),
        (lambda day, hour: hour == 2, ((0, 1, 2), range(24)), ((3, 4), range(1, 4))),
        (on_wednesdays, (WEEK, DAYTIME), ((9,), DAYTIME)),
    ],
)
def test_sides_are_compared_where_they_overlap(tmp_path, is_slow, before, after):
    for factor in (1, 1.5):
        (tmp_path / str(factor)).mkdir()
        lens = store(tmp_path / str(factor), is_slow, ("old", *before, 1), ("new", *after, factor))
        plain, adjusted = p95_rows(lens)
        assert adjusted["after"] / adjusted["before"] == pytest.approx(factor, rel=0.05)
        assert (plain["gate"] == "failed", adjusted["gate"] == "failed") == (factor > 1, factor > 1)


@pytest.mark.parametrize(("factor", "gate"), [(1, "inconclusive"), (2, "failed")])
def test_the_week_before_shows_what_a_day_of_the_week_does(tmp_path, factor, gate):
    runs = ("first", WEEK, DAYTIME, 1), ("old", (7, 8), DAYTIME, 1), ("new", (9,), DAYTIME, factor)
    assert gates(store(tmp_path, on_wednesdays, *runs)) == [gate] * 2


@pytest.mark.parametrize(
    ("before", "after"), [(((0, 1), DAYTIME), ((2, 3), DAYTIME)), (((0,), (9, 10, 11)), ((0,), (12, 13, 14)))]
)
def test_other_working_days_and_nearby_hours_can_be_compared(tmp_path, before, after):
    lens = store(tmp_path, on_working_days, ("old", *before, 1), ("new", *after, 1.5))
    assert gates(lens) == ["failed"] * 2


def test_approvers_who_are_away_at_weekends_are_not_the_policys_doing(tmp_path):
    traffic = Traffic()
    for policy, days in (("old", WEEK), ("new", (11, 12, 13))):
        for day, hour in ((day, hour) for day in days for hour in DAYTIME):
            for root in (f"{day}-{hour}-a", f"{day}-{hour}-b"):
                traffic.block(root, "pay", offers=[root], policy=policy, at=local_time(day, hour))
                traffic.approval(root, root, "no_answer" if day % 7 in WEEKEND else "executed")
                if day % 7 not in WEEKEND:
                    traffic.check(root, "pay", policy=policy)
    rows = store_of(tmp_path, *traffic.documents()).compare()
    [unanswered] = rows.filter(metric="remedy_no_answer_share").to_dicts()
    assert (unanswered["before"], unanswered["after"]) == pytest.approx((2 / 7, 2 / 3))
    assert not {"up", "down"} & set(rows["verdict"])


def writing(folder, research, blocked_edits=0):
    """A write is blocked after a search. Of 80 conversations, 10 search before and `research` after."""
    traffic = Traffic()
    for policy, searching, blocked in (("old", 10, 10), ("new", research, research + blocked_edits)):
        for n in range(80):
            root = f"{policy}-{n}"
            traffic.check(root, "search" if n < searching else "read", policy=policy)
            (traffic.block if n < blocked else traffic.check)(root, "write", policy=policy)
    return store_of(folder, *traffic.documents())


def test_a_shift_of_tasks_moves_no_verdict(tmp_path):
    lens = writing(tmp_path, research=45)
    rows = lens.compare()
    assert rows.filter(metric="block_rate")["before", "after"].row(0) == (10 / 160, 45 / 160)
    assert not {"up", "down"} & set(rows["verdict"])
    review = lens.review()
    assert "regression" not in [each["kind"] for each in every(review)]
    assert "the traffic may have changed" in review.summary


def test_a_true_change_is_found_beside_a_shift_of_tasks(tmp_path):
    lens = writing(tmp_path, research=45, blocked_edits=25)
    assert {("block_rate", None), ("block_rate_mix_adjusted", None), ("block_rate", "write")} <= set(
        lens.compare().filter(verdict="up")["metric", "tool"].rows()
    )
    assert the(lens.review(), "regression", "stuck_rate")["severity"] == "high"


@pytest.mark.parametrize(("blocks_curl", "moved"), [(False, False), (True, True)])
def test_the_rules_of_one_tool_tell_its_tasks_apart(lens, tmp_path, blocks_curl, moved):
    """Pushes are always blocked, and become commoner. A rule that only the new policy has is a change."""

    def with_rule(policy, program):
        rule = f'name = "{RUN}(command:{program}*)"\nrequires = {{ trust = "trusted" }}\ndelta = {{}}\n'
        return policy.replace(f'name = "{RUN}"', f'{rule}\n[[policy.tool]]\nname = "{RUN}"')

    old, roots = with_rule(POLICY, "git push"), []
    new = with_rule(old, "curl") if blocks_curl else old + "\n# The same rules.\n"
    for revision, policy, pushes in ((1, old, 10), (2, new, 40)):
        for n in range(80):
            roots.append(root := Root(f"{revision}-{n}", policy, revision, start=label(0)))
            if n < pushes:
                root.deny(RUN, {"command": "git push"})
            elif n % 2 and revision == 2 and blocks_curl:
                root.deny(RUN, {"command": "curl"})
            else:
                root.allow(RUN, {"command": "curl" if n % 2 else "ls"}, annotation=answer())
    lens.ingest(database(tmp_path / "data" / "appa.db", *roots))
    gated = lens.compare(fail_on="stuck_rate,stuck_rate_adjusted,block_rate,block_rate_mix_adjusted")
    assert (gated.drop_nulls("gate")["gate"] == "failed").to_list() == [moved] * 4


def test_a_tile_has_the_verdict_of_its_own_row(sample_lens):
    verdicts = {row["metric"]: row["verdict"] for row in sample_lens.compare().to_dicts() if not row["tool"]}
    tiles = json.loads(sample_lens.review().to_json())["headlines"]
    assert len(tiles) == 5
    assert [tile["verdict"] for tile in tiles] == [verdicts[tile["metric"]] for tile in tiles]


@pytest.mark.parametrize("case", ["monday-deploy", "task-mix"])
def test_the_sample_cases(samples, tmp_path, case):
    lens = appalens.open(tmp_path / "store.duckdb")
    lens.ingest(samples / "cases" / "time" / case)
    assert lens.compare(fail_on="p95_depth_adjusted_s,block_rate,block_rate_mix_adjusted,stuck_rate").passed
    assert "regression" not in [each["kind"] for each in every(lens.review())]
