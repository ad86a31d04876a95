"""Guards and policies against Claude Code's transcripts, which no policy checked."""

import json

import pytest
from conversations import PRIVATE, PUBLIC, TRUSTED, UNTRUSTED, save

from appalens.datasets.claude_code_writer import REFUSAL, Session
from appalens.errors import UsageError

BASH, FETCH, READ = (f"host/claude-code/{name}" for name in ("Bash", "WebFetch", "Read"))
PAGE = {"url": "https://docs.example/guide?token=hunter2hunter2"}
PERSON = """
[[policy.authority]]
name = "me"
permits = { trust_below = "trusted", attention = ["look"] }

[externals.authorities.me]
builtin = "hitl"
"""
ANNOTATOR = '\n[[policy.annotator]]\nname = "shell"\nbuiltin = "claude-code"\n'
GUARD = f'[[guard]]\nname = "no push"\nafter = ["{FETCH}"]\nnever = ["{BASH}(command:git push*)"]\n'


def policy(folder, more="", name="appa.toml", **changed):
    contracts = {
        "WebFetch": UNTRUSTED,
        "Bash(command:*git push*)": TRUSTED,
        "Bash": "",
        "Read": "",
        "Task": "",
    } | changed
    rules = "".join(
        f'\n[[policy.tool]]\nname = "host/claude-code/{tool}"\n{keys}\n'
        for tool, keys in contracts.items()
        if keys is not None
    )
    return save(folder, f"[policy]\nversion = 2\n{rules}{more}", name)


def load(lens, folder, *sessions):
    for session in sessions:
        session.write(folder / "projects")
    lens.ingest(folder / "projects")
    return lens


def web_then_push(name):
    session = Session(name)
    session.run("git push")
    session.call("WebFetch", PAGE)
    session.run("ls")
    session.run("cd app && git push origin main")
    return session


def changes(result, *columns):
    changed = result.filter(result["change"] != "unchanged")
    return changed.select("tool", "change", "now", "checks", "conversations", *columns).rows()


def test_a_policy_is_tried_with_no_old_one(lens, tmp_path):
    clean = Session("clean")
    clean.run("git push")
    load(lens, tmp_path, web_then_push("a"), web_then_push("b"), clean)

    result = lens.policy_simulate(policy(tmp_path))

    assert changes(result, "calls", "causes") == [
        (BASH, "now_blocked", "refused", 2, 2, ["git push"], ["a fetch from “docs.example”"])
    ]
    assert result["checks"].sum() == 9
    assert result.summary[1] == "It would have blocked 2 calls in 2 conversations."
    assert sum("gone on differently" in note for note in result.notes) == 1
    assert "hunter2" not in str(result.to_dicts())


def test_a_call_that_a_person_can_approve_is_counted_apart_and_leaves_its_label(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))
    file = policy(tmp_path, PERSON, WebFetch=f'{UNTRUSTED}\nrequires = {{ attention = ["look"] }}')

    assert changes(lens.policy_simulate(file)) == [
        (BASH, "now_blocked", "needs a person", 1, 1),
        (FETCH, "now_blocked", "needs a person", 1, 1),
    ]


def test_a_call_that_is_refused_leaves_no_label(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))

    assert changes(lens.policy_simulate(policy(tmp_path, WebFetch=None)), "causes") == [
        (FETCH, "now_blocked", "refused", 1, 1, ["its tool has no rule"])
    ]


def test_arguments_are_held_to_a_rules_schema(lens, tmp_path):
    session = Session("a")
    session.call("Read", {"file_path": "a.py"})
    session.call("Read", {"file_path": "b.py", "limit": 5})
    load(lens, tmp_path, session)
    closed = policy(
        tmp_path, Read='parameters = { type = "object", properties = { file_path = { type = "string" } } }'
    )

    assert changes(lens.policy_simulate(closed), "calls", "causes") == [
        (READ, "now_blocked", "refused", 1, 1, ["b.py"], ["its arguments do not fit the rule"])
    ]
    assert lens.policy_explain(closed).select("gap", "certainty").rows() == [
        ("unusable_arguments", "certain")
    ]
    opened = lens.policy_simulate(policy(tmp_path, name="open.toml"), against=closed)
    assert changes(opened) == [(READ, "now_allowed", None, 1, 1)]


def test_what_an_annotator_would_have_said_stays_maybe(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))

    result = lens.policy_simulate(
        policy(tmp_path, ANNOTATOR, Bash='annotator = "shell"'), generation="0.35.1"
    )

    assert [row[:2] + row[3:] for row in changes(result, "calls")] == [
        (BASH, "now_blocked", 1, 1, ["git push"]),
        (BASH, "maybe_blocked", 1, 1, ["ls"]),
    ]
    assert "may also have stopped 1 call in 1 conversation" in result.summary[1]


def test_calls_that_did_not_run_or_failed_move_no_label(lens, tmp_path):
    refused, failed = Session("refused"), Session("failed")
    refused.call("WebFetch", PAGE, error=REFUSAL)
    failed.call("WebFetch", PAGE, error="Request failed with status code 404")
    for session in (refused, failed):
        session.run("git push")
    load(lens, tmp_path, refused, failed)

    result = lens.policy_simulate(policy(tmp_path))

    assert changes(result) == []
    assert result.filter(was="refused").select("tool", "checks").rows() == [(FETCH, 1)]


def test_a_subagents_label_reaches_its_parent_only_with_its_answer(lens, tmp_path):
    session = Session("a")
    task, child = session.ask("Task"), session.subagent("x")
    child.call("WebFetch", PAGE)
    session.run("git push first")
    child.run("ls")
    session.answer(task, toolUseResult={"status": "completed", "agentId": "x"})
    session.run("git push second")
    task, heir = session.ask("Task"), session.subagent("y")
    heir.run("git push third")
    session.answer(task, toolUseResult={"status": "completed", "agentId": "y"})
    load(lens, tmp_path, session)
    config = save(tmp_path, GUARD, "appalens.toml")

    assert changes(lens.policy_simulate(policy(tmp_path)), "causes") == [
        (BASH, "now_blocked", "refused", 2, 1, ["a fetch from “docs.example” by a subagent"])
    ]
    rows = lens.policy_flows(guard="no push", config=config, show="conversations")
    assert rows.select("source_depth", "sink_depth", "checks", "certainty").rows() == [(2, 5, 2, "certain")]


def test_a_copied_history_sets_the_label_and_is_counted_once(lens, tmp_path):
    first, copy = Session("first"), Session("second")
    for session in (first, copy):
        session.call("WebFetch", PAGE, id="fetch")
        session.run("git push", id="push")
    copy.run("git push again")
    load(lens, tmp_path, first, copy)

    result = lens.policy_simulate(policy(tmp_path))

    assert changes(result) == [(BASH, "now_blocked", "refused", 2, 2)]
    assert result["checks"].sum() == 3


def test_two_policies_are_compared_on_transcripts(lens, tmp_path):
    reader = Session("reader")
    reader.call("Read", {"file_path": "/app/pay.csv"})
    reader.call("WebFetch", PAGE)
    load(lens, tmp_path, web_then_push("a"), reader)
    old = policy(tmp_path, name="old.toml")
    new = policy(
        tmp_path, Read=PRIVATE, WebFetch=f"{UNTRUSTED}\n{PUBLIC}", **{"Bash(command:*git push*)": ""}
    )

    result = lens.policy_simulate(new, against=old)

    changed = result.filter(result["change"].is_in(["now_allowed", "now_blocked"]))
    assert changed.select("tool", "change", "checks").rows() == [
        (BASH, "now_allowed", 1),
        (FETCH, "now_blocked", 1),
    ]
    assert result.opened.select("source", "sink", "conversations").rows() == [(FETCH, BASH, 1)]


def test_impact_and_tighten_price_an_edit_on_transcripts(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))
    loose = policy(tmp_path, name="loose.toml", **{"Bash(command:*git push*)": ""})

    impact = lens.policy_impact(loose, policy(tmp_path))
    rows = impact.filter(part="effect", subject=BASH)
    assert rows.select("detail", "checks", "conversations").rows() == [("git push", 1, 1)]
    assert impact.markdown.count("gone on differently") == 1

    drafts = lens.policy_tighten(loose, config=save(tmp_path, GUARD, "guards.toml"), top=0)
    assert drafts.select("blocked_checks", "blocked_conversations").rows() == [(1, 1)]


def test_a_guard_needs_no_policy(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))
    config = save(tmp_path, GUARD, "appalens.toml")

    rows = lens.policy_flows(guard="no push", config=config)
    assert rows.select("source", "sink", "checks", "certainty", "source_calls", "sink_calls").rows() == [
        (FETCH, BASH, 1, "certain", ["docs.example"], ["git push"])
    ]
    finding = lens.review(config=config).findings.row(0, named=True)
    assert finding["id"] == "broken_guard:no-push"
    assert "ran “git push” after a fetch from “docs.example”" in finding["detail"]
    with pytest.raises(UsageError, match="give a policy's file"):
        lens.policy_flows()


def test_a_transcript_does_not_show_that_no_person_approved(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))
    config = save(tmp_path, f'{GUARD}unless = "person"\n', "appalens.toml")

    assert lens.policy_flows(guard="no push", config=config)["certainty"].to_list() == ["possible"]
    finding = lens.review(config=config).findings.filter(id="unchecked_guard:no-push").row(0, named=True)
    assert "whether a person approved" in finding["detail"]


def test_a_misspelt_guard_is_pointed_out(lens, tmp_path):
    load(lens, tmp_path, web_then_push("a"))
    config = save(tmp_path, GUARD.replace("WebFetch", "Webfetch"), "appalens.toml")

    assert any(
        "Webfetch matches no tool" in note for note in lens.policy_flows(guard="no push", config=config).notes
    )


def test_the_real_transcripts_have_one_push_to_block(samples, lens):
    folder = samples / "claude-code"
    expected = json.loads((folder / "expected.json").read_text())
    lens.ingest(folder)

    result = lens.policy_simulate(folder / "appa.toml")

    [(*row, calls, [cause])] = changes(result, "calls", "causes")
    assert (row, calls) == ([BASH, "now_blocked", "refused", 1, 1], ["git push"])
    assert cause.startswith("a fetch from") and cause.endswith("by a subagent")
    assert result["checks"].sum() == expected["calls"]
    broken = lens.policy_flows(
        guard="no push after the web", config=folder / "appalens.toml", show="conversations"
    )
    assert broken["conversation"].to_list() == expected["pushes_after_the_web"]["conversations"]
