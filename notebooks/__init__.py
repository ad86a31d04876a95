"""The notebooks that `appalens notebook` copies out, and the helpers that they share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

import appalens
from appalens.errors import InputError, StoreError, UsageError
from appalens.notebooks.candidates import draft_patch, make_candidate
from appalens.notebooks.planted import planted_demo
from appalens.paths import started_in

__all__ = [
    "draft_patch",
    "if_possible",
    "make_candidate",
    "most_stuck_tool",
    "newest_policy",
    "open_store",
    "show_notes",
]


def open_store(store: str | os.PathLike[str] | None, *, demo: str | None = None) -> appalens.Lens:
    """The store at this path, or the demo where there is none. With `demo` as "acp" or "awp", that is a
    simulation of this producer with planted problems."""
    if not store:
        return appalens.demo() if demo is None else planted_demo(demo)
    lens = appalens.open(store)
    if not lens.path.is_file():
        start = started_in().absolute()
        raise StoreError(f"no store at {store}; set `store` to a full path, or to one that starts at {start}")
    return lens


def newest_policy(lens: appalens.Lens) -> str | None:
    """The id of the policy whose traffic began last."""
    policies = lens.status().filter(pl.col("count") > 0, section="policies")  # oldest first
    newest: str | None = policies["policy_id"].last()
    return newest


def most_stuck_tool(lens: appalens.Lens, **filters: Any) -> str | None:
    """The tool on which most conversations got stuck."""
    tools = lens.denials("tool", **filters).sort(
        "stuck_conversations", "denied", descending=True, nulls_last=True
    )
    tool: str | None = tools["tool"].first()
    return tool


@contextmanager
def if_possible(advice: str = "") -> Iterator[None]:
    """Where the store or the settings cannot answer, show the reason and `advice`, and go on."""
    try:
        yield
    except (InputError, UsageError) as error:
        show_notes(f"Not available: {str(error).removesuffix('.')}.", advice)


def show_notes(*notes: str) -> None:
    """Display sentences as text that wraps."""
    from IPython.display import display

    from appalens.report.notebook import notes_html

    display({"text/html": notes_html(notes), "text/plain": " ".join(notes)}, raw=True)
