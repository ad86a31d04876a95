"""Which policy is "before" and which "after"."""

import json

import pytest
from log_rows import POLICY, READ, Root, database, sha
from telemetry import Traffic, store_of

from appalens.errors import UsageError

DAY = 86_400


def fleet(**machines):
    """Each machine has a letter for each day: the policy of its ten conversations, or a dot for none."""
    documents = []
    for number, (machine, days) in enumerate(machines.items()):
        resource = {"service.name": "appa-runtime", "host.name": machine, "team": machine.split("_")[0]}
        traffic = Traffic(resource=resource, first_id=10_000 * number + 1)
        for day, policy in enumerate(days):
            for hour in range(10 if policy != "." else 0):
                traffic.check(f"{machine}-{day}-{hour}", READ, policy=policy, at=day * DAY + hour * 3600)
        documents += traffic.documents()
    return documents


def sides(lens, **options):
    return lens.compare(**options).select("before_side", "after_side").row(0)


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    documents = fleet(
        rollback="AABBAACC",
        back="DDDEEDD",
        staggered_1="FFGGGGGG",
        staggered_2="FFFFFGGG",
        staggered_3="FFFFFFFF",
        late_1="HHIIIJJJ",
        late_2="HHHHHHHI",
        beside_1="NNNNNNNN",
        beside_2=".OOOOOOO",
    )
    return store_of(tmp_path_factory.mktemp("teams"), *documents)


@pytest.mark.parametrize(
    ("team", "options", "expected"),
    [
        ("rollback", {}, ("A", "C")),
        ("rollback", {"after": "A"}, ("B", "A")),
        ("rollback", {"until": "2026-09-27T14:00"}, ("B", "A")),
        ("rollback", {"until": "2026-09-25T14:00"}, ("A", "B")),
        ("back", {}, ("E", "D")),
        ("staggered", {}, ("F", "G")),
        ("late", {}, ("I", "J")),
    ],
)
def test_before_is_the_policy_that_was_replaced(teams, team, options, expected):
    assert sides(teams, where=f"resource.team={team}", **options) == expected


def test_each_conversation_is_on_the_side_of_its_own_policy(teams):
    row = teams.compare(where="resource.team=staggered").row(0, named=True)
    assert (row["before_conversations"], row["after_conversations"]) == (150, 90)


def test_a_policy_that_comes_with_new_machines(load):
    lens = load(*fleet(one="KKK.....", two="...LL...", three=".....K..", four="......MM"))
    assert sides(lens) == ("K", "M")


def test_policies_that_ran_side_by_side_are_no_before_and_after(teams):
    with pytest.raises(UsageError, match="none replaced another"):
        teams.compare(where="resource.team=beside")


def test_a_canary_among_replicas_that_have_no_names_is_the_new_policy(load):
    traffic = Traffic()
    for number in range(300):
        traffic.check(f"c{number}", READ, policy="new" if number > 100 and number % 20 == 0 else "old")
    assert sides(load(*traffic.documents())) == ("old", "new")


def test_an_export_that_opens_in_the_middle_of_a_rollout(load):
    traffic = Traffic()
    for number in range(100):
        traffic.check(f"c{number}", READ, policy="old" if number in (8, 11, 15) else "new")
    assert sides(load(*traffic.documents())) == ("old", "new")


def reading(name, policy, revision):
    root = Root(name, policy=policy, revision=revision)
    root.allow(READ)
    return root


OTHER, THIRD = f"{POLICY}\n# other\n", f"{POLICY}\n# third\n"


@pytest.mark.parametrize("is_archived", [True, False])
def test_a_reset_is_ordered_by_its_databases_where_there_are_no_times(lens, tmp_path, is_archived):
    old = database(tmp_path / "ann" / "appa.db", reading("old", OTHER, 7))
    if is_archived:
        old.rename(old.with_name("appa.db.archived-1790000000000"))
    else:
        lens.ingest(old)
        old.unlink()
    lens.ingest(database(old, reading("new", POLICY, 1)).parent)
    assert sides(lens) == ("default@7", "default@1")


def test_a_rollback_is_one_policy_under_two_ids(lens, cli, tmp_path):
    texts = (POLICY, OTHER, POLICY, THIRD)
    roots = [reading(f"r{number}", text, number) for number, text in enumerate(texts, 1)]
    lens.ingest(database(tmp_path / "ann" / "appa.db", *roots))
    assert sides(lens) == (sha(POLICY), "default@4")
    rows = json.loads(cli("status", "--format", "json").stdout)
    assert [row["detail"] for row in rows if row["section"] == "deployments"] == [
        f"ran {sha(POLICY)[:12]} as default@1",
        "ran default@2",
        f"ran {sha(POLICY)[:12]} as default@3",
        "ran default@4",
    ]
