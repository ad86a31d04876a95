import json
import re
from base64 import b64encode
from collections import Counter
from datetime import date
from hashlib import sha256
from importlib.resources import files

import pyarrow as pa
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import appalens
from appalens.datasets.simulator import simulate

DATASETS = files("appalens.datasets")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, simulate(json=folder / "json", protobuf=folder / "protobuf", checks=1200, seed=7)


@pytest.fixture(scope="module", params=["json", "protobuf"])
def loaded(run, request):
    folder, truth = run
    lens = appalens.open(folder / f"{request.param}.duckdb")
    lens.ingest(folder / request.param, strict=True)
    return lens, truth


def frames(path):
    with path.open("rb") as file:
        while length := file.read(4):
            yield file.read(int.from_bytes(length, "big"))


def with_base64_ids(node):
    """Protobuf's own JSON parser wants base64 where OTLP has hex."""
    return {
        key: b64encode(bytes.fromhex(value)).decode() if key.endswith("Id") else value
        for key, value in node.items()
    }


@pytest.mark.parametrize(
    ("signal", "message"), [("traces", TracesData), ("logs", LogsData), ("metrics", MetricsData)]
)
def test_both_encodings_hold_the_same_requests(tmp_path, signal, message):
    truth = simulate(json=tmp_path, protobuf=tmp_path, checks=150, days=1, seed=13)
    assert truth["report_snapshots"]["complete"] and truth["all"]["store_faults"]  # the rare records too
    lines = (tmp_path / f"{signal}.jsonl").read_bytes().splitlines()
    assert lines
    for line, frame in zip(lines, frames(tmp_path / f"{signal}.pb"), strict=True):
        assert ParseDict(json.loads(line, object_hook=with_base64_ids), message()) == message.FromString(
            frame
        )


def test_the_bundled_data_is_what_the_simulator_makes(tmp_path):
    assert simulate(json=tmp_path) == json.loads((DATASETS / "truth.json").read_text())
    for file in tmp_path.iterdir():
        bundled = pa.input_stream(str(DATASETS / "telemetry" / f"{file.name}.zst")).read()
        assert sha256(bundled).digest() == sha256(file.read_bytes()).digest(), file.name


def test_other_runs_share_no_trace_or_conversation(tmp_path):
    runs_with = Counter()
    for options in [{}, {"seed": 2}, {"start": date(2026, 10, 5)}, {"checks": 51}, {"days": 3}]:
        simulate(json=tmp_path, **{"checks": 50, **options})
        runs_with.update(set(re.findall(r'"(cc:\w+|[0-9a-f]{32})"', (tmp_path / "traces.jsonl").read_text())))
    assert set(runs_with.values()) == {1}


def test_each_record_is_loaded_once_though_batches_are_sent_again(run, loaded):
    lens, truth = loaded
    lines = (run[0] / "json" / "traces.jsonl").read_bytes().splitlines()
    assert len(set(lines)) < len(lines)
    counts = lens.sql("SELECT (SELECT count(*) FROM spans), (SELECT count(*) FROM logs)")
    assert counts.row(0) == (truth["all"]["spans"], truth["all"]["logs"])


@pytest.mark.parametrize("side", ["all", "before", "after"])
def test_appalens_finds_the_true_figures(loaded, side):
    lens, truth = loaded
    filters = {} if side == "all" else {"policy": truth["policy_ids"][side]}
    names = "checks conversations stuck_conversations allowed denied errors blocked narrowing"
    names += " denial_rate block_rate p95_s"
    found = lens.denials(**filters).row(0, named=True) | lens.latency(**filters).row(0, named=True)
    assert {name: found[name] for name in names.split()} == pytest.approx(
        {name: truth[side][name] for name in names.split()}, rel=1e-9
    )


@pytest.mark.parametrize(
    ("figure", "keys"),
    [
        ("remedies", "SELECT outcome FROM remedies"),
        ("external_calls", "SELECT name || ':' || outcome FROM external_calls"),
        ("errors_by_type", "SELECT error_type FROM checks WHERE outcome = 'error'"),
        ("denied_by_tool", "SELECT tool FROM checks WHERE outcome = 'denied'"),
        ("denied_by_gap", "SELECT unnest(gaps) FROM checks"),
    ],
)
def test_the_views_hold_the_true_breakdowns(loaded, figure, keys):
    lens, truth = loaded
    assert Counter(lens.sql(keys).to_series()) == truth["all"][figure]


def test_the_views_hold_the_true_faults_and_snapshots(loaded):
    lens, truth = loaded
    assert lens.sql("FROM failures WHERE component = 'store'").height == truth["all"]["store_faults"]
    assert Counter(lens.sql("SELECT snapshot FROM reports").to_series()) == Counter(truth["report_snapshots"])


def test_metrics_alone_give_the_true_counts_across_restarts(run, lens):
    folder, truth = run
    lens.ingest(folder / "json" / "metrics.jsonl")
    names = ["checks", "allowed", "denied", "errors"]
    assert lens.denials().select(names).row(0) == tuple(truth["all"][name] for name in names)


def test_the_bundled_story_holds(lens):
    ids = json.loads((DATASETS / "truth.json").read_text())["policy_ids"]
    lens.ingest(str(DATASETS / "telemetry"), strict=True)
    overall = {row["metric"]: row for row in lens.compare(**ids).iter_rows(named=True) if row["tool"] is None}
    assert overall["stuck_rate"]["verdict"] == "down"
    snapshots = Counter(lens.sql("SELECT snapshot FROM reports").to_series())
    assert snapshots["complete"] > snapshots["incomplete"] == 1


def test_the_bundled_policy_tests_pass_only_after_the_change(lens):
    def outcomes(policy):
        return set(lens.policy_test(str(DATASETS / policy), str(DATASETS / "policy-tests"))["outcome"])

    assert outcomes("after.toml") == {"passed"}
    assert "failed" in outcomes("before.toml")
