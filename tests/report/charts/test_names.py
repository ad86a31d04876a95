"""Long and right-to-left names in charts."""

import polars as pl

from appalens.report.charts import bars, changes

LONG = [f"mcp/{'very_long_server/' * 6}{middle}/{'and_a_long_tail/' * 6}send" for middle in ("east", "west")]


def labels(chart):
    records = [record for data in chart.to_dict()["datasets"].values() for record in data]
    return list(dict.fromkeys(record["label"] for record in records if "label" in record))


def test_long_names_keep_the_part_in_which_they_differ():
    east, west = labels(bars(pl.DataFrame({"tool": LONG, "checks": [2, 1]}), ["tool"], ["checks"], "checks"))
    assert ("east" in east, "west" in west, len(east) <= 84) == (True, True, True)


def test_a_long_name_leaves_room_for_its_figures_and_verdict(demo_lens):
    rows = demo_lens.compare().filter(pl.col("tool").is_not_null(), metric="block_rate").head(2)
    east, west = labels(changes(rows.with_columns(tool=pl.Series(LONG))))
    assert ("east" in east, "west" in west, len(east) <= 84) == (True, True, True)
    assert east.endswith(rows["verdict"][0])


def test_a_right_to_left_name_is_isolated_from_what_follows():
    rows = pl.DataFrame({"tool": ["שליחה"], "depth": [12], "checks": [1]})
    assert labels(bars(rows, ["tool", "depth"], ["checks"], "checks")) == ["\u2068שליחה\u2069 · 12"]
