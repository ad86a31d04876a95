"""The notebooks that `appalens notebook` copies out, and the one helper that they share."""

from collections.abc import Iterator
from contextlib import contextmanager

from appalens.errors import InputError, UsageError

__all__ = ["if_possible"]


@contextmanager
def if_possible(advice: str = "") -> Iterator[None]:
    """Where the store or the settings cannot answer, show the reason and `advice`, and go on."""
    try:
        yield
    except (InputError, UsageError) as error:
        from IPython.display import display

        from appalens.report.notebook import notes_html

        notes = [f"Not available: {error}.", advice]
        display({"text/html": notes_html(notes), "text/plain": " ".join(notes)}, raw=True)  # type: ignore[no-untyped-call]
