"""The stderr log, and one check being one check whichever records show it."""

import itertools
import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from log_rows import ACCEPT, FETCH, PUSH, READ, Root, database, label, stderr_check

import appalens
from appalens.datasets.simulator import simulate
from appalens.ingest.files import sources
from appalens.ingest.formats.appa.stderr import StderrLog

COUNTS = (
    "checks",
    "conversations",
    "stuck_conversations",
    "allowed",
    "denied",
    "errors",
    "blocked",
    "narrowing",
)
SOURCES = {"otlp": "otlp", "stderr": "data/runtime.stderr.log", "log": "data/appa.db"}


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    return folder, simulate(json=folder / "otlp", data=folder / "data", checks=500, seed=3)["all"]


def without_spans(folder, truth):
    """Only a span gives the duration of a check that ended in an error."""
    stderr = (folder / SOURCES["stderr"]).read_text()
    written = re.findall(r"appa\.duration\.seconds\S*=\S*?m([\d.e-]+)", stderr)
    return truth | {"p95_s": np.quantile([float(seconds) for seconds in written], 0.95)}


def assert_true_figures(lens, truth):
    totals = lens.denials().row(0, named=True)
    assert {name: totals[name] for name in COUNTS} == {name: truth[name] for name in COUNTS}
    assert lens.latency()["p95_s"].item() == pytest.approx(truth["p95_s"])
    assert dict(lens.sql("SELECT outcome, count(*) FROM remedies GROUP BY ALL").rows()) == truth["remedies"]
    assert lens.sql("SELECT count(*) FROM external_calls").item() == sum(truth["external_calls"].values())


@pytest.mark.parametrize(
    "order", [("stderr",), ("log", "stderr"), ("otlp", "log"), ("stderr", "otlp"), ("log", "otlp", "stderr")]
)
def test_any_mix_gives_the_simulators_figures(lens, simulated, order):
    folder, truth = simulated
    if "otlp" not in order:
        truth = without_spans(folder, truth)
    for source in order:
        lens.ingest(folder / SOURCES[source])
    assert_true_figures(lens, truth)


def test_the_order_of_loading_does_not_matter(simulated, tmp_path):
    folder, _ = simulated
    found = []
    for number, order in enumerate(itertools.islice(itertools.permutations(SOURCES.values()), 0, 6, 5)):
        lens = appalens.open(tmp_path / f"{number}.duckdb")
        for source in order:
            lens.ingest(folder / source)
        views = ("checks", "remedies", "hooks", "failures", "external_calls", "recorded_checks")
        found.append([lens.sql(f"FROM {view} ORDER BY ALL").rows() for view in views])
    assert found[0] == found[1]


def test_the_stderr_log_stands_in_for_lost_spans(lens, simulated):
    folder, truth = simulated
    lens.ingest(folder / "otlp" / "logs.jsonl", folder / "data")
    assert_true_figures(lens, without_spans(folder, truth))


def test_the_event_log_stands_in_for_lost_spans(lens, simulated):
    folder, truth = simulated
    lens.ingest(folder / "otlp" / "logs.jsonl", folder / "data" / "appa.db")
    totals = lens.denials().row(0, named=True)
    assert [totals[name] for name in ("allowed", "denied", "blocked")] == [
        truth[name] for name in ("allowed", "denied", "blocked")
    ]


def test_denials_with_no_call_id_are_found_by_offer_or_by_order(lens, tmp_path):
    root = Root("a")
    root.deny(PUSH)  # from before the stderr log began
    offer = root.accept(root.deny(FETCH, plan=ACCEPT))
    root.result(root.allow(FETCH, using=offer, call_id="c2"), label(0))
    root.deny(PUSH)
    root.deny(PUSH)
    database(tmp_path / "data" / "appa.db", root)
    (tmp_path / "data" / "runtime.stderr.log").write_text(
        stderr_check(1, "a", FETCH, "denied", "c1", gaps=[], offers=[offer])
        + stderr_check(2, "a", FETCH, "allowed", "c2")
        + stderr_check(3, "a", PUSH, "denied", "c3", gaps=["trust_floor"])
        + stderr_check(4, "a", "mcp/new/tool", "error", "c4")
        + stderr_check(5, "a", PUSH, "denied", "c5", gaps=["trust_floor"])
    )
    lens.ingest(tmp_path / "data")
    assert lens.sql("SELECT call_id FROM checks ORDER BY depth")["call_id"].to_list() == [
        None,
        "c1",
        "c2",
        "c3",
        "c4",
        "c5",
    ]


def test_a_growing_stderr_log_with_colours_and_other_lines(lens, tmp_path):
    odd = r"mcp/a \"b\"} appa.policy.narrowing=true\n\u{e9}"
    forged = stderr_check(9, "forged", READ, "allowed").split(" INFO ")[1]
    lines = [
        "starting\n",
        f"2026-10-20T09:00:00.000000Z  INFO appa_runtime::hooks: refused value=in-a-value {forged}",
        re.sub("(=|: )", "\x1b[2m\\1\x1b[0m", stderr_check(1, "a", odd, "allowed", seconds="4.12e-5")),
        stderr_check(2, "a", PUSH, "denied", gaps=["includes", "trust_floor"], seconds=0.125),
    ]
    path, text = tmp_path / "renamed.txt", "".join(lines)
    for end in (-60, -3, None):
        path.write_text(text[:end])
        assert lens.ingest(path)["rejected"].item() == 0
    assert lens.sql("SELECT tool, gaps, narrowing, duration_s FROM checks ORDER BY depth").rows() == [
        ('mcp/a "b"} appa.policy.narrowing=true\né', [], None, 4.12e-5),
        (PUSH, ["includes", "trust_floor"], False, 0.125),
    ]


def test_a_long_stderr_log_is_read_in_parts_and_only_its_end_again(lens, tmp_path, monkeypatch):
    lines = [stderr_check(number % 60, f"r{number}", READ, "allowed") for number in range(400)]
    lines[250] = lines[250].replace("appa.duration.seconds=0.002", "")
    decoded, decode = [], StderrLog._line
    monkeypatch.setattr(sources, "LOG_PART_BYTES", 32_000)
    monkeypatch.setattr(StderrLog, "_line", lambda self, text: decoded.append(text) or decode(self, text))
    path = tmp_path / "runtime.stderr.log"
    path.write_text("".join(lines[:300]))
    lens.ingest(path)
    decoded.clear()

    path.write_text("".join(lines))
    again = lens.ingest(path)

    assert again.select("new", "repeated", "rejected").row(0) == (100, 299, 1)
    assert "line 251" in again.notes[0]
    assert set(decoded).isdisjoint(lines[:200])
    assert lens.denials()["checks"].item() == 399


@pytest.mark.parametrize("more", [[], ["otlp"]])
def test_the_simulated_sample(lens, samples, more):
    folder = samples / "appa-eventlog" / "simulated"
    expected = json.loads((folder / "expected.json").read_text())
    lens.ingest([folder / name for name in ("data", *more)])
    totals = lens.denials(policy=expected["policy_id"]).row(0, named=True)
    names = ("conversations", "allowed", "denied", "blocked", "narrowing")
    assert [totals[name] for name in names] == [expected[name] for name in names]
    assert totals["errors"] == expected["errors_only_in_stderr_and_otlp"]

    def counts(query):
        return dict(lens.sql(query).rows())

    assert counts("SELECT outcome, count(*) FROM remedies GROUP BY ALL") == expected["remedies"]
    assert (
        counts("SELECT gap, count(*) FROM checks, unnest(gaps) AS g(gap) GROUP BY ALL")
        == expected["denied_by_gap"]
    )
    p95 = lens.sql("SELECT quantile_cont(duration_s, 0.95) FROM checks WHERE outcome <> 'error'").item()
    assert p95 == pytest.approx(expected["p95_s_of_allowed_and_denied"])
    annotators = lens.annotators()
    assert dict(annotators.select("tool", "calls").rows()) == expected["annotated_calls"]
    by_tool = annotators.rows_by_key("tool", named=True, unique=True)
    free = [tool for tool, row in by_tool.items() if row["unrestricted"] == row["calls"]]
    assert free == [expected["never_restricted_by_its_annotator"]]
    assert [tool for tool, row in by_tool.items() if row["inconsistent"]] == [
        expected["same_call_answered_two_ways"]
    ]


RECORDED = """accept-after-parent-ended-log bundled-spawn-log hard-block-hop-log held_read_before_recorders
opening-identity-v2"""


@pytest.mark.parametrize("name", RECORDED.split())
def test_the_recorded_samples(lens, samples, tmp_path, name):
    path = samples / "appa-eventlog" / "recorded" / f"{name}.json"
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    if isinstance(facts := json.loads(path.read_text()), list):
        with closing(sqlite3.connect(path := tmp_path / "appa.db")) as connection, connection:
            connection.execute("CREATE TABLE logs (root, seq, facts)")
            connection.executemany(
                "INSERT INTO logs VALUES ('t', ?, ?)", [(n, json.dumps([f])) for n, f in enumerate(facts)]
            )
    lens.ingest(path)
    per_tool = {
        row["tool"]: {key: row[key] for key in ("allowed", "denied")}
        for row in lens.denials(by="tool").to_dicts()
    }
    assert per_tool == expected["per_tool"]
    retries = lens.sql("SELECT trajectory FROM recorded_checks WHERE retry_of = depth - 1 ORDER BY depth")
    assert retries["trajectory"].to_list() == [retry["trajectory"] for retry in expected["retries"]]
    labels = {
        trajectory: {"trust": trust, "audience": [{"readers": readers} for readers in audience]}
        for trajectory, trust, audience in lens.sql(
            "SELECT trajectory, trust, audience FROM trajectories"
        ).rows()
    }
    assert labels == expected["final_labels"]
    review = lens.review(output=tmp_path / "review.html")
    assert (tmp_path / "review.html").stat().st_size > 0
    assert not any(id.startswith("policy_mismatch") for id in review.findings["id"])
    assert "contradicted" not in lens.sql("SELECT agreement FROM recorded_checks")["agreement"].to_list()
