"""A result carries its question's declaration through Polars' picking of rows, and into every format."""

import csv
import io
import json

import polars as pl
import pytest
from conversations import TRUSTED, UNTRUSTED, Story, rules, save

from appalens import Result
from appalens.notes import Level, Note

PICKS = {
    "filter": lambda rows: rows.filter(pl.col("checks") > 300),
    "sort": lambda rows: rows.sort("checks").head(3),
    "tail": lambda rows: rows.tail(2),
    "only": lambda rows: rows.head(4).only("tool", "checks", "p95_s"),
    "only, then rows": lambda rows: rows.only("tool", "checks", "p95_s").sort("checks").head(2),
}


@pytest.fixture(scope="module")
def latency(demo_lens):
    return Result.of(demo_lens.latency("tool"), "A caveat.")


@pytest.fixture
def run(cli, demo_lens):
    return lambda words: cli(*words.split(), "--db", demo_lens.path)


@pytest.mark.parametrize("pick", PICKS.values(), ids=PICKS)
def test_picking_keeps_the_notes_the_display_and_the_chart(latency, pick):
    part = pick(latency)
    assert part.notes == ("A caveat.",)
    shown = part._repr_html_()
    assert "A caveat." in shown
    assert "s</td>" in shown  # a unit of time
    drawn = json.dumps(part.chart().to_dict())
    assert {tool for tool in latency["tool"].drop_nulls() if f'"{tool}"' in drawn} == set(
        part["tool"].drop_nulls()
    )


def test_a_column_that_only_left_out_is_gone(latency):
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        latency.only("tool").filter(pl.col("checks") > 1)


@pytest.mark.parametrize(
    "reshape", [lambda rows: rows, lambda rows: rows.head(1), lambda rows: rows[:1], Result.of]
)
def test_a_column_of_the_users_sql_is_never_rescaled(demo_lens, reshape):
    shown = reshape(
        demo_lens.sql("SELECT 12.5::DOUBLE AS hourly_rate, 300.5::DOUBLE AS bytes_per_s")
    )._repr_html_()
    assert ">12.5<" in shown
    assert ">300.5<" in shown


def test_nor_is_it_on_the_command_line(cli, demo_lens):
    for format in ("table", "markdown"):
        query = "SELECT 12.5::DOUBLE AS hourly_rate, 300.5::DOUBLE AS bytes_per_s"
        cells = cli("sql", query, "--db", demo_lens.path, "--format", format).stdout.split()
        assert {"12.5", "300.5"} <= set(cells)


def test_a_note_speaks_the_readers_language(demo_lens, run):
    assert "`status()`" in demo_lens.denials(tool="none")._repr_html_()
    assert "`appalens status`" in run("denials --tool none").stderr


def test_a_notes_level_does_not_hang_on_its_words(lens, tmp_path):
    (tmp_path / "in").mkdir()
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"timeUnixNano": "1790000000000000000"}]}]}]}
    (tmp_path / "in" / "skipped.jsonl").write_text(json.dumps(logs) + '\n{"resourceLogs": [\n')
    (tmp_path / "in" / "README.md").write_text("Hello.\n")
    levels = {note.split()[0]: note.level for note in lens.ingest(tmp_path / "in").notes}
    assert levels == {"rejected": Level.WARNING, "skipped": Level.NOTE}


@pytest.mark.parametrize(
    "words", ["timeline cc:8559", "denials --by tool", "metrics", "runs", "compare", "status"]
)
def test_limit_cuts_the_rows_and_says_so(run, words):
    whole = json.loads(run(f"{words} --format json").stdout)
    cut = run(f"{words} --format json --limit 2")
    assert json.loads(cut.stdout) == whole[:2]
    assert f"first 2 of {len(whole):,} rows" in cut.stderr


def test_a_wide_comparison_says_that_it_is_cut(run):
    assert "These are the first 2 of" in run("compare --wide --limit 2").stderr


@pytest.mark.parametrize(
    ("words", "column"),
    [
        ("reports", "message"),
        ("timeline cc:8559", "detail"),
        ("denials --by tool", "tool"),
        ("denials --show stuck", "tool"),
        ("latency --by tool", "tool"),
    ],
)
def test_text_written_by_agents_is_marked_in_every_format(run, words, column):
    assert all(column in row["untrusted"] for row in json.loads(run(f"{words} --format json").stdout))
    first = next(csv.DictReader(io.StringIO(run(f"{words} --format csv").stdout)))
    assert column in json.loads(first["untrusted"])
    assert f"{column} (untrusted text)" in run(f"{words} --format markdown").stdout


def test_tool_names_are_marked_in_columns_of_other_names(lens, cli, tmp_path):
    story = Story()
    for number in range(120):
        story.clock = number * 1800
        story.tell(f"c{number}", "+web !pay:trust_floor post" if 80 <= number < 92 else "+web post")
    story.tell("last", "?fx")
    lens.ingest(save(tmp_path, "".join(json.dumps(each) + "\n" for each in story.documents()), "t.jsonl"))
    policy = save(tmp_path, rules(web=UNTRUSTED, post="", pay=TRUSTED), "appa.toml")
    loose = save(tmp_path, rules(web=UNTRUSTED, post="", pay=""), "loose.toml")
    for words in (
        ["incidents"],
        *(["policy", command, policy] for command in ("flows", "explain", "lint", "propose")),
        ["policy", "impact", policy, loose],
    ):
        rows = json.loads(cli(*words, "--format", "json").stdout)
        assert rows, words
        for row in rows:
            naming_tools = {name for name in row if "mcp/t/" in str(row[name])} - {"rule"}
            assert naming_tools <= set(row["untrusted"]), words


def test_a_query_that_can_show_such_text_says_so(demo_lens):
    assert "untrusted" in demo_lens.sql("SELECT message AS m FROM Reports").notes[0]
    assert demo_lens.sql("SELECT count(*) FROM reports").notes == ()


def test_advice_on_an_unclear_policy_is_in_the_readers_language(lens, tmp_path):
    policy = tmp_path / "appa.toml"
    rules = "".join(f'[[policy.tool]]\nname = "{name}"\n' for name in ("mcp__crm__get", "crm__get", "Bash"))
    policy.write_text(f"[policy]\nversion = 2\n{rules}")
    (note,) = [note for note in lens.policy_diff(policy, policy).notes if "spells tools" in note]
    assert "--" not in note.for_python()
    assert note.for_terminal().endswith("Give --host.")


def test_a_slice_keeps_the_chart_and_only_takes_a_list(demo_lens):
    rows = demo_lens.denials("tool")
    assert rows[0:3].notes == rows.notes != ()
    assert rows[0:3].chart().to_dict() == rows.head(3).chart().to_dict()
    assert rows.only(["tool", "denied"], "checks").columns == ["tool", "denied", "checks"]
    assert rows.only(["tool", "denied"])[0:3].chart().to_dict() == rows.head(3).chart().to_dict()
    assert rows[0, "tool"] == rows["tool"][0]


def test_a_note_names_arguments_in_python_and_options_in_a_command():
    written = Note("Give --policy-file OLD.", terminal="`appalens policy add` helps.")
    [note] = Result.answering("denials", pl.DataFrame(), written).notes
    assert note == "Give policy_files=OLD."
    assert note.for_python() == "Give policy_files=OLD. `policy_add()` helps."
    assert note.for_terminal() == "note: Give --policy-file OLD. `appalens policy add` helps."
