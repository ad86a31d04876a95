"""The findings for a terminal."""

from __future__ import annotations

import shutil
import textwrap

from appalens.report.review.cells import PRIORITIES, scope_of, size, symptoms, text, unlisted
from appalens.report.review.model import CAUTION, Content


def render(content: Content) -> str:
    width = max(60, min(shutil.get_terminal_size().columns - 1, 100))

    def wrapped(words: str, first: str = "", rest: str = "") -> str:
        return textwrap.fill(
            text(words), width, initial_indent=first, subsequent_indent=rest or first,
            break_long_words=False, break_on_hyphens=False,
        )  # fmt: skip

    blocks = ["\n".join(map(wrapped, filter(None, [" · ".join(scope_of(content)), content.summary])))]
    for rank, each in enumerate(content.findings, 1):
        lines = [
            wrapped(each.title, f"{rank}. ", "   "),
            wrapped(f"{PRIORITIES[each.severity]}; {size(each)}.", "   "),
            *([wrapped(f"Why: {each.cause}", "   ")] if each.cause else []),
            *(wrapped(f"Same cause: {symptom}", "   ") for symptom in symptoms(each)),
            wrapped(f"Next: {each.next_step}", "   "),
            f"   $ {each.command}",
        ]
        blocks.append("\n".join(lines))
    if others := [each for each in content.more_findings if each.status == "open"]:
        lines = [wrapped(f"{each.title} ({each.size.words})", "- ", "  ") for each in others[:5]]
        lines += [f"- and {len(others) - 5:,} more in the review"] * (len(others) > 5)
        blocks.append("\n".join(filter(None, ["Also:", *lines, unlisted(content)])))
    return "\n\n".join([*blocks, *[CAUTION] * bool(content.findings)])
