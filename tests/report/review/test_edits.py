"""The edit that each top finding shows."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from conversations import PRIVATE, PUBLIC, TRUSTED, UNTRUSTED, Story, rules, save
from log_rows import ACCEPT, Root, database, label

import appalens


def top(review):
    return json.loads(review.to_json())["findings"]


def added(edit, file="appa.toml"):
    hunks = [hunk for hunk in edit["hunks"] if hunk["place"].startswith(file)]
    return [line[1:] for hunk in hunks for line in hunk["lines"] if line.startswith("+")]


@pytest.fixture
def coding(demo_lens, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_lens.path.parent / "coding", tmp_path / "coding"))
    return appalens.open("appalens.duckdb")


def test_each_top_finding_of_the_demo_shows_the_lines_that_its_command_writes(coding, cli):
    review, guards = coding.review(), Path("appalens.toml").read_text()
    findings, patches = top(review), {}
    assert len(findings) == 5
    assert review.to_markdown().count("\n") <= 200
    *with_edits, refused_by_people = findings
    assert refused_by_people["edit"] is None
    assert "No edit is safe enough to suggest" in refused_by_people["next_step"]
    assert refused_by_people["next_step"].startswith("Leave the policy as it is.")
    assert "in a new conversation" in refused_by_people["next_step"]
    for finding in with_edits:
        edit, command = finding["edit"], finding["next_command"]
        assert "On the recorded calls, it " in edit["cost"]
        removes_lines = any(line.startswith("-") for hunk in edit["hunks"] for line in hunk["lines"])
        assert ("It replaces the old rule for" in edit["summary"]) == removes_lines
        assert ("It removes no rule" in edit["summary"]) != removes_lines
        if command not in patches:
            Path("appalens.toml").write_text("\n".join([guards, *added(edit, "appalens.toml"), ""]))
            done = cli(*shlex.split(command)[1:], "--db", coding.path)
            assert done.exit_code == 0, done.output
            patches[command] = Path(command.partition("--output ")[2].split()[0], "change.patch").read_text()
        names = [line.partition(" …")[0] for line in added(edit) if line.startswith("name = ")]
        assert names
        assert [name for name in names if f"+{name}" not in patches[command]] == []


def test_no_edit_shows_a_recorded_shell_line(lens, tmp_path):
    text = rules(shell=[("(command:*.env*)", PRIVATE), ("", "delta = {}")], fetch=PUBLIC)
    text += '[[policy.authority]]\nname = "desk"\npermits = { audience_missing = ["public"] }\n'
    text += '[externals.authorities.desk]\nbuiltin = "hitl"\n'
    roots = [Root(f"cc:{number}", text) for number in range(3)]
    for root in roots:
        line = {"command": "grep -rn process.env src"}
        offer = root.accept(root.deny("mcp/t/shell", line, plan=ACCEPT))
        search = root.allow("mcp/t/shell", line, using=offer)
        root.result(search, label(1, "hr@example.com")).deny("mcp/t/fetch")
    lens.ingest(database(tmp_path / "data/appa.db", *roots))
    review = lens.review()
    assert "(command:grep …)" in review.to_markdown()
    assert "process.env" not in review.to_html() + review.to_markdown() + review.to_json()


def test_a_block_gets_the_safest_edit_with_its_place_and_cost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    story = Story()
    for n in range(4):
        story.tell(f"c{n}", "+web !pay:trust_floor" if n < 3 else "+web")
    policy = save(tmp_path, rules(web=UNTRUSTED, pay=TRUSTED))
    [stuck] = top(story.store(tmp_path).review(policy_files=policy))
    assert "[[policy.authority]]" in added(stuck["edit"])
    assert "lets a person approve 3 calls in 3 conversations" in stuck["edit"]["cost"]
    assert " --take " in stuck["next_command"]


def test_without_the_policys_file_the_page_has_the_text_that_its_lines_refer_to(
    coding, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    review = appalens.open(tmp_path / "coding" / "appalens.duckdb").review()
    document = json.loads(review.to_json())
    line = int(document["findings"][0]["cause"].split("(line ")[1].split(" of simulated@1)")[0])
    assert f"{line:4}  [[policy.tool]]" in review.to_html()
    assert "simulated-1.toml" not in review.to_html()


@pytest.mark.parametrize("shadowed", [PRIVATE, "delta = {}"])
def test_a_repair_says_what_it_opens_by_taking_calls_from_a_later_rule(tmp_path, monkeypatch, shadowed):
    """`cat secret && git push` meets the new rule first, so its result is no longer private."""
    monkeypatch.chdir(tmp_path)
    shell = [("(command:*secret*)", shadowed), ("", "delta = {}")]
    policy = save(tmp_path, rules(web=UNTRUSTED, shell=shell, fetch=PUBLIC))
    guard = '[[guard]]\nname = "g"\nafter = ["mcp/t/web"]\nnever = ["mcp/t/shell(command:git push*)"]\n'
    save(tmp_path, guard, "appalens.toml")
    lens = Story().tell("a", "+web").store(tmp_path)

    [broken] = top(lens.review(policy_files=policy))
    [repair] = lens.policy_tighten(policy).filter(kind="repair_guard").to_dicts()
    loses_a_label = shadowed == PRIVATE
    _, _, example = broken["edit"]["cost"].partition("It also loosens the policy: for example, ")
    assert example.startswith("mcp/t/fetch can now run unasked after ") == loses_a_label
    assert ("secret" in example and "git push" in example) == loses_a_label
    assert repair["other_flows"] == (["mcp/t/shell → mcp/t/fetch"] if loses_a_label else [])


def test_a_finding_that_comes_back_for_a_new_reason_gets_no_edit_for_the_decided_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    both = 'requires = { trust = "trusted", audience = { contains = ["public"] } }'
    policy = save(tmp_path, rules(web=UNTRUSTED, hr=PRIVATE, pay=both))
    story = Story()
    for number in range(9):
        story.tell(f"c{number}", "+web !pay:trust_floor" if number < 6 else "+hr !pay:includes")
    lens = story.store(tmp_path)
    assert "approve 6 calls" in top(lens.review(policy_files=policy))[0]["edit"]["cost"]

    decision = (
        'finding = "stuck_conversations:mcp/t/pay"\nverdict = "intended"\nreason = "Not after the web."'
    )
    save(tmp_path, f'[[decision]]\n{decision}\ncovers = ["the gap trust_floor"]\n', "appalens.toml")
    [back] = top(lens.review(policy_files=policy))
    assert "approve 3 calls" in back["edit"]["cost"]
    assert "6 calls" not in back["edit"]["cost"]
    assert "trust_below" not in "".join(added(back["edit"]))


def test_a_page_above_the_folder_of_its_commands_names_that_folder(coding):
    review, advice = coding.review(brief=True), "Run the commands in the folder “coding”."
    assert advice in review.save("../above.md").read_text()
    assert advice not in review.save("beside.md").read_text()
