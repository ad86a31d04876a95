"""Keeps text from telemetry as text, wherever it is written."""

import json
import re
import unicodedata

# Controls, invisible formatting (such as direction overrides), lone surrogates and line separators.
_HIDDEN = ("Cc", "Cf", "Cs", "Zl", "Zp")

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")

_MARKDOWN = re.compile(
    r"""
      (?P<word>[\w@#][\w.:/@#%=?+~-]*)
    | [\\*\[\]|~$<>&`]
    | ^[-+=]
    """,
    re.VERBOSE,
)
# What GitHub turns into a link, a mention or a reference. Of all escapes only a code span stops that.
_LINKED = re.compile(r"://|www\.|@|#\d|\bGH-\d", re.IGNORECASE)
# An underscore between letters or digits starts no emphasis, so create_pull_request stays as it is.
_MARKS_IN_WORD = re.compile(r"(?P<inner>(?<=[^\W_])_+(?=[^\W_]))|[_~#]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "`": "&#96;", "\\": "&#92;", "|": "&#124;"}


def for_terminal(text: str, *, keep: str = "") -> str:
    """`text` on one line, with control and direction characters, except those in `keep`, spelled out."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if _is_hidden(c) and c not in keep else c for c in text)


def for_csv(text: str) -> str:
    """`text` as a cell that a spreadsheet does not run: an apostrophe goes before a would-be formula."""
    text = for_terminal(text.replace("\r\n", "\n"), keep="\t\n")
    return f"'{text}" if _FORMULA.match(text) else text


def for_json(encoded: str) -> str:
    """Compact JSON with the same meaning, and no character left that could act on a terminal."""
    if encoded.isprintable():
        return encoded
    return "".join(json.dumps(c)[1:-1] if _is_hidden(c) else c for c in encoded)


def for_markdown(text: str) -> str:
    """`text` as one line of Markdown that renders as that text, in a table cell or a paragraph."""
    escaped = _MARKDOWN.sub(_markdown_escape, for_terminal(text).strip())
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in _HIDDEN


def _markdown_escape(match: re.Match[str]) -> str:
    found = match[0]
    if not match["word"]:
        return _ENTITIES.get(found, f"\\{found}")
    if _LINKED.search(found):
        return f"`{found}`"
    return _MARKS_IN_WORD.sub(lambda mark: mark["inner"] or f"\\{mark[0]}", found)
