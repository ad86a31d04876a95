"""The commands under a finding or a table print its figures, as a person who pastes them would see."""

import json
import re
import shlex
from functools import cache
from importlib.resources import files
from pprint import pformat

import pytest
from conversations import Story
from typer.testing import CliRunner

import appalens
from appalens.cli import app
from appalens.policy.config import Config
from appalens.report.review import cells
from appalens.report.review.build import build, findings_of
from appalens.report.review.facts import Request

NUMBER = re.compile(r"(?<![\w/.:-])[+-]?(\d[\d,]*(?:\.\d+)?)(?![\d-])(?<!,)")
# Dates, the limits that a finding explains, and the rest of a shortened list.
NO_FIGURES = re.compile(
    r"\d{4}-\d\d-\d\d( \d\d:[\d:]+)?|\d+ days? before the data ends|counts if [^.]*|denied 3 or more"
    r"|95% interval|and \d+ others?"
)


def numbers(text):
    return {number.replace(",", "") for number in NUMBER.findall(NO_FIGURES.sub("", text))}


@cache
def printed(command):
    done = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
    return numbers(done.stdout + done.stderr)


@pytest.fixture(scope="module", params=["demo", "logs", "metrics"])
def reviewed(request, demo_lens, tmp_path_factory):
    """Every finding with each of its symptoms, and every table, whatever its rank."""
    lens = demo_lens
    if request.param != "demo":
        lens = appalens.open(tmp_path_factory.mktemp(request.param) / "store.duckdb")
        lens.ingest(str(files("appalens.datasets") / "telemetry" / f"{request.param}.jsonl.zst"))
    asked = Request(store=lens.path, filters={}, reading={}, config=Config(), note_on_config="")
    with lens._store.read() as db:
        findings = [part for each in findings_of(db, asked) for part in (each, *each.symptoms)]
        tables = [exhibit for each in findings if (exhibit := each.gather().exhibit)]
        tables += [exhibit for section in build(db, asked).sections for exhibit in section.exhibits]
    return findings, tables


def test_the_commands_of_a_finding_print_its_figures(reviewed):
    findings, _ = reviewed
    missing = {}
    for each in findings:
        said = " ".join([each.title, each.size.words, each.detail, each.cause or ""])
        shown = set().union(*map(printed, [each.command, *each.more_commands]))
        if lacking := numbers(said) - shown:
            missing[said] = " ".join(lacking)
    assert findings
    assert not missing, pformat(missing, width=200)


def test_the_first_command_of_a_finding_prints_its_size(reviewed):
    findings, _ = reviewed
    counted = [each for each in findings if each.size.conversations and not each.kind.is_effect]
    assert [each.title for each in counted if str(each.size.conversations) not in printed(each.command)] == []


def test_the_command_of_a_table_prints_its_figures(reviewed):
    _, tables = reviewed
    missing = {}
    for each in tables:
        table = cells.cells(each)
        for index, column in enumerate(table.columns):
            if lacking := numbers(" ".join(row[index] for row in table.rows)) - printed(each.command):
                missing[each.command, column] = " ".join(lacking)
    assert tables
    assert not missing, pformat(missing, width=200)


def test_a_command_of_a_regression_prints_its_size_as_a_total(lens):
    """Of 100 later conversations, 37 are blocked twice and 23 others meet two errors."""
    story = Story()
    for policy in ("old", "new"):
        for number in range(100):
            root = f"{policy}{number}"
            story.tell(root, "read post read", policy=policy)
            if policy == "new" and number < 37:
                story.tell(root, "!post:trust_floor !post:trust_floor post", policy=policy)
            elif policy == "new" and number < 60:
                for _ in range(2):
                    story.check(root, "mcp/t/read", error="annotation_refused", policy=policy)
    path = lens.path.with_name("telemetry.jsonl")
    path.write_text("".join(json.dumps(each) + "\n" for each in story.documents()))
    lens.ingest(path)
    totals = lens.denials().row(0, named=True)
    assert [totals[f"{kind}_conversations"] for kind in ("denied", "blocked", "error")] == [37, 37, 23]

    with lens._store.read() as db:
        findings = findings_of(
            db, Request(store=lens.path, filters={}, reading={}, config=Config(), note_on_config="")
        )
    parts = [part for each in findings for part in (each, *each.symptoms)]
    regressions = [part for part in parts if part.kind.name == "regression" and part.size.conversations]
    assert {each.size.conversations for each in regressions} == {37, 23}
    for each in regressions:
        assert "--by" not in each.more_commands[0]
        assert str(each.size.conversations) in printed(each.more_commands[0])
