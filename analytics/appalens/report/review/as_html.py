"""The review as one file that opens with no network."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from importlib.resources import files
from typing import Any

import altair as alt
import jinja2
import polars as pl
from markupsafe import Markup

from appalens import __version__
from appalens.report import charts
from appalens.report.charts.offline import ScriptSafeJson
from appalens.report.charts.points import NOTHING_TO_DRAW
from appalens.report.charts.theme import CONFIG
from appalens.report.direction import right_to_left_runs
from appalens.report.review import cells, vega
from appalens.report.review.model import CAUTION, VERDICTS, Content, Exhibit
from appalens.report.values import duration

# What is set as code: a tool with its selector, a path, a place in a policy, or an option.
_NAME = re.compile(
    r"((?:https?:/)?[\w.:-]*(?:/[\w.-]+)+(?<!\.)(?:\(\w+:[^()]*\))?|\b[\w-]+\.toml(?::\d+)?|(?<!\S)--[a-z-]+)"
)


def render(content: Content) -> str:
    specs: list[dict[str, Any]] = []

    def chart(exhibit: Exhibit) -> int | None:
        """The number of the exhibit's chart, unless there is nothing to draw."""
        with alt.utils.schemapi.debug_mode(False):  # checking each part against the schema takes seconds
            spec = exhibit.draw(charts).to_dict(validate=False) if exhibit.draw else None
        if spec is None or spec.get("description") == NOTHING_TO_DRAW:
            return None
        del spec["$schema"]
        specs.append(spec | {"config": CONFIG})  # whatever theme the caller has chosen
        return len(specs) - 1

    pages = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    pages.filters.update(prose=_prose, text=_text, plain=cells.text, isolated=_isolated, duration=duration)
    scripts = [vega.prepare().result(), _asset("review.js")]
    return pages.from_string(_asset("review.html")).render(
        review=content,
        cells=cells,
        chart=chart,
        places=_places,
        specs=lambda: Markup(json.dumps(specs, separators=(",", ":"), cls=ScriptSafeJson)),
        style=Markup(_asset("review.css")),
        scripts=list(map(Markup, scripts)),
        hashes=Markup(" ".join(map(_hash, scripts))),
        caution=CAUTION,
        verdicts=VERDICTS,
        version=__version__,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _hash(script: str) -> str:
    """The hash by which the page's content security policy allows this inline script and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _places(exhibit: Exhibit, shown: cells.Cells) -> list[list[int | None]]:
    """For each column, each row's rank by its exact value. The page sorts by this, as cells are rounded."""
    places = []
    for index, name in enumerate(shown.columns):
        values = exhibit.rows.get_column("low" if name == "interval" else name, default=None)
        if values is None or not (values.dtype.is_numeric() or values.dtype.is_temporal()):
            values = pl.Series([row[index].casefold() for row in shown.rows])
        places.append(values.rank("dense").to_list())
    return places


def _text(words: str, length: int = cells.LONGEST_TEXT) -> Markup:
    return _isolated(cells.text(words, length))


def _isolated(words: str) -> Markup:
    markup, done = Markup(), 0
    for start, end in right_to_left_runs(words):
        markup += Markup("{}<bdi>{}</bdi>").format(words[done:start], words[start:end])
        done = end
    return markup + words[done:]


def _prose(words: str) -> Markup:
    """What is in backticks is set as code, and so are the names in the rest."""
    markup = Markup()
    for number, part in enumerate(cells.prose_and_code(words)):
        pieces = ["", part, ""] if number % 2 else _NAME.split(part)
        markup += _isolated(pieces[0])
        for code, prose in zip(pieces[1::2], pieces[2::2], strict=True):
            markup += Markup("<code>{}</code>").format(_isolated(code)) + _isolated(prose)
    return markup
