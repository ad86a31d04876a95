"""The parts of a page in Markdown. Each is a list of paragraphs, in which any text is escaped."""

from collections.abc import Iterable, Sequence

from appalens.report.escape import for_markdown
from appalens.report.tables import markdown_table


def page(title: str, *paragraphs: str) -> str:
    return "\n\n".join([f"# {for_markdown(title)}", *paragraphs]) + "\n"


def bold(sentence: str) -> list[str]:
    return [f"**{for_markdown(sentence)}**"]


def section(title: str, *sentences: str) -> list[str]:
    return [f"## {for_markdown(title)}", *([for_markdown(" ".join(sentences))] if sentences else [])]


def bullets(items: Sequence[str]) -> list[str]:
    return ["\n".join(f"- {for_markdown(item)}" for item in items)] if items else []


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Nothing if there are no rows."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell or "") for cell in row] for row in rows]
    return [markdown_table(header, cells)] if cells else []
