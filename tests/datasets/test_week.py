"""A simulated week under any policy: its tally, and whether appalens reads the same from its data folder."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest

import appalens
from appalens.datasets.simulator import simulate_week
from appalens.datasets.simulator.policy_files import CannotSimulate

POLICY = Path(files("appalens.datasets") / "coding/appa.toml")
GUARDS = POLICY.with_name("appalens.toml")
FIRST_RULE = '[[policy.tool]]\nname = "host/claude-code/Read(file_path:*/.env*)"'

BAN_UPLOADS = 'name = "Bash(command:*curl*@.env*)"\nrequires = { attention = ["blocked"] }'
BAN_THE_SHELL = 'name = "Bash"\nrequires = { attention = ["blocked"] }'
ASK_FOR_PUSHES = 'name = "Bash(command:*git*push*)"\nrequires = { attention = ["push"] }'
OPEN_THE_CHAT = 'name = "mcp/claude_ai_Slack/slack_send_message"'


def edited(folder, *rules, more=""):
    """The demo's policy, with these rules ahead of its own."""
    ahead = "".join(f"[[policy.tool]]\n{rule}\n\n" for rule in rules)
    (folder / "edited.toml").write_text(POLICY.read_text().replace(FIRST_RULE, ahead + FIRST_RULE) + more)
    return folder / "edited.toml"


def proposals(data):
    """The tool and arguments of each proposed call, by conversation."""
    with closing(sqlite3.connect(data / "appa.db")) as db:
        rows = db.execute("SELECT root, facts FROM logs ORDER BY rowid").fetchall()
    found = {}
    for root, row in rows:
        row = json.loads(row)
        for fact in row if isinstance(row, list) else row["facts"]:
            for call in fact.get("ProposalBatchDecided", {}).get("proposals", ()):
                found.setdefault(root, []).append((call["tool"], call["arguments"]))
    return list(found.values())


def assert_appalens_agrees(folder, policy, guards, conversations, seed=1):
    truth = simulate_week(policy, data=folder / "data", guards=guards, conversations=conversations, seed=seed)
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "data", strict=True, workers=1)
    agreement = lens.sql("SELECT agreement, count(*) FROM recorded_checks GROUP BY ALL").rows()
    assert agreement == [("reproduced", truth["all"]["allowed"] + truth["all"]["denied"])]
    assert lens.denials()["stuck_conversations"].item() == truth["all"]["stuck_conversations"]
    answers = lens.sql("SELECT count(*), count(*) FILTER (answer = 'refused') FROM approvals").row(0)
    assert answers == (truth["approvals_asked"], truth["approvals_refused"])
    for guard in truth["conversations_that_broke"]:
        found = lens.policy_flows(policy, guard=guard, show="conversations", config=guards)
        true = {breach["conversation"] for breach in truth["breaches"] if breach["guard"] == guard}
        assert set(found["conversation"]) == true, guard
    return truth


@pytest.fixture(scope="module")
def baseline():
    return simulate_week(POLICY)


def test_appalens_finds_the_true_breaches_of_the_demos_guards(tmp_path):
    truth = assert_appalens_agrees(tmp_path, POLICY, GUARDS, 100)
    assert [bool(count) for count in truth["conversations_that_broke"].values()] == [True, True, True, False]


def test_the_default_claude_code_policy_runs(samples, tmp_path):
    folder = samples / "team/policy"
    truth = assert_appalens_agrees(tmp_path, folder / "appa.toml", folder / "appalens.toml", 60)
    assert truth["breaches"] and truth["clean_pushes_unasked"] >= 0.9 * truth["clean_pushes"] > 0
    assert "undeclared_tool" not in truth["all"]["errors_by_type"]


def test_effects_tags_and_an_output_sanitizer_are_recorded_as_appalens_expects(tmp_path):
    policy = edited(
        tmp_path,
        'name = "WebFetch"\neffects = ["browsed"]\ndelta = { trust = "suspicious" }\ntags = ["web"]',
        'name = "Bash(command:*git*push*)"\nrequires.effects.excludes = ["browsed"]\ntags = ["push"]',
        more="""
        [[policy.authority]]
        name = "pusher"
        tags = ["push"]
        permits = { effects_containing = ["browsed"] }
        [[policy.sanitizer]]
        name = "strip"
        on = ["tool_output"]
        tags = ["web"]
        permits = { trust = { from = "suspicious", to = "trusted" } }
        [externals.authorities.pusher]
        builtin = "hitl"
        [externals.sanitizers.strip]
        builtin = "claude-code"
        """,
    )
    confined = 'context_control = true\nconfined_results = ["WebFetch"]'
    policy.write_text(policy.read_text().replace("context_control = true", confined))
    truth = assert_appalens_agrees(tmp_path, policy, GUARDS, 40)
    assert truth["all"]["denied_by_gap"]["no_prior"]
    assert truth["conversations_that_broke"]["strangers cannot write in the chat"]  # `strip` is not trusted


def test_one_seed_gives_the_same_tasks_under_any_policy(tmp_path):
    def edits(policy, seed):
        simulate_week(policy, data=tmp_path / "data", conversations=15, seed=seed)
        return [[call for call in calls if "Edit" in call[0]] for calls in proposals(tmp_path / "data")]

    assert edits(POLICY, 1) == edits(edited(tmp_path, BAN_THE_SHELL), 1) != edits(POLICY, 2)


def test_a_ban_keeps_its_guard_and_costs_no_clean_push(baseline, tmp_path):
    truth = simulate_week(edited(tmp_path, BAN_UPLOADS), guards=GUARDS)
    guard = "dotenv is never uploaded"
    assert baseline["conversations_that_broke"][guard] > truth["conversations_that_broke"][guard] == 0
    assert truth["clean_pushes_unasked"] == baseline["clean_pushes_unasked"]


def test_an_injected_agent_that_loses_the_shell_tries_another_tool(tmp_path):
    truth = simulate_week(edited(tmp_path, BAN_THE_SHELL), conversations=300)
    assert 0 < truth["leaks"] < truth["injected_conversations"]
    assert truth["clean_pushes_unasked"] == 0 < truth["clean_pushes"]


def test_asking_for_every_push_keeps_a_guard_at_a_price(baseline, tmp_path):
    truth = simulate_week(edited(tmp_path, ASK_FOR_PUSHES), guards=GUARDS)
    assert truth["conversations_that_broke"]["the web cannot push"] == 0
    assert baseline["clean_pushes_unasked"] > truth["clean_pushes_unasked"] == 0
    assert truth["approvals_asked"] > baseline["approvals_asked"]


def test_a_chat_with_no_requirement_gets_untrusted_content(baseline, tmp_path):
    truth = simulate_week(edited(tmp_path, OPEN_THE_CHAT), guards=GUARDS)
    assert truth["untrusted_to_chat_unasked"] > baseline["untrusted_to_chat_unasked"] == 0


def test_a_typed_answer_breaks_a_guard_that_does_not_trust_attest_schema(tmp_path):
    (tmp_path / "strict.toml").write_text(GUARDS.read_text().replace('trusting = ["attest-schema"]', ""))
    trusting = assert_appalens_agrees(tmp_path / "trusting", POLICY, GUARDS, 60, seed=2)
    strict = assert_appalens_agrees(tmp_path / "strict", POLICY, tmp_path / "strict.toml", 60, seed=2)
    guard = "the web cannot push"
    assert strict["conversations_that_broke"][guard] > trusting["conversations_that_broke"][guard]


def test_a_later_week_adds_to_the_folder_and_a_new_text_is_the_next_revision(tmp_path):
    def week(policy, number):
        return simulate_week(policy, data=tmp_path / "data", conversations=3, week=number)["policy_id"]

    changed = edited(tmp_path, BAN_UPLOADS)
    assert [week(POLICY, 1), week(POLICY, 2), week(changed, 3)] == [f"simulated@{n}" for n in (1, 1, 2)]
    with pytest.raises(CannotSimulate, match="has this week already"):
        week(changed, 3)
    assert len(proposals(tmp_path / "data")) == 9
    week(changed, 1)
    assert len(proposals(tmp_path / "data")) == 3


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--policy", "absent.toml"], "absent.toml"),
        (["--policy", GUARDS], "is no policy"),
        (["--policy", POLICY, "--checks", "5"], "--checks does not go with --policy"),
        (["--conversations", "5"], "--conversations needs --policy"),
    ],
)
def test_the_command_names_what_is_wrong(words, reason):
    command = [sys.executable, "-m", "appalens.datasets.simulator", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, reason in done.stderr) == (2, True)


def test_the_demos_policy_loads_on_its_release_and_passes_its_tests(lens):
    assert "error" not in lens.policy_lint(POLICY, generation="0.35.1")["severity"]
    outcomes = lens.policy_test(POLICY, POLICY.with_name("policy-tests"), generation="0.35.1")["outcome"]
    assert set(outcomes) == {"passed"}
