"""The review as HTML, Markdown, JSON and text, for any store and whatever its telemetry says."""

import csv
import html
import io
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from importlib import import_module
from importlib.resources import files
from pkgutil import walk_packages

import jsonschema
import pytest
from acp_records import NOON_MS
from markdown_it import MarkdownIt
from reviews import (
    MESSAGE,
    SAMPLE_MESSAGE,
    SHOWN_MESSAGE,
    SHOWN_TOOL,
    TOOL,
    commands,
    every,
    hostile_store,
    run,
    section_ids,
    the,
)
from telemetry import Traffic, store_of

from appalens.datasets import awp_runs
from appalens.datasets.acp_writer import Call, Run
from appalens.questions import units
from appalens.report.review import cells, findings, producers
from appalens.report.review.model import Kind

SCHEMA = json.loads(files("appalens.report.review").joinpath("review.schema.json").read_text())
APPA = ["denials", "latency", "remedies", "externals"]


class Page(HTMLParser):
    """The tags and the text that a browser would make of `markup`."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(re.sub(r"(?s)<(script|style)\b.*?</\1>", "", markup))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def rendered(markdown):
    return Page(MarkdownIt().enable("table").render(markdown))


def checked(review):
    """The review's JSON, once it has passed its schema."""
    document = json.loads(review.to_json())
    jsonschema.validate(document, SCHEMA)
    return document


@pytest.fixture(scope="module")
def demo(demo_lens):
    return demo_lens.review()


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return hostile_store(tmp_path_factory.mktemp("für hostile"))


def test_the_formats_say_the_same(demo):
    document = checked(demo)
    said = [document["summary"]]
    said += [each[key] for each in document["findings"] for key in ("title", "size", "detail")]
    said += [each["next_command"] or each["command"] for each in document["findings"]]
    said += [each[key] for each in document["more_findings"] for key in ("title", "size")]
    assert [words for words in said if words not in rendered(demo.to_markdown()).text] == []
    said += [each[key] for each in every(demo) for key in ("detail", "command")]
    said += [table["title"] for section in document["sections"] for table in section["tables"]]
    page = Page(demo.to_html())
    assert [words for words in said if words not in page.text] == []
    assert section_ids(demo) == [
        *(
            "comparison",
            "guards",
            "policy_change",
            "policy",
            *APPA,
            "reports",
            "acp",
            "awp",
            "quality",
            "policy_text",
        )
    ]


def test_the_docs_name_every_field_and_every_kind_in_the_demo(demo, request):
    docs = (request.config.rootpath / "docs" / "review.md").read_text(encoding="utf-8")
    document = checked(demo)
    assert set(document) == set(SCHEMA["properties"])
    assert set(document["more_findings"][0]) == set(SCHEMA["$defs"]["finding"]["properties"])
    names = {*document, *document["findings"][0], *(each["kind"] for each in every(demo))}
    assert [name for name in names if f"`{name}`" not in docs] == []


def test_each_kind_is_declared_once_and_documented(request):
    docs = (request.config.rootpath / "docs" / "review.md").read_text(encoding="utf-8")
    modules = [
        import_module(each.name)
        for package in (findings, producers)
        for each in walk_packages(package.__path__, f"{package.__name__}.")
    ]
    kinds = {id(each): each for module in modules for each in vars(module).values() if isinstance(each, Kind)}
    names = [kind.name for kind in kinds.values()]
    assert len(names) == len(set(names)) > 30
    assert [name for name in names if f"`{name}`" not in docs] == []


def test_a_figure_has_one_unit():
    names = [name for names in units.COLUMNS.values() for name in names]
    assert len(names) == len(set(names))


def test_the_fractions_in_its_tables_are_declared_figures(demo):
    exhibits = [exhibit for section in demo._content.sections for exhibit in section.exhibits]
    of_no_metric = [exhibit.rows for exhibit in exhibits if "metric" not in exhibit.rows.columns]
    fractions = {column.name for rows in of_no_metric for column in rows if column.dtype.is_float()}
    figures = {name.removesuffix("_low").removesuffix("_high") for name in fractions}
    assert {"denial_rate", "p95_s", "cost_usd"} <= figures
    assert figures - set(units.UNITS) == set()


def test_every_command_runs(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = set(commands(checked(demo)))
    timelines = sorted(command for command in found if " timeline " in command)
    for command in sorted(found - set(timelines[1:-1])):
        assert run(command), command


def test_the_page_uses_plain_words(demo):
    prose = Page(
        re.sub(r'(?s)<div class="command">.*?</div>|<details class="fold" id="words">.*', "", demo.to_html())
    )
    comment = rendered(re.sub(r"(?s)```.*?```", "", demo.to_markdown()))
    jargon = r"trust_floor|no_prior|blocked: includes|\bsinks?\b|narrowing|equal depth|\bG[1-4]\b|`"
    assert re.findall(f".{{0,60}}(?:{jargon}).{{0,30}}", prose.text + comment.text) == []
    assert "needs trusted data" in prose.text
    assert demo.to_markdown().count("\n") <= 200


def test_the_verdicts_of_decide_are_listed_and_only_doubts_are_warnings(demo):
    page = demo.to_html()
    assert all(f"<code>{verdict}</code> if" in page for verdict in ("fix", "intended", "later"))
    assert "Read 4 guards" in Page(page).text
    assert 'class="warning"' not in page


def test_a_very_long_tool_name_stays_in_its_command(tmp_path):
    tool = "mcp/" + "x" * 900
    traffic = Traffic().block("a", tool).block("b", "other").check("b", "other")
    [stuck] = store_of(tmp_path, *traffic.documents()).review().findings.to_dicts()
    assert tool in stuck["command"]
    assert run(stuck["command"])[0]["checks"] == 1


def test_a_long_text_is_cut_at_its_end_only():
    assert (
        cells.text("First draft. " * 10 + "Second draft, with other guards.", 30)
        == "First draft. First draft. Fir…"
    )


def test_commands_keep_the_filters(demo_lens):
    review = demo_lens.review(since="2026-09-16", tool="mcp/ledger/post_entry", env="production")
    stuck = the(review, "stuck_conversations")
    assert "--since 2026-09-16" in stuck["command"]
    assert run(stuck["command"])[0]["stuck_conversations"] == stuck["conversations"]
    assert checked(review)["producers"] == ["appa"]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_shell_reads_hostile_names_in_commands_as_they_were(hostile):
    def split(command):
        words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"])
        return words.decode().split("\0")[:-1]

    [stuck, *_] = checked(hostile.review())["findings"]
    assert stuck["command"].isprintable()
    assert [row["tool"] for row in run(stuck["more_commands"][0], split)] == [TOOL, TOOL]
    assert all(run(each["command"], split) for each in stuck["evidence"]["examples"])


def test_hostile_text_stays_text(hostile):
    review = hostile.review()
    for page in (Page(review.to_html()), rendered(review.to_markdown())):
        assert SHOWN_TOOL in page.text
        assert page.tags.isdisjoint({"img", "i", "u", "script"})
    assert SHOWN_MESSAGE in Page(review.to_html()).text
    assert rendered(review.to_markdown()).tags.isdisjoint({"a", "b", "h1"})
    assert review.to_markdown().count("</details>") == review.to_markdown().count("<details>")
    for text in (str(review), review.to_json(), review.to_markdown()):
        assert text.replace("\n", "").isprintable()
    assert checked(review)["findings"][0]["evidence"]["reports"][0]["untrusted_message"] == MESSAGE


def test_hostile_text_stays_text_in_a_terminal_and_a_spreadsheet(hostile, cli):
    assert SHOWN_TOOL in " ".join(cli("review", "--db", hostile.path).stdout.split())
    assert SHOWN_MESSAGE in cli("reports", "--db", hostile.path).stdout
    rows = csv.DictReader(io.StringIO(cli("review", "--db", hostile.path, "--format", "csv").stdout))
    assert next(rows)["subject"] == f"'{SHOWN_TOOL}"


def test_the_samples_hostile_message_stays_text(sample_lens, cli):
    assert SAMPLE_MESSAGE in Page(sample_lens.review().to_html()).text
    assert SAMPLE_MESSAGE in cli("reports", "--db", sample_lens.path).stdout
    rows = csv.DictReader(io.StringIO(cli("reports", "--db", sample_lens.path, "--format", "csv").stdout))
    assert f"'{SAMPLE_MESSAGE}" in [row["message"] for row in rows]


def test_thousands_of_tools_and_reports_still_fit(tmp_path):
    traffic = Traffic()
    for n in range(1100):
        traffic.block(f"c{n}", f"{'<&>' * 150}{n}", at=n * 86400).report(f"c{n}", f"r{n}", f"{'<' * 3000}{n}")
    review = store_of(tmp_path, *traffic.documents()).review()
    page = review.to_html()
    assert len(page.encode()) < 3_000_000
    assert "The first 50 of 1,100 rows." in page
    assert "The last 120 of 1,100 days" in page
    assert len(review.to_markdown()) < 60_000
    assert review.to_markdown().count("\n") <= 200
    assert checked(review)["unlisted_findings"] == 1100 - 30
    assert review.findings.select("severity", "conversations").rows() == [
        ("high", 1100)
    ]  # all tools together


@pytest.mark.parametrize(
    "part, sections, first",
    [
        (
            "telemetry/logs.jsonl.zst",
            ["comparison", *APPA, "reports", "quality"],
            ["undeclared_tool", "missing_telemetry"],
        ),
        ("telemetry/metrics.jsonl.zst", ["comparison", *APPA, "quality"], ["missing_telemetry"]),
        ("acp", ["acp", "quality"], ["failed_turns"]),
    ],
)
def test_any_store_has_a_review(lens, part, sections, first):
    review = lens.review(str(files("appalens.datasets") / part))
    assert section_ids(review) == sections
    assert review.findings["kind"].head(len(first)).to_list() == first
    assert html.escape(review.summary) in review.to_html()
    assert review.summary in review.to_markdown()
    checked(review)
    assert all(run(each["command"]) for each in every(review))


def test_one_producer_can_be_chosen(demo_lens):
    assert section_ids(demo_lens.review(producer="awp")) == ["awp", "quality"]


def test_stored_content_stays_out(lens, tmp_path):
    secret = "hunter2-planted"
    call = Call("write_file", secret, "denied", "permission_denied")
    Run("s1", NOON_MS).open().turn(secret, [call]).write(tmp_path / "acp" / "runtime.log")
    awp_runs.make(tmp_path / "awp", secret)
    lens.ingest(tmp_path / "acp", tmp_path / "awp", content="full")
    assert secret in str(lens.sql("FROM content")["text"].to_list())
    review = lens.review()
    assert section_ids(review) == ["acp", "awp", "quality"]
    assert secret not in review.to_html() + review.to_markdown() + review.to_json()


def test_the_command_ingests_and_writes_each_format(cli, tmp_path):
    source = tmp_path / "traces.jsonl"
    source.write_text(json.dumps(Traffic().block("a", "pay").traces()))
    targets = [tmp_path / "new folder" / name for name in ("r.HTML", "r.md", "r.json")]
    done = cli("review", source, *(word for path in targets for word in ("-o", path)))
    assert done.exit_code == 0
    assert "1. Conversations get stuck on pay" in done.stdout
    assert [path.read_text(encoding="utf-8").lstrip()[:2] for path in targets] == ["<!", "##", "{\n"]


def test_a_wrong_ending_is_refused_before_anything_is_loaded(cli, lens, tmp_path):
    done = cli("review", files("appalens.datasets") / "acp", "-o", tmp_path / "review.pdf")
    assert (done.exit_code, lens.path.exists()) == (2, False)
    assert ".html, .md or .json" in done.stderr
