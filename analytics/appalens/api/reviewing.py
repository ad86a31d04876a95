"""The maintenance review."""

from __future__ import annotations

import html
import json
from dataclasses import asdict, fields, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from appalens.api.base import Paths, StrPath, answer, listed
from appalens.api.loading import ContentKept, Loading, Local
from appalens.api.policy_options import ConfigFile, TrafficOptions, split, with_version
from appalens.errors import UsageError
from appalens.paths import as_typed
from appalens.questions.options import Argument, Option, Reads

if TYPE_CHECKING:
    from appalens.api.config_file import FoundConfig
    from appalens.report.review.facts import Request
    from appalens.report.review.memory.previous import SavedReview
    from appalens.report.review.model import Content

Before = Annotated[str | None, Option("As in compare. Default: the policy that was replaced.", "SIDE")]
After = Annotated[str | None, Option("The side that findings are about. Default: the newest.", "SIDE")]
PolicyFiles = Annotated[
    Paths,
    Option(
        "The newest policy; or two, old then new. Default: those added.",
        "FILE",
        "--policy-file",
        reads=Reads.POLICY,
    ),
]

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".json": "json"}


class Review:
    """A finished review, which needs the store no more. It prints as text and displays in a notebook."""

    def __init__(self, content: Content) -> None:
        import polars as pl

        from appalens.report.review.as_json import COLUMNS, findings
        from appalens.report.review.model import Gone

        self._content = content
        rows = pl.DataFrame([{name: row[name] for name in COLUMNS} for row in findings(content)], COLUMNS)
        top = len(content.findings)
        first_decided = top + len(content.more_findings)
        gone = [asdict(each) for each in content.gone]
        self.summary: str = content.summary
        self.findings = answer("findings", rows[:top], *content.warnings, *content.notes)
        self.more_findings = answer("findings", rows[top:first_decided])
        self.decided = answer("findings", rows[first_decided:])
        self.gone = answer("gone", pl.DataFrame(gone, {each.name: pl.String for each in fields(Gone)}))

    def to_html(self) -> str:
        """One page that needs no network."""
        _prepare_charts()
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
        here, above = Path.cwd(), target.resolve().parent
        folder = here.relative_to(above).as_posix() if above in here.parents else None
        placed = Review(replace(self._content, folder=folder))
        text: str = getattr(placed, f"to_{_FORMATS[target.suffix.lower()]}")()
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
        _prepare_charts()
    return target


def _prepare_charts() -> None:
    from appalens.report.review import vega

    vega.prepare()


class Reviewing(Loading):
    def review(
        self,
        *paths: Annotated[Paths, Argument("Telemetry to ingest first.", "[PATH...]", reads=Reads.FILE)],
        local: Local = False,
        content: ContentKept = "none",
        output: Annotated[Paths | None, Option("Write it as .html, .md or .json.", "FILE")] = None,
        previous: Annotated[
            StrPath | Review | None,
            Option("The last review's JSON, to show what has changed.", "FILE", reads=Reads.FILE),
        ] = None,
        finding: Annotated[str | None, Option("Only this finding, with all its evidence.", "ID")] = None,
        config: ConfigFile = None,
        before: Before = None,
        after: After = None,
        policy_files: PolicyFiles = (),
        brief: bool = False,
        **options: Unpack[TrafficOptions],
    ) -> Review:
        """Write the maintenance review: what to look at first, and whether the last change helped.

        The findings are printed. HTML is one file that opens with no network, Markdown fits a pull-request
        comment, and JSON is for programs. With the policies' text it adds causes, newly opened flows and
        suggestions. Findings that were decided as intended or later leave the top.

        In Python, `previous` can be a `Review`. `brief` saves time by leaving out the evidence and the
        sections, which only the saved forms show.

        Example: appalens review -o review.html --policy-file before.toml --policy-file after.toml
        """
        from appalens.report.review.build import build

        targets = [destination(path) for path in listed(output)]
        request = replace(
            self._request(
                before, after, policy_files, self._config(config, policy_files, local=local), options
            ),
            previous=None if previous is None else _saved(previous),
            only_finding=finding,
            brief=brief,
        )
        loaded = self.ingest(*paths, local=local, content=content).notes if paths or local else ()
        with self._store.read() as db:
            review = Review(build(db, request))
        review.findings.notes += loaded
        for target in targets:
            review.save(target)
        return review

    def _request(
        self,
        before: str | None,
        after: str | None,
        policy_files: Paths,
        config: FoundConfig,
        options: TrafficOptions,
    ) -> Request:
        from appalens.datasets import SIMULATED_DEPLOYMENT
        from appalens.report.review.facts import Request

        filters, loading = split(options)
        truth = json.loads(files("appalens.datasets").joinpath("truth.json").read_bytes())
        return Request(
            store=as_typed(self.path),
            filters=filters,
            before=before,
            after=after,
            policy_files=listed(policy_files),
            reading=with_version(loading, config.content.runtime),
            config=config.content,
            note_on_config=config.note,
            simulated_policies=frozenset([*truth["policy_ids"].values(), SIMULATED_DEPLOYMENT]),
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
