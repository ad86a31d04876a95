"""The maintenance review."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import polars as pl

from appalens.api.base import StrPath
from appalens.api.loading import Loading
from appalens.api.options import TrafficOptions, split
from appalens.api.result import Result
from appalens.errors import UsageError
from appalens.report.review import vega

if TYPE_CHECKING:
    from appalens.report.review.build import Request
    from appalens.report.review.memory.previous import SavedReview
    from appalens.report.review.model import Content

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".json": "json"}


class Review:
    """A finished review, which needs the store no more. It prints as text and displays in a notebook."""

    def __init__(self, content: Content) -> None:
        from appalens.report.review.as_json import COLUMNS, findings
        from appalens.report.review.model import Gone

        self._content = content
        rows = pl.DataFrame([{name: row[name] for name in COLUMNS} for row in findings(content)], COLUMNS)
        top = len(content.findings)
        first_decided = top + len(content.more_findings)
        gone = [asdict(each) for each in content.gone]
        self.summary: str = content.summary
        self.findings = Result.answering("findings", Result.of(rows[:top], *content.notes))
        self.more_findings = Result.answering("findings", rows[top:first_decided])
        self.decided = Result.answering("findings", rows[first_decided:])
        self.gone = Result.answering(
            "gone", pl.DataFrame(gone, {each.name: pl.String for each in fields(Gone)})
        )

    def to_html(self) -> str:
        """One page that needs no network."""
        vega.prepare()
        from appalens.report.review.as_html import render

        return render(self._content)

    def to_markdown(self) -> str:
        """Short enough for a pull-request comment."""
        from appalens.report.review.as_markdown import render

        return render(self._content)

    def to_json(self) -> str:
        """For a program or an agent, as `review.schema.json` describes it."""
        from appalens.report.review.as_json import render

        return render(self._content)

    def findings_to_json(self) -> str:
        """Only the top findings, as an array, each with its evidence."""
        from appalens.report.review.as_json import render_findings

        return render_findings(self._content)

    def save(self, path: StrPath) -> Path:
        """Write the review in the format that the ending of `path` names: .html, .md or .json."""
        target = destination(path)
        text: str = getattr(self, f"to_{_FORMATS[target.suffix.lower()]}")()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode())
        return target

    def __repr__(self) -> str:
        from appalens.report.review.as_text import render

        return render(self._content)

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" title="Maintenance review" style="width:100%;height:80vh;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.to_html())}"></iframe>'


def destination(path: StrPath) -> Path:
    """`path`, checked before the work begins. What a page needs is then made meanwhile."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in _FORMATS or target.is_dir():
        raise UsageError(f"cannot write a review to {target}; name a file that ends in .html, .md or .json")
    if _FORMATS[target.suffix.lower()] == "html":
        vega.prepare()
    return target


class Reviewing(Loading):
    def review(
        self,
        *paths: StrPath | Iterable[StrPath],
        local: bool = False,
        output: StrPath | None = None,
        before: str | None = None,
        after: str | None = None,
        policy_files: StrPath | Iterable[StrPath] = (),
        config: StrPath | None = None,
        previous: StrPath | Review | None = None,
        finding: str | None = None,
        brief: bool = False,
        **options: Unpack[TrafficOptions],
    ) -> Review:
        """Ranked findings and the figures behind them. `paths` are ingested first; `output` is saved to.

        `local` ingests the records of this machine's runtime too.
        `before` and `after` are as in `compare`. `policy_files` is the newest policy's file, or the old
        one and the new one; without them the review uses the texts that `policy_add` registered.
        `config` holds the decisions (default: `appalens.toml`, if there is one). `previous` is the last
        review or its JSON file, and gives each finding a trend. `finding` cuts the review down to that id.
        `brief` saves time by leaving out the evidence and the sections, which only the saved forms show.
        """
        from appalens.policy.config import read_config
        from appalens.report.review.build import build

        target = None if output is None else destination(output)
        request = replace(
            self._request(before, after, policy_files, options),
            config=read_config(config),
            previous=None if previous is None else _saved(previous),
            only_finding=finding,
            brief=brief,
        )
        loaded = self.ingest(*paths, local=local).notes if paths or local else ()
        with self._store.read() as db:
            review = Review(build(db, request))
        review.findings.notes += loaded
        if target:
            review.save(target)
        return review

    def _request(
        self,
        before: str | None,
        after: str | None,
        policy_files: StrPath | Iterable[StrPath],
        options: TrafficOptions,
    ) -> Request:
        from appalens.report.review.build import Request

        if isinstance(policy_files, str | os.PathLike):
            policy_files = [policy_files]
        filters, loading = split(options)
        truth = json.loads(files("appalens.datasets").joinpath("truth.json").read_bytes())
        return Request(
            store=self.path,
            filters=filters,
            before=before,
            after=after,
            policy_files=[str(file) for file in policy_files],
            reading=loading,
            simulated_policies=frozenset(truth["policy_ids"].values()),
        )


def _saved(review: StrPath | Review) -> SavedReview:
    from appalens.report.review.memory.previous import parse_review, read_review

    if isinstance(review, Review):
        saved = parse_review(review.to_json(), "the previous review")
    else:
        saved = read_review(Path(review).expanduser())
    if saved.only_finding is not None:
        raise UsageError(f"the previous review holds only {saved.only_finding}; give a whole review")
    return saved
