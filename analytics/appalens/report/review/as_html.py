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
from markupsafe import Markup, escape

from appalens import __version__
from appalens.report import charts
from appalens.report.review import cells, vega
from appalens.report.review.model import CAUTION, Content, Exhibit

# What is set as code: a tool, a path, a place in a policy, or an option.
_NAME = re.compile(r"([\w.:-]*(?:/[\w.-]+)+(?<!\.)|\b[\w-]+\.toml(?::\d+)?|(?<!\S)--[a-z-]+)")
_BACKTICKED = re.compile(r"`([\w ./=-]+)`")


def render(content: Content) -> str:
    specs: list[dict[str, Any]] = []

    def chart(exhibit: Exhibit) -> int | None:
        """The number of the exhibit's chart, unless there is nothing to draw."""
        with alt.utils.schemapi.debug_mode(False):  # checking each part against the schema takes seconds
            spec = exhibit.draw(charts).to_dict(validate=False) if exhibit.draw else None
        if spec is None or spec.get("usermeta", {}).get("empty"):
            return None
        specs.append({key: value for key, value in spec.items() if key != "$schema"})
        return len(specs) - 1

    pages = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    pages.filters.update(prose=_prose, note=_note, text=cells.text)
    scripts = [vega.prepare().result(), _asset("review.js")]
    return pages.from_string(_asset("review.html")).render(
        review=content,
        cells=cells,
        chart=chart,
        specs=lambda: Markup(json.dumps(specs, separators=(",", ":")).replace("<", "\\u003c")),
        style=Markup(_asset("review.css")),
        scripts=list(map(Markup, scripts)),
        hashes=Markup(" ".join(map(_hash, scripts))),
        caution=CAUTION,
        version=__version__,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _hash(script: str) -> str:
    """What lets one inline script, and no other, run under the page's content security policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _prose(words: str) -> Markup:
    return _with_code(_NAME.split(cells.text(words)))


def _note(words: str) -> Markup:
    return _with_code(_BACKTICKED.split(cells.text(words)))


def _with_code(parts: list[str]) -> Markup:
    return Markup().join(
        Markup("<code>{}</code>").format(p) if n % 2 else escape(p) for n, p in enumerate(parts)
    )
