"""Exhibits and headlines as text that is not yet escaped, for the formats that people read."""

from __future__ import annotations

import re
from typing import NamedTuple

import polars as pl

from appalens.report.comparison import readable, shown_as
from appalens.report.escape import for_terminal
from appalens.report.labels import COLUMNS_WITH_REASONS, METRICS, clipped, heading, reasons_in_words
from appalens.report.review.model import (
    HOW_TO_READ_AN_EDIT,
    WHAT_A_GUARD_IS,
    Content,
    Edit,
    Exhibit,
    Finding,
    Gone,
    Headline,
    Rank,
    Trend,
)
from appalens.report.values import MISSING, display, formatter, is_numeric, percent

LONGEST_CELL, LONGEST_TEXT = 400, 1200
PRIORITIES = {"high": "High", "medium": "Medium", "low": "Minor"}
# Our own commands, options and column names. Other backticks come from telemetry, and stay text.
_BACKTICKED = re.compile(r"`((?:appalens |appa |policy |--)[\w ./=-]+|[a-z_]{4,})`")


class Cells(NamedTuple):
    columns: list[str]
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    cut: str  # says so if there are more rows


def text(value: str, length: int = LONGEST_TEXT) -> str:
    """`value` on one line, within `length` characters.

    Long names in it lose their middle. Sentences are cut only at the end, so that none joins another.
    """
    words = for_terminal(value[: 100 * length]).split(" ")
    whole = " ".join(words if len(value) <= length else (clipped(word, length // 4) for word in words))
    return whole if len(whole) <= length else f"{whole[: length - 1]}…"


def prose_and_code(words: str, length: int = LONGEST_TEXT) -> list[str]:
    """The parts of a text that are outside and inside backticks, in turn."""
    return _BACKTICKED.split(text(words, length))


def cells(exhibit: Exhibit) -> Cells:
    """Its rows as text, without empty columns. A rate and its interval share a cell."""
    rows = exhibit.rows
    figures = {column.name for column in rows if is_numeric(column)}
    if {"metric", "verdict"}.issubset(rows.columns):
        rows = readable(rows).with_columns(pl.col("metric").replace(METRICS))
        figures.add("interval")
    shown = {c.name: list(map(formatter(c.name), c.to_list())) for c in rows}
    shown = {name: values for name, values in shown.items() if set(values) - {"", MISSING}}
    for name in COLUMNS_WITH_REASONS.intersection(shown):
        shown[name] = list(map(reasons_in_words, shown[name]))
    for rate in [name for name in shown if f"{name}_low" in shown]:
        bounds = rows.select(f"{rate}_low", f"{rate}_high").rows()
        shown[rate] = [
            value if low is None else f"{value} ({percent(low)[:-1]}–{percent(high)})"
            for value, (low, high) in zip(shown[rate], bounds, strict=True)
        ]
        del shown[f"{rate}_low"], shown[f"{rate}_high"]
    is_cut = rows.height < exhibit.total_rows
    return Cells(
        list(shown),
        [heading(name) for name in shown],
        [name in figures for name in shown],
        [tuple(text(cell, LONGEST_CELL) for cell in row) for row in zip(*shown.values(), strict=True)],
        f"The first {rows.height:,} of {exhibit.total_rows:,} rows." if is_cut else "",
    )


def headline(figure: Headline) -> tuple[str, str]:
    """The figure's value, and a phrase on how it has moved."""
    show = shown_as(figure.metric)
    moves = {"up": "up from {}", "down": "down from {}", "same": "about the same; was {}"}
    said = []
    if figure.before is not None:
        said.append(moves.get(figure.verdict or "", "no clear change; was {}").format(show(figure.before)))
    return show(figure.value), "; ".join(filter(None, [*said, figure.remark]))


def size(finding: Finding) -> str:
    """The finding's size, and the days on which it was seen."""
    days = dict.fromkeys(f"{time:%Y-%m-%d}" for time in (finding.seen.first, finding.seen.last) if time)
    return f"{finding.size.words}; {' to '.join(days)}" if days else finding.size.words


def edit_lines(edit: Edit, most: int | None) -> list[str]:
    """The edit in the manner of a patch, with a line that names each place."""
    lines = [line for hunk in edit.hunks for line in (f"@@ {hunk.place}", *hunk.lines)]
    if most is not None and len(lines) > most + 1:
        while most and lines[most - 1].startswith(("@@", "+[")):  # a heading belongs with what follows it
            most -= 1
        lines[most:] = [f"@@ and {len(lines) - most:,} more lines, which the command writes"]
    return [text(line) for line in lines]


def symptoms(finding: Finding) -> list[str]:
    return [f"{each.title} ({each.size.words})." for each in finding.symptoms]


def commands(finding: Finding) -> list[str]:
    """The commands that together print the figures of the finding and of its symptoms."""
    parts = (finding, *finding.symptoms)
    return list(dict.fromkeys(command for each in parts for command in (each.command, *each.more_commands)))


def scope_of(content: Content) -> list[str]:
    """The phrases under the title."""
    days = dict.fromkeys(display(time)[:10] for time in (content.first_time, content.last_time) if time)
    phrases = ["simulated data"] if content.is_simulated else []
    if days:
        phrases.append(f"{' to '.join(days)} (UTC)")
    phrases += content.holds
    if content.sides:
        phrases.append("comparing “{}” with “{}”".format(*content.sides))
    return [text(phrase, 200) for phrase in (*phrases, *(f"{k} {v}" for k, v in content.filters.items()))]


def primer(content: Content) -> str:
    """What a newcomer must know to read the top findings."""
    sentences = []
    if any(each.kind.rank in (Rank.BROKEN_GUARDS, Rank.UNCHECKED_GUARDS) for each in content.findings):
        sentences.append(WHAT_A_GUARD_IS)
    if any(each.edit and each.edit.hunks for each in content.findings):
        sentences.append(HOW_TO_READ_AN_EDIT)
    if content.folder:
        sentences.append(f"Run the commands in the folder “{text(content.folder, 200)}”.")
    return " ".join(sentences)


def unlisted(content: Content) -> str:
    return f"Smaller findings that are not listed: {len(content.unlisted):,}." if content.unlisted else ""


def memory(finding: Finding) -> str:
    """The finding's trend and the decision on it, as sentences. Empty if it has neither."""
    sentences = []
    if finding.trend and finding.status == "open":
        trend = "No clear change" if finding.trend is Trend.SAME else finding.trend.capitalize()
        reason = f": {finding.trend_reason}" if finding.trend_reason else ""
        sentences.append(f"{trend} since the last review{reason}.")
    if finding.decided:
        decision = finding.decided.decision
        until = f" until {decision.until}" if decision.until else ""
        sentences.append(f"Decided as {decision.verdict}{until}: “{decision.reason}”")
    if finding.came_back:
        sentences.append(f"It is back because {finding.came_back}.")
    return " ".join(sentences)


def changes(content: Content) -> list[tuple[str, str]]:
    """What has changed since the last review: a label and a line for each finding, the bad news first."""
    listed = [each for each in (*content.findings, *content.more_findings) if each.status == "open"]
    lines = [("Back", f"{each.title} ({each.came_back})") for each in listed if each.came_back]
    for trend in (Trend.NEW, Trend.WORSE, Trend.BETTER):
        lines += [
            (trend.capitalize(), f"{each.title} ({each.trend_reason or each.size.words})")
            for each in listed
            if each.trend is trend and not each.came_back
        ]
    lines += [("Gone", _gone(each)) for each in content.gone]
    return [] if content.only_finding else lines


def _gone(finding: Gone) -> str:
    line = f"{finding.title} (was {finding.size})"
    return f"{line}. {finding.remark}" if finding.remark else line
