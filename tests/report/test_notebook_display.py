"""Results and charts as a notebook gets them."""

import re
from html.parser import HTMLParser

import altair as alt
import polars as pl
import pytest
from nbconvert.filters import clean_html

from appalens import Result
from appalens.questions.question import Question
from appalens.table import Table


class Shown(HTMLParser):
    """The `rows` of cells, the `notes` and the `tags` of a result's HTML."""

    def __init__(self, result):
        super().__init__()
        self.rows, self.notes, self.tags, self.into = [], [], set(), None
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        kind = dict(attrs).get("class")
        if tag == "tr":
            self.rows.append([])
        elif tag == "td" or kind == "note":
            self.into = self.notes if kind == "note" else self.rows[-1]
            self.into.append("")
        elif kind == "small":
            self.into[-1] += " "

    def handle_data(self, data):
        if self.into is not None:
            self.into[-1] += data


def result(*notes, question="sql", **columns):
    return Result.answering(question, Table.of(pl.DataFrame(columns), *notes))


RATES = result(
    "A caveat.",
    question=Question("rates", keys=("tool",)),
    tool=["send", "read"],
    checks=[12345, 2],
    block_rate=[0.25, None],
    block_rate_low=[0.1, None],
    block_rate_high=[0.4, None],
    p95_s=[0.0042, 90.0],
    cost=[None, None],
)


def test_figures_have_their_units_and_the_notes_follow():
    shown = Shown(RATES)
    assert shown.rows == [
        ["tool", "checks", "block_rate", "p95_s"],
        ["send", "12,345", "25.0% 10.0–40.0%", "4.2 ms"],
        ["read", "2", "–", "90 s"],
    ]
    assert shown.notes == ["Under each rate is its 95% interval. No value in: cost.", "A caveat."]


def test_only_keeps_the_intervals_and_the_notes():
    narrow = RATES.only("block_rate", "tool")
    assert narrow.columns == ["block_rate", "block_rate_low", "block_rate_high", "tool"]
    assert narrow.notes == ("A caveat.",)
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        RATES.only("tols")


def test_hostile_text_stays_text():
    text = "</td><script>alert(1)</script><img src=x onerror=alert(1)> $x^2$ &amp; \u202e"
    hostile = result(text, **{text: [text]})
    shown, spelled = Shown(hostile), text.replace("\u202e", "\\u202e")
    assert (shown.rows, shown.notes) == ([[spelled], [spelled]], [spelled])
    assert not {"script", "img"} & shown.tags
    assert "mathjax_ignore" in hostile._repr_html_()


def test_what_is_left_out_is_said():
    shown = Shown(result(n=range(1500), text=["x" * 5000] * 1500))
    assert (len(shown.rows), shown.notes) == (301, ["The first 300 of 1,500 rows; the table scrolls."])
    assert shown.rows[1][1] == "x" * 1000 + "…"


def test_no_rows_show_the_reason():
    assert Shown(result("No reports match.", n=[])).notes == ["No rows.", "No reports match."]


def test_a_comparison_shows_each_metric_in_its_own_unit(demo_lens):
    rows = {row[0]: row for row in reversed(Shown(demo_lens.compare()).rows)}
    assert rows["stuck_rate"][1:4] == ["77.7%", "38.1%", "-39.6 pt"]  # truth.json: 80 of 103, then 43 of 113
    assert rows["p95_s"][1].endswith(" ms")


@pytest.mark.parametrize(
    ("chosen", "kind"), [("default", "application/vnd.vega.v5+json"), ("json", "application/json")]
)
def test_charts_draw_offline_unless_the_user_chose_a_renderer(demo_lens, chosen, kind):
    with alt.renderers.enable(chosen):
        bundle = demo_lens.denials("tool").chart().properties(title="Changed")._repr_mimebundle_()
    data = bundle[0] if isinstance(bundle, tuple) else bundle
    assert "Changed" in str(data[kind])
    assert "text/html" not in data


def test_jupyters_export_prints_no_markup_and_keeps_the_headings(demo_lens):
    for table in (RATES, demo_lens.compare(), demo_lens.reports()):
        exported = clean_html(table._repr_html_())
        assert exported.count("&lt;") == table._repr_html_().count("&lt;")
    assert "<b>block_</b><b>rate</b>" in clean_html(RATES._repr_html_())


def test_charts_stand_side_by_side_and_save_whole(demo_lens, tmp_path):
    both = demo_lens.denials("tool").chart() | demo_lens.compare().chart()
    assert len(both.to_dict()["hconcat"]) == 2
    both.save(tmp_path / "both.html")
    assert not re.search(r"<script[^>]* src=", (tmp_path / "both.html").read_text(encoding="utf-8"))
