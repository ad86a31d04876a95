"""The simulator's engine, on small cases whose answers follow from OpenAPPA's policy reference."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

from appalens.datasets.simulator.decisions import State, decide
from appalens.datasets.simulator.labels import Label, audience_of
from appalens.datasets.simulator.policy_files import CannotSimulate, composed_text
from appalens.datasets.simulator.rules import Answer, Call, Policy

BASH = "host/claude-code/Bash"
CLEAN, SUSPICIOUS, PRIVATE = Label(1), Label(0), Label(1, audience_of(["self"]))


def policy(body):
    return Policy("appa", "[policy]\nversion = 2\n" + dedent(body), id="test@1", revision=1)


def contract(policy, tool=BASH, answer=None, **arguments):
    return policy.contract(Call(tool, json.dumps(arguments), answer or Answer()))


def decision(policy, label, *, effects=(), running=(), **call):
    return decide(policy, contract(policy, **call), State(label, frozenset(effects), frozenset(running)))


def approvers(decision):
    return [[approval.authority for approval in offer.approvals] for offer in decision.offers]


def test_the_engine_uses_nothing_of_what_it_checks():
    code = "import sys, appalens.datasets.simulator; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "appalens.datasets.simulator.decisions" in loaded
    for layer in ("policy", "calls", "shell"):
        assert f"appalens.{layer}" not in loaded


@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        ({"command": "cat .env && git push"}, "dotenv"),  # the first match wins
        ({"command": "cd app\ngit push"}, "push"),
        ({"command": "GIT PUSH"}, None),
        ({"command": "ls|pwd"}, "bar"),  # `|` is an ordinary character
        ({"command": "ls"}, None),
        ({"command": "echo *,", "cwd": "/tmp/x"}, "escaped"),
        ({"command": "echo a,", "cwd": "/tmp/x"}, None),
        ({"command": "echo *,"}, None),
        ({"command": ["git push", "ls"]}, None),
        ({"command": ["git push", "git push -f"]}, "push"),
    ],
)
def test_selectors(arguments, effect):
    rules = policy(r"""
        tool = [
          { name = "Bash(command:*.env*)", effects = ["dotenv"] },
          { name = "host/claude-code/Bash(command:*git push*)", effects = ["push"] },
          { name = "Bash(command:ls|pwd)", effects = ["bar"] },
          { name = 'Bash(command:echo \*\,,cwd:/tmp/*)', effects = ["escaped"] },
          { name = "*", annotator = "rest" },
        ]
        annotator = [{ name = "rest" }]
    """)
    found = contract(rules, **arguments)
    assert (set(found.effects), found.annotator) == (({effect}, None) if effect else (set(), "rest"))


def test_arguments_that_break_the_schema_try_no_later_rule():
    rules = policy("""
        [[policy.tool]]
        name = "Bash(command:ls*)"
        parameters = { type = "object", properties = { command = { type = "string", maxLength = 6 } } }
        [[policy.tool]]
        name = "Bash"
    """)
    assert contract(rules, command="ls src").position == 0
    assert contract(rules, command="ls src; id") is None
    assert contract(rules, command="ls", timeout=5) is None


def test_a_requirement_is_tested_on_the_label_that_the_call_itself_leaves():
    rules = policy(
        'tool = [{ name = "Bash", requires = { trust = "trusted" }, delta = { trust = "suspicious" } }]'
    )
    found = decision(rules, CLEAN)
    assert (found.gap_kinds, found.narrowing, found.offers) == (("trust_floor",), True, ())


def test_every_gap_needs_an_authority_and_tags_do_not_count_for_marks():
    rules = policy("""
        tool = [
          { name = "Bash(command:a)", requires = { trust = "trusted", attention = ["look"] }, tags = ["a"] },
          { name = "Bash(command:b)", requires = { trust = "trusted", attention = ["look"] } },
          { name = "Bash(command:c)", requires = { attention = ["blocked"] } },
        ]
        authority = [
          { name = "lead", tags = ["a"], permits = { trust_below = "trusted" } },
          { name = "desk", tags = ["other"], permits = { attention = ["*"] } },
        ]
    """)
    assert approvers(decision(rules, SUSPICIOUS, command="a")) == [["lead", "desk"]]
    assert approvers(decision(rules, SUSPICIOUS, command="b")) == []
    assert approvers(decision(rules, CLEAN, command="b")) == [["desk"]]
    assert approvers(decision(rules, CLEAN, command="c")) == []


def test_a_running_call_rules_out_but_does_not_satisfy():
    rules = policy('tool = [{ name = "Bash", requires.effects = { contains = ["a"], excludes = ["b"] } }]')
    assert decision(rules, CLEAN, effects=["a"]).allowed
    assert decision(rules, CLEAN, running=["a", "b"]).gap_kinds == ("no_prior", "prior")


def test_members_are_compared_only_where_a_source_lists_them():
    rule = 'tool = [{ name = "Bash", requires.audience.contains = ["@chat:room/$room"] }]\n'
    sourced = policy(rule + 'audience = { self = ["chat:me"], internal = ["chat:all"] }')
    assert decision(sourced, Label(1, audience_of(["internal"])), room="1").allowed
    private = decision(sourced, PRIVATE, room="1")
    assert (private.gap_kinds, set(private.members)) == (("includes",), {"chat:me", "chat:room/1"})
    assert decision(policy(rule), PRIVATE, room="1") is None
    assert contract(sourced) is None  # the placeholder's argument is missing


def test_an_annotator_stays_within_its_bounds():
    answer = Answer(untrusted=True, private_to="self", needs_trust=True, sends_to="public")
    rule = 'tool = [{ name = "Bash", annotator = "shell" }]\n'
    free = contract(policy(rule + 'annotator = [{ name = "shell" }]'), answer=answer)
    assert (free.result, free.floor, free.readers) == (Label(0, audience_of(["self"])), 1, {"public"})
    bound = contract(
        policy(rule + 'annotator = [{ name = "shell", ranks = [], audiences = [] }]'), answer=answer
    )
    assert (bound.result, bound.floor, bound.readers) == (Label(), None, {"public"})


def test_the_roots_rules_and_annotators_come_before_the_included_ones(tmp_path):
    (tmp_path / "part.toml").write_text(
        '[policy]\nversion = 2\ntool = [{ name = "Bash", annotator = "shell" }]\n'
        'annotator = [{ name = "shell" }]'
    )
    (tmp_path / "appa.toml").write_text(
        'include = ["part.toml"]\n[policy]\nversion = 2\ntool = [{ name = "Bash(command:ls)" }]\n'
        'annotator = [{ name = "shell", ranks = [] }]'
    )
    rules = Policy("appa", composed_text(tmp_path / "appa.toml"), id="test@1")
    assert contract(rules, command="ls").annotator is None
    other = contract(rules, answer=Answer(untrusted=True), command="pwd")
    assert (other.annotator, other.result) == ("shell", Label())


def test_a_key_that_the_engine_does_not_follow_is_refused():
    with pytest.raises(CannotSimulate, match="forwards"):
        policy('tool = [{ name = "Bash", forwards = { trust = "suspicious" } }]')
