"""What JupyterLab's export to HTML keeps. Its own sanitizer prints even headings and paragraphs as markup."""

import nh3

_LOOKS = {"color", "font-size", "font-weight", "margin", "opacity", "padding", "text-align", "vertical-align"}


def clean_html(markup: str | bytes) -> str:
    text = markup.decode() if isinstance(markup, bytes) else str(markup)
    attributes = nh3.ALLOWED_ATTRIBUTES | {"*": {"class", "id", "style", "dir"}}
    return nh3.clean(text, attributes=attributes, filter_style_properties=_LOOKS)
