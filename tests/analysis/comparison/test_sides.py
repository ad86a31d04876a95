"""Sides that are cohorts, and sides that a wrong clock must not move."""

import pytest
from telemetry import START_NS, Traffic, rows, store_of

from appalens.errors import UsageError

DAY, YEAR = 86400, 365 * 86400


def stuck_row(result):
    return rows(result.filter(metric="stuck_rate"), "before_side after_side before after verdict")[0]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Three versions run side by side, with 2, 20 and 4 of their 30 conversations stuck."""
    documents = []
    for place, (version, stuck) in enumerate([("0.31.1", 2), ("0.32.0", 20), (None, 4)]):
        resource = {"service.name": "appa-runtime", "service.version": version, "team": f"t..{place}"}
        traffic = Traffic(resource=resource, first_id=1000 * place + 1)
        for n in range(30):
            traffic.check(f"{version}-{n}", "send", "denied" if n < stuck else "allowed", gaps=["includes"])
        documents += traffic.documents()
    return store_of(tmp_path_factory.mktemp("fleet"), *documents)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("version=0.31.1", "version=0.32.0", ("version=0.31.1", "version=0.32.0", 2 / 30, 20 / 30, "up")),
        (None, "version=0.32.0", ("version!=0.32.0", "version=0.32.0", 6 / 60, 20 / 30, "up")),
        ("resource.team=t..1", None, ("resource.team=t..1", "resource.team!=t..1", 20 / 30, 6 / 60, "down")),
    ],
)
def test_a_side_can_be_any_resource_attribute(fleet, before, after, expected):
    assert stuck_row(fleet.compare(before, after)) == expected


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("version=0.31.1", "resource.team=t..0", "overlap"),
        ("version=0.31.1", "version=9", "no decision matches version=9"),
        ("team=a", None, "as 'resource.team'"),
    ],
)
def test_unusable_cohorts(fleet, before, after, message):
    with pytest.raises(UsageError, match=message):
        fleet.compare(before, after)


def improving(policies=("old", "new")):
    """22 of 30 conversations are stuck on the first day, and 10 of 30 on the second."""
    traffic = Traffic()
    for day, (policy, stuck) in enumerate(zip(policies, (22, 10), strict=True)):
        traffic.policy, traffic.clock = policy, day * DAY
        for n in range(30):
            traffic.check(f"{day}-{n}", "send", "denied" if n < stuck else "allowed", gaps=["includes"])
    return traffic


@pytest.mark.parametrize("skew", [60 - START_NS // 10**9, -25 * YEAR, -3 * DAY])
def test_a_wrong_clock_does_not_swap_the_policies(tmp_path, skew):
    lens = store_of(tmp_path, *improving().check("1-29", "read", at=skew).documents())
    assert stuck_row(lens.compare()) == ("old", "new", 22 / 30, 10 / 30, "down")


def test_nor_does_it_where_there_are_few_conversations(tmp_path):
    traffic = Traffic()
    for day, policy in enumerate(("old", "new")):
        for n in range(6):
            traffic.check(f"{policy}-{n}", "read", policy=policy, at=day * DAY + n)
    lens = store_of(tmp_path, *traffic.check("new-0", "read", policy="new", at=-200 * DAY).documents())
    assert stuck_row(lens.compare())[:2] == ("old", "new")


def test_strays_set_no_period_and_are_reported(tmp_path):
    traffic = improving((None, None)).check("1-29", "read", at=9 * YEAR).check("0-29", "read", at=-25 * YEAR)
    lens = store_of(tmp_path, *traffic.documents())
    compared = lens.compare()
    assert stuck_row(compared)[2:] == (22 / 30, 10 / 30, "down")
    for notes in (compared.notes, lens.status().notes):
        assert any("wrong clock: 2 (2001-09-27 to 2035-09-19)" in note for note in notes)
    review = lens.review()
    assert "stray_clock" in review.more_findings["kind"]
    assert "2026-09-21T14:13:21" in review.to_json()
    assert "2035" not in repr(review).splitlines()[0]


def test_the_review_blames_a_shift_of_tasks_on_the_traffic(tmp_path):
    """Every release gets stuck and no edit does, under either policy. Releases become commoner."""
    traffic = Traffic()
    for policy, releases in (("old", 10), ("new", 40)):
        for n in range(60):
            root = f"{policy}-{n}"
            traffic.check(root, "read", policy=policy)
            if n < releases:
                traffic.block(root, "deploy", policy=policy)
            else:
                traffic.check(root, "edit", policy=policy)
    lens = store_of(tmp_path, *traffic.documents())
    gates = lens.compare(fail_on="stuck_rate,stuck_rate_adjusted").drop_nulls("gate")["gate"].to_list()
    assert "failed" not in gates
    assert "(16.7% to 66.7%): the traffic may have changed" in lens.review().summary
