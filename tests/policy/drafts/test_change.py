"""`policy tighten` and `policy change`."""

import shutil
import subprocess

import pytest
from conversations import PRIVATE, PUBLIC, TRUSTED, UNTRUSTED, Story, rows, rules, save

from appalens.errors import UsageError

AUTHORITIES = """
[[policy.authority]]
name = "boss"
permits = { attention = ["money"], effects_containing = ["closed"] }

[externals.authorities.boss]
builtin = "hitl"
"""
POLICY = AUTHORITIES.join(
    [
        rules(
            web=UNTRUSTED,
            hr=PRIVATE,
            merge=TRUSTED,
            push=TRUSTED,
            post=PUBLIC,
            note="",
            wiki="",
            fax="",
            close='effects = ["closed"]',
            book='requires = { effects = { excludes = ["closed"] } }',
            pay='requires = { attention = ["money"] }',
        ),
        "",
    ]
)


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    story = Story().tell("m1", "+web !merge:trust_floor").tell("m2", "+web !merge:trust_floor note")
    story.tell("p", "+web !push:trust_floor").tell("h", "+hr !post:includes").tell("j", "?jira")
    story.tell("w1", "+hr wiki wiki").tell("w2", "+web wiki").tell("w3", "note wiki")
    return story.tell("b", "book close ^pay:attention").store(tmp_path_factory.mktemp("change"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, POLICY)
    return tmp_path


def configure(folder, *entries):
    save(folder, "\n".join(entries), "appalens.toml")


def fix(finding, verdict="fix", more=""):
    return f'[[decision]]\nfinding = "{finding}"\nverdict = "{verdict}"\nreason = "We need it."\n{more}'


def stuck(tool, **more):
    return fix(f"stuck_conversations:mcp/t/{tool}", **more)


def guard(after, *never, more="", name="no leak"):
    sinks = ", ".join(f'"mcp/t/{tool}"' for tool in never)
    source = f'after = ["mcp/t/{after}"]\n' if after else ""
    return f'[[guard]]\nname = "{name}"\n{source}never = [{sinks}]\n{more}\n'


def applied(folder, patch):
    copy = folder / "patched"
    copy.mkdir(exist_ok=True)
    shutil.copy(folder / "appa.toml", copy)
    subprocess.run(["git", "apply", folder / patch], cwd=copy, check=True, capture_output=True)
    return copy / "appa.toml"


def passes(lens, policy, tests):
    return set(lens.policy_test(policy, tests, strict=True)["outcome"]) == {"passed"}


def test_tightenings_say_what_they_close_and_what_they_would_have_blocked(lens, folder):
    configure(folder, guard("hr", "wiki"))
    result = lens.policy_tighten("appa.toml", output="out", top=99)
    assert result.columns[:5] == ["kind", "subject", "closes", "blocked_checks", "patch"]
    found = rows(result, "kind", "subject", "closes", "blocked_checks")
    assert rows(result.head(1), "kind", "closes", "blocked_checks") == [("repair_guard", ["hr → wiki"], 2)]
    assert ("require_audience", "note", ["hr → note"], 0) in found
    assert ("require_effect", "pay", ["pay without closed"], 0) in found
    assert [row[:2] for row in found if row[0].startswith("unused")] == [
        ("unused_permit", "boss:effects_containing:closed"),
        ("unused_rule", "fax"),
    ]
    # One of the two conversations that called it had read the web.
    assert ("require_trust", "note") not in [row[:2] for row in found]
    # 3 + 4 + 3 + 3 + 1 + 4 + 3 + 2 + 4 checks; of 0 in 9, Clopper and Pearson's bound is 33.6%.
    evidence = result.filter(kind="unused_rule")["evidence"][0]
    assert "27 checks in 9 conversations" in evidence
    assert "33.6%" in evidence
    for row in result.to_dicts():
        policy = applied(folder, row["patch"])
        assert set(lens.policy_diff("appa.toml", policy)["direction"]) == {"tightens"}, row["id"]
        assert passes(lens, policy, row["tests"]), row["id"]
        assert not passes(lens, "appa.toml", row["tests"]), row["id"]


def test_a_requirement_that_nearly_always_held_ranks_after_those_that_always_did(lens):
    result = lens.policy_tighten("appa.toml", top=99, tolerance=0.5)
    assert rows(result.filter(kind="require_trust", subject="mcp/t/note"), "blocked_checks") == [(1,)]
    blocked = result["blocked_conversations"].to_list()
    assert blocked == sorted(blocked)


@pytest.mark.parametrize(
    ("broken", "blocked_checks"),
    [
        (guard("web", "wiki", "note"), 2),
        (guard("note", "wiki"), 1),  # a source with no label
        (guard("note", "wiki", more='unless = "person"'), 0),  # which asks for approval instead
        (guard("web", "wiki", more='also_after = ["mcp/t/hr"]'), 1),  # cheaper than the 2 after hr
        (guard(None, "note"), 2),
        (guard("web", "pay"), 0),
        (guard("close", "book"), 0),  # through an approval
    ],
)
def test_the_cheapest_repair_makes_the_guard_hold(lens, folder, broken, blocked_checks):
    configure(folder, broken)
    (row,) = lens.policy_tighten("appa.toml", output="out", top=0).to_dicts()
    assert row["blocked_checks"] == blocked_checks
    assert lens.policy_verify(applied(folder, row["patch"]))["verdict"].to_list() == ["holds"]


@pytest.mark.parametrize(("generation", "keeps_it"), [(None, False), ("0.35.1", False), ("0.44.0", True)])
def test_a_floor_stands_beside_an_annotator_only_if_every_release_loads_it(
    lens, folder, generation, keeps_it
):
    annotator = '[[policy.annotator]]\nname = "log"\nbuiltin = "llm"\n'
    limits = "[externals]\ntimeout_ms = 5000\nmax_body_bytes = 65536\n"
    save(folder, POLICY.replace('"mcp/t/wiki"\n', '"mcp/t/wiki"\nannotator = "log"') + annotator + limits)
    configure(folder, guard("hr", "wiki"))
    (row,) = lens.policy_tighten("appa.toml", output="out", top=0, generation=generation).to_dicts()
    policy = applied(folder, row["patch"])
    assert ('\nannotator = "log"' in policy.read_text()) == keeps_it
    assert ("The annotator “log” no longer judges mcp/t/wiki" in row["caution"]) != keeps_it
    assert lens.policy_verify(policy, generation=generation)["verdict"].to_list() == ["holds"]
    assert "refused" not in lens.policy_lint(policy, generation=generation or "0.25.0", traffic=False)["code"]


def test_a_repair_can_give_a_person_their_first_permit(lens, folder):
    save(folder, POLICY.replace('permits = { attention = ["money"], effects_containing = ["closed"] }\n', ""))
    configure(folder, guard("note", "wiki", more='unless = "person"'))
    (row,) = lens.policy_tighten("appa.toml", top=0).to_dicts()
    assert '+permits = { effects_containing = ["no-leak"] }' in row["toml"]


def test_with_no_traffic_nothing_is_called_unused(lens, folder):
    configure(folder, guard("hr", "wiki"))
    result = lens.policy_tighten("appa.toml", policy="p1", since="2099-01-01")
    assert rows(result, "kind", "blocked_checks") == [("repair_guard", None)]


def test_decisions_become_one_patch_that_passes_its_tests_and_keeps_its_guards(lens, folder):
    decisions = [stuck("merge"), stuck("post"), stuck("push", verdict="intended"), stuck("fax")]
    decisions += [fix("undeclared_tool:mcp/t/jira"), fix("broken_guard:no-leak"), fix("external:boss")]
    configure(folder, guard("hr", "wiki", "post"), *decisions)
    result = lens.policy_change("appa.toml", output="out")
    assert rows(result, "finding", "status", "id", "helped_conversations") == [
        ("broken_guard:no-leak", "fixed", "repair_guard:no-leak", None),
        ("external:boss", "not_fixed", None, None),
        ("stuck_conversations:fax", "absent", None, None),
        ("stuck_conversations:merge", "fixed", "add_authority:merge:trust_floor", 2),
        ("stuck_conversations:post", "not_fixed", None, 0),
        ("undeclared_tool:jira", "fixed", "declare_with_approval:jira", 1),
    ]
    assert result.passed, result.verdict
    policy = applied(folder, "out/change.patch")
    assert passes(lens, policy, "out/tests")
    assert lens.policy_verify(policy)["verdict"].to_list() == ["holds"]
    touched = {subject for subject in lens.policy_diff("appa.toml", policy)["subject"] if "/" in subject}
    assert touched == {"mcp/t/merge", "mcp/t/jira", "mcp/t/wiki"}
    assert "For stuck_conversations:mcp/t/merge. We need it." in policy.read_text().replace("\n# ", " ")
    page = (folder / "out/pull-request.md").read_text()
    assert "it would weaken the guard 'no leak'" in page
    assert len(page.splitlines()) < 80
    assert (folder / "appa.toml").read_text() == POLICY


def test_the_tests_of_one_option_do_not_forbid_what_another_opens(lens, folder):
    ids = ["drop_requirement:mcp/t/merge", "add_authority:mcp/t/push:trust_floor", "unused_rule:mcp/t/fax"]
    result = lens.policy_change("appa.toml", take=ids, output="out")
    assert set(result["status"]) == {"fixed"}
    assert passes(lens, applied(folder, "out/change.patch"), "out/tests")
    last_steps = [text.strip().split("\n")[-2:] for text in result.tests.values()]
    for step in (["merge {}", "allow"], ["push {}", "authority"], ["fax {}", "deny"]):
        assert [f"mcp/t/{step[0]}", f"expect {step[1]}"] in last_steps


def test_an_id_takes_the_very_option_that_was_shown_with_it(folder):
    unbound = '[[policy.authority]]\nname = "{}"\npermits = {{ attention = ["money"] }}\n'
    text = rules(pay='requires = { attention = ["money"] }') + unbound.format("ann") + unbound.format("bob")
    save(folder, text)
    lens = Story().tell("a", "!pay:attention").store(folder)
    shown = lens.policy_propose("appa.toml").filter(kind="bind_authority")
    for id, name in zip(shown["id"], ("ann", "bob"), strict=True):
        assert f"+[externals.authorities.{name}]" in lens.policy_change("appa.toml", take=id).patch


def test_two_options_that_are_safe_apart_are_not_both_taken(lens, folder, cli):
    """The guard holds while a merge and a push cannot both follow the web."""
    text = rules(
        web=UNTRUSTED + '\nrequires = { effects = { excludes = ["merged", "pushed"] } }',
        merge=f'{TRUSTED}\neffects = ["merged"]',
        push=f'{TRUSTED}\neffects = ["pushed"]',
        fax='requires = { effects = { contains = ["merged", "pushed"] } }',
    )
    save(folder, text)
    configure(folder, guard("web", "fax"))
    first, second = (f"drop_requirement:mcp/t/{tool}" for tool in ("merge", "push"))
    assert lens.policy_change("appa.toml", take=second).passed
    done = cli(
        "policy", "change", "appa.toml", "--take", first, "--take", second, "-o", "out", "--db", lens.path
    )
    assert done.exit_code == 1
    assert "as it would weaken the guard 'no leak'" in done.stdout
    assert lens.policy_verify(applied(folder, "out/change.patch"))["verdict"].to_list() == ["holds"]


def test_an_option_that_fails_a_test_of_the_user_is_passed_over(lens, folder):
    configure(folder, stuck("merge"))
    save(folder, "mcp/t/web {}\nexpect allow\nmcp/t/merge {}\nexpect deny\n", "mine/web.appa")
    result = lens.policy_change("appa.toml", tests="mine", output="out")
    assert (result.passed, result.patch, result.verdict) == (False, None, "Nothing could be changed safely.")
    assert not (folder / "out/change.patch").exists()


def test_a_decision_frees_only_the_gaps_that_it_covered(lens, folder):
    configure(folder, stuck("merge", more='covers = ["the gap attention"]'))
    result = lens.policy_change("appa.toml")
    assert rows(result, "status", "passed_over") == [
        ("not_fixed", ["the decision did not cover the gap trust_floor; decide again"])
    ]


@pytest.mark.parametrize(
    ("take", "message"),
    [([], "no finding stands decided"), (["1.2"], "no option has the id"), (["add_authority"], "can mean")],
)
def test_it_takes_nothing_that_was_not_clearly_asked_for(lens, folder, take, message):
    configure(folder, stuck("merge", more="until = 2020-01-01"), stuck("push", verdict="later"))
    with pytest.raises(UsageError, match=message):
        lens.policy_change("appa.toml", take=take)
