"""The one way to show a draft: as a row, and that row as labelled lines or in a folder's index."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from appalens.english import listed
from appalens.report.escape import for_markdown
from appalens.report.policy import folder, markdown

if TYPE_CHECKING:
    from appalens.policy.comparison.openings import Opened
    from appalens.policy.drafts.option import Option

Row = Mapping[str, Any]

INDEX, PATCH = "index.md", "change.patch"
UNVERIFIED = "Every draft is unverified until the real `appa replay` has run its tests on the patched policy."
_HOW_TO_TAKE = (
    "Each patch is against the policy as it is now. For one patch with those you take:\n\n"
    "```text\nappalens policy change POLICY --take ID --take ID -o change\n```"
)

COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("change", "effect", "caution"), pl.String),
    "toml": pl.List(pl.String),
    "id": pl.String,
}
FILE_COLUMNS: dict[str, Any] = {"patch": pl.String, "tests": pl.List(pl.String)}
_LABELS = {
    "effect": "Effect",
    "closes": "Closes",
    "flows": "Opens",
    "other_flows": "Also opens",
    "untried_flows": "Would open",
    "evidence": "Evidence",
    "caution": "Caution",
    "patch": "Patch",
    "id": "Id",
}
_QUALIFIERS = {"runs": "", "may_run": " (possibly)", "with_remedy": " (on approval)"}


def columns(option: Option, *, is_priced: bool = True) -> dict[str, Any]:
    return {
        "change": option.draft.change,
        "effect": str(option.price) if is_priced else None,
        "caution": option.caution,
        "toml": option.toml,
        "id": option.id,
    }


def flows(opened: Iterable[Opened]) -> list[str]:
    """Each flow once, in the firmest way that it opens."""
    ways: dict[str, str] = {}
    for flow in opened:
        ways.setdefault(str(flow), _QUALIFIERS[flow.now])
    return [flow + way for flow, way in ways.items()]


def frame(rows: Iterable[Row], schema: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame([[row.get(name) for name in schema] for row in rows], dict(schema), orient="row")


def slug(words: str) -> str:
    """For a folder's name. A tool's name comes from an agent, so only its letters and digits are used."""
    return "-".join(re.findall("[A-Za-z0-9]+", words))[:70]


def title(row: Row) -> str:
    return str(row["change"][0].upper() + row["change"][1:])


def details(row: Row, *, most: int = 5) -> Iterator[tuple[str, str]]:
    """What the row says of its draft, each part with its label."""
    for column, label in _LABELS.items():
        if value := row.get(column):
            text = value if isinstance(value, str) else listed(value, most=most)
            yield label, f"{text}, which no conversation has tried" if column == "untried_flows" else text


class DraftsFolder:
    """Collects the patches and tests of some drafts, and the paragraphs of their index."""

    def __init__(self, path: Path, title: str, introduction: str) -> None:
        self._path, self._title = path, title
        self._texts: dict[str, str] = {}
        self.index = [introduction, f"{UNVERIFIED} {_HOW_TO_TAKE}"]

    def add(self, heading: str, row: Row, files: Mapping[str, str]) -> dict[str, Any]:
        """`files` has the patch and then the tests, by name. Gives the row's `FILE_COLUMNS`."""
        self._texts |= files
        patch, *tests = files
        lines = [
            f"- {label}: `{text}`" if label == "Id" else f"- {label}: {for_markdown(text)}"
            for label, text in details(row, most=100)
        ]
        lines.append(
            f"- [Patch]({patch}), and {'tests:' if tests else 'no test that can be decided offline.'}"
        )
        lines += [f"  - [{Path(name).stem}]({name})" for name in tests]
        self.index += [f"{heading} {for_markdown(title(row))}", "\n".join(lines)]
        return {"patch": str(self._path / patch), "tests": [str(self._path / name) for name in tests]}

    def write(self, notes: Sequence[str]) -> list[str]:
        """The index ends with the notes. Gives a further note if files of an earlier run are gone."""
        ending = [*markdown.section("Notes"), *markdown.bullets(notes)] if notes else []
        index = markdown.page(self._title, *self.index, *ending)
        if not (removed := folder.write(self._path, {INDEX: index, **self._texts})):
            return []
        note = f"Files of an earlier run that were removed from {self._path}: {len(removed):,}."
        return [f"{note} Give each run its own folder to keep them."]
