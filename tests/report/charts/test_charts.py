"""The chart of each result, whatever it was split by."""

import re
from datetime import date, datetime

import altair as alt
import polars as pl
import pytest
import vl_convert
from telemetry import Traffic

from appalens import UsageError
from appalens.questions.question import Counts, Question
from appalens.questions.units import UNITS, Unit
from appalens.report.charts import chart_for
from appalens.table import Table

SPLITS = {
    "denials": "tool gap day policy conversation tool,gap day,policy day,gap",
    "episodes": "day",
    "latency": "tool outcome day depth depth_band depth_band,policy",
    "remedies": "outcome tool day day,tool",
    "remedy_funnel": "tool kind day",
    "externals": "outcome name,day",
    "failures": "day",
    "hooks": "day event,outcome",
    "sessions": "agent day total usage turn tool permission latency open",
    "runs": "status model budget tool gate iteration worker agent",
    "metrics": "name day",
    **dict.fromkeys(
        ["retry_loops", "stuck_conversations", "undeclared_tools", "slowest_checks", "compare"], ""
    ),
}


def drawn(question, frame):
    """The texts of a chart, once Vega has drawn it."""
    with alt.utils.schemapi.debug_mode(False):
        picture = vl_convert.vegalite_to_svg(chart_for(question, frame).to_dict(validate=False))
    return re.findall(r">([^<]+)</text>", picture)


@pytest.mark.parametrize("question", SPLITS)
def test_each_question_draws_however_it_is_split(demo_lens, question):
    for split in [{}, *({"by": by} for by in SPLITS[question].split())]:
        result = getattr(demo_lens, question)(**split)
        assert len(drawn(question, result)) > 3, split
    assert drawn(question, result.clear()) == ["Nothing to draw"]


def test_policy_answers_and_a_timeline_draw(demo_lens):
    simulated = demo_lens.policy_simulate("after", against="before")
    results = [demo_lens.policy_explain("after"), demo_lens.policy_flows("after")]
    results += [simulated, simulated.opened, demo_lens.policy_propose("after", top=1)]
    results.append(demo_lens.timeline(demo_lens.stuck_conversations(tool="mcp/ledger/post_entry").item(0, 0)))
    for result in results:
        assert any("mcp/" in text for text in drawn(result.question, result)), result.question


def test_a_chart_shows_the_figures_and_passes_the_schema(load):
    lens = load(
        *Traffic().block("a", "pay").block("a", "pay").narrow("a", "pay").check("a", "Read").documents()
    )
    rows = lens.denials("tool")
    [bars, totals] = sorted(chart_for("denials", rows).to_dict()["datasets"].values(), key=len, reverse=True)
    assert [(bar["label"], bar["series"], bar["start"], bar["end"]) for bar in bars] == [
        ("pay", "blocked", 0, 2),
        ("pay", "routine warnings", 2, 3),
    ]
    assert [total["text"] for total in totals] == ["3"]


@pytest.mark.parametrize(("metric", "judged"), [("block_rate", "worse"), ("narrowing_rate", "moved")])
def test_more_routine_warnings_are_not_drawn_as_worse(metric, judged):
    row = {
        "metric": metric,
        "tool": None,
        "before": 0.1,
        "after": 0.3,
        "change": 0.2,
        "low": 0.1,
        "high": 0.3,
    }
    chart = chart_for("compare", pl.DataFrame([row | {"verdict": "up", "bad_direction": "up"}]))
    records = [record for data in chart.to_dict()["datasets"].values() for record in data]
    assert {record["series"] for record in records if "series" in record} == {judged}


def test_rows_that_are_left_out_are_counted():
    texts = drawn(
        "sql", pl.DataFrame({"a.b[0]": [f"name {n}" for n in range(6000)], "count(*)": range(6000)})
    )
    assert {"name 9", "The first 10 of 6,000 rows"} < set(texts)


def test_where_there_is_no_chart_the_error_says_why(demo_lens):
    with pytest.raises(UsageError, match="status has no chart"):
        demo_lens.status().chart()
    with pytest.raises(UsageError, match="no number"):
        demo_lens.sql("SELECT 'a'").chart()
    with pytest.raises(UsageError, match="needs all the result's columns"):
        chart_for("denials", demo_lens.denials("tool").select("tool"))


@pytest.mark.parametrize("key", ["tool", "day", "hour"])
@pytest.mark.parametrize(("unit", "sign"), [(Unit.SHARE, "%"), (Unit.SECONDS, " ms")])
def test_a_declared_chart_takes_the_declared_unit_whatever_the_column_is_called(key, unit, sign, monkeypatch):
    monkeypatch.setitem(UNITS, "waiting", unit)
    question = Question(name="waits", keys=(key,), chart=Counts("waiting"))
    places = {"tool": ["a", "b"], "day": [date(2026, 9, 1), date(2026, 9, 2)]}
    places["hour"] = [datetime(2026, 9, 1, 8), datetime(2026, 9, 1, 9)]
    rows = Table.of(pl.DataFrame({key: places[key], "waiting": [0.25, 0.5]})).declared_as(question)
    assert any(text.endswith(sign) for text in drawn("waits", rows))


def test_a_chart_of_the_users_sql_takes_no_unit_from_a_name():
    texts = drawn("sql", pl.DataFrame({"name": ["a"], "wait_s": [0.25]}))
    assert {"0.25", "wait s"} < set(texts)
    assert {"12.5", "source"} < set(drawn("sql", pl.DataFrame({"gap": ["cap"], "source": [12.5]})))
