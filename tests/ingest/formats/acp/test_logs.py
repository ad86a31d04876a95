"""acp-runtime's files and OTLP export, from simulated runs whose figures can be checked by eye."""

import json
from importlib.resources import files

import pytest
from acp_records import NOON_MS, otlp_logs, otlp_traces, rows

import appalens
from appalens.datasets.acp_sessions import make
from appalens.datasets.acp_writer import Call, Run
from appalens.errors import UsageError

TURNS = """SELECT outcome, error_type, duration_s, wait_s, without_wait_s, total_tokens, cost_usd
           FROM acp_turns WHERE outcome <> 'coalesced' ORDER BY time, outcome"""
CALLS = "SELECT kind, outcome, duration_s, without_wait_s FROM acp_tool_calls ORDER BY time, operation_id"
REQUESTS = "SELECT kind, tool_kind, outcome, wait_s FROM acp_permissions ORDER BY time"


def story(traced=True):
    """Each turn thinks for a second. It starts in the millisecond in which the one before it ends."""
    read = Call("read_file", "read", work_ms=500)
    edit = Call("write_file", "edit", "allowed", wait_ms=2000, work_ms=500)
    lint = Call("execute_command", "lint", end="failed", work_ms=250)
    remove = Call("execute_command", "rm", "denied", "permission_denied", wait_ms=4000, work_ms=250)
    guessed = Call("write_file", "edit", end="permission_denied", work_ms=500)
    ignored = Call("network_request", "fetch", "unanswered", None, wait_ms=8000, work_ms=0)
    run = Run("s1", NOON_MS, traced=traced).open()
    run.turn("one", [read, edit], tokens=(80, 30), cost=0.1)
    run.turn("two", [lint, remove], tokens=(210, 10), cost=0.3)
    run.turn("three", [guessed], tokens=(310, 20), cost=0.6)
    run.turn("four", [ignored], outcome="cancelled")
    run.turn("five", error="PROCESS_ERROR")
    return run.turn("six", outcome="withdrawn").turn("seven", outcome="coalesced")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs") / "mes journaux é"
    story().write(logs / "runtime.log")
    story().write(logs / "sessions" / "s1" / "runtime.log")
    Run("gone", NOON_MS + 60_000).open("load", error="-32002").write(logs / "lost.log")
    return logs


@pytest.fixture(scope="module")
def loaded(folder):
    lens = appalens.open(folder.parent / "store.duckdb")
    lens.ingest(folder, strict=True)
    return lens


def assert_story(lens):
    assert rows(lens, TURNS) == [
        ("completed", None, 4, 2, 2, 110, 0.1),
        ("failed", "PERMISSION_DENIED", 5.5, 4, 1.5, 220, 0.2),
        ("failed", "PERMISSION_DENIED", 1.5, 0, 1.5, 330, 0.3),
        ("cancelled", None, 9, 8, 1, None, None),
        ("failed", "PROCESS_ERROR", 1, 0, 1, None, None),
        ("withdrawn", None, 0, 0, 0, None, None),
    ]
    assert rows(lens, CALLS) == [
        ("read_file", "completed", 0.5, 0.5),
        ("write_file", "completed", 2.5, 0.5),
        ("execute_command", "failed", 0.25, 0.25),
        ("execute_command", "denied", 4.25, 0.25),
        ("write_file", "denied_by_mode", 0.5, 0.5),
        ("network_request", "unfinished", None, None),
    ]
    assert rows(lens, REQUESTS) == [
        ("filesystem", "write_file", "allowed", 2),
        ("terminal", "execute_command", "denied", 4),
        ("network", "network_request", "unanswered", None),
    ]


def test_a_folder_counts_each_fact_once(loaded, folder):
    assert_story(loaded)
    assert rows(loaded, "SELECT count(*) FROM logs WHERE attributes['acp.session.id'] = 'gone'") == [(1,)]
    assert rows(loaded, "SELECT count(*) FROM logs") == [(len(story().logs) + 1,)]


@pytest.mark.parametrize(
    "documents",
    [
        pytest.param(story(traced=False).logs, id="log file without a tracer"),
        pytest.param(story().spans, id="span file"),
        pytest.param([otlp_logs(story().logs[::-1])], id="OTLP logs, backwards"),
        pytest.param([otlp_logs(story(traced=False).logs)], id="OTLP logs without a tracer"),
        pytest.param([otlp_traces(story().spans)], id="OTLP traces"),
    ],
)
def test_any_one_source_gives_the_same_figures(documents, load):
    assert_story(load(*documents))


def test_files_and_otlp_are_copies_in_any_order(load):
    run = story()
    load(otlp_logs(run.logs[20:]))
    load(*run.logs, *run.spans)
    lens = load(otlp_traces(run.spans), otlp_logs(run.logs[:20]))
    assert_story(lens)
    assert rows(lens, "SELECT service, count(*) FROM logs GROUP BY ALL") == [("host", len(run.logs))]


def test_a_merged_file_gives_usage_to_the_right_session(load):
    a, b = (
        Run(session, NOON_MS + late, traced=False).open().turn("go", tokens=tokens).logs
        for session, late, tokens in (("a", 0, (1, 1)), ("b", 500, (5, 5)))
    )
    lens = load(*sorted(a + b, key=lambda record: record["hrTime"]))
    assert lens.sessions().select("session_id", "total_tokens").rows() == [("a", 2), ("b", 10)]


def test_a_log_joined_to_its_mirror_opens_once(load):
    lens = load(*story(traced=False).logs * 2)
    assert_story(lens)
    assert lens.sessions("open")["opens"].to_list() == [1]


def test_sessions(loaded):
    table = loaded.sessions()
    expected = {
        "session_id": "s1", "turns": 7, "turns_completed": 1, "turns_failed": 3, "turns_failed_by_denial": 2,
        "tool_calls": 6, "tool_calls_failed": 1, "denied_by_mode": 1,
        "allowed": 1, "denied": 1, "unanswered": 1,
        "input_tokens": 600, "thought_tokens": None, "total_tokens": 660, "cost_usd": 0.6,
    }  # fmt: skip
    assert table.select(*expected).to_dicts() == [expected]
    assert "Failed to open a session: 1 × load of demo-agent (-32002)." in table.notes


@pytest.mark.parametrize(
    ("by", "columns", "expected"),
    [
        ("turn", "outcome error_type turns p50_s", [
            ("cancelled", None, 1, 9), ("coalesced", None, 1, None), ("completed", None, 1, 4),
            ("failed", "PERMISSION_DENIED", 2, 3.5), ("failed", "PROCESS_ERROR", 1, 1),
            ("withdrawn", None, 1, 0),
        ]),
        ("tool", "kind outcome tool_calls", [
            ("execute_command", "denied", 1), ("execute_command", "failed", 1),
            ("network_request", "unfinished", 1), ("read_file", "completed", 1),
            ("write_file", "completed", 1), ("write_file", "denied_by_mode", 1),
        ]),
        ("permission", "kind outcome requests wait_p50_s", [
            ("filesystem", "allowed", 1, 2), ("network", "unanswered", 1, None), ("terminal", "denied", 1, 4),
        ]),
        ("latency", "item items timed p50_s max_s without_wait_p50_s", [
            ("turn", 7, 6, 2.75, 9, 1.25), ("tool_call", 6, 5, 0.5, 4.25, 0.5),
            ("permission", 3, 2, 3, 4, None),
        ]),
        ("open", "action outcome cause opens", [
            ("load", "failed", "-32002", 1), ("start", "opened", None, 1),
        ]),
        ("usage", "session_id turns_with_usage output_tokens cost_usd", [("s1", 3, 60, 0.6)]),
        ("agent", "agent_type sessions turns", [("demo-agent", 1, 7)]),
        ("day", "day turns", [("2026-09-21", 7)]),
        ("total", "sessions permission_requests", [(1, 3)]),
    ],
)  # fmt: skip
def test_views(by, columns, expected, loaded, cli):
    printed = json.loads(cli("sessions", "--by", by, "--format", "json", "--db", loaded.path).stdout)
    assert [tuple(row[name] for name in columns.split()) for row in printed] == expected


def test_a_period_has_only_its_own_cost(loaded):
    later = loaded.sessions(since="2026-09-21T14:13:24")
    assert later.select("turns", "total_tokens", "cost_usd").rows() == [(6, 550, 0.5)]
    assert "Nothing from acp-runtime matches" in loaded.sessions(service="other").notes[0]


def test_unusable_arguments(loaded, cli):
    with pytest.raises(UsageError, match="since, until"):
        loaded.sessions(tool="Read")
    result = cli("sessions", "--by", "colour", "--db", loaded.path)
    assert result.exit_code == 2 and "choose from session" in result.stderr


def test_permission_requests_are_decisions(loaded):
    assert rows(
        loaded, "SELECT producer, conversation, tool, outcome, depth FROM decisions ORDER BY time"
    ) == [
        ("acp", "s1", "write_file", "allowed", 1),
        ("acp", "s1", "execute_command", "denied", 2),
        ("acp", "s1", "network_request", "unanswered", 3),
    ]


def test_the_shared_questions_read_them(loaded):
    assert loaded.denials(producer="acp").select("checks", "denied", "denial_rate").rows() == [(3, 1, 0.5)]
    assert loaded.latency(producer="acp")["p50_s"].to_list() == [3]
    assert loaded.timeline("s1")["outcome"][:5].to_list() == ["opened", *["completed"] * 3, "allowed"]


def test_an_overwritten_mirror_adds(lens, tmp_path):
    mirror = tmp_path / "logs" / "sessions" / "s1" / "runtime.log"
    Run("s1", NOON_MS).open().turn("one", tokens=(1, 1), cost=0.25).write(mirror)
    lens.ingest(tmp_path / "logs")
    Run("s1", NOON_MS + 9000).open("resume").turn("two", tokens=(2, 2), cost=0.75).write(mirror)
    lens.ingest(tmp_path / "logs")
    assert lens.sessions().select("turns", "total_tokens", "cost_usd").rows() == [(2, 6, 0.75)]


def test_cost_that_is_no_running_total(load):
    def run(session, *costs, start=NOON_MS, action="start", agent="demo-agent"):
        made = Run(session, start, agent=agent).open(action)
        for cost in costs:
            made.turn("go", cost=cost)
        return made.spans

    lens = load(
        *run("falls", 3, 1, 2),
        *run("restarts", 1, 4),
        *run("restarts", 1, 2, start=NOON_MS + 9000, action="load"),
        *run("simulator", 1, 2, agent="simulator-agent-acp-local"),
    )
    assert lens.sessions().select("session_id", "cost_usd", "cost_reported_as").rows() == [
        ("falls", 6, "per_turn"),
        ("restarts", 6, "running_total"),
        ("simulator", 3, "per_turn"),
    ]


def test_processes_side_by_side_keep_their_own_usage(load):
    for session, tokens in (("a", (1, 1)), ("b", (5, 5))):
        lens = load(*Run(session, NOON_MS, traced=False).open().turn("go", tokens=tokens).logs)
    assert lens.sessions().select("session_id", "total_tokens").rows() == [("a", 2), ("b", 10)]


def test_odd_tool_calls(load):
    asks = [Call("write_file", "edit", "allowed", wait_ms=2000, work_ms=0)] * 2
    run = Run("s1", NOON_MS).turn("go", [*asks, Call("read_file", "read", end=None, work_ms=0)])
    first_request, first_call, second_request, _, announced_done, _ = run.spans
    second_request["startTime"] = first_request["startTime"]  # both are open at once
    announced_done["attributes"]["acp.operation.phase"] = "completed"
    late_update = first_call | {"spanId": "ab" * 8, "startTime": announced_done["endTime"]}
    orphan = first_call | {"spanId": "cd" * 8, "parentSpanId": "ef" * 8}
    lens = load(*run.spans, late_update | {"endTime": announced_done["endTime"]}, orphan)
    assert rows(lens, "SELECT duration_s, wait_s FROM acp_turns") == [(5, 4)]
    assert rows(
        lens, "SELECT session_id, operation_id, outcome, duration_s FROM acp_tool_calls ORDER BY ALL"
    ) == [
        ("s1", "op-1", "completed", 2),
        ("s1", "op-2", "completed", 2),
        ("s1", "op-3", "completed", None),
        (None, "op-1", "completed", 2),
    ]
    assert any("belong to no session: 1" in note for note in lens.sessions().notes)


def test_the_errors_view_alone_says_that_it_is_partial(load):
    text = {"kind": "text", "body": "boom", "observedAt": "2026-09-21T14:13:20Z", "severityText": "ERROR"}
    lens = load(text, *(record for record in story().logs if record["severityNumber"] >= 13), strict=True)
    assert rows(lens, REQUESTS) == [("terminal", "execute_command", "denied", None)]
    assert ".errors.jsonl" in lens.sessions().notes[0]


def test_transcripts_point_to_the_log(lens, folder, tmp_path):
    text = tmp_path / "runtime.log.text.jsonl"
    text.write_text('{"body":"hi","kind":"text","observedAt":"2026-09-21T14:13:20Z","severityText":"INFO"}\n')
    report = lens.ingest(folder / "runtime.log", text, folder / "lost.log.jsonl")
    assert sum("runtime.log.jsonl" in (note or "") for note in report["note"]) == 2


def test_a_bad_record_is_counted_and_the_rest_loads(lens, tmp_path):
    logs = story().logs
    lines = [json.dumps(record) for record in [logs[0] | {"hrTime": "noon"}, *logs]]
    path = tmp_path / "runtime.log.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join([*lines, lines[1][:40]]).encode())
    assert lens.ingest(path)["rejected"].to_list() == [2]
    assert_story(lens)


def test_the_bundled_data_is_what_its_maker_makes(tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.log*")}

    make(tmp_path)
    assert contents(tmp_path) == contents(files("appalens.datasets") / "acp")
