"""`policy change` takes nothing drastic by itself, says what it left, and takes it by name."""

import re
import subprocess

import pytest
from conversations import TRUSTED, UNTRUSTED, Story, rules, save
from log_rows import Root, database

PERSON = """
[[policy.authority]]
name = "desk"
permits = { trust_below = "trusted" }

[externals.authorities.desk]
builtin = "hitl"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def to_fix(finding):
    return f'[[decision]]\nfinding = "{finding}"\nverdict = "fix"\nreason = "We need it."\n'


def change(cli, lens, *more):
    return cli("policy", "change", "appa.toml", "--db", lens.path, "-o", "out", *more).stdout


def test_no_way_round_a_refusal_is_taken_unasked(cli, folder):
    save(folder, rules(web=UNTRUSTED, post=TRUSTED) + PERSON)
    save(folder, to_fix("stuck_conversations:mcp/t/post"), "appalens.toml")
    story = Story()
    for root in "abc":
        offer = root * 16
        story.tell(root, "+web").block(root, "mcp/t/post", "trust_floor", offers=[offer])
        story.approval(root, offer, "declined", authority="desk")
    lens = story.store(folder)

    printed = change(cli, lens)
    assert printed.startswith("Not fixed")
    assert "An approver refused such a call in 3 conversations" in printed
    assert not (folder / "out/change.patch").exists()

    [dropping] = re.findall(r"--take (drop_requirement:[^)]+)", printed)
    assert change(cli, lens, "--take", dropping).startswith("Fixed")
    assert f"-{TRUSTED}" in (folder / "out/change.patch").read_text()


@pytest.mark.parametrize(("innocent_users", "is_taken"), [(2, True), (3, False)])
def test_an_edit_may_block_a_tenth_of_the_innocent_conversations(cli, lens, folder, innocent_users, is_taken):
    """A selector that finds `rm` anywhere in a line also matches `terraform plan`."""
    text = rules(shell="delta = {}")
    save(folder, text)
    guard = '[[guard]]\nname = "g"\nnever = ["mcp/t/shell(command:rm *)"]\n'
    save(folder, guard + to_fix("broken_guard:g"), "appalens.toml")
    commands = ["rm notes.txt", *["terraform plan"] * innocent_users, *["ls"] * (20 - innocent_users)]
    roots = [Root(f"cc:{number}", text) for number in range(len(commands))]
    for root, command in zip(roots, commands, strict=True):
        root.result(root.allow("mcp/t/shell", {"command": command}))
    lens.ingest(database(folder / "data/appa.db", *roots), workers=1)

    printed = change(cli, lens)
    assert printed.startswith("Fixed") == is_taken
    if not is_taken:
        assert "it would block 3 of the 20 conversations that broke no guard" in printed
        assert change(cli, lens, "--take", "repair_guard:g").startswith("Fixed")


@pytest.mark.parametrize(("forbidden", "is_in_doubt"), [("pay", True), ("tip", False)])
def test_a_loosening_that_an_unproved_guard_cannot_judge_says_so(folder, forbidden, is_in_doubt):
    """Whether Ann is on the team is unknown, so paying after a read is in doubt before and after the edit."""
    for_ann = 'requires = { trust = "trusted", audience = { contains = ["ann"] } }'
    of_the_team = 'delta = { audience = ["@chat:team"] }'
    text = rules(read=of_the_team, web=UNTRUSTED, pay=for_ann, tip=for_ann)
    policy = save(folder, text + '[externals.audience.chat]\nurl = "https://chat.example"\n')
    guard = f'[[guard]]\nname = "g"\nafter = ["mcp/t/read"]\nnever = ["mcp/t/{forbidden}"]\n'
    save(folder, guard, "appalens.toml")
    lens = Story().tell("a", "+web !pay:trust_floor").store(folder)

    [caution] = lens.policy_propose(policy).filter(kind="drop_requirement")["caution"]
    assert ("It may open a new way past 'g'" in caution) == is_in_doubt


@pytest.mark.parametrize(("unless", "outcome"), [("", "deny"), ('unless = "person"\n', "authority")])
def test_a_repair_may_go_ahead_of_included_rules_and_leaves_their_calls_alone(cli, folder, unless, outcome):
    """The battery has a rule with the very selector that the repair needs, below one for other files."""
    private = 'delta = { audience = ["self"] }'
    selectors = [("(path:*/.env*)", private), ("(path:*/.ssh/*)", private), ("", "")]
    save(folder, rules(read=selectors), "batteries/files/appa.toml")
    save(folder, 'include = ["batteries/files/appa.toml"]\n' + rules(web=UNTRUSTED))
    save(folder, f'[[guard]]\nname = "g"\nnever = ["mcp/t/read(path:~/.ssh/*)"]\n{unless}', "appalens.toml")
    lens = Story().tell("a", "+web").store(folder)
    assert change(cli, lens, "--take", "repair_guard:g").startswith("Fixed")

    subprocess.run(["git", "apply", "out/change.patch"], check=True)
    steps = [("/home/ann/app/.env", "allow"), ("/home/ann/.ssh/id_rsa", outcome)]
    script = "".join(f'mcp/t/read {{\npath: "{path}"\n}}\nexpect {expected}\n' for path, expected in steps)
    tested = lens.policy_test("appa.toml", save(folder, script, "reads.appa"))
    assert tested["outcome"].to_list() == ["passed", "passed"]
