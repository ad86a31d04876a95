"""A producer is one registration, and one folder in each layer that it needs.

This adds one to a copy of the package and uses it: with the two folders that any needs, and with all four.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

PRODUCER = """
from appalens.ingest.records.producer import Producer

GATE = Producer(
    name="gate",
    label="Gate",
    is_named_in=lambda marks: marks.name.startswith("gate."),
    conversation_key="gate.session",
)
"""

MODEL = """
CREATE OR REPLACE VIEW _gate_decisions AS
SELECT _timestamp(start_ns) AS time, start_ns AS time_ns, other['gate.session'] AS conversation,
       conversation AS trajectory, other['gate.tool'] AS tool, other['gate.outcome'] AS outcome,
       (end_ns - start_ns) / 1e9 AS duration_s,
       row_number() OVER (PARTITION BY conversation ORDER BY start_ns) AS depth, service, env, resource_id
FROM raw_spans JOIN _origins USING (origin_id)
WHERE name = 'gate.check';
"""

OWN_MODEL = """
CREATE OR REPLACE VIEW _gate_traits AS
SELECT conversation, 'door' AS trait, service AS value FROM _gate_decisions;
"""

OWN_QUERY = """
SELECT _side_by_traits($before, $after, conversation, time, resource_id, NULL, NULL) AS side,
       dense_rank() OVER (ORDER BY conversation) AS conversation,
       count(*) FILTER (depth = 2 AND outcome = 'denied') AS denied_twice, 1 AS sessions
FROM _gate_decisions
GROUP BY side, _gate_decisions.conversation;
"""

OWN_METRICS = """
from appalens.questions.metric import ComparedTraffic, Metric, Share

TWICE = Share("denied_twice", "sessions", "sessions", query="compare/gate")
SESSIONS = ComparedTraffic(
    producer="gate",
    conversation="session",
    metrics=(Metric("denied_twice_rate", "Denied twice", producers=("gate",), estimator=TWICE),),
    traits=("door",),
)
"""

OWN_REVIEW = """
from appalens.analysis.denials import denials
from appalens.report.review.model import Finding, Kind, Size
from appalens.report.review.producers.base import ProducerReview

def shut(facts):
    denied = facts.row(denials, facts.of("gate"))["denied"]
    yield Finding(
        kind=Kind("shut_gate"),
        severity="high",
        title=f"The gate was shut {denied} times",
        size=Size("every session"),
        detail="",
        next_step="Open it.",
        command=facts.command("denials", facts.scope, producer="gate"),
    )

class GateReview(ProducerReview):
    rules = (shut,)
    headlines = ("denied_twice_rate",)

REVIEW = GateReview("gate")
"""

USE_OWN = """
import json
import appalens

lens = appalens.open()
lens.ingest("gate.json")
sides = {"before": "door=old", "after": "door=new"}
compared = lens.compare(**sides).filter(metric="denied_twice_rate").select("before", "after", "verdict")
print(json.dumps({"compare": compared.rows(), "page": lens.review(**sides).to_markdown()}))
"""

USE = """
import json
from typer.testing import CliRunner
from appalens.cli import app

def run(command):
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, (command, done.output)
    return done.stdout

def ask(command):
    return json.loads(run(command + " --format json"))

def review(options):
    run(f"review {options} --output review.json")
    return json.load(open("review.json", encoding="utf-8"))

run("ingest gate.json")
sides = "--before service=old --after service=new"
answers = {
    "denials": ask("denials --service new"),
    "latency": ask("latency --producer gate"),
    "timeline": ask("timeline s3"),
    "compare": ask(f"compare {sides}"),
    "review": review(""),
    "review of sides": review(sides),
}
run("review --output review.html")
answers["page"] = open("review.html", encoding="utf-8").read()
run("forget --conversation s3 --yes")
answers["forgotten"] = ask("denials")
run("ingest more.json")
answers["loaded again"] = ask("denials")
print(json.dumps(answers))
"""


def attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def check(session, step, outcome):
    number = 10 * session + step + 1
    start = (1_790_000_000 + 60 * number) * 10**9
    return {
        "traceId": f"{number:032x}",
        "spanId": f"{number:016x}",
        "name": "gate.check",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 5_000_000),
        "attributes": attributes({"gate.session": f"s{session}", "gate.tool": "T", "gate.outcome": outcome}),
    }


def service(name, sessions, outcomes):
    spans = [check(session, step, outcome) for session in sessions for step, outcome in enumerate(outcomes)]
    return {"resource": {"attributes": attributes({"service.name": name})}, "scopeSpans": [{"spans": spans}]}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    return with_gate(tmp_path_factory.mktemp("producer"), {}, USE)


def with_gate(folder, more_files, program):
    """Of 40 sessions with four checks: one is denied in each of the old 20, and three in each of the new."""
    package = folder / "appalens"
    shutil.copytree(ROOT / "analytics" / "appalens", package)
    shutil.copytree(ROOT / "queries", package / "queries")

    files = {"ingest/formats/gate/producer.py": PRODUCER, "queries/model/gate/10_decisions.sql": MODEL}
    for name, text in (files | more_files).items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(text)
    register = package / "ingest/producers.py"
    registered = "from appalens.ingest.formats.gate.producer import GATE\nPRODUCERS = (GATE, "
    register.write_text(register.read_text().replace("PRODUCERS = (", registered))

    old = service("old", range(20), ["denied", "allowed", "allowed", "allowed"])
    new = service("new", range(20, 40), ["denied", "denied", "denied", "allowed"])
    (folder / "gate.json").write_text(json.dumps({"resourceSpans": [old, new]}))
    (folder / "more.json").write_text(
        json.dumps({"resourceSpans": [service("old", [3, 40], ["allowed"] * 5)]})
    )

    environment = os.environ | {"PYTHONPATH": str(folder), "APPALENS_DB": str(folder / "store.duckdb")}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_shared_questions_and_filters_find_its_decisions(answers):
    (denials,), (latency,) = answers["denials"], answers["latency"]
    assert (denials["checks"], denials["denied"]) == (80, 60)
    assert latency["p50_s"] == pytest.approx(0.005)
    events = [(row["event"], row["outcome"]) for row in answers["timeline"]]
    assert events == [("check", "denied"), *[("check", "allowed")] * 3]


def test_compare_has_the_metrics_that_need_only_decisions(answers):
    rows = {row["metric"]: row for row in answers["compare"] if row["tool"] is None}
    assert [rows["denial_rate"][column] for column in ("before", "after", "verdict")] == [0.25, 0.75, "up"]
    assert rows["error_rate"]["after"] == 0
    assert rows["p95_s"]["after"] == pytest.approx(0.005)
    assert "block_rate" not in rows


def test_the_review_shows_it_and_says_that_it_has_no_rules(answers):
    assert answers["review"]["producers"] == ["gate"]
    for words in (
        "160 Gate checks in 40 conversations",
        "80 of 160 decisions",
        "no rules of its own for Gate",
    ):
        assert words in answers["page"]
    assert any("denial_rate" in finding["id"] for finding in answers["review of sides"]["findings"])


def test_forget_removes_its_conversation_and_keeps_it_out(answers):
    assert answers["forgotten"][0]["checks"] == 156
    assert answers["loaded again"][0]["checks"] == 161


def test_its_own_metrics_traits_and_findings_need_no_edit_of_shared_code(tmp_path):
    files = {
        "queries/model/gate/20_traits.sql": OWN_MODEL,
        "queries/compare/gate.sql": OWN_QUERY,
        "questions/gate/__init__.py": OWN_METRICS,
        "report/review/producers/gate/__init__.py": OWN_REVIEW,
    }
    answers = with_gate(tmp_path, files, USE_OWN)
    assert answers["compare"] == [[0, 1, "up"]]
    assert "The gate was shut 80 times" in answers["page"]
    assert "Denied twice" in answers["page"]
    assert "no rules of its own" not in answers["page"]
