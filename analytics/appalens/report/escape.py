"""Keeps text from telemetry as text, wherever it is written."""

import unicodedata


def for_terminal(text: str) -> str:
    """`text` on one line, with control and direction characters spelled out."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)
