"""The one way to show a draft: as columns of a row, and that row as labelled lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from appalens.policy.wording import listed
from appalens.report.escape import for_markdown

if TYPE_CHECKING:
    from appalens.policy.drafts.option import Option

Row = Mapping[str, Any]

INDEX, PATCH = "index.md", "change.patch"
UNVERIFIED = "Every draft is unverified until the real `appa replay` has run its tests on the patched policy."
HOW_TO_TAKE = (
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


def columns(option: Option, *, is_priced: bool = True) -> dict[str, Any]:
    return {
        "change": option.draft.change,
        "effect": str(option.price) if is_priced else None,
        "caution": option.caution,
        "toml": option.toml,
        "id": option.id,
    }


def file_columns(folder: Path | None, names: Iterable[str]) -> dict[str, Any]:
    """`names` are the patch and then the tests. Paths need a folder."""
    patch, *tests = (str(folder / name) if folder else None for name in names)
    return {"patch": patch, "tests": tests} if folder else {}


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


def in_markdown(row: Row, heading: str, files: Sequence[str]) -> Iterator[str]:
    """`files` are the patch and the tests, from the page's folder."""
    yield f"\n{heading} {for_markdown(title(row))}\n"
    for label, text in details({**row, "patch": None}, most=100):
        yield f"- {label}: `{text}`" if label == "Id" else f"- {label}: {for_markdown(text)}"
    patch, *tests = files
    yield f"- [Patch]({patch}), and {'tests:' if tests else 'no test that can be decided offline.'}"
    yield from (f"  - [{Path(name).stem}]({name})" for name in tests)


def notes_in_markdown(notes: Sequence[str]) -> Iterator[str]:
    if notes:
        yield "\n## Notes\n"
    yield from (f"- {for_markdown(note)}" for note in notes)
