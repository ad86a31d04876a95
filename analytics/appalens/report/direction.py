"""Keeps right-to-left names from reordering the left-to-right text around them."""

import re
import unicodedata

_WORD = re.compile(r"\S+")
_CLOSING_MARKS = ".,;:!?)”"
_ISOLATE, _END_ISOLATE = "\u2068", "\u2069"


def right_to_left_runs(text: str) -> list[tuple[int, int]]:
    """Where each run of words with a right-to-left letter starts and ends. Punctuation ends a run."""
    runs: list[tuple[int, int]] = []
    if text.isascii():
        return runs
    for word in _WORD.finditer(text):
        if not any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in word[0]):
            continue
        start = word.end() - len(word[0].lstrip("(“"))
        end = word.start() + len(word[0].rstrip(_CLOSING_MARKS))
        if runs and text[runs[-1][1] : start] == " ":
            start = runs.pop()[0]
        runs.append((start, end))
    return runs


def isolated(text: str) -> str:
    """`text` with Unicode's isolates around those runs, for where there is no markup, as in a chart."""
    for start, end in reversed(right_to_left_runs(text)):
        text = f"{text[:start]}{_ISOLATE}{text[start:end]}{_END_ISOLATE}{text[end:]}"
    return text
