"""The simulated runs; the expected rows are worked out from the story in datasets/awp_runs.py."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from awp_files import DATASET, findings, rows, stored_text, workflow, write

import appalens
from appalens.datasets.awp_runs import make
from appalens.datasets.awp_writer import Dag, Loop
from appalens.errors import UsageError
from appalens.ingest.formats.awp.places import place_of
from appalens.ingest.formats.awp.structure import failure

A, B, C = (f"2026-03-01_00-00-00_0000000{letter}" for letter in "abc")
VIEWS = (None, "status", "model", "budget", "tool", "gate", "iteration", "worker", "agent")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    lens = appalens.open(tmp_path_factory.mktemp("awp") / "store.duckdb")
    lens.ingest(DATASET, strict=True)
    return lens


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_dataset_is_what_its_maker_makes(tmp_path):
    make(tmp_path)
    assert files_in(tmp_path) == files_in(DATASET)


def test_runs(demo):
    runs = demo.runs()
    assert runs["engine", "workflow", "depth", "status", "reason", "exhausted", "chain_valid"].rows() == [
        ("dag", "expenses", 0, "clean", None, None, True),
        ("dag", "expenses", 0, "finished_with_agent_errors", None, None, True),
        ("loop", "suppliers", 0, "complete", "complete", None, None),
        ("loop", "suppliers", 1, "partial", "budget_exhausted", "tokens", None),
        ("loop", "suppliers", 0, "partial", "budget_exhausted", "tokens", None),
        ("loop", "suppliers", 0, "no_completion_file", None, None, None),
    ]
    figures = "workers tool_calls tool_failures tool_refusals gate_rejections traced_tokens budget_tokens"
    assert runs[figures.split()].rows() == [
        (2, None, None, None, None, None, None),
        (3, None, None, None, None, None, None),
        (2, 2, 1, 1, 1, 11_000, 11_000 + 4_500 + 700),
        (1, 2, 1, 0, 0, 4_500, 4_500),
        (1, 3, 2, 1, 0, 5_600, 5_600),
        (1, 1, 0, 0, 0, 3_000, None),
    ]
    assert runs["parent_run_id", "parent_worker"].row(3) == (runs["run_id"][2], "abroad")


def test_views(demo):
    assert demo.runs("model")["model", "calls", "total_tokens"].rows() == [
        ("simulated-large", 6, 18_000),
        ("simulated-small", 3, 6_100),
    ]
    assert demo.runs("tool")["tool", "calls", "failed", "refused", "causes"].rows() == [
        ("file.read", 5, 3, 2, "denied 2, not_found 1"),
        ("fx_lookup", 1, 1, 0, "unknown_tool 1"),
        ("file.list", 1, 0, 0, None),
        ("file.write", 1, 0, 0, None),
    ]
    assert demo.runs("gate").rows() == [
        ("placeholder", 1, 0, 1, 1, 3000 + 700, 3000),
        ("schema", 0, 1, 0, None, None, None),
    ]
    assert demo.runs("status")["budget_tokens"].sum() == 16_200 + 5_600
    assert demo.runs("agent")["agent", "executions", "errors", "input_tokens"].rows() == [
        ("collect", 2, 0, None),
        ("escalate", 1, 0, None),
        ("match", 3, 1, None),
    ]
    assert demo.runs("worker", workflow="expenses").filter(worker="match")[
        "status", "failure", "attempts"
    ].rows() == [
        ("ok", None, 2),
        ("failed", "http_error", 1),
    ]


def test_one_run_takes_in_its_sub_runs(demo):
    parent = demo.runs()["run_id"][2]
    scores = demo.runs("iteration", run=parent[-8:]).drop("run_id", "repaired_score")
    assert scores.rows() == [
        (1, "delegate", 0.6, 2, pytest.approx(0.65), 0.75, 0.6),
        (2, "complete", 0.8, None, None, None, None),
        (3, "complete", 0.9, None, None, None, None),
        (1, "delegate", 0.7, 1, 0.4, 0.5, 0.3),
    ]
    tokens = demo.runs("budget", run=parent).filter(resource="tokens")
    assert tokens["used", "allowed", "exceeded"].rows() == [(16_200, 200_000, False), (4_500, 4_000, True)]


def test_filters_and_their_mistakes(demo):
    assert demo.runs(since="2026-09-22T09:30")["status"].to_list() == ["partial", "no_completion_file"]
    assert "No AWP record" in demo.runs("tool", workflow="none").notes[0]
    for options in (
        {"by": "month"},
        {"run": "2026"},
        {"run": "zz"},
        {"tool": "x"},
        {"by": "agent", "run": "a"},
    ):
        with pytest.raises(UsageError):
            demo.runs(**options)


def test_the_terminal_draws_the_tree(demo, cli):
    ids = demo.runs()["run_id"].to_list()
    assert f"\n└\xa0{ids[3]} " in cli("runs", "--db", demo.path).stdout
    assert [
        row["run_id"] for row in json.loads(cli("runs", "--db", demo.path, "--format", "json").stdout)
    ] == ids
    assert cli("runs", "--db", demo.path, "--workflow", "none").exit_code == 0


def test_findings(demo):
    assert findings(demo)["finding", "subject", "detail"].rows() == [
        ("security_event", "escalate", "access_denied of file.write"),
        ("sub_run_over_budget", "tokens", "used 4500 of 4000 tokens"),
    ]


def test_tool_calls_are_decisions_of_the_top_level_run(demo):
    totals = demo.denials(producer="awp")
    assert totals["checks", "conversations", "allowed", "denied"].rows() == [(8, 3, 6, 2)]
    timeline = demo.timeline(demo.runs()["run_id"][2], producer="awp")
    assert {"run started", "manager", "gate", "tool failure", "run ended"} <= set(timeline["event"])
    assert timeline["outcome"].to_list().count("denied") == 1


def test_copies_parts_and_strays_change_nothing(demo, lens, tmp_path):
    """Half-written streams and stray files come first, then a compressed copy, then the original."""
    for number, (path, data) in enumerate(files_in(DATASET).items()):
        places = {Path("copy", path.with_name(path.name + ".gz")): gzip.compress(data)}
        if "logs" in path.parts:
            lines = data.splitlines(keepends=True)
            places |= {Path("early", path): b"".join(lines[: len(lines) // 2])}
        if path.name in ("tool_calls.jsonl", "call_001.json", "final.json"):
            places |= {Path("early", f"stray-{number}"): data}
        for place, content in places.items():
            (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / place).write_bytes(content)
    lens.ingest(tmp_path / "early", strict=True)
    assert set(lens.runs()["status"]) == {"no_completion_file"}
    assert "no known run" in lens.runs().notes[-1]
    lens.ingest(tmp_path / "copy", strict=True)
    assert lens.ingest(DATASET)["new"].sum() == 0
    for by in VIEWS:
        assert (lens.runs(by).rows(), lens.runs(by).notes) == (demo.runs(by).rows(), demo.runs(by).notes)


def with_renamed_folders(tmp_path, name, packings):
    """A copy of the dataset, packed in one archive after another."""
    path = shutil.copytree(DATASET, tmp_path / "awp")
    for number, folder in enumerate([*path.glob("suppliers/logs/*"), *path.glob("*/workspace/runs/*")]):
        folder.rename(folder.with_name(name.format(folder.name, number)))
    for packing in packings:
        path = Path(shutil.make_archive(str(tmp_path / packing), packing, tmp_path, path.name))
    return path


@pytest.mark.parametrize(
    ("name", "packings"),
    [("{} copy", []), ("run {1}", []), ("run {1}", ["gztar"]), ("run {1}", ["zip", "tar"])],
)
def test_a_renamed_folder_keeps_its_run(demo, lens, tmp_path, name, packings):
    lens.ingest(with_renamed_folders(tmp_path, name, packings), strict=True)
    for by in VIEWS:
        assert lens.runs(by).rows() == demo.runs(by).rows()


def test_a_piped_archive_with_a_renamed_folder_is_refused(cli, tmp_path):
    result = cli("ingest", "-", input=with_renamed_folders(tmp_path, "run {1}", ["gztar"]).read_bytes())
    assert result.exit_code == 2
    assert "folder was renamed; give the archive as a file" in result.stderr


def test_a_stray_file_is_a_copy_of_the_same_calls_in_another_stream(lens, tmp_path):
    run = Loop(workflow(tmp_path / "flow"))
    run.tool("w", "t")
    (tmp_path / "flow" / run.logs / "tool_calls.jsonl").rename(tmp_path / "stray.jsonl")
    lens.ingest(tmp_path / "flow", tmp_path / "stray.jsonl")
    assert rows(lens, "SELECT run_id, tool FROM awp_tool_calls") == [(run.id, "t")]


def test_a_field_is_redacted_under_each_of_its_names(demo, lens):
    lens.ingest(DATASET, redact_fields="worker_id")
    assert "abroad" not in str(rows(lens, "SELECT data FROM raw_documents"))
    assert len(lens.runs("worker")) == len(demo.runs("worker"))


def test_metrics_alone_cannot_tell_a_refusal(lens):
    lens.ingest(DATASET.glob("suppliers/logs/**/metrics.jsonl"))
    assert lens.runs("tool")["tool", "calls", "failed", "refused"].row(0) == ("file.read", 5, 3, None)
    assert rows(lens, "SELECT outcome, count(*) FROM decisions GROUP BY 1 ORDER BY 1") == [
        ("allowed", 4),
        ("unknown", 4),
    ]
    assert lens.runs("gate")["gate", "rejected"].rows() == [("placeholder", 1)]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """One folder with the files and quirks that the simulated dataset leaves out."""
    flow = workflow(tmp_path_factory.mktemp("odd") / "für später", "hunter2-SECRET")
    secret, run = flow.text, Loop(flow)
    run.decide("delegate")
    step, said = run.step("w"), {"summary": secret, "reason": secret, "run_id": secret, "timestamp": secret}
    flow.write(run.step() / "manager_decision.json", said | {"decision": "delegate", "delegations": [said]})
    flow.write(step / "envelope.json", {"worker_id": "w", "instructions": secret})
    flow.write(step / "critique.json", said | {"score": 0.2, "defects": [{"description": secret}]})
    repaired = {"confidence": float("nan"), "_critique_score": 0.6, "_critique_repairs": [said]}
    flow.write(step / "result.json", said | repaired | {"_tool_calls": [said], "resourceSpans": []})
    flow.write(step / "tool_calls.json", [{"tool": "copy", "arguments": said}])
    flow.write(
        run.step("boss") / "result.json",
        {"confidence": 0.5, "delegation_loop": said | {"confidence": 0.1}, "_submanager_run_id": B},
    )
    flow.write(
        run.step() / "validation.json",
        [{"worker_id": "w", "deterministic": {"passed": True}, "feedback": secret}],
    )
    flow.write(Path(f"logs/{B}/metrics.jsonl"), {"ts": flow.tick(), "kind": "metric.new", "note": secret})
    run.metric("gate", gate="l0", verdict="rejected", l0_check="json_valid", l0_reason=secret)
    run.metric("gate", gate="l0", verdict="rejected", reason=secret)
    run.event("gate", secret, gate="l0", triggered=True, reason=secret, violating_path=secret)
    flow.write(
        run.home / "gates/001/l0.json", {"iteration": 1, "gate": "l0", "passed": False, "findings": [said]}
    )
    run.metric("gate", gate="repair_fixpoint", verdict="rejected", previous_output_path=secret)
    run.event("submanager", secret, worker="x", error=secret, traceback=secret)
    twice = {
        "ts": flow.tick(),
        "worker_id": "w",
        "iteration": "1",
        "tool": "t",
        "ok": False,
        "error": secret,
        "arguments": said,
    }
    flow.write(run.logs / "tool_calls.jsonl", twice, twice)
    run.finish("failed", f"error: {secret}")
    flow.write(
        Path("run_completion.json"),
        {"run_id": "server", "status": "aborted", "completed": flow.tick(), "orphan_finalized": True},
    )
    flow.write(
        Path(f"workspace/runs/{C}/gates/001/schema.json"), {"iteration": 1, "gate": "schema", "passed": True}
    )
    flow.write(Path(f"output/{run.id}/report.json"), twice)
    flow.write(Path(f"workspace/blackboard/{run.id}.jsonl"), {"ts": 1.5, "payload": said})
    flow.write(run.logs / "debug.log", secret)
    scored = {"score": 0.3, "metric_scores": [{"name": "m", "score": 0.3, "evidence": secret}]}
    flow.write(
        Path(f"data/evaluation/{run.id}.json"),
        {
            "run_id": run.id,
            "final_score": 0.3,
            "final_result": scored,
            "step_records": [{"agent_id": "w", "iteration": 1, "result": scored}],
        },
    )

    crashed, stopped = Dag(flow), Dag(flow)
    crashed.agent("a", 0.5)
    crashed.checkpoint("a")
    stopped.agent("a", error=secret)
    stopped.audit("custom.event", "a", reason=secret, arguments=said)
    stopped.audit("workflow.budget_exceeded", "", reason=f"max_agent_runs reached ({secret})")
    stopped.finish()
    make(flow.folder.parent / "simulated", secret)

    lens = appalens.open(flow.folder.parent / "default.duckdb")
    lens.ingest(
        flow.folder, flow.folder.parent / "simulated", flow.folder / run.logs / "debug.log", strict=True
    )
    return lens, flow


def test_odd_runs(odd):
    lens, _ = odd
    runs = lens.runs(workflow="für später")
    assert runs["status", "reason", "depth", "evaluation_score"].rows() == [
        ("failed", "error", 0, 0.3),
        ("no_completion_file", None, 1, None),
        ("budget_exceeded", "max_agent_runs", 0, None),
        ("crashed_nothing_flushed", None, 0, None),
    ]
    assert not {"server", C} & set(lens.runs()["run_id"])
    run = runs["run_id"][0]
    assert lens.runs("tool", run=run)["tool", "calls", "causes"].rows() == [("t", 2, "other 2")]
    assert lens.runs("gate", run=run)["gate", "rejected"].rows() == [("l0", 1), ("repair_fixpoint", 1)]
    assert lens.runs("worker", run=run)[
        "worker", "confidence", "critique_score", "repaired_score"
    ].rows() == [
        ("boss", 0.1, None, None),
        ("w", None, 0.2, 0.6),
    ]
    assert rows(lens, f"SELECT count(*) FROM awp_decisions WHERE run_id = '{run}'") == [(1,)]


def test_content_is_stored_only_on_request(odd, tmp_path):
    lens, flow = odd
    assert "hunter2" not in stored_text(lens)
    full = appalens.open(shutil.copy(lens.path, tmp_path / "full.duckdb"))
    assert full.ingest(flow.folder, content="full")["new"].sum() == 0
    fields = {
        field
        for (field,) in rows(
            full, "SELECT field FROM content JOIN awp_records USING (record) WHERE text LIKE '%hunter2%'"
        )
    }
    assert fields >= {"task", "messages_in", "response", "reasoning", "arguments", "error", "state", "reason"}
    every = "SELECT identity, data FROM raw_documents ORDER BY 1"
    assert rows(full, every) == rows(lens, every)


def test_redaction_keeps_the_figures(demo, lens):
    lens.ingest(
        DATASET, content="full", redact=["simulated", "abroad", "2026-09-22_09"], redact_fields="task"
    )
    assert not any(
        word in str(rows(lens, "SELECT data FROM raw_documents UNION ALL SELECT text FROM content"))
        for word in ("simulated", "abroad")
    )
    figures = ["depth", "status", "tool_refusals", "traced_tokens", "budget_tokens", "chain_valid"]
    assert lens.runs()[figures].rows() == demo.runs()[figures].rows()


def test_a_damaged_file_is_counted_and_the_rest_loads(lens, tmp_path):
    run = Loop(workflow(tmp_path / "flow"))
    run.tool("w", "t")
    (tmp_path / "flow" / run.home / "run_completion.json").write_text('{"run_id": "x", "sta')
    with (tmp_path / "flow" / run.logs / "tool_calls.jsonl").open("a") as file:
        file.write('{"ts": "soon", "worker_id": "w", "tool": "t", "ok": true}\n{"ts": "2026')
    write(tmp_path / "flow/logs/today/metrics.jsonl", {"resourceMetrics": []})
    assert lens.ingest(tmp_path / "flow")["rejected"].sum() == 3
    assert lens.runs()["status", "tool_calls"].rows() == [("no_completion_file", 1)]


@pytest.mark.parametrize(
    ("path", "place"),  # workflow, run, parent, iteration, worker
    [
        (f"/f/logs/{A}/sub_a__b__{B}/events.jsonl", ("f", B, A, None, None)),
        (f"/f/logs/{A}/sub_a__{B}__c__{C}/events.jsonl.gz", ("f", C, B, None, None)),
        (f"/runs/f/workspace/runs/{A}/iterations/002/delegations/runs/llm_trace/call_001.json",
         ("f", A, None, 2, "runs")),
        ("/f/workspace/runs/a/iterations/001/delegations/w/runs/b/iterations/003/critique.json",
         ("f", "b", "a", 3, None)),
        (f"/copy/{A}/iterations/001/manager_decision.json", (None, A, None, 1, None)),
        ("/f/data/state/0123456789ab/final.json", ("f", "0123456789ab", None, None, None)),
        ("/f/logs/tool_calls.jsonl", (None,) * 5),
        ("/workspace/runs/monday/traces.jsonl", (None,) * 5),
        ("/f/output/traces.jsonl", (None,) * 5),
        ("/no workflow/output/0123456789ab/traces.jsonl", (None,) * 5),
    ],
)  # fmt: skip
def test_what_a_path_says(path, place):
    found = place_of(Path(path))
    assert (found.workflow, found.run, found.parent, found.iteration, found.worker) == place


def test_a_path_in_an_error_cannot_change_its_class():
    assert failure("File not found: /x/is forbidden") == "not_found"
    assert failure("Cannot decode 'outside the workflow directory.txt'") == "other"
    assert failure("Access to '/etc/not found' is forbidden") == "denied"
    assert failure("Path '/x' is outside the workflow directory '/jo's not found'") == "denied"
    assert failure(f"Path '/{'x' * 300}' is forbidden"[:200]) == "cut_short"
