import json
from datetime import datetime

import pytest
from conversations import PRIVATE, PUBLIC, SPAWN, TRUSTED, UNTRUSTED, Story, rows, rules, save

POLICY = SPAWN.join(
    [
        rules(
            web=UNTRUSTED,
            wiki=UNTRUSTED,
            hr=PRIVATE,
            file=[("(path:/tmp/*)", UNTRUSTED), ("", "")],
            merge=TRUSTED,
            post=PUBLIC,
            close='effects = ["closed"]',
            book='requires = { effects = { excludes = ["closed"] } }',
            audit='requires = { effects = { contains = ["closed"] } }',
        ),
        "",
    ]
)


@pytest.fixture(scope="module")
def explain(tmp_path_factory):
    folder, story = tmp_path_factory.mktemp("explain"), Story()
    story.tell("early", "+web !merge:trust_floor", policy="window")
    for policy, conversations in {
        "plain": [
            "+web !merge:trust_floor !merge:trust_floor",
            "+web +hr !merge:trust_floor !post:includes",
            "+web wiki !merge:trust_floor",
            "~web +wiki !merge:trust_floor",
        ],
        "selector": ["+file !merge:trust_floor", "+web file !merge:trust_floor"],
        "effects": ["!audit:prior close !book:no_prior"],
        "wrong": ["!merge:trust_floor", "+web !post:includes", "close !audit:prior"],
        "inherits": ["+web spawn wiki !merge:trust_floor@a"],
        "nested": ["spawn +web@a spawn@a !merge:trust_floor@b"],
        "family": ["spawn close@a !book:no_prior"],
        "returns": ["spawn +web@a !merge:trust_floor", "+wiki spawn web@a !merge:trust_floor"],
    }.items():
        for number, words in enumerate(conversations):
            story.tell(f"{policy}{number}", words, policy=policy)
    lens, file = story.store(folder), save(folder, POLICY)
    return lambda policy, **more: lens.policy_explain(file, policy=policy, **more)


def test_causes_are_all_the_earlier_calls_that_ran_and_offend(explain):
    found = explain("plain")
    assert rows(found, "tool", "gap", "rule", "causes", "certainty", "checks", "conversations") == [
        ("merge", "trust_floor", "appa.toml:24", ["web", "wiki"], "certain", 1, 1),
        ("merge", "trust_floor", "appa.toml:24", ["web"], "certain", 3, 2),
        ("merge", "trust_floor", "appa.toml:24", ["wiki"], "certain", 1, 1),
        ("post", "includes", "appa.toml:28", ["hr"], "certain", 1, 1),
    ]
    assert found["explanation"][0] == (
        "mcp/t/merge needs trusted data (appa.toml:24); "
        "in 3 of 5 blocks the only cause was mcp/t/web (appa.toml:4)."
    )


def test_a_selector_is_a_possible_cause_unless_it_is_the_only_one(explain):
    assert rows(explain("selector"), "causes", "certainty") == [
        (["file", "web"], "possible"),
        (["file"], "certain"),
    ]


def test_the_sentence_tells_a_certain_cause_from_a_possible_one(explain):
    sentence = explain("selector").filter(certainty="possible")["explanation"][0]
    assert sentence.endswith(
        "one cause was mcp/t/web (appa.toml:4); mcp/t/file (appa.toml:16) may have been another."
    )


def test_a_missing_effect_has_no_culprit(explain):
    found = explain("effects")
    assert rows(found, "gap", "causes") == [("no_prior", ["close"]), ("prior", [])]
    assert "It comes from mcp/t/close (appa.toml:32)" in found.filter(gap="prior")["explanation"][0]


def test_a_block_that_the_policy_would_not_raise_is_given_no_cause(explain):
    found = explain("wrong")
    assert rows(found, "rule", "causes", "certainty") == [(None, [], "contradicted")] * 3
    assert "contradicts 3 recorded gaps" in " ".join(found.notes)


@pytest.mark.parametrize(("policy", "cause"), [("inherits", "web"), ("nested", "web"), ("family", "close")])
def test_a_subagent_takes_the_label_at_its_spawn_and_shares_effects(explain, policy, cause):
    assert rows(explain(policy), "causes", "certainty") == [([cause], "certain")]


def test_what_a_subagent_read_may_have_come_back(explain):
    assert rows(explain("returns"), "causes", "certainty", "subagent_causes") == [
        (["web"], "possible", ["web"]),
        (["wiki"], "certain", ["web"]),
    ]


def test_a_cause_before_the_time_filter_still_counts(explain):
    found = explain("window", since=datetime(2026, 9, 21, 14, 13, 24), tool="mcp/t/merge")
    assert rows(found, "causes", "checks") == [(["web"], 1)]


def test_reference_sample(samples, sample_lens, cli):
    expected = json.loads((samples / "appa/expected.json").read_text())
    words = ["policy", "explain", samples / "appa/before.toml", "--db", sample_lens.path]
    words += ["--policy", expected["policy_ids"]["before"]]
    found = json.loads(cli(*words, "--format", "json").stdout)
    by_cause = {" + ".join(row["causes"]): row["checks"] for row in found if "pull_request" in row["tool"]}
    assert by_cause == expected["blocked_pull_requests_before_by_cause"]
    shared = sum(checks for causes, checks in by_cause.items() if "mcp/handbook/search" in causes)
    sentence = f"search (before.toml:23) was a cause in {shared} of 219 blocks, and the only one in 144."
    shown = cli(*words).stdout
    assert sentence in shown
    assert shown.count("create_pull_request needs") == 1


def test_a_block_with_a_second_gap_has_no_only_cause(tmp_path):
    both = 'requires = { trust = "trusted", audience = { contains = ["public"] } }'
    story = Story()
    story.tell("a", "+web +hr !send:trust_floor,includes")
    policy = save(tmp_path, rules(web=UNTRUSTED, hr=PRIVATE, send=both))
    found = story.store(tmp_path).policy_explain(policy)
    assert sorted(found["gap"]) == ["includes", "trust_floor"]
    for sentence in (*found["explanation"], *found["summary"]):
        assert ("only" in sentence, "for another reason" in sentence) == (False, True)
