"""`policy impact`: the page for an edit, and its exit code."""

import json

import pytest
from conversations import PRIVATE, PUBLIC, TRUSTED, UNTRUSTED, Story, rows, rules, save

GUARD = '[[guard]]\nname = "web stays out of posts"\nafter = ["mcp/t/web"]\nnever = ["mcp/t/post"]\n'
OLD = rules(web=UNTRUSTED, hr=PRIVATE, post=TRUSTED, mail="")
NEW = rules(web=UNTRUSTED, hr=PRIVATE, post="", mail=PUBLIC)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, OLD, "old.toml")
    save(tmp_path, NEW, "new.toml")
    return tmp_path


def test_it_counts_the_conversations_freed_and_newly_blocked(folder):
    story = Story().tell("a", "+web !post:trust_floor !post:trust_floor").tell("b", "+web !post:trust_floor")
    lens = story.tell("c", "+hr mail").tell("d", "mail post").store(folder)
    result = lens.policy_impact("old.toml", "new.toml")
    effects = result.filter(part="effect").drop_nulls("subject")
    assert rows(effects, "subject", "result", "checks", "conversations") == [
        ("mail", "newly_blocked", 1, 1),
        ("post", "freed", 3, 2),
    ]
    assert result.verdict == (
        "Fails: the edit of mcp/t/post loosens the policy, and no test shows what it opens; "
        "the edit opens 1 flow, frees 2 conversations and blocks 1 conversation."
    )
    assert "Of 4 conversations: 2 freed, 1 newly blocked." in result.markdown
    assert len(result.markdown.splitlines()) < 80


def test_a_call_that_only_gains_an_approval_is_counted_apart_and_still_runs(folder):
    person = '[[policy.authority]]\nname = "me"\npermits = { attention = ["*"], trust_below = "trusted" }\n'
    person += '[externals.authorities.me]\nbuiltin = "hitl"\n'
    asks = 'requires = { attention = ["look"] }'
    save(folder, rules(web=UNTRUSTED, post=TRUSTED, pay=TRUSTED) + person, "old.toml")
    both = 'requires = { trust = "trusted", attention = ["look"] }'
    save(folder, rules(web=f"{UNTRUSTED}\n{asks}", post=TRUSTED, pay=both) + person, "new.toml")
    lens = Story().tell("a", "+web !post:trust_floor").tell("b", "+web ^pay:trust_floor").store(folder)
    result = lens.policy_impact("old.toml", "new.toml")
    # The page is still read, so the post is not freed. The payment had its approval already.
    effects = result.filter(part="effect").drop_nulls("subject")
    assert rows(effects, "subject", "result", "checks", "conversations") == [("web", "needs_approval", 2, 2)]
    assert "adds an approval in 2 conversations" in result.verdict


def test_a_weaker_guard_fails_with_no_store_and_the_page_is_written(cli, folder):
    save(folder, GUARD, "appalens.toml")
    done = cli("policy", "impact", "old.toml", "new.toml", "-o", "pr.md")
    assert done.exit_code == 1
    assert done.stdout.startswith(
        "Fails: the guard 'web stays out of posts' gets weaker; the edit opens 1 flow"
    )
    page = (folder / "pr.md").read_text()
    assert "| mcp/t/web | mcp/t/post | untrusted | refused | runs | unknown |" in page
    assert "Unknown, as there is no recorded traffic" in page
    unchanged = cli("policy", "impact", "new.toml", "new.toml")
    assert unchanged.exit_code == 0
    assert "1 still broken" in unchanged.stdout


def test_it_names_a_second_way_past_a_guard_that_was_broken_already(lens, folder):
    save(folder, GUARD.replace('"mcp/t/post"', '"mcp/t/post", "mcp/t/mail"'), "appalens.toml")
    result = lens.policy_impact("old.toml", "new.toml")
    assert not result.passed
    assert "a new way past the guard 'web stays out of posts'" in result.verdict
    assert "another way: mcp/t/web → mcp/t/post" in result.markdown


def test_a_failing_test_fails(cli, folder):
    save(folder, "mcp/t/web {}\nexpect allow\nmcp/t/post {}\nexpect deny\n", "tests/web.appa")
    done = cli("policy", "impact", "old.toml", "new.toml", "--tests", "tests", "--format", "json")
    assert done.exit_code == 1
    assert [row["result"] for row in json.loads(done.stdout) if row["part"] == "test"] == ["passed", "failed"]
    assert cli("policy", "impact", "old.toml", "old.toml", "--tests", "tests").exit_code == 0


@pytest.mark.parametrize(
    ("before", "after", "opened"),
    [
        ({"pay": TRUSTED}, {"pay": [("(to:me)", ""), ("", TRUSTED)]}, [("web → pay", "runs")]),
        ({"pay": [("(to:all)", TRUSTED), ("", "")]}, {"pay": ""}, [("web → pay", "runs")]),
        ({}, {"pay": ""}, [("pay", "runs"), ("web → pay", "runs")]),
        ({"pay": ""}, {"pay": TRUSTED}, []),
        (
            {"pay": 'requires = { trust = "trusted", effects = { contains = ["ok"] } }'},
            {"pay": 'requires = { effects = { contains = ["ok"] } }'},
            [("web → pay", "runs")],
        ),
    ],
)
def test_the_text_shows_flows_that_no_traffic_tried(lens, folder, before, after, opened):
    save(folder, rules(web=UNTRUSTED, match='effects = ["ok"]', **before), "old.toml")
    save(folder, rules(web=UNTRUSTED, match='effects = ["ok"]', **after), "new.toml")
    found = lens.policy_impact("old.toml", "new.toml").filter(part="untried_flow")
    assert [
        (name.replace("mcp/t/", ""), way) for name, way in found.select("subject", "result").rows()
    ] == opened


def test_it_never_writes_over_a_policy_and_needs_a_store_that_is_named(cli, folder):
    assert cli("policy", "impact", "old.toml", "new.toml", "-o", "new.toml").exit_code == 2
    assert (folder / "new.toml").read_text() == NEW
    assert cli("policy", "impact", "old.toml", "new.toml", "--db", "absent.duckdb").exit_code == 2
