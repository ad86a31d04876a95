"""The search for a cohort that is clearly worse than the rest."""

import pytest
from reviews import every, run, the
from telemetry import Traffic, rows, store_of
from weeks import exports


def stuck_if(is_stuck):
    def converse(traffic, name, hour):
        traffic.check(name, "read")
        if is_stuck(int(name[1:])):
            traffic.block(name, "post")
        else:
            traffic.check(name, "post")

    return converse


@pytest.fixture(scope="module")
def rollout(tmp_path_factory):
    """Two versions side by side, 144 conversations each: 48 get stuck under 0.32.0, and 6 under 0.31.1."""

    def resource_of(number, hour):
        version = "0.32.0" if number % 2 else "0.31.1"
        return {"service.version": version, "image": f"appa:{version}", "team": "abcde"[number % 5]}

    converse = stuck_if(lambda number: number % 6 == 1 or number % 48 == 0)
    return store_of(tmp_path_factory.mktemp("rollout"), *exports(4, converse, resource_of))


def test_a_worse_version_is_found_once(rollout):
    columns = "cohort trouble affected conversations rest_affected rest_conversations comparisons"
    assert rows(rollout.cohorts(), columns) == [("version=0.32.0", "stuck", 48, 144, 6, 144, 9 * 3)]
    assert rollout.cohorts(version="0.32.0").is_empty()


def test_the_review_names_it_and_its_command_compares_it(rollout):
    review = rollout.review()
    finding = the(review, "cohort")
    assert finding["id"] in [each["id"] for each in every(review)]
    assert finding["title"] == "With version=0.32.0, 33.3% of conversations got stuck, against 4.2% elsewhere"
    stuck = run(finding["next_command"])[0]
    assert (stuck["metric"], stuck["verdict"]) == ("stuck_rate", "up")
    assert (stuck["before"], stuck["after"]) == pytest.approx((6 / 144, 48 / 144))


def test_the_number_of_cohorts_is_allowed_for(tmp_path):
    """4 of 12 against 12 of 276 has p = 0.002: clear among two cohorts, and chance among 24."""
    converse = stuck_if(lambda number: number in (0, 24, 48, 72) or number % 25 == 1)

    def found(name, team_of):
        (tmp_path / name).mkdir()
        documents = exports(4, converse, lambda number, hour: {"team": team_of(number % 24)})
        return store_of(tmp_path / name, *documents).cohorts()["cohort"].to_list()

    assert found("two", lambda place: "other" if place else "first") == ["resource.team=first"]
    assert found("many", str) == []


def test_a_slow_environment_is_found(tmp_path):
    def converse(traffic, name, hour):
        traffic.check(name, "read", seconds=0.3 if traffic.resource.get("deployment.environment") else 0.002)

    documents = exports(
        1, converse, lambda number, hour: {} if number % 3 else {"deployment.environment": "eu"}
    )
    assert rows(store_of(tmp_path, *documents).cohorts(), "cohort trouble affected rest_conversations") == [
        ("env=eu", "slow", 24, 48)
    ]


def test_one_resource_has_no_cohorts(tmp_path):
    found = store_of(tmp_path, *Traffic().block("a", "post").documents()).cohorts()
    assert found.is_empty()
    assert "No resource attribute" in found.notes[0]
