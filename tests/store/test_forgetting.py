"""`forget`: what goes, what stays, and that it stays gone."""

import json
import shutil
import signal
import subprocess
import sys
from datetime import datetime

import duckdb
import pytest
from awp_files import DATASET as AWP
from awp_files import stored_text
from log_rows import READ, Root, browsing, database, stderr_check
from telemetry import Traffic, attributes, request

import appalens
from appalens.errors import StoreError, UsageError
from appalens.ingest.records.tables import SCHEMAS
from appalens.store.database import sql_text

ACP = AWP.parent / "acp"
GONE, KEPT = "cc:ada-4711", "cc:bob-0815"
APPA_VIEWS = ("checks", "remedies", "external_calls", "failures", "hooks", "episodes", "reports", "resources")


def conversation(root, first_id, at=0, resource=None):
    """One of everything, with a decision whose span was lost and which only its hook places."""
    traffic = Traffic(resource=resource, first_id=first_id)
    traffic.check(root, "Read", at=at, externals=[("judge", "answered", 0, 0.001)]).in_hook(root)
    traffic.block(root, "Send", offers=[f"{first_id:016x}"]).store_fault(root)
    traffic.remedy(root, f"{first_id:016x}")
    traffic.check(root, "Send").in_hook(root)
    del traffic.spans[-2]
    traffic.report(root, f"report-{first_id}", f"message of {root}")
    traffic.snapshot(root, f"report-{first_id}", ['{"about": ', f'"snapshot of {root}"}}'])
    report = {"schema": "openappa.yell.v1", "report_id": f"report-{first_id}", "message": f"file of {root}"}
    return [*traffic.documents(), report]


def write(folder, documents):
    folder.mkdir(exist_ok=True)
    for number, document in enumerate(documents):
        (folder / f"part-{number}.json").write_text(json.dumps(document))
    return folder


def contents(lens, views):
    """The rows of views, but for the file that each came from."""
    frames = {view: lens.sql(f"FROM {view}").drop("file", strict=False) for view in views}
    return {view: sorted(map(repr, frame.rows())) for view, frame in frames.items()}


def conversations(lens):
    return set(lens.sql("SELECT DISTINCT conversation FROM decisions")["conversation"])


@pytest.fixture
def two(lens, tmp_path):
    """GONE on the payments team's machine, and KEPT a day later on the search team's."""
    gone = conversation(GONE, 100, resource={"team": "payments", "host.name": "laptop-of-ada"})
    kept = conversation(KEPT, 200, at=86_400, resource={"team": "search"})
    lens.ingest(write(tmp_path / "first", gone), write(tmp_path / "second", kept))
    return lens


@pytest.mark.parametrize(
    "choice",
    [{"conversation": GONE}, {"before": "2026-09-22"}, {"where": "resource.team=payments"},
     {"where": "resource.team!=search", "before": "2030-01-01"}],
)  # fmt: skip
def test_the_store_is_as_if_the_conversation_had_never_been_loaded(two, tmp_path, choice):
    never = appalens.open(tmp_path / "never.duckdb")
    never.ingest(tmp_path / "second")
    size = two.path.stat().st_size

    rows = two.forget(**choice, yes=True)

    assert two.path.stat().st_size < size
    assert rows.select("conversation", "producer", "decisions").rows() == [(GONE, "appa", 3)]
    views = (*APPA_VIEWS, "spans", "logs")
    assert contents(two, views) == contents(never, views)
    assert "ada-4711" not in stored_text(two)
    assert "laptop-of-ada" not in stored_text(two)


def test_a_conversation_that_spans_the_time_stays_whole(two):
    assert two.forget(before=datetime(2026, 9, 21, 14, 13, 22), yes=True).is_empty()
    assert conversations(two) == {GONE, KEPT}


def test_loading_again_brings_nothing_back_whatever_the_options_or_the_order(two, tmp_path):
    two.forget(conversation=GONE, yes=True)
    views = (*APPA_VIEWS, "spans", "logs")
    before = contents(two, views)

    copies = shutil.copytree(tmp_path / "first", tmp_path / "copies")
    for file in sorted(copies.iterdir(), reverse=True):
        assert two.ingest(file)["new"].to_list() == [0]
    two.ingest(tmp_path / "first", content="full", redact="ada-[0-9]+")  # which changes the id
    two.ingest(write(tmp_path / "later", conversation(GONE, 300, at=900)))

    assert contents(two, views) == before
    assert "ada-4711" not in stored_text(two)


def test_new_conversations_still_load(two, tmp_path):
    two.forget(conversation=GONE, yes=True)
    mixed = conversation(GONE, 300) + conversation("cc:new", 400, resource={"team": "search"})
    never = appalens.open(tmp_path / "never.duckdb")
    never.ingest(tmp_path / "second", write(tmp_path / "new", mixed[len(mixed) // 2 :]))

    two.ingest(write(tmp_path / "mixed", mixed))

    assert contents(two, (*APPA_VIEWS, "spans", "logs")) == contents(never, (*APPA_VIEWS, "spans", "logs"))


def test_conversations_that_share_a_trace_are_told_apart(load):
    traffic = Traffic()
    host = traffic.span("host.request", 10)
    for root in (GONE, KEPT):
        traffic.check(root, "Read")
        traffic.spans[-1] |= {"traceId": host["traceId"], "parentSpanId": host["spanId"]}
        traffic.logs[-1]["traceId"] = host["traceId"]
        traffic.span("host.child", 1, at=0, parent=traffic.spans[-1])
    lens = load(*traffic.documents())

    rows = lens.forget(conversation=GONE, yes=True)

    assert sorted(lens.sql("FROM spans")["name"]) == ["appa.policy.check", "host.child", "host.request"]
    assert lens.sql("SELECT conversation, has_span FROM checks").rows() == [(KEPT, True)]
    assert any("Records that stay" in note and ": 1." in note for note in rows.notes)
    lens.forget(conversation=KEPT, yes=True)
    assert lens.sql("FROM spans").is_empty()


def test_old_records_of_no_conversation_go_by_time_only(load):
    traffic = Traffic().check(KEPT, "Read", at=86_400)
    traffic.span("other.program", 1, at=0)
    traffic.span("other.program", 1, at=86_400)
    lens = load(*traffic.documents())

    assert lens.forget(conversation=KEPT)["conversation"].to_list() == [KEPT]
    assert lens.forget(before="2026-09-22", yes=True).select("conversation", "records").rows() == [(None, 1)]
    assert lens.sql("FROM spans").height == 2


def test_a_long_text_survives_the_copy(load):
    message = "".join(f"{number:x}" for number in range(60_000))
    lens = load(*Traffic().check(GONE, "Read").report(KEPT, "r1", message).documents())

    lens.forget(conversation=GONE, yes=True)

    assert lens.reports()["message"].item() == message


def test_metrics_keep_their_totals_and_forgotten_checks_are_not_called_lost(demo_lens, tmp_path):
    lens = appalens.open(shutil.copy(demo_lens.path, tmp_path / "store.duckdb"))
    lost = lens.status().filter(name="checks only in metrics")["count"].item()
    totals, size = lens.metrics(by="day"), lens.path.stat().st_size
    late = "FROM checks QUALIFY max(time) OVER (PARTITION BY conversation) >= '2026-09-14' ORDER BY ALL"
    expected = lens.sql(late)

    lens.forget(before="2026-09-14", yes=True)

    assert lens.metrics(by="day").equals(totals)
    assert lens.sql("FROM checks ORDER BY ALL").equals(expected)
    assert lens.status().filter(name="checks only in metrics")["count"].item() == lost
    assert lens.path.stat().st_size < size


def test_a_metric_that_names_the_conversation_keeps_its_value_without_the_name(load):
    point = {
        "asInt": "7",
        "timeUnixNano": "1790000000000000000",
        "attributes": attributes({"session.id": GONE}),
    }
    metric = {
        "name": "tokens",
        "sum": {"aggregationTemporality": 1, "isMonotonic": True, "dataPoints": [point]},
    }
    documents = [*Traffic().check(GONE, "Read").documents(), request("Metrics", [metric])]

    load(*documents).forget(conversation=GONE, yes=True)
    lens = load(*documents)

    assert lens.metrics()["total"].to_list() == [7]
    assert GONE not in stored_text(lens)


def test_the_event_log_and_its_arguments(lens, tmp_path):
    gone = browsing(GONE)
    gone.allow(READ, {"path": "diary-of-ada.txt"}, call_id="c9")
    fork = Root(
        "cc:fork", forked_from={"parent_root": GONE, "label": None, "effects": [], "reservations": []}
    )
    fork.allow(READ)
    data = database(tmp_path / "data" / "appa.db", gone, browsing(KEPT), fork).parent
    (data / "runtime.stderr.log").write_text(stderr_check(1, GONE, READ, "allowed", "c9"))
    lens.ingest(data, content="full")
    assert "diary-of-ada" in stored_text(lens)

    rows = lens.forget(before="2030-01-01", yes=True)
    database(data / "appa.db", gone, browsing("cc:new"))
    lens.ingest(data, content="full")
    lens.ingest(data)

    assert rows["conversation"].to_list() == [GONE]
    assert any("no record says when they ended: 2" in note for note in rows.notes)
    assert conversations(lens) == {KEPT, "cc:fork", "cc:new"}
    assert GONE not in stored_text(lens) and "diary-of-ada" not in stored_text(lens)


@pytest.mark.parametrize(
    ("folder", "listing", "key", "views"),
    [
        (ACP, "SELECT session_id FROM acp_sessions ORDER BY turns DESC, 1", "session_id",
         ("acp_sessions", "acp_turns", "acp_tool_calls", "acp_permissions", "acp_opens")),
        (AWP, "SELECT root_run_id FROM awp_runs ORDER BY depth DESC, 1", "run_id",
         ("awp_runs", "awp_tool_calls", "awp_llm_calls", "awp_gates", "awp_decisions", "awp_audit")),
    ],
)  # fmt: skip
def test_a_session_or_a_run_with_its_sub_runs_and_content(lens, tmp_path, folder, listing, key, views):
    lens.ingest(folder, content="full")
    chosen = lens.sql(listing).item(0, 0)
    ids = [chosen, *lens.sql(f"SELECT run_id FROM awp_runs WHERE root_run_id = '{chosen}'")["run_id"]]
    others = f"WHERE NOT list_contains({ids}, coalesce({key}, ''))"
    expected = list(contents(lens, [f"{view} {others}" for view in views]).values())
    texts = lens.sql("FROM content").height

    lens.forget(conversation=chosen, yes=True)
    left = lens.sql("FROM content").height
    lens.ingest(shutil.copytree(folder, tmp_path / folder.name), content="full")

    assert list(contents(lens, views).values()) == expected
    assert lens.sql("FROM content").height == left < texts
    text = stored_text(lens)
    assert [id for id in ids if id in text] == []


def test_every_raw_table_is_sieved_or_holds_nothing_of_a_conversation():
    harmless = {"policy_texts", "log_cursors", "unenforced"}
    assert {name for name in SCHEMAS if f"VIEW _kept_raw_{name} " not in sql_text("forget/kept")} == harmless


def test_policies_own_tables_and_the_file_mode_stay(two, tmp_path):
    (policy := tmp_path / "appa.toml").write_text("[policy]\nversion = 2\n")
    two.policy_add(policy, id="p1", name="first")
    with duckdb.connect(two.path) as connection:
        connection.execute(
            "CREATE TABLE mine AS SELECT 1 AS n; CREATE VIEW my_tools AS SELECT tool FROM checks"
        )
    (link := tmp_path / "link.duckdb").symlink_to(two.path)

    appalens.open(link).forget(conversation=GONE, yes=True)

    assert two.sql("FROM mine").rows() == [(1,)] and two.sql("FROM my_tools").height == 3
    assert two.denials(policy="first")["conversations"].item() == 1
    assert link.is_symlink() and two.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("step", "expected"),
    [("shutil.copystat", {GONE, KEPT}), ("model.build", {GONE, KEPT}), ("api._mb", {KEPT})],
)
def test_a_kill_leaves_the_store_as_before_or_after(two, step, expected):
    script = f"""
import os, shutil, appalens, appalens.api.forgetting as api, appalens.store.model as model
{step} = lambda *_: os.kill(os.getpid(), 9)
appalens.open({str(two.path)!r}).forget(conversation={GONE!r}, yes=True)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert conversations(two) == expected

    two.forget(conversation=KEPT, yes=True)
    assert [file.name for file in two.path.parent.glob("*store*")] == ["store.duckdb"]


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 0), ("", 2), ("next line\n", 2)])
def test_the_command_shows_what_would_go_and_asks(two, cli, answer, status):
    result = cli("forget", "--conversation", GONE, "--format", "json", input=answer)

    assert result.exit_code == status
    assert [row["conversation"] for row in json.loads(result.stdout)] == [GONE]
    assert "Delete 1 conversation" in result.stderr
    assert conversations(two) == ({KEPT} if answer == "y\n" else {GONE, KEPT})


def test_only_what_was_agreed_to_is_deleted(two, load):
    def agree_late(rows):
        load(*Traffic(first_id=900).check("cc:meanwhile", "Read").documents())
        return True

    with pytest.raises(StoreError, match="changed in the meantime"):
        two.forget(before="2026-09-22", confirm=agree_late)
    assert GONE in conversations(two)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "nothing is chosen"),
        ({"where": []}, "nothing is chosen"),
        ({"conversation": "cc:ada"}, "whole id"),
        ({"conversation": [], "before": "now"}, "lists no id"),
        ({"conversation": [GONE, "x"]}, "no conversation has"),
        ({"where": "resource.tema!=search"}, "no record in the store has"),
        ({"before": "3m"}, "3mo for months or 3min for minutes"),
        ({"before": ""}, "before cannot be"),
    ],
)
def test_an_unclear_choice_deletes_nothing(two, choice, message):
    with pytest.raises(UsageError, match=message):
        two.forget(**choice, yes=True)
    assert conversations(two) == {GONE, KEPT}


def test_forgetting_twice_is_no_error_and_a_missing_store_is_not_created(two, tmp_path):
    two.forget(conversation=GONE, yes=True)
    assert "forgotten already" in two.forget(conversation=GONE, yes=True).notes[0]
    with pytest.raises(StoreError, match="no store at"):
        appalens.open(tmp_path / "none.duckdb").forget(before="now", yes=True)
