import copy
import gzip
import json
import tarfile
from datetime import datetime

import pytest
from log_rows import Root, database

import appalens
from appalens.datasets.claude_code_writer import REFUSAL, Session, simulate_history
from appalens.errors import InputError

BASH = "host/claude-code/Bash"


def rows(lens, columns, where="true"):
    query = f"SELECT {columns} FROM claude_code_calls WHERE {where} ORDER BY conversation, position"
    return lens.sql(query).rows()


def researching(name="s1"):
    """A subagent fetches a page between two pushes."""
    session = Session(name)
    session.run("git push", id="first")
    task = session.ask("Task", id="task")
    child = session.subagent("a1")
    child.call("WebFetch", {"url": "https://site.example"}, id="fetch")
    session.relay(child, task)
    session.answer(task, toolUseResult={"status": "completed", "agentId": "a1"})
    session.run("git push", id="second")
    return session


RESEARCH = [
    ("first", None, None, None),
    ("task", None, None, None),
    ("fetch", "a1", "task", 3),
    ("second", None, None, None),
]
WALK = "call_id, subagent, started_by, answered_after"


def copied(session, name):
    """The session's history under a new id, ready to go on."""
    clone = copy.deepcopy(session)
    clone.id, clone.subagents = name, []
    clone.records = [record | {"sessionId": name} for record in clone.records if record["type"] != "progress"]
    return clone


def test_real_transcripts_give_their_separately_counted_figures(samples, lens):
    expected = json.loads((samples / "claude-code" / "expected.json").read_text())
    lens.ingest(samples / "claude-code")
    total = lens.denials().row(0, named=True)
    assert (total["checks"], total["conversations"]) == (expected["calls"], expected["conversations"])
    assert total["denied"] == expected["refused"]
    by_tool = dict(lens.denials(by="tool").select("tool", "checks").rows())
    assert by_tool == {f"host/claude-code/{name}": calls for name, calls in expected["by_tool"].items()}
    assert len(rows(lens, "call_id", "started_by IS NOT NULL")) == expected["subagent_calls"]


def test_a_simulated_history_gives_the_writers_counts(lens, tmp_path):
    truth = simulate_history(tmp_path / "projects", 3_000_000)
    lens.ingest(tmp_path / "projects")
    total = lens.denials().row(0, named=True)
    assert (total["conversations"], total["checks"]) == (truth["conversations"], truth["calls"])
    assert total["denied"] == truth["refused"] > 0


def test_tools_get_their_canonical_ids(lens, tmp_path):
    session = Session("s1")
    for name in ("Read", "mcp__linear-server__get__issue", "mcp__appa__execute_remedy_plan"):
        session.call(name)
    lens.ingest(session.write(tmp_path))
    expected = ["host/claude-code/Read", "mcp/linear-server/get__issue", "appa/execute_remedy_plan"]
    assert [tool for (tool,) in rows(lens, "tool")] == expected


def test_a_refusal_is_a_denial_and_a_failure_is_not(lens, tmp_path):
    endings = [
        (REFUSAL, {}, "refused", "person", "denied"),
        ("Permission to use Bash with command rm x has been denied.", {}, "refused", "rule", "denied"),
        ("Permission to read /srv/a.txt has been denied.", {}, "refused", "rule", "denied"),
        ("Permission to drop table orders denied", {}, "failed", None, "allowed"),
        ("PreToolUse:Bash hook error: not on Fridays", {}, "refused", "hook", "denied"),
        ("No.", {"toolDenialKind": "user-rejected"}, "refused", "person", "denied"),
        ("No.", {"toolDenialKind": "permission-rule"}, "refused", "rule", "denied"),
        ("No.", {"toolDenialKind": "automode-blocked"}, "refused", "classifier", "denied"),
        (REFUSAL, {"toolDenialKind": "interrupted"}, "interrupted", None, "allowed"),
        (f"Exit code 1\n{REFUSAL}", {}, "failed", None, "allowed"),
        ("bash: ./x: Permission denied", {}, "failed", None, "allowed"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}, "cancelled", None, "error"),
        ("<tool_use_error>InputValidationError</tool_use_error>", {}, "invalid", None, "error"),
    ]
    session = Session("s1")
    for text, fields, *_ in endings:
        session.answer(session.ask("Bash"), text, is_error=True, **fields)
    session.answer(session.ask("Read"), REFUSAL)  # a file that merely says so
    session.ask("Bash")
    lens.ingest(session.write(tmp_path))
    found = lens.sql(
        "SELECT c.outcome, refused_by, d.outcome AS decision FROM claude_code_calls AS c "
        "JOIN decisions AS d ON depth = position ORDER BY position"
    )
    assert found.rows() == [*(each[2:] for each in endings), ("succeeded", None, "allowed"), (None,) * 3]


def test_an_unmarked_error_after_a_hook_means_that_the_shell_never_ran(lens, tmp_path):
    session = Session("s1")
    for tool, text in [("Bash", "Format first."), ("Bash", "Exit code 2"), ("WebFetch", "Status 404")]:
        call_id = session.ask(tool)
        session.hook("PreToolUse", call_id)
        session.answer(call_id, text, is_error=True)
    lens.ingest(session.write(tmp_path))
    assert rows(lens, "outcome, ran") == [("stopped", False), ("failed", True), ("failed", True)]


@pytest.mark.parametrize("layout", ["both", "own file", "beside", "progress", "inline"])
def test_a_subagent_is_found_in_every_layout(lens, tmp_path, layout):
    session, folder = researching(), tmp_path / "project"
    (child,) = session.subagents
    if layout in ("own file", "beside", "inline"):
        session.records = [record for record in session.records if record["type"] != "progress"]
    if layout in ("beside", "progress", "inline"):
        session.subagents = []
    if layout == "inline":
        session.records[3:3] = child.records
        for record in session.records:
            record.pop("agentId", None), record.pop("toolUseResult", None)
    session.write(folder)
    if layout == "beside":
        (folder / "agent-a1.jsonl").write_text(child.text())
    lens.ingest(folder)
    found = [(call, agent and "a1", *rest) for call, agent, *rest in rows(lens, WALK)]
    assert found == RESEARCH


def test_subagents_of_one_name_stay_in_their_own_sessions(lens, tmp_path):
    for name in ("s1", "s2"):
        session = Session(name)
        task = session.ask("Task", id=f"task-{name}")
        session.subagent("a1").call("Read")
        session.answer(task, toolUseResult={"agentId": "a1"})
        session.write(tmp_path / "project")
    lens.ingest(tmp_path / "project")
    assert rows(lens, "conversation, started_by", "subagent = 'a1'") == [("s1", "task-s1"), ("s2", "task-s2")]


@pytest.mark.parametrize(("arrival", "position"), [("notice", 3), ("fetched", 4), ("unrecorded", 2)])
def test_the_answer_of_a_background_subagent_comes_later(lens, tmp_path, arrival, position):
    session = Session("s1")
    session.answer(session.ask("Agent"), toolUseResult={"status": "async_launched", "agentId": "a1"})
    session.subagent("a1").call("WebFetch")
    session.run("git push")
    if arrival == "notice":
        session.say("<task-notification>\n<task-id>a1</task-id>\n</task-notification>")
    elif arrival == "fetched":
        session.call("TaskOutput", {"task_id": "a1"})
    session.run("git push")
    session.write(tmp_path / "project")
    lens.ingest(tmp_path / "project")
    assert rows(lens, "answered_after", "subagent = 'a1'") == [(position,)]


def test_an_interrupted_subagent_gives_no_answer(lens, tmp_path):
    session = Session("s1")
    task, child = session.ask("Task", id="task"), session.subagent("a1")
    child.call("WebFetch")
    session.relay(child, task)
    session.answer(task, "[Request interrupted by user for tool use]", is_error=True)
    lens.ingest(session.write(tmp_path))
    assert rows(lens, "started_by, answered_after", "subagent = 'a1'") == [("task", None)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_copied_history_counts_once_and_stays_in_the_new_session(lens, tmp_path, order):
    original = researching("old")
    clone = copied(original, "new")
    clone.run("ls", id="third")
    for session in [original, clone][::order]:
        session.write(tmp_path / session.id)
        lens.ingest(tmp_path / session.id)
    assert dict(lens.denials(by="conversation").select("conversation", "checks").rows()) == {
        "old": 4,
        "new": 1,
    }
    assert rows(lens, WALK, "conversation = 'new' AND copied_from = 'old'") == RESEARCH


def test_a_fork_that_says_so_is_the_copy_even_if_it_ends_first(lens, tmp_path):
    original = researching("old")
    fork = copied(original, "fork")
    fork.records = [record | {"forkedFrom": {"sessionId": "old"}} for record in fork.records]
    original.run("ls")
    for session in (original, fork):
        session.write(tmp_path / "project")
    lens.ingest(tmp_path / "project")
    assert rows(lens, "copied_from", "conversation = 'fork'") == [("old",)] * 4


def test_a_session_that_goes_on_under_a_new_id_inherits_the_calls_before(lens, tmp_path):
    session, unrelated = researching("old"), Session("other")
    session.id = "new"
    session.run("ls", id="third")
    unrelated.run("ls")
    (tmp_path / "all.jsonl").write_text(session.text() + unrelated.text())
    lens.ingest(tmp_path / "all.jsonl")
    assert rows(lens, "copied_from", "conversation = 'new'") == [*[("old",)] * 4, (None,)]
    assert rows(lens, "copied_from", "conversation = 'other'") == [(None,)]


def test_compaction_a_repeated_history_and_a_clock_set_back_keep_the_order(lens, tmp_path):
    session = researching()
    session.add("system", subtype="compact_boundary", parentUuid=None)
    session.records += session.records[:4]
    session.run("ls", id="third")
    session.records[-2]["timestamp"] = "2026-03-01T00:00:00.000Z"
    lens.ingest(session.write(tmp_path))
    assert rows(lens, WALK) == [*RESEARCH, ("third", None, None, None)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("}\n{", "}{", 3).encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("Done.", "Cut \\ud83d").replace("git push", "git push \\ud83d").encode(),
        lambda text: text.encode().replace(b"Done.", b"\xff"),
        lambda text: ('{"type":"future","message":3,"data":[]}\n' + text).encode(),
        lambda text: ('{"parentUuid":null,"type":"user","x":"' + "x" * 99_000 + '"}\n' + text).encode(),
    ],
)
def test_a_file_as_it_may_be_saved_gives_the_same_calls(lens, tmp_path, saved):
    (tmp_path / "s1.jsonl").write_bytes(saved(researching().text()))
    lens.ingest(tmp_path / "s1.jsonl", strict=True)
    assert rows(lens, WALK, "outcome = 'succeeded'") == RESEARCH


def test_a_torn_line_is_reported_and_the_record_after_it_is_kept(lens, tmp_path):
    file = tmp_path / "s1.jsonl"
    file.write_text(researching().text().replace("\n", '\n{"parentUuid":null,"type":"assi', 1))
    assert lens.ingest(file)["rejected"].sum() == 1
    assert rows(lens, WALK, "outcome = 'succeeded'") == RESEARCH
    with pytest.raises(InputError, match="line 2"):
        lens.ingest(file, strict=True)


def test_a_growing_file_is_loaded_again_as_it_grows(lens, tmp_path):
    text, file = researching().text(), tmp_path / "s1.jsonl"
    file.write_text(text[:-40])
    lens.ingest(file, strict=True, content="full")
    assert rows(lens, "outcome", "call_id = 'second'") == [(None,)]
    file.write_text(text)
    lens.ingest(file)
    assert rows(lens, WALK, "outcome = 'succeeded'") == RESEARCH


def test_a_result_finds_its_call_in_another_file(lens, tmp_path):
    session = Session("s1")
    session.run("ls", error=REFUSAL)
    for number, line in reversed(list(enumerate(session.text().splitlines()))):
        (tmp_path / f"{number}.jsonl").write_text(line + "\n")
        lens.ingest(tmp_path / f"{number}.jsonl")
    assert rows(lens, "tool, refused_by") == [(BASH, "person")]


def test_an_archive_of_the_folder_loads_alike(lens, tmp_path):
    researching().write(tmp_path / "projects")
    with tarfile.open(tmp_path / "history.tgz", "w:gz") as archive:
        archive.add(tmp_path / "projects", "projects")
    lens.ingest(tmp_path / "history.tgz")
    assert rows(lens, WALK) == RESEARCH


@pytest.mark.parametrize(
    ("options", "stored"),
    [({}, []), ({"content": "full"}, ["ARGUMENT"]), ({"content": "full", "redact": "ARG.*T"}, [])],
)
def test_prompts_and_results_are_never_stored(lens, tmp_path, options, stored):
    session = Session("s1")
    session.say("PROMPT")
    session.run("echo ARGUMENT", error="RESULT")
    lens.ingest(session.write(tmp_path), **options)
    raw = str(lens.sql("FROM raw_transcript_calls").rows())
    assert [word for word in ("PROMPT", "ARGUMENT", "RESULT") if word in raw] == stored


def test_status_and_timeline_show_the_calls(lens, tmp_path):
    session = researching()
    session.run("rm -r src", error=REFUSAL)
    lens.ingest(session.write(tmp_path))
    assert lens.status().filter(section="producers").select("name", "count").rows() == [("claude-code", 5)]
    events = lens.timeline("s1").select("event", "name", "detail").rows()
    assert [event for event, _, _ in events].index("subagent answer") == 3
    assert events[-1][1:] == (BASH, "refused by a person")


def test_a_forgotten_session_is_gone_and_stays_out(lens, tmp_path):
    kept = Session("kept")
    kept.run("ls")
    for session in (researching("private-session"), kept):
        session.write(tmp_path / "project")
    lens.ingest(tmp_path / "project")
    lens.forget(conversation="private-session", yes=True)
    lens.ingest(tmp_path / "project", content="full")
    root = Root("cc:private-session")
    root.allow(BASH, call_id="first")
    lens.ingest(database(tmp_path / "data" / "appa.db", root))
    assert lens.sql("SELECT conversation FROM decisions").rows() == [("kept",)]
    assert b"private-session" not in lens.path.read_bytes()


@pytest.mark.parametrize("order", [1, -1])
def test_calls_that_a_runtime_checked_count_once_and_date_its_checks(tmp_path, order):
    session = Session("s1")
    session.run("ls", id="before")
    session.run("git status", id="allowed")
    session.run("git push", id="denied", error="Blocked by the policy.")
    root = Root("cc:s1")
    root.allow(BASH, call_id="allowed")
    root.deny(BASH)  # with no call id, as some runtimes write it
    lens = appalens.open(tmp_path / "store.duckdb")
    for file in [session.write(tmp_path), database(tmp_path / "data" / "appa.db", root)][::order]:
        lens.ingest(file)
    assert lens.sql("SELECT producer, outcome, time FROM decisions ORDER BY ALL").rows() == [
        ("appa", "allowed", datetime(2026, 3, 2, 9, 0, 2)),
        ("appa", "denied", None),
        ("claude-code", "allowed", datetime(2026, 3, 2, 9)),
    ]
    lens.forget(conversation="cc:s1", yes=True)
    assert lens.sql("SELECT count(*) FROM raw_transcript_calls").item() == 0
